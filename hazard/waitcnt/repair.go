package waitcnt

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/trace"
)

// Repair adds or tightens waits until [Check] finds no error, and returns how many instructions it added or changed.
// No wait that it adds could be weaker.
func Repair(f *amdgpu.Function, opts Options) (edits int) {
	if !trace.Covers(f) {
		return 0
	}
	a := newAnalysis(f, opts.Profile)
	a.skip = opts.Skip
	r := newRelaxer(a)
	if a.solve(&r.walker, nil); !slices.Contains(a.conflicted, true) {
		return 0
	}
	a.startPlan()
	r.cover()
	r.hoist()
	a.joinNeighbours()
	r.each(func(at site) { r.weaken(at, counter.Wait{}) })
	return a.applyPlan()
}

// cover plans a wait before each instruction that has an error. Some may be stricter than they need to be.
func (w *walker) cover() {
	for block := range w.f.Blocks {
		if w.conflicted[block] && len(w.entries[0].pending) > 0 {
			w.walkBlock(block, visitor{conflict: w.coverCaller})
		}
	}
	w.solve(w, func() {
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
func (w *walker) coverCaller() bool {
	if slices.ContainsFunc(w.conflicts, func(c conflict) bool { return c.origin == caller }) {
		*w.planAt(site{}) = w.drain()
	}
	return true
}

// isMixed reports whether an operation that keeps no order shares a counter with others.
// A count above 0 then seldom saves time, and often needs another wait soon after.
func (w *walker) isMixed(c counter.Counter) bool {
	return slices.ContainsFunc(w.pending, func(p pending) bool {
		return w.Counter(p.event) == c && w.Order(p.event) == counter.NoEvent && p.claim != mayWrite
	})
}

// hoist moves waits to where fewer executions pass them: out of a loop, or onto the one path that needs them.
func (r *relaxer) hoist() {
	type move struct {
		to   site
		wait counter.Wait
	}
	moves := map[site]move{}
	r.each(func(at site) {
		if place, found := r.cheaperPlace(at); found {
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
	// Where a wait has to stay after all, the last pass of Repair finds its twin needless.
	r.each(func(at site) {
		if _, moved := moves[at]; moved {
			r.try(at, counter.Wait{})
		}
	})
}

// cheaperPlace returns a better place for the wait at the walker's site, if all claims that need it agree on one.
func (r *relaxer) cheaperPlace(at site) (place site, found bool) {
	if int(at.Index) == len(r.f.Blocks[at.Block].Insts) {
		return site{}, false
	}
	r.scout.start(&r.state)
	r.scout.site = at
	r.scout.arrive(r.graph.Inst(at))
	for _, c := range r.scout.conflicts {
		if c.severity != diag.SeverityError {
			continue
		}
		path := r.path(at.Block, &c.pending)
		own, exists := r.graph.OutsideLoops(path)
		if !exists && len(path) > 0 && r.isOnlyWayIn(path[0], &c.pending) {
			own, exists = r.graph.Before(path[0]), true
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
	for _, e := range a.graph.Preds[arm.To] {
		if _, carries := a.entries[e.From].search(p.key()); e != arm && carries {
			return false
		}
	}
	return len(a.graph.Succs[arm.From]) == 1 && len(a.graph.Preds[arm.To]) > 1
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
	insts, waits, from := a.f.Blocks[at.Block].Insts, a.plan[at.Block], int(at.Index)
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
	for block, b := range a.f.Blocks {
		for i, wait := range a.plan[block] {
			rest := wait
			if i < len(b.Insts) && !wait.IsEmpty() {
				rest = counter.Tighten(a.f, &b.Insts[i], wait)
			}
			if rest != wait {
				edits++
			}
			insertions.Insert(block, i, rest.Insts(a.f)...)
		}
	}
	edits += insertions.Len()
	insertions.Apply(a.f)
	return edits
}
