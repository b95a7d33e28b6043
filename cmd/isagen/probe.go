package main

import (
	"crypto/sha256"
	"debug/elf"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/renameio/v2/maybe"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
)

//go:embed probe
var probeSources embed.FS

// A probe is the C++ program that asks one release of LLVM. It lives in the user's cache
// with its answers, since building and asking take most of a minute.
type probe struct {
	config    string // the release's llvm-config
	dir       string
	program   func() (string, error) // builds it, once, if an answer is missing
	libraries string                 // LLVM's version and the shared sources: what every answer depends on
}

func openProbe(release int) (*probe, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	p := &probe{config: fmt.Sprint("llvm-config-", release), dir: filepath.Join(cache, "siren-isagen")}
	version, err := output(p.config, "--version")
	if err != nil {
		return nil, err
	}
	p.libraries = digest(string(version), probeSource("probe.h"), probeSource("machine.cpp"))
	p.program = sync.OnceValues(func() (string, error) {
		return p.cached("probe-"+digest(append(lo.Map(probeFiles, func(name string, _ int) string { return probeSource(name) }), p.libraries)...), p.build)
	})
	return p, os.MkdirAll(p.dir, 0o750)
}

var probeFiles = []string{"machine.cpp", "opcodes.cpp", "processors.cpp", "layouts.cpp", "syntax.cpp"}

func (p *probe) build(path string) error {
	work, err := os.MkdirTemp("", "isagen")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	parser := filepath.Join(work, "parser.o")
	if err := errors.Join(os.CopyFS(work, probeSources), p.exposeMatchTables(parser)); err != nil {
		return err
	}
	sizes, sizesErr := matchTableSizes(parser)
	flags, flagsErr := output(p.config, "--cxxflags")
	// libLLVM.so hides the target's helpers, so link statically.
	libraries, librariesErr := output(p.config, "--link-static", "--ldflags", "--libs", "amdgpu")
	if err := errors.Join(sizesErr, flagsErr, librariesErr); err != nil {
		return err
	}
	// One unit of compilation reads LLVM's headers once.
	args := append(strings.Fields(string(flags)), "-O1", "-DMATCH_TABLE_BYTES="+sizes, "-fuse-ld=lld", "-o", path)
	for _, name := range probeFiles[1:] {
		args = append(args, "-include", filepath.Join(work, "probe", name))
	}
	args = append(args, filepath.Join(work, "probe", probeFiles[0]), parser)
	_, err = output("clang++-22", slices.Concat(args, strings.Fields(string(libraries)), []string{"-lz", "-l:libzstd.so.1"})...)
	return err
}

// exposeMatchTables copies the assembler's object file, giving its file-local tables global names.
func (p *probe) exposeMatchTables(path string) error {
	libraries, err := output(p.config, "--libdir")
	if err != nil {
		return err
	}
	archive := filepath.Join(strings.TrimSpace(string(libraries)), "libLLVMAMDGPUAsmParser.a")
	object, err := output("ar", "p", archive, "AMDGPUAsmParser.cpp.o")
	if err != nil {
		return err
	}
	if err := maybe.WriteFile(path, object, 0o600); err != nil {
		return err
	}
	symbols, err := readSymbols(path)
	if err != nil {
		return err
	}
	wanted := regexp.MustCompile(`MatchTable[0-5]$|MnemonicTable$|FeatureBitsets$|applyMnemonicAliases`)
	var renames []string
	for _, symbol := range symbols {
		if name := wanted.FindString(symbol.Name); name != "" && strings.HasPrefix(symbol.Name, "_Z") {
			renames = append(renames, "--redefine-sym", symbol.Name+"=x_"+name)
		}
	}
	if _, err := output("objcopy", append(renames, path)...); err != nil {
		return err
	}
	_, err = output("objcopy", "--wildcard", "--globalize-symbol=x_*", path)
	return err
}

func matchTableSizes(parser string) (string, error) {
	symbols, err := readSymbols(parser)
	sizes := make([]string, 6)
	for _, symbol := range symbols {
		if variant, ok := strings.CutPrefix(symbol.Name, "x_MatchTable"); ok {
			sizes[variant[0]-'0'] = strconv.FormatUint(symbol.Size, 10)
		}
	}
	return strings.Join(sizes, ","), err
}

func readSymbols(path string) ([]elf.Symbol, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Symbols()
}

// A question is one that the probe answers, with the file that answers it.
type question struct{ name, file string }

var (
	processorsQuestion = question{"processors", "processors.cpp"}
	repertoireQuestion = question{"repertoire", "processors.cpp"}
	layoutsQuestion    = question{"layouts", "layouts.cpp"}
	syntaxQuestion     = question{"syntax", "syntax.cpp"}
)

// ask returns LLVM's answer for a processor with some features switched on, as -mattr lists them.
func ask[Answer any](p *probe, q question, processor, features string) (Answer, error) {
	var answer Answer
	name := fmt.Sprintf("%s-%s%s-%s.json", q.name, processor, features, digest(p.libraries, probeSource(q.file)))
	path, err := p.cached(name, func(path string) error {
		program, err := p.program()
		if err != nil {
			return err
		}
		text, err := output(program, q.name, processor, features)
		if err != nil {
			return err
		}
		return maybe.WriteFile(path, text, 0o600)
	})
	if err != nil {
		return answer, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(text, &answer)
}

// cached returns the path of a file in the cache, creating it if it is absent.
func (p *probe) cached(name string, create func(path string) error) (string, error) {
	path := filepath.Join(p.dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := create(partial); err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

func probeSource(name string) string {
	text, err := probeSources.ReadFile("probe/" + name)
	if err != nil {
		panic(err) // the names are constants of this program
	}
	return string(text)
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}

func output(program string, args ...string) ([]byte, error) {
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	return text, nil
}

func inParallel(count int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
