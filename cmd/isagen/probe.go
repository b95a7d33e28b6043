package main

import (
	"crypto/sha256"
	"debug/elf"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
)

//go:embed probe
var probeSources embed.FS

// A probe is the C++ program that asks LLVM. It lives in the user's cache
// with its answers, since building and asking take a minute.
type probe struct {
	dir       string
	program   string
	libraries string // LLVM's version and the shared sources: what every part depends on
}

func buildProbe() (*probe, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	version, err := output("llvm-config-22", "--version")
	if err != nil {
		return nil, err
	}
	p := &probe{dir: filepath.Join(cache, "siren-isagen")}
	p.libraries = digest(string(version), probeSource("probe.h"), probeSource("machine.cpp"))
	if err := os.MkdirAll(p.dir, 0o750); err != nil {
		return nil, err
	}
	objects, err := p.compile()
	if err != nil {
		return nil, err
	}
	p.program, err = p.cached("probe-"+digest(objects...), func(path string) error {
		// libLLVM.so hides the target's helpers, so link statically.
		libraries, err := output("llvm-config-22", "--link-static", "--ldflags", "--libs", "amdgpu")
		if err != nil {
			return err
		}
		args := append([]string{"-fuse-ld=lld", "-o", path}, objects...)
		args = append(args, strings.Fields(string(libraries))...)
		_, err = output("clang++-22", append(args, "-lz", "-l:libzstd.so.1")...)
		return err
	})
	return p, err
}

// compile returns the object files of the probe.
func (p *probe) compile() ([]string, error) {
	parser, err := p.cached("parser-"+p.libraries+".o", exposeMatchTables)
	if err != nil {
		return nil, err
	}
	sizes, err := matchTableSizes(parser)
	if err != nil {
		return nil, err
	}
	flags, err := output("llvm-config-22", "--cxxflags")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(probeSources, "probe/*.cpp")
	if err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp("", "isagen")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, probeSources); err != nil {
		return nil, err
	}
	objects := make([]string, len(names))
	err = inParallel(len(names), func(i int) (err error) {
		key := digest(p.libraries, probeSource(filepath.Base(names[i])))
		objects[i], err = p.cached(key+".o", func(path string) error {
			args := append(strings.Fields(string(flags)), "-O1", "-DMATCH_TABLE_BYTES="+sizes)
			_, err := output("clang++-22", append(args, "-c", filepath.Join(work, names[i]), "-o", path)...)
			return err
		})
		return err
	})
	return append(objects, parser), err
}

// exposeMatchTables copies the assembler's object file, giving its file-local tables global names.
func exposeMatchTables(path string) error {
	libraries, err := output("llvm-config-22", "--libdir")
	if err != nil {
		return err
	}
	archive := filepath.Join(strings.TrimSpace(string(libraries)), "libLLVMAMDGPUAsmParser.a")
	object, err := output("ar", "p", archive, "AMDGPUAsmParser.cpp.o")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(path, object, 0o600); err != nil {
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

// ask returns LLVM's answer for a processor with some features switched on, as -mattr lists them.
func ask[Answer any](p *probe, q question, processor, features string) (Answer, error) {
	var answer Answer
	name := fmt.Sprintf("%s-%s%s-%s.json", q.name, processor, features, digest(p.libraries, probeSource(q.file)))
	path, err := p.cached(name, func(path string) error {
		text, err := output(p.program, q.name, processor, features)
		if err != nil {
			return err
		}
		return renameio.WriteFile(path, text, 0o600)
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
