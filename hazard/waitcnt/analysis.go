package waitcnt

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/trace"
)

// An analysis finds what may be in flight at the start of each block of a function.
type analysis struct {
	model
	f     *amdgpu.Function
	graph *trace.Graph
	lds   *ldsAreas // nil unless the function loads into LDS
	skip  func(*diag.Rule, diag.Pos) bool

	entries    []state // by block
	conflicted []bool  // by block

	// plan holds waits that the code does not have, or that are on trial, by block and then by the index of the
	// instruction that follows. It is nil for a plain check.
	plan [][]counter.Wait
	// judgingWaits says that the plan stands in for the code's wait instructions.
	judgingWaits bool
}

func newAnalysis(f *amdgpu.Function, profile diag.Profile) *analysis {
	a := &analysis{model: newModel(f.Target, profile), f: f, graph: trace.NewGraph(f)}
	a.lds = findLDSAreas(f, a.graph.Graph)
	return a
}

func (a *analysis) planAt(s site) *counter.Wait { return &a.plan[s.Block][s.Index] }

func (a *analysis) startPlan() {
	a.plan = make([][]counter.Wait, len(a.f.Blocks))
	waits := make([]counter.Wait, a.f.NumInsts()+len(a.f.Blocks))
	for i, b := range a.f.Blocks {
		a.plan[i], waits = waits[:len(b.Insts)+1], waits[len(b.Insts)+1:]
	}
}

// solve fills in the entry states. It shows each conflict to a function, which may be nil.
func (a *analysis) solve(w *walker, conflict func()) {
	a.entries, a.conflicted = make([]state, len(a.f.Blocks)), make([]bool, len(a.f.Blocks))
	a.entries[0] = a.initialState()
	var mark func(int)
	v := visitor{
		conflict: func() bool {
			if a.conflicted[w.site.Block] = true; conflict != nil {
				conflict()
			}
			return true
		},
		leave: func(e trace.Exit) {
			if a.entries[e.To].join(&w.state, e.Via) {
				mark(int(e.To))
			}
		},
	}
	a.graph.Solve(func(block int, markBlock func(int)) {
		mark = markBlock
		w.walkBlock(block, v)
	})
}

func (w *walker) walkBlock(block int, v visitor) {
	w.start(&w.entries[block])
	w.walk(site{Block: int32(block)}, v)
}

// initialState returns what is in flight when the function starts: in one that is called, anything.
func (a *analysis) initialState() (s state) {
	if !isCalled(a.f) {
		return s
	}
	scalars := span{0, spanOf(amdgpu.SGPR(a.target.NumSGPRs()-1, 1)).end}
	vectors := span{spanOf(amdgpu.AGPR(0, 1)).first, spanOf(amdgpu.VGPR(255, 1)).end}
	claims := []pending{
		{span: scalars, event: counter.ScalarMemory},
		{span: vectors, event: counter.VMEMLoad}, {span: vectors, event: counter.ImageSample}, {span: vectors, event: counter.RayTrace}, {span: vectors, event: counter.LDSAccess},
		{span: vectors, claim: reads, event: counter.ColorExport}, {span: spanOf(a.target.EXEC()), claim: reads, event: counter.ColorExport},
	}
	if a.target.Has(feature.GFX90AInsts) { // it has no exports
		claims = slices.DeleteFunc(claims, func(p pending) bool { return p.event == counter.ColorExport })
	}
	s.pending = make([]pending, 0, len(claims))
	for _, p := range claims {
		p.origin, p.via, p.lastWait = caller, trace.Local, counter.None
		s.put(p)
	}
	return s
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

// path returns the edges that a claim took to a block, the last one first.
func (a *analysis) path(block int32, p *pending) []flow.Edge {
	if p.via == trace.Local {
		return nil
	}
	return a.graph.Path(p.origin, block, func(block int32) int32 {
		if i, found := a.entries[block].search(p.key()); found {
			return a.entries[block].pending[i].via
		}
		return trace.Local
	})
}
