package flow

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A returnSearch follows one return address at a time, to learn where the jumps that all callers share lead for that one.
type returnSearch struct {
	*propagation
	graph  *Graph
	firsts []int // by block, the index of its first instruction
}

// findSubroutines sets [amdgpu.Block.Subroutine], once the function has its blocks.
func (p *propagation) findSubroutines() {
	if !slices.ContainsFunc(p.f.Blocks, func(b *amdgpu.Block) bool { return endsInLocalJump(b) && len(b.Succs) > 1 }) {
		return
	}
	s := returnSearch{propagation: p, graph: NewGraph(p.f), firsts: make([]int, len(p.f.Blocks)+1)}
	for block, b := range p.f.Blocks {
		s.firsts[block+1] = s.firsts[block] + len(b.Insts)
	}
	s.steps = baseSteps + stepsPerInst*len(p.Insts)
	for block, b := range p.f.Blocks {
		for i := s.firsts[block]; i < s.firsts[block+1] && b.Subroutine == nil && s.steps > 0; i++ {
			if p.position(linkOf(&p.Insts[i])) >= 0 {
				b.Subroutine = s.leadingToReturns(s.follow(block, i))
			}
		}
	}
}

// linkOf returns where an instruction leaves a return address, or NoReg.
func linkOf(in *amdgpu.Inst) amdgpu.Reg {
	if (in.Op == op.S_GETPC_B64 || in.Desc().IsCall()) && len(in.Args) > 0 {
		return in.Args[0].Reg()
	}
	return amdgpu.NoReg
}

func endsInLocalJump(b *amdgpu.Block) bool {
	last, ok := lo.Last(b.Insts)
	return ok && last.Is(amdgpu.Local) && isIndirect(&last)
}

// follow returns the blocks that may run before the link register gets another value,
// each with the edges that it may take.
func (s *returnSearch) follow(caller, link int) map[int][]Edge {
	reached, entries := map[int][]Edge{}, map[int]state{}
	values := slices.Repeat(state{s.anything}, s.numTracked)
	var queue []int
	leave := func(edges []Edge) {
		for _, e := range edges {
			if s.steps--; join(entries, e.To, values) {
				queue = append(queue, e.To)
			}
		}
	}
	s.execute(link, values)
	if _, passes := s.pass(link+1, s.firsts[caller+1], link, values); passes {
		leave(s.graph.Succs[caller])
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if s.steps <= 0 {
			return nil
		}
		block := queue[0]
		copy(values, entries[block])
		if targets, passes := s.pass(s.firsts[block], s.firsts[block+1], link, values); passes {
			reached[block] = s.edgesTo(block, targets)
			leave(reached[block])
		}
	}
	return reached
}

// pass runs instructions, and returns the targets of the jump that ends them. It fails if they replace the return address.
func (s *returnSearch) pass(first, end, link int, values state) (targets contents, passes bool) {
	register := linkOf(&s.Insts[link])
	for i := first; i < end; i++ {
		s.steps--
		in := &s.Insts[i]
		other := linkOf(in)
		if other.Overlaps(register) {
			return nil, false
		}
		if i == end-1 && isIndirect(in) {
			targets, _ = s.targetsOf(i, values)
		}
		s.execute(i, values)
		if n := s.position(other); n >= 0 {
			values[n] = s.anything // so that other subroutines are left to their own callers
		}
	}
	held := values[s.position(register)]
	return targets, len(held) > 0 && held[0].origin() == address || targets != nil
}

// edgesTo returns a block's edges to the targets, or all its edges if some target is not known.
func (s *returnSearch) edgesTo(block int, targets contents) []Edge {
	edges := s.graph.Succs[block]
	if len(targets) == 0 || targets[0].origin() != address || !endsInLocalJump(s.f.Blocks[block]) {
		return edges
	}
	s.steps -= len(edges) / targetsPerStep
	return lo.Filter(edges, func(e Edge, _ int) bool { return slices.Contains(targets, s.addressOf(s.firsts[e.To])[0]) })
}

// leadingToReturns keeps the blocks from which a jump is reached that has lost some of its edges.
func (s *returnSearch) leadingToReturns(reached map[int][]Edge) map[amdgpu.BlockID][]amdgpu.BlockID {
	isReturn := func(block int, edges []Edge) bool { return len(edges) < len(s.graph.Succs[block]) }
	queue := lo.Keys(lo.PickBy(reached, isReturn))
	if len(queue) == 0 {
		return nil
	}
	body := map[amdgpu.BlockID][]amdgpu.BlockID{}
	for ; len(queue) > 0; queue = queue[1:] {
		block := queue[0]
		edges, isReached := reached[block]
		if !isReached {
			continue
		}
		delete(reached, block)
		var returns []amdgpu.BlockID
		if isReturn(block, edges) {
			returns = lo.Map(edges, func(e Edge, _ int) amdgpu.BlockID { return s.f.Blocks[e.To].ID })
		}
		body[s.f.Blocks[block].ID] = returns
		for _, e := range s.graph.Preds[block] {
			queue = append(queue, e.From)
		}
	}
	return body
}
