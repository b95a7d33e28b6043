package trace

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// maxGrowth bounds unfolding: it looks at no more than this many times the function's instructions.
const maxGrowth = 128

// Unfold returns a view of a function in which each call of a subroutine has its own copy of it, so that no path
// enters by one call and returns to another. The view must not be edited. It is f itself if no call needs a copy.
func Unfold(f *amdgpu.Function) *amdgpu.Function {
	if !slices.ContainsFunc(f.Blocks, func(b *amdgpu.Block) bool { return linkOf(b) != amdgpu.NoReg }) {
		return f
	}
	u := unfolding{f: f, g: flow.NewGraph(f), view: *f, budget: maxGrowth * f.NumInsts()}
	u.view.Blocks = slices.Clone(f.Blocks)
	u.view.NewBlock().Succs = []amdgpu.BlockID{} // catches what runs off the end
	for call, b := range f.Blocks[:len(f.Blocks)-1] {
		if link := linkOf(b); link != amdgpu.NoReg && u.budget > 0 {
			u.copyFor(call, link)
		}
	}
	return &u.view
}

// linkOf returns where the call that ends a block leaves its return address, or NoReg.
func linkOf(b *amdgpu.Block) amdgpu.Reg {
	if in := lastOf(b); in.Is(amdgpu.Local) && in.Desc().IsCall() && len(in.Args) > 0 {
		return in.Args[0].Reg()
	}
	return amdgpu.NoReg
}

func lastOf(b *amdgpu.Block) *amdgpu.Inst {
	if len(b.Insts) == 0 {
		return &amdgpu.Inst{}
	}
	return &b.Insts[len(b.Insts)-1]
}

func returnsThrough(b *amdgpu.Block, link amdgpu.Reg) bool {
	in := lastOf(b)
	return in.Op == op.S_SETPC_B64 && in.Is(amdgpu.Local) && len(in.Args) > 0 && in.Args[0].Reg() == link
}

type unfolding struct {
	f      *amdgpu.Function
	g      *flow.Graph
	view   amdgpu.Function
	budget int
}

// subroutine returns the blocks that lie between a call and its returns while the link register is untouched.
func (u *unfolding) subroutine(call int, link amdgpu.Reg) []int {
	reached, returns := map[int]bool{}, []int{}
	for queue := slices.Clone(u.g.Succs[call]); len(queue) > 0; queue = queue[1:] {
		switch block := queue[0].To; {
		case reached[block] || u.writes(block, link):
		case returnsThrough(u.f.Blocks[block], link):
			reached[block], returns = true, append(returns, block)
		default:
			reached[block], queue = true, append(queue, u.g.Succs[block]...)
		}
	}
	var body []int
	for queue := returns; len(queue) > 0; queue = queue[1:] {
		if block := queue[0]; reached[block] {
			delete(reached, block)
			body = append(body, block)
			for _, e := range u.g.Preds[block] {
				queue = append(queue, e.From)
			}
		}
	}
	slices.Sort(body)
	return body
}

func (u *unfolding) writes(block int, r amdgpu.Reg) bool {
	insts := u.f.Blocks[block].Insts
	u.budget -= len(insts) + 1
	var buffer [8]amdgpu.Reg
	for i := range insts {
		if slices.ContainsFunc(insts[i].AppendDefs(buffer[:0], u.f.Target), r.Overlaps) {
			return true
		}
	}
	return false
}

func (u *unfolding) copyFor(call int, link amdgpu.Reg) {
	body := u.subroutine(call, link)
	copies := map[amdgpu.BlockID]*amdgpu.Block{}
	for i, block := range body {
		b := u.view.NewBlock()
		copies[u.f.Blocks[block].ID] = b
		// An empty block stands in for a neighbour that is not copied, so that control still falls through.
		if u.fallsThrough(block) && lo.NthOr(body, i+1, -1) != block+1 {
			u.view.NewBlock().Succs = []amdgpu.BlockID{u.f.Blocks[block+1].ID}
		}
	}
	for _, block := range body {
		b := copies[u.f.Blocks[block].ID]
		u.redirect(b, block, copies)
		switch {
		case returnsThrough(b, link):
			b.Succs = []amdgpu.BlockID{u.f.Blocks[call+1].ID}
		case u.fallsThrough(block):
			b.Succs = append(b.Succs, b.ID+1)
		}
	}
	u.view.Blocks[call] = &amdgpu.Block{ID: u.f.Blocks[call].ID}
	u.redirect(u.view.Blocks[call], call, copies)
}

func (u *unfolding) fallsThrough(block int) bool {
	return slices.ContainsFunc(u.g.Succs[block], func(e flow.Edge) bool { return !e.Taken })
}

// redirect gives b the instructions and the jumps of a block, which now lead to the copies where there are any.
func (u *unfolding) redirect(b *amdgpu.Block, block int, copies map[amdgpu.BlockID]*amdgpu.Block) {
	mapped := func(id amdgpu.BlockID) amdgpu.BlockID {
		if copied := copies[id]; copied != nil {
			return copied.ID
		}
		return id
	}
	b.Insts, b.Succs = slices.Clone(u.f.Blocks[block].Insts), []amdgpu.BlockID{}
	for i := range b.Insts {
		in := &b.Insts[i]
		if target := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindBlock }); target >= 0 {
			*in = in.Clone()
			in.Args[target], in.Flags = mapped(in.Args[target].Block()).Operand(), in.Flags&^amdgpu.NumericTarget
		}
	}
	for _, e := range u.g.Succs[block] {
		if e.Taken {
			b.Succs = append(b.Succs, mapped(u.f.Blocks[e.To].ID))
		}
	}
}
