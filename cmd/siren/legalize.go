package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/legalize/rewrite"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/emu"
)

type legalizeCommand struct {
	input                   inputFlags
	edit                    editFlags
	options                 legalize.Options
	stats, shrink, validate bool

	verifier pass.Pass
	prepared sync.Pool
}

func newLegalizeCommand() *cobra.Command {
	c := legalizeCommand{verifier: verify.Pass(), prepared: sync.Pool{New: func() any { return new(flow.Prepared) }}}
	command := &cobra.Command{
		Use:   "legalize [flags] FILE",
		Short: "Make the operands of MIR or assembly legal, moving scalar work to the VALU where it must",
		Long: `Legalize commutes, inserts moves and moves scalar instructions to the vector ALU until every operand is legal,
without changing any value. If some function cannot be made legal, it says why and writes nothing.`,
		Example: "  siren legalize --assume-uniform kernel.isel.mir -o kernel.mir\n  siren legalize --mcpu gfx900 kernel.s --diff",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	c.input.register(command)
	c.edit.register(command)
	flags := command.Flags()
	flags.BoolVar(&c.options.AssumeUniform, "assume-uniform", false,
		"promise that each VGPR-to-SGPR copy carries one value in all lanes, as LLVM's do")
	flags.BoolVar(&c.options.ForceVALU, "force-valu", false, "move users to the VALU even where a copy back would cost less")
	flags.BoolVar(&c.stats, "stats", false, "count the changes on standard error")
	flags.BoolVar(&c.shrink, "shrink", false, "also fold constants and use 32-bit encodings")
	flags.BoolVar(&c.validate, "validate", false, "run each function before and after in an interpreter, and compare all lanes; exit with 1 if one cannot be run")
	return command
}

// A legalization is what became of one function.
type legalization struct {
	stats     legalize.Stats
	compacted rewrite.Stats
	failures  []error // why the result must not be written
	unchecked error   // what could not be checked or validated
}

func (c *legalizeCommand) run(path string) error {
	e, err := c.edit.open(path, &c.input)
	if err != nil {
		return err
	}
	total := legalization{
		failures:  among(e.Findings, diag.SeverityError, e.Locator),
		unchecked: errors.Join(among(e.Findings, diag.SeverityUnchecked, e.Locator)...),
	}
	for _, done := range eachInParallel(e.Functions, func(f *amdgpu.Function) legalization { return c.legalize(f, e.Locator) }) {
		total.stats.Add(done.stats)
		total.compacted.Add(done.compacted)
		total.failures = append(total.failures, done.failures...)
		total.unchecked = errors.Join(total.unchecked, done.unchecked)
	}
	if len(total.failures) > 0 {
		return fail(total.failures...)
	}
	result, err := e.result()
	if err != nil {
		return fail(err)
	}
	if err := e.write(result); err != nil {
		return err
	}
	if c.stats {
		c.printStats(total)
	}
	if total.unchecked != nil {
		return fail(total.unchecked)
	}
	return nil
}

// eachInParallel returns the result of some work on each function. The longest go first, so that no core is left alone with one.
func eachInParallel[Result any](functions []*amdgpu.Function, work func(*amdgpu.Function) Result) []Result {
	sizes, order := lo.Map(functions, func(f *amdgpu.Function, _ int) int { return f.NumInsts() }), lo.Range(len(functions))
	slices.SortFunc(order, func(a, b int) int { return sizes[b] - sizes[a] })
	done := make([]Result, len(functions))
	iter.ForEach(order, func(i *int) { done[*i] = work(functions[*i]) })
	return done
}

func (c *legalizeCommand) legalize(f *amdgpu.Function, source diag.Locator) (done legalization) {
	var before *amdgpu.Function
	if c.validate {
		before = f.Clone()
	}
	var err error
	if done.stats, err = legalize.Function(f, c.options); err != nil {
		return legalization{failures: []error{locateRefusal(err, source)}}
	}
	if c.shrink {
		done.compacted = rewrite.Compact(f)
	}
	findings := c.verify(f)
	done.failures = among(findings, diag.SeverityError, source)
	done.unchecked = errors.Join(among(findings, diag.SeverityUnchecked, source)...)
	if c.validate && len(done.failures) == 0 {
		difference, unchecked := compare(before, f, emu.Options{AssumeUniform: c.options.AssumeUniform}, "legalizing", source)
		done.failures, done.unchecked = lo.Compact([]error{difference}), errors.Join(done.unchecked, unchecked)
	}
	return done
}

// verify is [verify.Check] in the storage that an earlier function had.
func (c *legalizeCommand) verify(f *amdgpu.Function) []diag.Finding {
	p := c.prepared.Get().(*flow.Prepared)
	defer c.prepared.Put(p)
	p.Renew(f)
	return lo.Map(c.verifier.Check(p, pass.Options{}), func(found pass.Finding, _ int) diag.Finding { return found.Finding })
}

// compare runs a function before and after a change. It returns how they differ, or why that is not known.
func compare(before, after *amdgpu.Function, opts emu.Options, change string, source diag.Locator) (difference, unchecked error) {
	comparison, err := emu.Compare(before, after, opts)
	pos, name := before.Pos, cmp.Or(before.Name, "the code")
	if stopped, ok := errors.AsType[*emu.Error](err); ok && stopped.Inst.Pos != 0 {
		pos = stopped.Inst.Pos
	}
	switch {
	case err != nil:
		return nil, errorAt(source, pos, fmt.Sprintf("%s was not validated: %v", name, err))
	case comparison.Difference != nil:
		return errorAt(source, pos, fmt.Sprintf("%s changed %s: %v", change, name, comparison.Difference)), nil
	case comparison.Values == 0:
		return nil, errorAt(source, pos, name+" was not validated: it has no result to compare")
	}
	return nil, nil
}

func locateRefusal(err error, source diag.Locator) error {
	refusal, ok := errors.AsType[*legalize.Error](err)
	switch {
	case !ok:
		return errorAt(source, 0, err.Error())
	case refusal.Origin == 0:
		return errorAt(source, refusal.Pos, refusal.Cause)
	}
	return errorAt(source, refusal.Pos, fmt.Sprintf("%s (the value comes from %v)", refusal.Cause, source.Locate(refusal.Origin)))
}

func (c *legalizeCommand) printStats(total legalization) {
	s := total.stats
	fmt.Fprintf(os.Stderr, "instructions moved: %d\ncopies inserted: %d\ncopies deleted: %d\n", s.Moved, s.CopiesInserted, s.CopiesDeleted)
	fmt.Fprintf(os.Stderr, "commuted: %d\npromoted: %d\nwaterfall loops: %d\n", s.Commuted, s.Promoted, s.Waterfalls)
	if c.shrink {
		fmt.Fprintf(os.Stderr, "folded: %d\nshrunk: %d\n", total.compacted.Folded, total.compacted.Shrunk)
	}
}
