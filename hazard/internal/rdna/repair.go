package rdna

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// A plan holds cures by their place.
type plan = map[flow.Site]cure

// repair cures each error that has a cure, and returns how many instructions it added or changed.
// What it adds may call for another round, of these rules or of others.
func repair(p *flow.Prepared, opts pass.Options) (edits int, err error) {
	f, present, judge := p.Function, kindsIn(p), engine.ForRepair(opts)
	m := newMachine(p, present, judge)
	violations := m.solve()
	if edits = splitPairs(p, violations); edits > 0 {
		return edits, nil
	}
	// No wait can stand in for a move, but a move can end or begin other hazards, so moves get a round of their own.
	needsMove := func(v violation, _ int) bool { return v.cure.filler == op.V_MOV_B32_e32 }
	if moves := lo.Filter(violations, needsMove); len(moves) > 0 {
		return carryOut(f, planFor(moves)), nil
	}
	if len(violations) > 0 {
		if edits = carryOut(f, m.improve(violations)); edits > 0 {
			return edits, nil
		}
	}
	repairs := &checkSequences(p, present, judge).repairs
	edits = repairs.Len()
	repairs.Apply(f)
	return edits, nil
}

// planFor puts the cure of each error before its consumer.
func planFor(violations []violation) plan {
	cures := plan{}
	for group := range bySite(violations) {
		if c := curesOf(group); c != (cure{}) {
			cures[group[0].at] = c
		}
	}
	return cures
}

// refinements bounds the rounds spent on making a plan smaller.
const refinements = 4

// improve returns a plan for some violations, with waits outside loops where that is enough,
// and without the cures that others make needless.
func (m *machine) improve(violations []violation) plan {
	atConsumers, hoisted := planFor(violations), m.hoistable(violations)
	for range refinements {
		m.planned = maps.Clone(atConsumers)
		for from := range hoisted {
			delete(m.planned, from)
		}
		for _, h := range hoisted {
			m.planned[h.to] = m.planned[h.to].and(h.cure)
		}
		needed, settled := planFor(m.sweep()), true
		maps.DeleteFunc(hoisted, func(from flow.Site, _ hoist) bool {
			_, stays := needed[from]
			settled = settled && !stays
			return stays
		})
		maps.DeleteFunc(atConsumers, func(at flow.Site, _ cure) bool { _, moved := hoisted[at]; return moved })
		if settled && maps.Equal(needed, atConsumers) {
			m.prune(hoisted, needed)
			return m.planned
		}
		atConsumers = needed
	}
	return planFor(violations)
}

// mostPrunings bounds the trials of prune, since each solves the whole function.
const mostPrunings = 16

// prune drops the hoisted counts that other cures make needless.
func (m *machine) prune(hoisted map[flow.Site]hoist, needed plan) {
	if len(hoisted) > mostPrunings {
		return
	}
	for _, from := range slices.SortedFunc(maps.Keys(hoisted), engine.InLayout) {
		at := hoisted[from].to
		for c := range hoisted[from].cure.wait.All() {
			kept, trial := m.planned[at], m.planned[at]
			trial.wait = trial.wait.With(c, needed[at].wait.Get(c))
			if m.planned[at] = trial; !maps.Equal(planFor(m.sweep()), needed) {
				m.planned[at] = kept
			}
		}
	}
}

// A hoist is a cure with a place outside the loop of its consumer.
type hoist struct {
	to   flow.Site
	cure cure
}

// hoistable returns, by consumer, the waits whose causes all enter a loop at one place.
func (m *machine) hoistable(violations []violation) map[flow.Site]hoist {
	hoisted, loops := map[flow.Site]hoist{}, engine.NewLoops(m.code)
	for group := range bySite(violations) {
		c := curesOf(group)
		place, found := loops.Outside(m.trails.Path(group[0].trail))
		isElsewhere := func(v violation) bool {
			own, _ := loops.Outside(m.trails.Path(v.trail))
			return v.severity == diag.SeverityError && own != place
		}
		isFree := !m.code.Inst(group[0].at).Desc().IsLDSDirect() // it waits by a field of its own
		if found && isFree && !c.wait.IsEmpty() && c == (cure{wait: c.wait}) && !slices.ContainsFunc(group[1:], isElsewhere) {
			hoisted[group[0].at] = hoist{place, c}
		}
	}
	return hoisted
}

// carryOut edits a function, tightening a wait where one is at hand.
func carryOut(f *amdgpu.Function, cures plan) (edits int) {
	var insertions edit.Plan
	for _, at := range slices.SortedFunc(maps.Keys(cures), engine.InLayout) {
		c, insts := cures[at], f.Blocks[at.Block].Insts
		for i := min(int(at.Index), len(insts)-1); i >= 0 && !c.wait.IsEmpty(); i-- {
			in := &insts[i]
			if i < int(at.Index) && !counter.IsWait(in) {
				if isTransparent(in) {
					continue
				}
				break
			}
			if rest := counter.Tighten(f, in, c.wait); rest != c.wait {
				c.wait = rest
				edits++
			}
		}
		insertions.Insert(int(at.Block), int(at.Index), c.insts(f)...)
	}
	edits += insertions.Len()
	insertions.Apply(f)
	return edits
}

// isTransparent reports whether a wait does the same before an instruction as after it.
func isTransparent(in *amdgpu.Inst) bool { return !edit.EmitsCode(in) || in.Op == op.S_DELAY_ALU }
