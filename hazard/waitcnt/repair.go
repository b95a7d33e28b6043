package waitcnt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// Repair adds or tightens waits until [Check] finds no error, and returns how many instructions it added or changed.
// No wait that it adds could be weaker. It leaves alone what Check reports as unchecked.
func Repair(f *amdgpu.Function, opts Options) (edits int) {
	return lo.Must(repair(flow.Prepare(f), opts.forPass())) // it has no way to fail
}

func repair(p *flow.Prepared, opts pass.Options) (edits int, err error) {
	if !engine.Covers(p.Function) {
		return 0, nil
	}
	a := newAnalysis(p, engine.ForRepair(opts))
	r := newRelaxer(a)
	if r.solve(nil); !slices.Contains(a.conflicted, true) {
		return 0, nil
	}
	if a.lds != nil {
		if edits = r.waitBeforeBarriers(); edits > 0 {
			opts.LDSOverlaps = nil // its instructions have moved
			more, err := repair(flow.Prepare(p.Function), opts)
			return edits + more, err
		}
	}
	a.startPlan()
	r.cover()
	r.hoist()
	a.joinNeighbours()
	r.solve(nil)
	r.each(func(at site) { r.weaken(at, counter.Wait{}) })
	return a.applyPlan(), nil
}

// cover plans a wait before each instruction that has an error. Some may be stricter than they need to be.
func (w *walker) cover() {
	for block := range w.Function.Blocks {
		if w.conflicted[block] && len(w.entries[0].pending) > 0 {
			w.walkBlock(block, visitor{conflict: w.coverCaller})
		}
	}
	w.solve(func() {
		wait := w.demand(diag.SeverityError)
		for c := range wait.All() {
			if w.isMixed(c) {
				wait = wait.With(c, 0)
			}
		}
		*w.planAt(w.site) = w.planAt(w.site).And(wait)
		w.wait(wait)
	})
}

// coverCaller plans one wait at the entry for all that a caller may have left.
func (w *walker) coverCaller() {
	if slices.ContainsFunc(w.conflicts, func(c conflict) bool { return c.origin == caller }) {
		*w.planAt(site{}) = w.drain()
	}
}

// isMixed reports whether an operation that keeps no order shares a counter with others.
// A count above 0 then seldom saves time, and often needs another wait soon after.
func (w *walker) isMixed(c counter.Counter) bool {
	return slices.ContainsFunc(w.pending, func(p pending) bool {
		return w.Counter(p.event) == c && w.Model.Order(p.event) == counter.NoEvent && p.claim != mayWrite
	})
}

// hoist moves waits to where fewer executions pass them: out of a loop, or onto the one path that needs them.
func (r *relaxer) hoist() {
	type move struct {
		to   site
		wait counter.Wait
	}
	moves, loops := map[site]move{}, engine.NewLoops(r.Prepared)
	r.solveWithTrails()
	r.each(func(at site) {
		if place, found := r.cheaperPlace(at, loops); found {
			moves[at] = move{place, *r.planAt(at)}
		}
	})
	if len(moves) == 0 {
		return
	}
	for _, m := range moves {
		for c := range m.wait.All() {
			*r.planAt(m.to) = r.planAt(m.to).With(c, 0)
		}
	}
	r.solve(nil)
	// Where a wait has to stay after all, the last pass of Repair finds its twin needless.
	r.each(func(at site) {
		if _, moved := moves[at]; moved {
			r.try(at, counter.Wait{})
		}
	})
}

// cheaperPlace returns a better place for the wait at the walker's site, if all claims that need it agree on one.
func (r *relaxer) cheaperPlace(at site, loops engine.Loops) (place site, found bool) {
	if int(at.Index) == len(r.Function.Blocks[at.Block].Insts) {
		return site{}, false
	}
	r.scout.Enter(int(at.Block), &r.state)
	r.scout.site = at
	r.scout.arrive(r.Inst(at))
	for _, c := range r.scout.conflicts {
		if c.severity != diag.SeverityError {
			continue
		}
		path := r.trails.Path(c.trail)
		own, exists := loops.Outside(path)
		if arm, hasArm := lo.Last(path); !exists && hasArm && r.isOnlyWayIn(arm, &c.pending) {
			own, exists = engine.Before(r.Prepared, arm), true
		}
		if !exists || found && own != place {
			return site{}, false
		}
		place, found = own, true
	}
	return place, found
}

// isOnlyWayIn reports whether an edge ends one of several arms, and the only one that a claim passes through.
func (a *analysis) isOnlyWayIn(arm flow.Edge, p *pending) bool {
	for _, e := range a.Preds[arm.To] {
		if _, carries := a.entries[e.From].search(p.key()); e != arm && carries {
			return false
		}
	}
	return len(a.Succs[arm.From]) == 1 && len(a.Preds[arm.To]) > 1
}

// neighbourhood is how many instructions back a wait may move in order to join another.
const neighbourhood = 4

// joinNeighbours moves each planned count to a nearby wait instruction that can take it.
func (a *analysis) joinNeighbours() {
	for block, waits := range a.plan {
		for i, wait := range waits {
			for c, value := range wait.All() {
				if j, found := a.neighbour(site{Block: int32(block), Index: int32(i)}, c); found {
					waits[i] = waits[i].With(c, counter.None)
					waits[j] = waits[j].And(counter.For(c, value))
				}
			}
		}
	}
}

// neighbour returns the index of a wait, written or planned, that can also wait for a counter in place of the one
// planned at a site. Nothing between the two raises a counter, so the same value serves.
func (a *analysis) neighbour(at site, c counter.Counter) (int, bool) {
	insts, waits, from := a.Function.Blocks[at.Block].Insts, a.plan[at.Block], int(at.Index)
	for i := from; i < len(insts) && (i == from || counter.IsWait(&insts[i-1])); i++ {
		if counter.CanTighten(a.target, &insts[i], c) {
			return i, true
		}
	}
	for i := from - 1; i >= max(from-neighbourhood, 0); i-- {
		in := &insts[i]
		d := in.Desc()
		if a.classify(in) != (operation{}) || d.IsBranch() || d.IsCall() || !c.IsMemory() && !counter.IsWait(in) {
			break
		}
		isPlanned := !waits[i].IsEmpty() && !waits[i].Has(c) && len(waits[i].With(c, 0).Split(a.target)) == len(waits[i].Split(a.target))
		if isPlanned || counter.IsWait(in) && counter.CanTighten(a.target, in, c) {
			return i, true
		}
	}
	return 0, false
}

// applyPlan edits the function, and returns how many instructions it added or changed.
func (a *analysis) applyPlan() (edits int) {
	var insertions edit.Plan
	for block, b := range a.Function.Blocks {
		for i, wait := range a.plan[block] {
			rest := wait
			if i < len(b.Insts) && !wait.IsEmpty() {
				rest = counter.Tighten(a.Function, &b.Insts[i], wait)
			}
			if rest != wait {
				edits++
			}
			insertions.Insert(block, i, rest.Insts(a.Function)...)
		}
	}
	edits += insertions.Len()
	insertions.Apply(a.Function)
	return edits
}
