package engine

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// Before returns the last place for an instruction that must run before control takes an edge.
func Before(p *flow.Prepared, e flow.Edge) flow.Site {
	insts, index := p.Function.Blocks[e.From].Insts, e.Exit
	for index > 0 && (insts[index-1].Desc().IsTerminator() || insts[index-1].Desc().IsBranch() || insts[index-1].Is(amdgpu.Local)) {
		index--
	}
	return flow.Site{Block: int32(e.From), Index: int32(index)}
}

// Loops tells where paths enter the loops of a function.
type Loops struct {
	p *flow.Prepared
	// Rank is each block's place in the graph's order.
	Rank []int
}

// NewLoops returns the loops of a function.
func NewLoops(p *flow.Prepared) Loops {
	l := Loops{p, make([]int, len(p.Order))}
	for i, block := range p.Order {
		l.Rank[block] = i
	}
	return l
}

// Outside returns the place where a path enters the outermost loop around its end, if it enters one.
func (l Loops) Outside(path []flow.Edge) (flow.Site, bool) {
	for _, e := range path {
		if l.enters(e, path[len(path)-1].To) {
			return Before(l.p, e), true
		}
	}
	return flow.Site{}, false
}

// maxLoopSearch bounds the blocks searched to tell whether one lies in a loop.
const maxLoopSearch = 256

// enters reports whether an edge leads from outside to the head of a loop that holds a block.
func (l Loops) enters(entry flow.Edge, block int) bool {
	head := entry.To
	isBackward := func(e flow.Edge) bool { return l.Rank[e.From] >= l.Rank[head] }
	if isBackward(entry) || !slices.ContainsFunc(l.p.Preds[head], isBackward) {
		return false
	}
	reached := []int{block}
	for i := 0; i < len(reached) && len(reached) < maxLoopSearch; i++ {
		for _, e := range l.p.Succs[reached[i]] {
			if e.To == head {
				return true
			}
			if l.Rank[e.To] > l.Rank[head] && !slices.Contains(reached, e.To) {
				reached = append(reached, e.To)
			}
		}
	}
	return false
}
