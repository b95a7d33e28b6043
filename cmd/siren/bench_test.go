package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
)

var timedProcessors = []string{"gfx900", "gfx942", "gfx1100", "gfx1201"}

// A contest is one piece of work, as siren and as LLVM do it.
type contest struct {
	work, beside string
	bar, goal    float64 // how many times faster siren must be, and should be
	inputs       []string
	commands     func(b *testing.B, input string) (siren, llvm []string)
}

var rocSPARSETargets = []string{"gfx90a:xnack-", "gfx90a:xnack+"}

var contests = []contest{
	{"`check --disable race` of rocSPARSE's largest code object", "`llvm-objdump -d`", 10, 20, rocSPARSETargets,
		func(b *testing.B, target string) (siren, llvm []string) {
			object := largestOfRocSPARSE(b, target)
			return []string{"check", "--disable=race", object}, []string{"llvm-objdump", "-d", object}
		}},
	{"`check` of it, races included", "`llvm-objdump -d`", 0.5, 2, rocSPARSETargets,
		func(b *testing.B, target string) (siren, llvm []string) {
			object := largestOfRocSPARSE(b, target)
			return []string{"check", object}, []string{"llvm-objdump", "-d", object}
		}},
	{"`check` of libclc's assembly", "`llvm-mc -filetype=null`", 7, 10, timedProcessors,
		func(b *testing.B, processor string) (siren, llvm []string) {
			source := save(b, "libclc.s", fromCorpus(b, processor, "libclc", amdgputest.Assembly))
			return []string{"check", source}, []string{"llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=" + processor, "-filetype=null", source}
		}},
	{"`legalize` of its MIR", "`llc -run-pass=si-fix-sgpr-copies`", 8, 10, timedProcessors,
		func(b *testing.B, processor string) (siren, llvm []string) {
			source := save(b, "libclc.mir", fromCorpus(b, processor, "libclc", amdgputest.Selected))
			return []string{"legalize", "--assume-uniform", "--mcpu", processor, source},
				[]string{"llc", "-mcpu=" + processor, "-run-pass=si-fix-sgpr-copies", source, "-o", "-"}
		}},
	{"`compile` of the corpus's kernels", "`llc -start-before=si-fix-sgpr-copies`", 5, 10, timedProcessors,
		func(b *testing.B, processor string) (siren, llvm []string) {
			source := save(b, "kernels.mir", compilable(fromCorpus(b, processor, "kernels", amdgputest.Selected)))
			return []string{"compile", "--assume-uniform", "--mcpu", processor, source},
				[]string{"llc", "-mcpu=" + processor, "-start-before=si-fix-sgpr-copies", source, "-o", "-"}
		}},
}

