package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
)

// NewView returns a function as if it consisted of these blocks, with these edges, which go by the blocks' indices.
// The first block is the entry. A block may stand several times, and its edges come in the order of their exits.
// The view lays the blocks out anew, each before the one that it falls into as far as that goes. It must not be edited.
func NewView(f *amdgpu.Function, blocks []*amdgpu.Block, edges []Edge) *Prepared {
	view := *f
	view.Blocks = make([]*amdgpu.Block, len(blocks))
	positions := layOut(len(blocks), edges)
	for i, b := range blocks {
		view.Blocks[positions[i]] = b
	}
	edges = slices.Clone(edges)
	for i := range edges {
		edges[i].From, edges[i].To = positions[edges[i].From], positions[edges[i].To]
	}
	g := &Graph{Succs: make([][]Edge, len(blocks)), Preds: make([][]Edge, len(blocks))}
	for _, e := range edges {
		g.Succs[e.From] = append(g.Succs[e.From], e)
	}
	g.listPreds(edges)
	g.order()
	return &Prepared{Graph: g, Function: &view}
}

func layOut(count int, edges []Edge) (positions []int) {
	next, isFallenInto := slices.Repeat([]int{-1}, count), make([]bool, count)
	for _, e := range edges {
		if !e.Taken {
			next[e.From], isFallenInto[e.To] = e.To, e.To != 0
		}
	}
	positions, placed := slices.Repeat([]int{-1}, count), 0
	for _, startsChain := range [...]bool{true, false} {
		for first := range count {
			for block := first; block >= 0 && positions[block] < 0 && isFallenInto[first] != startsChain; block = next[block] {
				positions[block] = placed
				placed++
			}
		}
	}
	return positions
}
