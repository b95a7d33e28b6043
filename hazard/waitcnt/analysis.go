package waitcnt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// An analysis finds what may be in flight at the start of each block of a function.
type analysis struct {
	model
	*flow.Prepared
	lds    *ldsAreas // nil until a walk meets a copy between memory and LDS
	trails engine.Trails

	entries    []state // by block
	conflicted []bool  // by block
	unchecked  []pass.Finding

	// plan holds waits that the code does not have, or that are on trial, by block and then by the index of the
	// instruction that follows. It is nil for a plain check.
	plan [][]counter.Wait
	// judgingWaits says that the plan stands in for the code's wait instructions.
	judgingWaits bool

	// faultNumbers numbers the sites of errors, from 1. It is nil unless one error is to stand for those that follow.
	faultNumbers map[site]int32
	// tellsCertainty says that the certainty of claims is exact, which may take more rounds.
	tellsCertainty bool
	// keepsTrails says that claims know their paths, which only findings and the placing of waits need.
	keepsTrails bool
	// apart holds the registers whose claims stay out of pools.
	apart unitSet
	// lacksDetail says that a finding needs more than the last solution has kept.
	lacksDetail bool

	spare []pending // storage for entries
}

func newAnalysis(p *flow.Prepared, judge engine.Judge) *analysis {
	a := new(analysis)
	a.renew(p, judge)
	return a
}

// renew starts on another function. The entries keep their lists, which solving empties.
func (a *analysis) renew(p *flow.Prepared, judge engine.Judge) {
	count := len(p.Function.Blocks)
	*a = analysis{
		model: newModel(p.Function.Target, judge), Prepared: p, spare: a.spare,
		entries: slices.Grow(a.entries[:0], count)[:count], conflicted: slices.Grow(a.conflicted[:0], count)[:count],
	}
}

// room returns an empty list with room for so many claims. Most are short, and share an allocation.
func (a *analysis) room(count int) (list []pending) {
	if count > len(a.spare) {
		a.spare = make([]pending, max(count, min(len(a.entries), 1<<10)))
	}
	list, a.spare = a.spare[:0:count], a.spare[count:]
	return list
}

func (a *analysis) planAt(s site) *counter.Wait { return &a.plan[s.Block][s.Index] }

func (a *analysis) startPlan() { a.plan = perInst[counter.Wait](a.Function, 1) }

// solve fills in the entry states. It shows each conflict to a function, which may be nil.
func (w *walker) solve(conflict func()) {
	for i := range w.entries {
		w.entries[i], w.conflicted[i] = state{pending: w.entries[i].pending[:0]}, false
	}
	w.unchecked, w.lacksDetail = nil, false
	w.entries[0], w.visitor = w.initialState(), visitor{conflict: conflict}
	w.trails.Reset()
	flow.Forward(w.Prepared, w.entries, w)
}

func (w *walker) solveWithTrails() {
	w.keepsTrails = true
	w.solve(nil)
	w.keepsTrails = false
}

func (w *walker) walkBlock(block int, v visitor) {
	w.visitor = v
	w.Enter(block, &w.entries[block])
	w.Walk(site{Block: int32(block)}, w.Transfer, w.reach)
}

// initialState returns what is in flight when the function starts: in one that is called, anything.
func (a *analysis) initialState() (s state) {
	s.isReached = true
	if !isCalled(a.Function) || a.Function.Link == gccLink() {
		return s
	}
	scalars := span{0, spanOf(amdgpu.SGPR(a.target.NumSGPRs()-1, 1)).end}
	lastVGPR := amdgpu.VGPR(lo.Ternary(a.target.Has(feature.With1024AddressableVGPRs), 1023, 255), 1)
	vectors := span{spanOf(amdgpu.AGPR(0, 1)).first, spanOf(lastVGPR).end}
	claims := []pending{
		{span: scalars, event: counter.ScalarMemory},
		{span: vectors, event: counter.VMEMLoad}, {span: vectors, event: counter.ImageSample}, {span: vectors, event: counter.RayTrace}, {span: vectors, event: counter.LDSAccess},
		{span: vectors, claim: reads, event: counter.ColorExport}, {span: spanOf(a.target.EXEC()), claim: reads, event: counter.ColorExport},
	}
	if !a.target.HasExtra(feature.Exports) {
		claims = slices.DeleteFunc(claims, func(p pending) bool { return p.event == counter.ColorExport })
	}
	if !a.target.Has(feature.ImageInsts) {
		claims = slices.DeleteFunc(claims, func(p pending) bool { return p.event == counter.ImageSample || p.event == counter.RayTrace })
	}
	s.pending = make([]pending, 0, len(claims))
	for _, p := range claims {
		p.origin, p.lastWait = caller, counter.None
		s.put(p)
	}
	return s
}

// drain returns the wait that ends whatever a caller may have left.
func (a *analysis) drain() (wait counter.Wait) {
	for _, p := range a.initialState().pending {
		wait = wait.With(a.need(&p))
	}
	return wait
}

// isCalled tells a finished callable function from one that is still being compiled, and from a kernel whose
// descriptor is elsewhere, which ends and never returns.
func isCalled(f *amdgpu.Function) bool {
	if f.Kind != amdgpu.Callable || f.IsSSA {
		return false
	}
	ends := false
	for _, b := range f.Blocks {
		if len(b.Insts) > 0 {
			last := &b.Insts[len(b.Insts)-1]
			if returnsToCaller(last, last.Desc()) {
				return true
			}
			ends = ends || last.Op == op.S_ENDPGM
		}
	}
	return !ends
}
