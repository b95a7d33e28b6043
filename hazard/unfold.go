package hazard

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// maxGrowth bounds unfolding: it copies no more than this many times the function's instructions.
const maxGrowth = 128

// unfold returns a view of a function in which each call of a subroutine has its own copy of it, so that no path
// enters by one call and returns to another. The view must not be edited. It is f itself if no call needs a copy.
func unfold(f *amdgpu.Function) *amdgpu.Function {
	if !slices.ContainsFunc(f.Blocks, func(b *amdgpu.Block) bool { return b.Subroutine != nil }) {
		return f
	}
	u := unfolding{f: f, g: flow.NewGraph(f), view: *f, budget: maxGrowth * f.NumInsts()}
	u.view.Blocks = slices.Clone(f.Blocks)
	u.view.NewBlock().Succs = []amdgpu.BlockID{}      // catches what runs off the end
	for block, b := range slices.Backward(f.Blocks) { // so that what is inserted moves no call that is still to come
		if b.Subroutine != nil && u.budget > 0 {
			caller := instance{Block: &amdgpu.Block{ID: b.ID}}
			u.view.Blocks[block] = caller.Block
			if u.fallsThrough(block) {
				caller.next = u.view.InsertBlock(block + 1)
			}
			u.fill(caller, block, nil)
		}
	}
	return &u.view
}

type unfolding struct {
	f      *amdgpu.Function
	g      *flow.Graph
	view   amdgpu.Function
	budget int
}

// An instance is a block of the view that stands for one of the function.
type instance struct {
	*amdgpu.Block
	next *amdgpu.Block // an empty block that it falls into, where its true neighbour does not follow it
}

// A call is the copy of a subroutine for one caller, which may itself lie in a copy.
type call struct {
	copies  map[amdgpu.BlockID]instance
	returns map[amdgpu.BlockID][]amdgpu.BlockID
	outer   *call
}

func (c *call) instanceOf(id amdgpu.BlockID) amdgpu.BlockID {
	for ; c != nil; c = c.outer {
		if copied, ok := c.copies[id]; ok {
			return copied.ID
		}
	}
	return id
}

func (c *call) returnsOf(id amdgpu.BlockID) []amdgpu.BlockID {
	for ; c != nil; c = c.outer {
		if returns := c.returns[id]; returns != nil {
			return returns
		}
	}
	return nil
}

func (u *unfolding) copySubroutine(subroutine map[amdgpu.BlockID][]amdgpu.BlockID, outer *call) *call {
	isInside := func(id amdgpu.BlockID) bool { return lo.HasKey(subroutine, id) }
	// A call that may leave this subroutine is not copied with it, and so keeps its own copy.
	body := lo.FilterMap(lo.Keys(subroutine), func(id amdgpu.BlockID, _ int) (int, bool) {
		block := u.g.Position(id)
		return block, block >= 0 && lo.EveryBy(lo.Keys(u.f.Blocks[block].Subroutine), isInside)
	})
	slices.Sort(body)
	c := &call{copies: map[amdgpu.BlockID]instance{}, returns: subroutine, outer: outer}
	for i, block := range body {
		original, copied := u.f.Blocks[block], instance{Block: u.view.NewBlock()}
		if u.fallsThrough(block) && (original.Subroutine != nil || lo.NthOr(body, i+1, -1) != block+1) {
			copied.next = u.view.NewBlock()
		}
		c.copies[original.ID] = copied
		u.budget -= len(original.Insts) + len(original.Subroutine) + 1
	}
	for _, block := range body {
		u.fill(c.copies[u.f.Blocks[block].ID], block, c)
	}
	return c
}

func (u *unfolding) fallsThrough(block int) bool {
	return slices.ContainsFunc(u.g.Succs[block], func(e flow.Edge) bool { return !e.Taken })
}

// fill gives an instance the instructions and the jumps of a block, which now lead to copies where there are any.
func (u *unfolding) fill(b instance, block int, within *call) {
	original := u.f.Blocks[block]
	returns := within.returnsOf(original.ID)
	if lo.LastOrEmpty(original.Insts).Flags&amdgpu.Local == 0 {
		returns = nil // an edit has split the block, and left its return in another
	}
	if original.Subroutine != nil && u.budget > 0 {
		within = u.copySubroutine(original.Subroutine, within)
	}
	b.Insts, b.Succs = slices.Clone(original.Insts), []amdgpu.BlockID{}
	for i := range b.Insts {
		in := &b.Insts[i]
		if target := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindBlock }); target >= 0 {
			*in = in.Clone()
			in.Args[target], in.Flags = within.instanceOf(in.Args[target].Block()).Operand(), in.Flags&^amdgpu.NumericTarget
		}
	}
	for _, e := range u.g.Succs[block] {
		switch to := u.f.Blocks[e.To].ID; {
		case returns != nil && !slices.Contains(returns, to):
		case !e.Taken && b.next != nil:
			b.Succs, b.next.Succs = append(b.Succs, b.next.ID), []amdgpu.BlockID{within.instanceOf(to)}
		default:
			b.Succs = append(b.Succs, within.instanceOf(to))
		}
	}
}
