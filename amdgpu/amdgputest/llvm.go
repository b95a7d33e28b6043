// Package amdgputest helps to test code that handles AMDGPU machine code, with LLVM 22 as the reference.
//
// A test that needs LLVM is skipped where it is absent, and fails instead if the environment has CI=true.
package amdgputest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/siren/siren/amdgpu"
)

// Target returns the target with the given ID, in its default wave size or the one given.
func Target(tb testing.TB, id string, waveSize ...int) *amdgpu.Target {
	tb.Helper()
	choice := amdgpu.TargetChoice{ID: id}
	if len(waveSize) > 0 {
		choice.WaveSize = waveSize[0]
	}
	t, err := choice.Resolve(amdgpu.TargetChoice{})
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

// A Tool is one of LLVM's programs.
type Tool string

// LLVM returns a program of LLVM 22 by its plain name, such as "llc" or "llvm-mc".
func LLVM(tb testing.TB, name string) Tool {
	tb.Helper()
	path, err := exec.LookPath(name + "-22")
	need(tb, err)
	return Tool(path)
}

func need(tb testing.TB, missing error) {
	tb.Helper()
	if missing != nil && os.Getenv("CI") == "true" {
		tb.Fatalf("LLVM 22 is required in CI: %v", missing)
	}
	if missing != nil {
		tb.Skipf("needs LLVM 22: %v", missing)
	}
}

// Try runs the tool on an input, for tests that expect it to complain.
func (t Tool) Try(input []byte, args ...string) (stdout, stderr []byte, err error) {
	var out, complaints bytes.Buffer
	command := exec.Command(string(t), args...)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), &out, &complaints
	err = command.Run()
	return out.Bytes(), complaints.Bytes(), err
}

// Run runs the tool on an input and returns its output. The test fails if the tool does.
func (t Tool) Run(tb testing.TB, input []byte, args ...string) []byte {
	tb.Helper()
	stdout, stderr, err := t.Try(input, args...)
	if err != nil {
		tb.Fatalf("%s %v: %v\n%.4000s", t, args, err, stderr)
	}
	return stdout
}

// Flags returns the flags that select a target in llc and in llvm-mc, apart from the triple.
func Flags(t *amdgpu.Target) []string {
	features := fmt.Sprint("-mattr=+wavefrontsize", t.WaveSize())
	features += map[amdgpu.Setting]string{amdgpu.On: ",+xnack", amdgpu.Off: ",-xnack"}[t.XNACK()]
	return []string{"-mcpu=" + t.Processor(), features}
}

// Triple returns the triple for which the corpus is compiled. GFX6 lacks the flat addressing that HSA requires.
func Triple(t *amdgpu.Target) string {
	if t.Generation() == 6 {
		return "amdgcn-mesa-mesa3d"
	}
	return "amdgcn-amd-amdhsa"
}
