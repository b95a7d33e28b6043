package compile_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/compile"
	"github.com/siren/siren/verify/emu"
)

var (
	numPrograms  = flag.Int("programs", 400, "how many random programs to compile and run")
	firstProgram = flag.Uint64("first-program", 0, "the number of the first random program")
)

// A campaign numbers random programs: the number decides the target, the program and the limits.
type campaign struct {
	targets    []*amdgpu.Target
	generators []*amdgputest.Generator
}

func newCampaign(tb testing.TB) (c campaign) {
	tb.Helper()
	c.targets = append(c.targets, amdgputest.Target(tb, "gfx1030", 64), amdgputest.Target(tb, "gfx1100", 64))
	for _, id := range slices.Concat(amdgputest.GCN(), amdgputest.RDNA(), []string{"gfx1250"}) {
		c.targets = append(c.targets, amdgputest.Target(tb, id))
	}
	for _, t := range c.targets {
		c.generators = append(c.generators, amdgputest.NewGenerator(t, emu.Supports))
	}
	return c
}

// program returns a kernel that crowds the registers, or a callable function in SSA form of one of the other shapes.
func (c campaign) program(number uint64) (f *amdgpu.Function, opts compile.Options, err error) {
	random, target := rand.New(rand.NewPCG(number, 1)), number%uint64(len(c.targets))
	if random.IntN(2) == 0 {
		opts.VGPRs = 6 + random.IntN(8)
	}
	if random.IntN(2) == 0 {
		opts.SGPRs = 10 + random.IntN(8)
	}
	if shape := amdgputest.Shape(random.IntN(int(amdgputest.AssemblyCode) + 3)); shape < amdgputest.AssemblyCode {
		return readingDefinedLanes(c.generators[target].Program(shape, number)), opts, nil
	}
	f, err = newCrowd(c.targets[target], number, 3+random.IntN(12))
	return f, opts, err
}

// readingDefinedLanes has v_readlane read an argument instead of its copy, whose inactive lanes are undefined.
// The interpreter cannot excuse a store to an undefined address.
func readingDefinedLanes(f *amdgpu.Function) *amdgpu.Function {
	for _, in := range f.Blocks[0].Insts {
		if in.Op == op.V_READLANE_B32 {
			in.Args[1].Set(amdgpu.VGPR(1, 1).Operand())
		}
	}
	return f
}

type tally struct{ compared, spilledVGPRs, spilledSGPRs, tooTight int }

func (c campaign) check(t *testing.T, number uint64, counts *tally) {
	t.Helper()
	before, opts, err := c.program(number)
	if err != nil {
		t.Fatalf("program %d: %v", number, err)
	}
	after := before.Clone()
	result, err := compile.Function(after, opts)
	if err != nil && strings.Contains(err.Error(), "the limit leaves too few") { // one instruction needs more than that
		counts.tooTight++
		opts = compile.Options{}
		result, err = compile.Function(after, opts)
	}
	var report emu.Report
	if err == nil {
		report, err = emu.Compare(before, after, emu.Options{Trials: 1, Seed: number, IgnoreScratch: true})
	}
	if report.Difference != nil {
		err = errors.New(report.Difference.String())
	}
	if err != nil {
		t.Errorf("program %d (%v, wave%d, %+v): %v\n%s\nbecame\n%s", number, before.Target, before.Target.WaveSize(), opts, err, listing(before), listing(after))
	}
	counts.compared += min(report.Values, 1)
	counts.spilledVGPRs += min(result.SpilledVGPRs, 1)
	counts.spilledSGPRs += min(result.SpilledSGPRs, 1)
}

func listing(f *amdgpu.Function) string {
	var text strings.Builder
	for _, b := range f.Blocks {
		fmt.Fprintf(&text, "bb.%d:\n", b.ID)
		for i := range b.Insts {
			fmt.Fprintln(&text, " ", mir.Format(f, &b.Insts[i]))
		}
	}
	return text.String()
}

func TestRandomProgramsKeepTheirValues(t *testing.T) {
	c := newCampaign(t)
	var counts tally
	for number := range uint64(*numPrograms) {
		c.check(t, *firstProgram+number, &counts)
	}
	t.Logf("%d programs: %+v", *numPrograms, counts)
	assert.Greater(t, counts.compared, *numPrograms*9/10)
	assert.Greater(t, min(counts.spilledVGPRs, counts.spilledSGPRs), *numPrograms/20)
	assert.Less(t, counts.tooTight, *numPrograms/10)
}

// FuzzCompile drives the allocator's checker, which runs in every compilation, and the interpreter.
func FuzzCompile(f *testing.F) {
	c := newCampaign(f)
	f.Add(uint64(0))
	f.Fuzz(func(t *testing.T, number uint64) { c.check(t, number, new(tally)) })
}
