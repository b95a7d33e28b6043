package hazard

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// maxGrowth bounds the copies of subroutines, as a multiple of the function's instructions.
const maxGrowth = 128

// A caller is a block whose subroutine is running, within that of another.
type caller struct {
	block *amdgpu.Block
	outer *caller
}

// An instance is a block as it runs for some callers.
type instance struct {
	block  int
	caller *caller
}

type unfolding struct {
	*flow.Prepared
	callers   map[caller]*caller // so that equal chains are the same pointer
	instances []instance
	numbers   map[instance]int
	budget    int
}

// withCallersApart returns a view in which each call of a subroutine has its own copy of it, so that no path enters by
// one call and returns to another. It returns p if no call needs a copy.
func withCallersApart(p *flow.Prepared) *flow.Prepared {
	f := p.Function
	if !slices.ContainsFunc(f.Blocks, func(b *amdgpu.Block) bool { return b.Subroutine != nil }) {
		return p
	}
	u := unfolding{Prepared: p, callers: map[caller]*caller{}, numbers: map[instance]int{}, budget: maxGrowth * f.NumInsts()}
	for _, root := range append([]int{0}, p.Order[p.NumReachable:]...) {
		u.number(instance{block: root})
	}
	var edges []flow.Edge
	for from := 0; from < len(u.instances); from++ {
		for _, e := range u.exits(u.instances[from]) {
			if to, isPossible := u.follow(u.instances[from], e.To); isPossible {
				e.From, e.To = from, u.number(to)
				edges = append(edges, e)
			}
		}
	}
	return flow.NewView(f, lo.Map(u.instances, func(i instance, _ int) *amdgpu.Block { return f.Blocks[i.block] }), edges)
}

func (u *unfolding) number(i instance) int {
	if !lo.HasKey(u.numbers, i) {
		u.numbers[i], u.instances = len(u.instances), append(u.instances, i)
		u.budget -= 1 + len(u.Function.Blocks[i.block].Insts)
	}
	return u.numbers[i]
}

// exits returns the edges that an instance may take. It spares a return the look at each of many callers.
func (u *unfolding) exits(from instance) []flow.Edge {
	b := u.Function.Blocks[from.block]
	if from.caller != nil && endsInLocalJump(b) {
		if returns := from.caller.block.Subroutine[b.ID]; len(returns) == 1 && u.Position(returns[0]) >= 0 {
			return lo.Filter(u.Preds[u.Position(returns[0])], func(e flow.Edge, _ int) bool { return e.From == from.block })
		}
	}
	return u.Succs[from.block]
}

// endsInLocalJump is false where an edit has split a block, and left its return in another.
func endsInLocalJump(b *amdgpu.Block) bool { return lo.LastOrEmpty(b.Insts).Flags&amdgpu.Local != 0 }

// follow returns the instance to which an edge leads, and false if it is a return to some other caller.
func (u *unfolding) follow(from instance, to int) (instance, bool) {
	b, id := u.Function.Blocks[from.block], u.Function.Blocks[to].ID
	var running []*amdgpu.Block
	if b.Subroutine != nil {
		running = append(running, b)
	}
	for c := from.caller; c != nil; c = c.outer {
		switch returns := c.block.Subroutine[b.ID]; {
		case returns != nil && (endsInLocalJump(b) || len(returns) == 0) && !slices.Contains(returns, id):
			return instance{}, false
		case c.block != b:
			running = append(running, c.block)
		}
	}
	next := instance{block: to}
	for _, block := range slices.Backward(running) {
		if c := (caller{block, next.caller}); lo.HasKey(block.Subroutine, id) && u.budget > 0 {
			u.callers[c] = lo.CoalesceOrEmpty(u.callers[c], &c)
			next.caller = u.callers[c]
		}
	}
	return next, true
}
