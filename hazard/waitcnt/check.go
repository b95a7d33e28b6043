// Package waitcnt finds and repairs missing waits for memory counters, on code whose registers are allocated.
//
// It demands what the hardware needs, on every path: a wait for N covers an operation when N is 0, or when at least N
// younger operations that cannot overtake it are on the same counter.
//
// Nothing is in flight at the entry of a kernel, a shader or a fragment. At the entry of a callable function anything
// may be, and a call ends everything. Waits that only order memory, as before a barrier, are not demanded.
//
// Package hazard includes these rules, and is the one to use on whole programs: it also keeps apart the callers of a
// subroutine, which this package takes together.
package waitcnt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// Options steer [Check], [Repair] and [Surplus].
type Options struct {
	Profile diag.Profile
	// Skip, if not nil, names the findings that are to be neither reported nor cured.
	Skip func(*diag.Rule, diag.Pos) bool
	// SparesDisputed keeps Repair from curing what the profile only counts.
	SparesDisputed bool
}

func (o Options) forPass() pass.Options {
	return pass.Options{Profile: o.Profile, Skip: engine.SkipByPos(o.Skip), SparesDisputed: o.SparesDisputed}
}

// Pass returns this package's rules as a pass, which that of package hazard includes.
func Pass() pass.Pass {
	return pass.Pass{Rules: Rules, RulesFor: RulesFor, Check: check, Repair: repair, Surplus: surplus}
}

// Check reports each missing wait once, at the first instruction that needs it. What it cannot check, such as a
// function with virtual registers, gets a finding of severity [diag.SeverityUnchecked].
func Check(f *amdgpu.Function, opts Options) []diag.Finding {
	return engine.Publish(append(check(flow.Prepare(f), opts.forPass()), engine.Unchecked(f, opts.forPass())...))
}

// A checker is the storage of a check.
type checker struct {
	analysis analysis
	reporter reporter
}

func check(p *flow.Prepared, opts pass.Options) []pass.Finding {
	if !engine.Covers(p.Function) {
		return nil
	}
	kept := flow.Kept[checker](p)
	a, r := &kept.analysis, &kept.reporter
	a.renew(p, engine.ForCheck(opts))
	a.faultNumbers = map[site]int32{}
	*r = reporter{walker: walker{analysis: a, state: state{pending: r.pending[:0]}, conflicts: r.conflicts[:0]}}
	crossesBlocks := false
	r.solve(func() {
		crossesBlocks = crossesBlocks || slices.ContainsFunc(r.conflicts, func(c conflict) bool { return c.trail != 0 && c.isFault() })
	})
	if crossesBlocks {
		a.tellsCertainty, a.keepsTrails = true, true
		r.solve(nil)
	}
	for r.findFaults(); a.lacksDetail; r.findFaults() {
		r.solve(nil)
	}
	return append(lo.Map(r.faults, func(f fault, _ int) pass.Finding { return r.finding(&f) }), a.unchecked...)
}
