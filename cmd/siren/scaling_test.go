package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

// A subject is an input of any number of lines. Its function returns the arguments that name it.
type subject struct {
	name string
	make func(b *testing.B, lines int) []string
}

func (s shape) source(b *testing.B, processor string, lines int) string {
	b.Helper()
	w := program{processor: processor}
	s.write(&w, lines)
	return save(b, "input", []byte(w.String()))
}

func texts(shapes []shape, processor string) []subject {
	return lo.Map(shapes, func(s shape, _ int) subject {
		return subject{s.name + "/" + processor, func(b *testing.B, lines int) []string {
			return []string{"--mcpu", processor, s.source(b, processor, lines)}
		}}
	})
}

func objects(shapes []shape, processor string) []subject {
	return lo.Map(texts(shapes, processor), func(text subject, _ int) subject {
		return subject{text.name, func(b *testing.B, lines int) []string {
			object := filepath.Join(b.TempDir(), "input.hsaco")
			runInProcess(b, append([]string{"asm", "--emit=hsaco", "-o", object}, text.make(b, lines)...)...)
			return []string{object}
		}}
	})
}

// project has a file for every 100 lines, checked for two targets. Its baseline accepts the faults of each.
func project(b *testing.B, lines int) []string {
	b.Helper()
	settings := "baseline = 'baseline.json'\n[[files]]\nmatch = '**/*.s'\nmcpu = ['gfx90a', 'gfx942']\n"
	root := filepath.Dir(save(b, "siren.toml", []byte(settings)))
	for i := range lines / 100 {
		var w program
		for j := range 50 {
			w.printf("ds_read_b32 v%d, v0\nv_add_f32 v1, v%[1]d, v1\n", rotating(j))
		}
		folder := filepath.Join(root, fmt.Sprint(i/20))
		require.NoError(b, os.MkdirAll(folder, 0o700))
		require.NoError(b, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".s")), []byte(w.String()+"s_endpgm\n"), 0o600))
	}
	runInProcess(b, "check", "--write-baseline", filepath.Join(root, "baseline.json"), root)
	return []string{root}
}

// A trial is a command, with the lines of its smaller inputs.
type trial struct {
	command, of string
	lines       int
	subjects    []subject
}

func trials() []trial {
	const usual, few = 20_000, 10_000
	assembly, binaries, mir := texts(assemblyShapes, "gfx942"), objects(assemblyShapes, "gfx942"), texts(mirShapes, "gfx942")
	withRDNA := slices.Concat(assembly, texts(assemblyShapes, "gfx1100"))
	return []trial{
		{"check", "assembly", usual, withRDNA},
		{"fix", "assembly", usual, withRDNA},
		{"check --surplus", "assembly", usual, assembly},
		{"check", "a project", usual, []subject{{"files", project}}},
		{"asm --emit hsaco", "assembly", usual, assembly},
		{"disasm", "a binary", usual, binaries},
		{"check", "a binary", usual, binaries},
		{"fix", "a binary", usual, binaries},
		{"annotate", "assembly", few, assembly},
		{"annotate --surplus", "assembly", few, assembly},
		{"annotate --format json", "assembly", few, assembly},
		{"annotate --format html", "assembly", few, assembly},
		{"check", "MIR", usual, mir},
		{"legalize", "MIR", usual, mir},
		{"compile", "MIR", few, mir},
	}
}

// A cost is what a process has used.
type cost struct {
	seconds   float64 // of the processor, in the program and in the system
	megabytes float64 // resident, at the peak
}

// costOf asks GNU time for the memory, since a child of this process would start with the peak of its parent.
func costOf(b *testing.B, siren string, args []string) cost {
	b.Helper()
	usage := save(b, "usage", nil)
	process := exec.Command("time", append([]string{"-qf%M", "-o", usage, siren}, args...)...)
	err := process.Run()
	if mayFind := args[0] == "check" || args[0] == "fix"; !mayFind || process.ProcessState.ExitCode() != exitFindings {
		require.NoError(b, err, args)
	}
	var kilobytes float64
	_, err = fmt.Sscan(string(lo.Must(os.ReadFile(usage))), &kilobytes)
	require.NoError(b, err)
	return cost{(process.ProcessState.UserTime() + process.ProcessState.SystemTime()).Seconds(), kilobytes / 1024}
}

