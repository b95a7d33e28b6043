package legalize_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/emu"
)

var (
	numPrograms  = flag.Int("programs", 8000, "how many random programs to legalize and run")
	firstProgram = flag.Uint64("first-program", 0, "the number of the first random program")
)

// A campaign numbers random programs: the number decides the target, the shape, the options and the seed.
type campaign []*amdgputest.Generator

func newCampaign(tb testing.TB) (c campaign) {
	tb.Helper()
	for _, id := range slices.Concat(amdgputest.GCN(), amdgputest.RDNA(), []string{"gfx1250"}) {
		t := amdgputest.Target(tb, id)
		c = append(c, amdgputest.NewGenerator(t, emu.Supports))
		if _, err := t.WithWaveSize(64); err == nil && t.WaveSize() == 32 {
			c = append(c, amdgputest.NewGenerator(amdgputest.Target(tb, id, 64), emu.Supports))
		}
	}
	return c
}

// An experiment is one program, and how it is legalized.
type experiment struct {
	number  uint64
	shape   amdgputest.Shape
	before  *amdgpu.Function
	options legalize.Options
}

func (c campaign) experiment(number uint64) experiment {
	generator, rest := c[number%uint64(len(c))], number/uint64(len(c))
	shape, mode := amdgputest.Shape(rest%uint64(amdgputest.NumShapes)), rest/uint64(amdgputest.NumShapes)%8
	// A uniform scalar that is merged under SI_IF has no meaning of its own in each lane, so no promise is made there.
	options := legalize.Options{AssumeUniform: mode%4 == 3 && shape != amdgputest.DivergentFlow, ForceVALU: mode >= 6}
	return experiment{number, shape, generator.Program(shape, number), options}
}

func (e experiment) compare(after *amdgpu.Function) (emu.Report, error) {
	return emu.Compare(e.before, after, emu.Options{Trials: 1, Seed: e.number, AssumeUniform: e.options.AssumeUniform})
}

// run legalizes the program, and checks that the result is legal, final, and computes the same.
func (e experiment) run() (after *amdgpu.Function, err error) {
	after = e.before.Clone()
	if _, err := legalize.Function(after, e.options); err != nil {
		return after, fmt.Errorf("refused: %w", err)
	}
	for _, finding := range verify.Check(after) {
		if finding.Severity == diag.SeverityError {
			return after, fmt.Errorf("still illegal: %s", finding.Message)
		}
	}
	report, err := e.compare(after)
	if err != nil && !errors.Is(err, emu.ErrPromiseBroken) { // some programs load per-lane values from uniform addresses
		return after, fmt.Errorf("not compared: %w", err)
	}
	if report.Difference != nil {
		return after, fmt.Errorf("miscompiled: %v", report.Difference)
	}
	again := after.Clone()
	if stats, err := legalize.Function(again, e.options); err != nil || stats != (legalize.Stats{}) || !sameCode(after, again) {
		return after, errors.Join(fmt.Errorf("legalizing again changes it: %+v", stats), err)
	}
	return after, nil
}

func sameCode(f, g *amdgpu.Function) bool {
	return slices.EqualFunc(f.Blocks, g.Blocks, func(a, b *amdgpu.Block) bool {
		return slices.EqualFunc(a.Insts, b.Insts, func(x, y amdgpu.Inst) bool {
			return x.Op == y.Op && slices.Equal(x.Args, y.Args)
		})
	})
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

func (e experiment) check(t *testing.T) {
	t.Helper()
	if after, err := e.run(); err != nil {
		t.Errorf("program %d (%v, %v, wave%d, %+v): %v\n%s\nbecame\n%s", e.number, e.shape, e.before.Target,
			e.before.Target.WaveSize(), e.options, err, listing(e.before), listing(after))
	}
}

func TestRandomProgramsKeepTheirValues(t *testing.T) {
	c := newCampaign(t)
	for number := range uint64(*numPrograms) {
		c.experiment(*firstProgram + number).check(t)
	}
	opcodes := lo.Uniq(lo.FlatMap(c, func(g *amdgputest.Generator, _ int) []op.Code { return g.Opcodes() }))
	operations := lo.Uniq(lo.Map(opcodes, func(code op.Code, _ int) op.Code { return amdgpu.Describe(code).Base() }))
	t.Logf("%d programs drawn from %d opcodes of %d operations: %v", *numPrograms, len(opcodes), len(operations), operations)
}

func FuzzLegalize(f *testing.F) {
	c := newCampaign(f)
	for shape := range uint64(amdgputest.NumShapes) {
		f.Add(shape * uint64(len(c)))
	}
	f.Fuzz(func(t *testing.T, number uint64) { c.experiment(number).check(t) })
}