// BenchmarkBesideLLVM times whole processes, siren's and LLVM's in turn, and prints the medians as a table.
func BenchmarkBesideLLVM(b *testing.B) {
	siren := buildSiren(b)
	var table strings.Builder
	table.WriteString("\n| Work | Beside | Target | siren | LLVM | Times faster | In the best runs | Must reach | Goal |\n|---|---|---|---|---|---|---|---|---|\n")
	for i, c := range contests {
		for j, input := range c.inputs {
			b.Run(fmt.Sprint(i+1, "/", input), func(b *testing.B) {
				args, llvm := c.commands(b, input)
				llvm[0] = string(amdgputest.LLVM(b, llvm[0]))
				ours, theirs := race(b, append([]string{siren}, args...), llvm)
				ratio := theirs.median() / ours.median()
				fmt.Fprintf(&table, "| %s | %s | %s | %.0f ms | %.0f ms | **%.1f×**%s | %.1f× | %g× | %g× |\n",
					lo.Ternary(j == 0, c.work, ""), lo.Ternary(j == 0, c.beside, ""), input, ours.median(), theirs.median(),
					ratio, lo.Ternary(ratio < c.bar, ", too slow", ""), slices.Min(theirs)/slices.Min(ours), c.bar, c.goal)
			})
		}
	}
	b.Run("startup", func(b *testing.B) {
		source := save(b, "one.s", []byte("s_endpgm\n"))
		race(b, []string{siren, "check", "--mcpu=gfx942", source},
			[]string{string(amdgputest.LLVM(b, "llvm-mc")), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=null", source})
	})
	fmt.Println(table.String())
}

// BenchmarkInProcess does the same work without starting a process, for profiles such as default.pgo.
func BenchmarkInProcess(b *testing.B) {
	const share = time.Second // for each contest, so that no long one crowds out the others
	commands := lo.Map(contests, func(c contest, _ int) [][]string {
		return lo.Map(c.inputs, func(input string, _ int) []string {
			args, _ := c.commands(b, input)
			return args
		})
	})
	for b.Loop() {
		for _, ofContest := range commands {
			for start := time.Now(); time.Since(start) < share; {
				for _, args := range ofContest {
					runInProcess(b, args...)
				}
			}
		}
	}
}

func runInProcess(b *testing.B, args ...string) {
	b.Helper()
	root := newRootCommand()
	root.SetArgs(args)
	if err := root.Execute(); args[0] != "check" || !errors.Is(err, exitCode(exitFindings)) {
		require.NoError(b, err)
	}
}

// buildSiren leaves out cgo, as a release does.
func buildSiren(b *testing.B) string {
	b.Helper()
	b.Setenv("CGO_ENABLED", "0")
	siren := filepath.Join(b.TempDir(), "siren")
	require.NoError(b, exec.Command("go", "build", "-pgo=auto", "-o", siren, ".").Run())
	return siren
}

func fromCorpus(b *testing.B, processor, program string, stage amdgputest.Stage) []byte {
	b.Helper()
	b.Setenv("SIREN_CORPUS_FUNCTIONS", "1000")
	name := program + "." + string(stage)
	file, _ := lo.Find(amdgputest.Corpus(b, processor, stage), func(f amdgputest.File) bool { return filepath.Base(f.Name) == name })
	return file.Data
}

// compilable takes two kernels out of the IR and of the machine functions. siren does not compile the one with a call,
// and llc cannot read the one with scratch memory back on gfx900.
func compilable(mir []byte) []byte {
	const names = `(caller|private_table)`
	return regexp.MustCompile(`(?s)  define [^\n]*@`+names+`\(.*?\n  }\n|---\nname: +`+names+`\n.*?\n\.\.\.\n`).ReplaceAll(mir, nil)
}

func save(b *testing.B, name string, data []byte) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	require.NoError(b, os.WriteFile(path, data, 0o600))
	return path
}

func largestOfRocSPARSE(b *testing.B, target string) string {
	b.Helper()
	library := os.Getenv("SIREN_ROCSPARSE")
	if library == "" {
		b.Skip("SIREN_ROCSPARSE does not name librocsparse.so; .ci/bench downloads it")
	}
	folder := b.TempDir()
	runInProcess(b, "extract", "--mcpu", target, library, "-o", folder)
	objects, err := os.ReadDir(folder)
	require.NoError(b, err)
	size := func(object os.DirEntry) int64 { return lo.Must(object.Info()).Size() }
	largest := lo.MaxBy(objects, func(a, b os.DirEntry) bool { return size(a) > size(b) })
	return filepath.Join(folder, largest.Name())
}

// timings are the milliseconds that the runs of one command took.
type timings []float64

func (t timings) median() float64 { return slices.Sorted(slices.Values(t))[len(t)/2] }

// race runs the two commands in turn.
func race(b *testing.B, siren, llvm []string) (ours, theirs timings) {
	b.Helper()
	for b.Loop() {
		ours, theirs = append(ours, 1000*timed(b, siren).Seconds()), append(theirs, 1000*timed(b, llvm).Seconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.median(), "siren-ms")
	b.ReportMetric(theirs.median(), "llvm-ms")
	b.ReportMetric(theirs.median()/ours.median(), "times-faster")
	return ours, theirs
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
