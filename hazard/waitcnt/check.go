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
	"fmt"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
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

// Check reports each missing wait, at the first instruction that needs it. What it cannot check, such as a function
// with virtual registers, gets a finding of severity [diag.SeverityUnchecked].
func Check(f *amdgpu.Function, opts Options) []diag.Finding {
	return engine.Publish(append(check(flow.Prepare(f), opts.forPass()), engine.Unchecked(f, opts.forPass())...))
}

func check(p *flow.Prepared, opts pass.Options) []pass.Finding {
	if !engine.Covers(p.Function) {
		return nil
	}
	a := newAnalysis(p, engine.ForCheck(opts))
	r := reporter{walker: walker{analysis: a}}
	r.solve(nil)
	for block, conflicted := range a.conflicted {
		if conflicted {
			r.walkBlock(block, visitor{conflict: r.report})
		}
	}
	return r.findings
}

// A reporter turns conflicts into findings.
type reporter struct {
	walker
	findings []pass.Finding
	// said lists the rules that are reported only once in a function, and have been.
	said []*diag.Rule
}

// report gives one finding for the current instruction, and goes on as if its cure had been applied.
func (r *reporter) report() {
	severity := diag.SeverityWarning
	if slices.ContainsFunc(r.conflicts, func(c conflict) bool { return c.severity == diag.SeverityError }) {
		severity = diag.SeverityError
	}
	cure := r.demand(severity)
	c := r.decisive(severity, cure)
	if !slices.Contains(r.said, c.rule) || severity == diag.SeverityError && c.rule != &entryRule {
		r.findings = append(r.findings, r.finding(c, cure))
	}
	if (severity == diag.SeverityWarning || c.rule == &entryRule) && !slices.Contains(r.said, c.rule) {
		r.said = append(r.said, c.rule)
	}
	if severity == diag.SeverityError {
		r.wait(cure)
	}
}

// decisive returns a conflict that needs a cure to be as strict as it is: if possible, one with a producer in the
// function, and a read.
func (r *reporter) decisive(severity diag.Severity, cure counter.Wait) (best *conflict) {
	for i := range r.conflicts {
		c := &r.conflicts[i]
		if needed, value := r.need(&c.pending); c.severity == severity && cure.Get(needed) == value &&
			(best == nil || best.origin == caller || best.isWrite && !c.isWrite && c.origin != caller) {
			best = c
		}
	}
	return best
}

func (r *reporter) finding(c *conflict, cure counter.Wait) pass.Finding {
	f := engine.Breach(c.rule, c.severity, r.inst, c.reg, c.verb()+" here")
	if c.rule == &entryRule {
		cure = r.drain()
		f.Message = "the caller may have left operations in flight, and the function does not wait for them"
		f.Cure = fmt.Sprintf("start the function with %s", cure.Quote(r.target))
		return f
	}
	f.Message = fmt.Sprintf("%s: needs %s, has %s", r.cause(c), r.spell(cure), r.present(c, cure))
	if c.severity == diag.SeverityWarning {
		f.Message += " (said once for each function)"
	}
	r.relate(&f, c)
	f.Insert, f.Remedy = cure.Assembly(r.target), cure.Insts
	f.Cure = fmt.Sprintf("insert %s before this instruction", cure.Quote(r.target))
	if r.site.Index > 0 {
		previous := r.Inst(site{Block: r.site.Block, Index: r.site.Index - 1}).Clone()
		scratch := &amdgpu.Function{Target: r.target}
		if counter.IsWait(&previous) && counter.Tighten(scratch, &previous, cure).IsEmpty() {
			f.Cure = "tighten the wait before this instruction to " + counter.Of(r.target, &previous).Quote(r.target)
		}
	}
	return f
}

// drain returns the wait that ends whatever a caller may have left.
func (a *analysis) drain() (wait counter.Wait) {
	for _, p := range a.initialState().pending {
		wait = wait.With(a.need(&p))
	}
	return wait
}

func (c *conflict) verb() string {
	switch {
	case c.rule == &ldsLoadRule:
		return "accessed"
	case c.reg == amdgpu.NoReg:
		return "returns"
	case c.isWrite:
		return "overwritten"
	}
	return "read"
}

// cause says in words what goes wrong.
func (r *reporter) cause(c *conflict) string {
	producer := c.event
	var text string
	switch {
	case c.rule == &ldsLoadRule:
		if proven, _ := overlap(r.lds.filled[c.span.end], r.lds.touched[r.site]); proven {
			return "LDS is accessed where a load into LDS may not have arrived"
		}
		return "LDS is accessed while a load into LDS is in flight, and the code does not show that they are apart"
	case c.reg == amdgpu.NoReg:
		text = fmt.Sprintf("the function returns while its %s may be in flight", producer)
	case c.claim == reads:
		text = fmt.Sprintf("%s is overwritten while an earlier %s may still read it", c.reg, producer)
	default:
		text = fmt.Sprintf("%s is %s while an earlier %s may still write it", c.reg, c.verb(), producer)
	}
	switch {
	case c.rule == &flatRule:
		text += ", if its address is in LDS"
	case c.rule == &fullCounterRule:
		text += ", unless a full counter stalls the wave"
	case c.rule == &pointSampleRule:
		text += ", if only one of the two takes a single texel"
	case c.rule == &expertModeRule:
		text += ", which expert scheduling mode leaves to the program"
	case r.Model.Order(c.event) == counter.NoEvent && c.lastWait != counter.None:
		text += ", and such operations finish in any order"
	}
	return text
}

func (r *reporter) spell(wait counter.Wait) string {
	var parts []string
	for c, value := range wait.All() {
		parts = append(parts, c.Spell(r.target, value))
	}
	return strings.Join(parts, " ")
}

// present says which wait the claim has met, in vain.
func (r *reporter) present(c *conflict, cure counter.Wait) string {
	var met counter.Wait
	for i := range r.conflicts {
		other := &r.conflicts[i]
		if needed, value := r.need(&other.pending); other.severity == c.severity && cure.Get(needed) == value {
			met = met.And(counter.For(needed, int(other.lastWait)))
		}
	}
	if met.IsEmpty() {
		return "no such wait"
	}
	return r.spell(met)
}

// relate labels a conflict's producer, and the branches between it and the consumer.
func (r *reporter) relate(f *pass.Finding, c *conflict) {
	producer, text := r.Inst(c.origin), "issued here"
	if c.age > 0 {
		text = fmt.Sprintf("issued here, with %d more behind it in order", c.age)
	}
	engine.Relate(f, r.Prepared, producer, engine.OperandWith(producer, c.reg), text, r.trails.Path(c.trail))
}