// A growth is the cost of an input, and of one ten times as large.
type growth struct {
	subject      string
	small, large cost
}

func (g growth) time() float64    { return g.large.seconds / g.small.seconds }
func (g growth) memory() float64  { return g.large.megabytes / g.small.megabytes }
func (g growth) seconds() float64 { return g.large.seconds }

// mostGrowth is the bar, for time and for memory.
const mostGrowth = 12

// meanCosts runs the smaller input before and after each run of the larger.
func meanCosts(b *testing.B, siren string, small, large []string, rounds int) (ofSmall, ofLarge cost) {
	b.Helper()
	var smalls, larges []cost
	for range rounds {
		smalls = append(smalls, costOf(b, siren, small))
		larges = append(larges, costOf(b, siren, large))
		smalls = append(smalls, costOf(b, siren, small))
	}
	mean := func(costs []cost) cost {
		return cost{lo.MeanBy(costs, func(c cost) float64 { return c.seconds }), lo.MeanBy(costs, func(c cost) float64 { return c.megabytes })}
	}
	return mean(smalls), mean(larges)
}

// measure replaces a round that misses the bar with the mean of several, since one round is rough.
func (t trial) measure(b *testing.B, siren string, s subject) growth {
	b.Helper()
	command, g := strings.Fields(t.command), growth{subject: s.name}
	small, large := slices.Concat(command, s.make(b, t.lines)), slices.Concat(command, s.make(b, 10*t.lines))
	for b.Loop() {
		if g.small, g.large = meanCosts(b, siren, small, large, 1); g.time() > mostGrowth {
			g.small, g.large = meanCosts(b, siren, small, large, 3)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(g.seconds(), "large-cpu-s")
	b.ReportMetric(math.Round(g.large.megabytes), "large-MB")
	b.ReportMetric(g.time(), "times-the-time")
	b.ReportMetric(g.memory(), "times-the-memory")
	return g
}

func (t trial) row(growths []growth) string {
	highest := func(figure func(growth) float64) growth {
		return lo.MaxBy(growths, func(a, b growth) bool { return figure(a) > figure(b) })
	}
	steepest, fattest, slowest := highest(growth.time), highest(growth.memory), highest(growth.seconds)
	spelt := func(ratio float64) string {
		return fmt.Sprintf(lo.Ternary(ratio > mostGrowth, "**%.1f×**", "%.1f×"), ratio)
	}
	median := slices.Sorted(slices.Values(lo.Map(growths, func(g growth, _ int) float64 { return g.time() })))[len(growths)/2]
	return fmt.Sprintf("| `%s` of %s | %d,000 | %s | %s, %s | %s | %.1f s, %.0f MB, %s |\n", t.command, t.of, t.lines/100,
		spelt(median), spelt(steepest.time()), steepest.subject, spelt(fattest.memory()), slowest.seconds(), slowest.large.megabytes, slowest.subject)
}

// BenchmarkScaling prints a table of what ten times the input costs each command. It needs GNU time.
func BenchmarkScaling(b *testing.B) {
	siren := buildSiren(b)
	var table strings.Builder
	table.WriteString("\n| Command | Lines | Time, median | Time, highest | Memory, highest | Slowest input |\n|---|---|---|---|---|---|\n")
	for _, t := range trials() {
		var growths []growth
		for _, s := range t.subjects {
			b.Run(t.command+" of "+t.of+"/"+s.name, func(b *testing.B) { growths = append(growths, t.measure(b, siren, s)) })
		}
		if len(growths) > 0 {
			table.WriteString(t.row(growths))
		}
	}
	fmt.Println(table.String())
}
