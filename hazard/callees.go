package hazard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// mostNesting is how many calls deep a hazard is followed.
const mostNesting = 3

// callees gives the call for which each instruction of a view was copied.
type callees map[*amdgpu.Inst]*amdgpu.Inst

// areInOneCall reports whether a hazard is a matter of one call and its callee alone, which their own checks cover.
func (c callees) areInOneCall(producer, consumer *amdgpu.Inst) bool {
	return c[consumer] != nil && c[consumer] == cmp.Or(c[producer], producer)
}

// An inlining builds a view in which each call is followed by the first and the last instructions of its callee.
// No hazard reaches further, and so the work does not grow with the callee.
type inlining struct {
	blocks  []*amdgpu.Block
	edges   []flow.Edge
	copies  callees
	fringes map[*amdgpu.Function]*fringe
}

// withCallees returns p if it knows none of its callees.
func withCallees(p *flow.Prepared, nesting int) (*flow.Prepared, callees) {
	f := p.Function
	if f.Callee == nil || nesting == 0 || !mayCall(p.Census()) {
		return p, nil
	}
	x := inlining{blocks: slices.Clone(f.Blocks), copies: callees{}, fringes: map[*amdgpu.Function]*fringe{}}
	for block, b := range f.Blocks {
		piece, start, edges := block, 0, p.Succs[block]
		leave := func(end int) {
			for ; len(edges) > 0 && edges[0].Exit <= end; edges = edges[1:] {
				x.edges = append(x.edges, flow.Edge{From: piece, To: edges[0].To, Exit: edges[0].Exit - start, Taken: edges[0].Taken})
			}
		}
		for i := range b.Insts {
			if callee := x.fringeOf(f, &b.Insts[i], nesting); callee != nil {
				leave(i)
				x.blocks[piece] = &amdgpu.Block{Insts: b.Insts[start:i]}
				piece, start = x.inline(piece, b.Insts[i:i+1], callee), i+1
				x.blocks[piece].Insts = b.Insts[start:]
			}
		}
		leave(len(b.Insts))
	}
	if len(x.copies) == 0 {
		return p, nil
	}
	return flow.NewView(f, x.blocks, x.edges), x.copies
}

func mayCall(c *flow.Census) bool {
	return c.Flags&amdgpu.TailCall != 0 || slices.ContainsFunc(c.Opcodes, func(code op.Code) bool { return amdgpu.Describe(code).IsCall() })
}

func (x *inlining) fringeOf(f *amdgpu.Function, in *amdgpu.Inst, nesting int) *fringe {
	if in.Is(amdgpu.Local) || !in.Is(amdgpu.TailCall) && !in.Desc().IsCall() {
		return nil
	}
	callee := f.Callee(in)
	if callee == nil || len(callee.Blocks) == 0 || callee.Target.ISA() != f.Target.ISA() {
		return nil
	}
	if x.fringes[callee] == nil {
		view, _ := withCallees(flow.Prepare(callee), nesting-1)
		x.fringes[callee] = newFringe(view)
	}
	return x.fringes[callee]
}

func (x *inlining) add(insts []amdgpu.Inst) int {
	x.blocks = append(x.blocks, &amdgpu.Block{Insts: insts})
	return len(x.blocks) - 1
}

func (x *inlining) addCopy(insts []amdgpu.Inst, call *amdgpu.Inst) int {
	insts = slices.Clone(insts)
	for i := range insts {
		x.copies[&insts[i]] = call
	}
	return x.add(insts)
}

func (x *inlining) link(from, to int, isTaken bool) {
	x.edges = append(x.edges, flow.Edge{From: from, To: to, Exit: len(x.blocks[from].Insts), Taken: isTaken})
}

// inline adds a call and its callee after a block, and returns the empty block in which the caller goes on.
func (x *inlining) inline(before int, call []amdgpu.Inst, callee *fringe) (after int) {
	var jump int
	if callee.waitsAtEntry {
		jump = x.add(call)
	} else { // so that what is in flight stays so
		jump = x.addCopy(call, &call[0])
		x.blocks[jump].Insts[0].Flags |= amdgpu.Local
	}
	first := len(x.blocks)
	for _, insts := range callee.pieces {
		x.addCopy(insts, &call[0])
	}
	middle, after := x.addCopy(call, &call[0]), x.add(nil) // the call stands once more for all that is left out
	x.link(before, jump, false)
	x.link(jump, first, true)
	ends := map[int]int{leftOut: middle, returned: after}
	for _, e := range callee.edges {
		if e.To == returned && !callee.waitsAtEntry && !call[0].Is(amdgpu.TailCall) {
			x.blocks[first+e.From].Insts[0].Flags |= amdgpu.Local
		}
		if e.To != returned || !call[0].Is(amdgpu.TailCall) {
			x.link(lo.ValueOr(ends, e.From, first+e.From), lo.ValueOr(ends, e.To, first+e.To), e.Taken)
		}
	}
	return after
}

