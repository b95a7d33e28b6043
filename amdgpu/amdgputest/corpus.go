package amdgputest

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/renameio/v2/maybe"
	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/siren/siren/amdgpu"
)

// GCN returns the corpus's processors from GFX6 to GFX9 and CDNA.
func GCN() []string {
	return []string{"gfx600", "gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"}
}

// RDNA returns the corpus's graphics processors from GFX10 on.
func RDNA() []string { return []string{"gfx1010", "gfx1030", "gfx1100", "gfx1201"} }

// Processors returns all of the corpus's processors.
func Processors() []string { return slices.Concat(GCN(), RDNA(), []string{"gfx1250"}) }

// A Stage is how far the compiler has taken a program. Its value is the file's extension.
type Stage string

// The stages.
const (
	Selected   Stage = "isel.mir"  // after instruction selection, with illegal VGPR-to-SGPR copies
	Allocated  Stage = "bare.mir"  // registers allocated, no waits yet
	Final      Stage = "final.mir" // ready to emit
	Assembly   Stage = "s"
	Object     Stage = "o"
	CodeObject Stage = "hsaco" // none on GFX6
	Listing    Stage = "dis"   // llvm-objdump's; none on GFX6 and GFX7
)

// A File is one file of the corpus.
type File struct {
	Name string // such as "gfx942/libclc.s"
	Data []byte
}

//go:embed kernels.cl
var kernels []byte

const (
	libclc         = "/usr/lib/clc/amdgcn-amd-amdhsa.bc"
	usualFunctions = 120
)

// Corpus returns real compiler output for a processor: a set of kernels that is rich in waits, and a sample of libclc.
// The files are kept in the user's cache. SIREN_CORPUS_SEED in the environment picks another sample and other tile sizes.
// SIREN_CORPUS_FUNCTIONS sets the most functions that the sample has.
func Corpus(tb testing.TB, processor string, stage Stage) []File {
	tb.Helper()
	c := newCorpus(tb, Target(tb, processor))
	generation := c.target.Generation()
	if stage == CodeObject && generation == 6 || stage == Listing && generation <= 7 {
		return nil
	}
	var files []File
	for _, program := range []string{"kernels", "libclc"} {
		if program == "kernels" || generation > 6 { // libclc uses flat pointers
			files = append(files, File{Name: c.name(program, stage), Data: c.compile(program, stage)})
		}
	}
	return files
}

type corpus struct {
	testing.TB
	target    *amdgpu.Target
	seed      uint64
	functions int
	dir       string
}

func newCorpus(tb testing.TB, target *amdgpu.Target) *corpus {
	tb.Helper()
	compiler, err := os.Stat(string(LLVM(tb, "llc")))
	need(tb, err)
	_, err = os.Stat(libclc)
	need(tb, err)
	cache, err := os.UserCacheDir()
	need(tb, err)
	seed, _ := strconv.ParseUint(os.Getenv("SIREN_CORPUS_SEED"), 10, 64)
	functions, _ := strconv.Atoi(os.Getenv("SIREN_CORPUS_FUNCTIONS"))
	functions = cmp.Or(max(functions, 0), usualFunctions)
	key := sha256.Sum256(fmt.Append(nil, kernels, seed, functions, compiler.ModTime().Unix()))
	return &corpus{tb, target, seed, functions, filepath.Join(cache, "siren-corpus", fmt.Sprintf("%x", key[:8]))}
}

func (c *corpus) name(program string, stage Stage) string {
	return c.target.Processor() + "/" + program + "." + string(stage)
}

func (c *corpus) cached(name string, create func() []byte) []byte {
	path := filepath.Join(c.dir, name)
	c.check(os.MkdirAll(filepath.Dir(path), 0o750))
	// The tests of several packages run at once, and ask for the same files.
	unlock, err := lockedfile.MutexAt(path + ".lock").Lock()
	c.check(err)
	defer unlock()
	if data, err := os.ReadFile(path); err == nil {
		return data
	}
	data := create()
	c.check(maybe.WriteFile(path, data, 0o600))
	return data
}

func (c *corpus) check(err error) {
	if err != nil {
		c.Fatal(err)
	}
}

func (c *corpus) compile(program string, stage Stage) []byte {
	return c.cached(c.name(program, stage), func() []byte {
		switch stage {
		case CodeObject:
			c.compile(program, Object)
			return LLVM(c, "ld.lld").Run(c, nil, "-shared", filepath.Join(c.dir, c.name(program, Object)), "-o", "-")
		case Listing:
			return LLVM(c, "llvm-objdump").Run(c, c.compile(program, CodeObject), "-d", "-")
		}
		stop := map[Stage]string{
			Selected: "-stop-before=si-fix-sgpr-copies", Allocated: "-stop-before=si-insert-waitcnts",
			Final: "-stop-after=branch-relaxation", Assembly: "-filetype=asm", Object: "-filetype=obj",
		}[stage]
		return LLVM(c, "llc").Run(c, c.bitcode(program), "-mtriple="+Triple(c.target), "-mcpu="+c.target.Processor(), stop, "-o", "-")
	})
}

func (c *corpus) bitcode(program string) []byte {
	if program == "libclc" {
		return c.cached("libclc.bc", c.sampleLibclc)
	}
	return c.cached(c.name(program, "bc"), func() []byte {
		module := LLVM(c, "clang").Run(c, kernels, "-x", "cl", "-cl-std=CL1.2", "--target="+Triple(c.target),
			"-mcpu="+c.target.Processor(), "-nogpulib", "-O2", fmt.Sprint("-DVARIANT=", c.seed%4), "-c", "-emit-llvm", "-", "-o", "-")
		// clang adds a callable twin of each kernel.
		return LLVM(c, "llvm-extract").Run(c, module, "--delete", "--rfunc=^__clang_ocl_kern_imp", "-o", "-")
	})
}

// sampleLibclc picks functions that compute something, with one narrow overload of each.
func (c *corpus) sampleLibclc() []byte {
	mangled := regexp.MustCompile(`^_Z(\d+)(\w+)`)
	wide := regexp.MustCompile(`Dv(8|16)_`)
	dull := regexp.MustCompile(`^(convert_|v(load|store)a?_half|get_|atomic_|__|barrier|.*fence|.*group)`)
	overloads := map[string][]string{}
	for symbol := range strings.FieldsSeq(string(LLVM(c, "llvm-nm").Run(c, nil, "--defined-only", "-j", libclc))) {
		if parts := mangled.FindStringSubmatch(symbol); parts != nil && !wide.MatchString(symbol) {
			length, _ := strconv.Atoi(parts[1])
			if name := parts[2][:length]; !dull.MatchString(name) {
				overloads[name] = append(overloads[name], symbol)
			}
		}
	}
	random := rand.New(rand.NewPCG(c.seed, 0))
	names := slices.Sorted(maps.Keys(overloads))
	args := []string{"--recursive", "--rglob=.*", libclc, "-o", "-"}
	for _, i := range random.Perm(len(names))[:min(c.functions, len(names))] {
		choices := overloads[names[i]]
		args = append(args, "--func="+choices[random.IntN(len(choices))])
	}
	return LLVM(c, "opt").Run(c, LLVM(c, "llvm-extract").Run(c, nil, args...), "-passes=strip-dead-prototypes", "-o", "-")
}
