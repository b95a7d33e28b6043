package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
)

var update = flag.Bool("update", false, "rewrite the expected output of scripts, and docs/rules.md")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"siren": main})
}

func runScripts(t *testing.T, folder string) {
	t.Helper()
	root, err := filepath.Abs(filepath.Join("..", ".."))
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join("testdata", folder),
		UpdateScripts: *update,
		Cmds:          map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "field": field, "hasfields": hasFields, "resave": resave},
		Condition: func(name string) (bool, error) {
			return runtime.GOOS == "linux" && os.Geteuid() == 0, lo.Validate(name == "root", "unknown condition %q", name)
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", filepath.Join(root, "testdata", "examples"))
			return nil
		},
	})
}

func TestScripts(t *testing.T) { runScripts(t, "scripts") }

func TestScriptsWithLLVM(t *testing.T) {
	amdgputest.LLVM(t, "llvm-mc")
	runScripts(t, "llvm")
}

// exits CODE PROGRAM ARGS... runs a program and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// field FILE PATH VALUE checks a field of a JSON document. The path is like findings.0.line, or findings.length.
func field(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &value))
	for step := range strings.SplitSeq(args[1], ".") {
		switch container := value.(type) {
		case map[string]any:
			value = container[step]
		case []any:
			value = len(container)
			if index, err := strconv.Atoi(step); err == nil && index < len(container) {
				value = container[index]
			}
		}
	}
	if got := fmt.Sprint(value); got != args[2] {
		ts.Fatalf("%s is %s, want %s", args[1], got, args[2])
	}
}

// hasfields FILE OLD checks that a JSON document has every field of an older one, with the same type.
func hasFields(ts *testscript.TestScript, _ bool, args []string) {
	fieldsOf := func(file string) []string {
		var document any
		ts.Check(json.Unmarshal([]byte(ts.ReadFile(file)), &document))
		return typedPaths("", document)
	}
	if missing := lo.Without(fieldsOf(args[1]), fieldsOf(args[0])...); len(missing) > 0 {
		ts.Fatalf("%s lacks %v", args[0], lo.Uniq(missing))
	}
}

func typedPaths(path string, value any) (paths []string) {
	switch container := value.(type) {
	case map[string]any:
		for key, member := range container {
			paths = append(paths, typedPaths(path+"."+key, member)...)
		}
	case []any:
		for _, element := range container {
			paths = append(paths, typedPaths(path+"[]", element)...)
		}
	}
	return append(paths, fmt.Sprintf("%s: %T", path, value))
}

// resave FILE saves a file as Notepad does, with a byte order mark and CRLF. \e becomes the escape character.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	text := "\uFEFF" + strings.NewReplacer("\n", "\r\n", `\e`, "\x1b").Replace(ts.ReadFile(args[0]))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}
