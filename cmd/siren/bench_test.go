package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
)

var timedProcessors = []string{"gfx900", "gfx942", "gfx1100", "gfx1201"}

// BenchmarkBesideLLVM times whole processes, siren's and LLVM's in turn, and reports the median of each.
func BenchmarkBesideLLVM(b *testing.B) {
	siren := buildSiren(b)
	llvm := func(name string) string { return string(amdgputest.LLVM(b, name)) }

	b.Run("startup", func(b *testing.B) {
		source := save(b, "one.s", []byte("s_endpgm\n"))
		race(b, []string{siren, "check", "--mcpu=gfx942", source},
			[]string{llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=null", source})
	})
	for _, processor := range timedProcessors {
		mcpu := "-mcpu=" + processor
		b.Run("object/"+processor, func(b *testing.B) {
			object := largeCodeObject(b, processor)
			race(b, []string{siren, "check", object}, []string{llvm("llvm-objdump"), "-d", object})
		})
		b.Run("assembly/"+processor, func(b *testing.B) {
			source := save(b, "libclc.s", libclc(b, processor, amdgputest.Assembly))
			race(b, []string{siren, "check", source},
				[]string{llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", mcpu, "-filetype=null", source})
		})
		b.Run("legalize/"+processor, func(b *testing.B) {
			source := save(b, "libclc.mir", libclc(b, processor, amdgputest.Selected))
			race(b, []string{siren, "legalize", "--assume-uniform", "--mcpu", processor, source},
				[]string{llvm("llc"), mcpu, "-run-pass=si-fix-sgpr-copies", source, "-o", "-"})
		})
	}
}

// BenchmarkInProcess does the same work without starting a process, for profiles such as default.pgo.
func BenchmarkInProcess(b *testing.B) {
	output := filepath.Join(b.TempDir(), "out.mir")
	var commands [][]string
	for _, processor := range timedProcessors {
		mir := save(b, "libclc.mir", libclc(b, processor, amdgputest.Selected))
		source := []string{"check", "--max-findings=1", save(b, "libclc.s", libclc(b, processor, amdgputest.Assembly))}
		commands = append(commands, source, source, source, source,
			[]string{"check", "--max-findings=1", largeCodeObject(b, processor)},
			[]string{"legalize", "--assume-uniform", "--mcpu", processor, mir, "-o", output})
	}
	for b.Loop() {
		for _, args := range commands {
			root := newRootCommand()
			root.SetArgs(args)
			if err := root.Execute(); err != nil {
				require.ErrorIs(b, err, exitCode(exitFindings))
			}
		}
	}
}

func buildSiren(b *testing.B) string {
	b.Helper()
	siren := filepath.Join(b.TempDir(), "siren")
	require.NoError(b, exec.Command("go", "build", "-o", siren, ".").Run())
	return siren
}

func libclc(b *testing.B, processor string, stage amdgputest.Stage) []byte {
	b.Helper()
	return amdgputest.Corpus(b, processor, stage)[1].Data
}

func save(b *testing.B, name string, data []byte) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	require.NoError(b, os.WriteFile(path, data, 0o600))
	return path
}

// largeCodeObject links copies of the libclc sample, to some 400,000 instructions.
func largeCodeObject(b *testing.B, processor string) string {
	b.Helper()
	const copies = 30
	args := []string{"-shared", "-o", "-"}
	for i := range copies {
		renamed := amdgputest.LLVM(b, "llvm-objcopy").Run(b, libclc(b, processor, amdgputest.Object), fmt.Sprint("--prefix-symbols=copy", i), "-", "-")
		args = append(args, save(b, "copy.o", renamed))
	}
	return save(b, "large.hsaco", amdgputest.LLVM(b, "ld.lld").Run(b, nil, args...))
}

func race(b *testing.B, siren, llvm []string) {
	b.Helper()
	var ours, theirs []time.Duration
	for b.Loop() {
		ours, theirs = append(ours, timed(b, siren)), append(theirs, timed(b, llvm))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMilliseconds(ours), "siren-ms")
	b.ReportMetric(medianMilliseconds(theirs), "llvm-ms")
	b.ReportMetric(medianMilliseconds(theirs)/medianMilliseconds(ours), "times-faster")
}

func timed(b *testing.B, command []string) time.Duration {
	b.Helper()
	process := exec.Command(command[0], command[1:]...)
	start := time.Now()
	err := process.Run()
	elapsed := time.Since(start)
	// Even LLVM 22's output breaks some rules, which came after it.
	if !slices.Contains(command, "check") && !slices.Contains(command, "fix") || process.ProcessState.ExitCode() != exitFindings {
		require.NoError(b, err, command)
	}
	return elapsed
}

func medianMilliseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return 1000 * times[len(times)/2].Seconds()
}