// A fringe is the instructions near a function's entry and near its returns, one to a piece, the entry first.
type fringe struct {
	pieces [][]amdgpu.Inst
	edges  []flow.Edge // between pieces, or these two
	// waitsAtEntry says that the function's own check holds it to LLVM's convention on counters.
	waitsAtEntry bool
}

const leftOut, returned = -1, -2

func newFringe(p *flow.Prepared) *fringe {
	f := p.Function
	reach := 8 // instructions, which is more than any rule asks
	if f.Target.Has(feature.MAIInsts) || f.Target.Has(feature.GFX1250Insts) {
		reach = 24
	}
	head, tail, isReturn := map[flow.Site]int{}, map[flow.Site]int{}, map[flow.Site]bool{}
	spread(p, flow.Site{}, reach, head, stepsFrom)
	for block, b := range f.Blocks {
		last := flow.Site{Block: int32(block), Index: int32(len(b.Insts) - 1)}
		if last.Index >= 0 && len(p.Succs[block]) == 0 && p.Inst(last).Desc().IsReturn() && p.Inst(last).Desc().IsSOP1() {
			isReturn[last] = true
			spread(p, last, reach, tail, stepsTo)
		}
	}
	sites := slices.SortedFunc(maps.Keys(lo.Assign(head, tail)), func(a, b flow.Site) int { return int(cmp.Or(a.Block-b.Block, a.Index-b.Index)) })
	numbers := lo.SliceToMap(lo.Range(len(sites)), func(i int) (flow.Site, int) { return sites[i], i })
	kept := &fringe{waitsAtEntry: f.Kind == amdgpu.Callable && f.Link == amdgpu.SGPR(30, 2)}
	for from, at := range sites {
		kept.pieces = append(kept.pieces, lo.Slice(f.Blocks[at.Block].Insts, int(at.Index), int(at.Index)+1))
		for _, next := range stepsFrom(p, at) {
			kept.edges = append(kept.edges, flow.Edge{From: from, To: lo.ValueOr(numbers, next.Site, leftOut), Taken: next.isJump})
		}
		if isReturn[at] {
			kept.edges = append(kept.edges, flow.Edge{From: from, To: returned, Taken: true})
		}
		if slices.ContainsFunc(stepsTo(p, at), func(s step) bool { return !lo.HasKey(numbers, s.Site) }) {
			kept.edges = append(kept.edges, flow.Edge{From: leftOut, To: from, Taken: true})
		}
	}
	return kept
}

// A step leads from one site to the next.
type step struct {
	flow.Site
	isJump bool
}

// spread notes the sites within some instructions of one, each with how many are left there.
func spread(p *flow.Prepared, at flow.Site, left int, found map[flow.Site]int, steps func(*flow.Prepared, flow.Site) []step) {
	if found[at] >= left {
		return
	}
	if found[at] = left; int(at.Index) < len(p.Function.Blocks[at.Block].Insts) {
		left--
	}
	for _, next := range steps(p, at) {
		spread(p, next.Site, left, found, steps)
	}
}

func stepsFrom(p *flow.Prepared, at flow.Site) (steps []step) {
	isEnd := int(at.Index) == len(p.Function.Blocks[at.Block].Insts)
	for _, e := range p.Succs[at.Block] {
		if e.Taken && e.Exit == int(at.Index)+1 || !e.Taken && isEnd {
			steps = append(steps, step{flow.Site{Block: int32(e.To)}, e.Taken})
		}
	}
	if !isEnd && !p.Inst(at).Desc().NeverFallsThrough() {
		steps = append(steps, step{Site: flow.Site{Block: at.Block, Index: at.Index + 1}})
	}
	return steps
}

func stepsTo(p *flow.Prepared, at flow.Site) []step {
	if at.Index > 0 {
		return []step{{Site: flow.Site{Block: at.Block, Index: at.Index - 1}}}
	}
	return lo.Map(p.Preds[at.Block], func(e flow.Edge, _ int) step {
		return step{flow.Site{Block: int32(e.From), Index: int32(e.Exit - lo.Ternary(e.Taken, 1, 0))}, e.Taken}
	})
}
