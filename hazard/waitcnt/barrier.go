package waitcnt

import (
	"math"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// Other waves read what a load into LDS brings once they have passed a barrier. So where a barrier lies between the
// load and an access, the wait belongs before it.

// signalsBarrier reports whether an instruction tells the other waves that this one has arrived.
func signalsBarrier(in *amdgpu.Inst) bool {
	base := in.Desc().Base()
	return base == op.S_BARRIER || base == op.S_BARRIER_SIGNAL_M0 || base == op.S_BARRIER_SIGNAL_ISFIRST_M0
}

// passBarrier sets the loads into LDS apart from those to come, which would otherwise stand for them.
func (w *walker) passBarrier() {
	isFresh := func(p pending, _ int) bool { return (p.claim == fillsLDS || p.claim == readsLDS) && !p.isPastBarrier }
	fresh := lo.Filter(w.pending, isFresh)
	w.keep(func(p *pending) bool { return !isFresh(*p, 0) })
	for _, p := range fresh {
		p.isPastBarrier = true
		w.put(p)
	}
}

// barrierBefore returns the last barrier on a claim's way to a site, and the wait that would end the claim there.
func (a *analysis) barrierBefore(at site, p *pending) (barrier site, wait counter.Wait, found bool) {
	if !p.isPastBarrier {
		return site{}, counter.Wait{}, false
	}
	then, path := *p, a.trails.Edges(p.trail, math.MaxInt)
	for {
		for at.Index--; at.Index >= 0; at.Index-- {
			in := a.Inst(at)
			if signalsBarrier(in) {
				return at, counter.For(a.need(&then)), true
			}
			if order := a.Model.Order(p.event); then.age > 0 && a.Model.Order(a.classify(in).Main) == order {
				then.age--
			}
		}
		if len(path) == 0 {
			return site{}, counter.Wait{}, false
		}
		last := path[len(path)-1]
		at, path = site{Block: int32(last.From), Index: int32(last.Exit)}, path[:len(path)-1]
	}
}

// waitBeforeBarriers cures the errors of loads into LDS that have passed a barrier, each on one of its paths.
func (w *walker) waitBeforeBarriers() (edits int) {
	planned := map[site]counter.Wait{}
	w.solveWithTrails()
	for block := range w.Function.Blocks {
		w.walkBlock(block, visitor{conflict: func() {
			for _, c := range w.conflicts {
				if at, wait, found := w.barrierBefore(w.site, &c.pending); found && c.severity == diag.SeverityError {
					planned[at] = planned[at].And(wait)
				}
			}
		}})
	}
	if len(planned) == 0 {
		return 0
	}
	w.startPlan()
	for at, wait := range planned {
		*w.planAt(at) = wait
	}
	w.joinNeighbours()
	return w.analysis.applyPlan()
}
