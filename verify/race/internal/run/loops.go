package run

import (
	"slices"

	"github.com/siren/siren/amdgpu/flow"
)

// loops are the loops of a graph, each known by its head. Unlike [flow.LoopNest], they include cycles with several ways
// in, since a run must be steered out of those too.
type loops struct {
	rank      []int // by block: only a back edge does not lead to a higher one
	innermost []int // by block; -1 outside all
	outer     []int // by head
}

func findLoops(g *flow.Graph) loops {
	const mostVisits = 1 << 22 // deeper nests count as part of their outer loops
	count := len(g.Succs)
	l := loops{rank: ranksOf(g), innermost: slices.Repeat([]int{-1}, count), outer: make([]int, count)}
	var blocks []int
	visits := 0
	for _, head := range g.Order {
		for _, e := range g.Preds[head] {
			if l.isBack(e) && visits < mostVisits {
				blocks = append(blocks, e.From)
			}
		}
		if len(blocks) > 0 {
			l.outer[head], l.innermost[head] = l.innermost[head], head
		}
		for ; len(blocks) > 0; visits++ {
			block := blocks[len(blocks)-1]
			if blocks = blocks[:len(blocks)-1]; l.innermost[block] != head && l.rank[block] > l.rank[head] {
				l.innermost[block] = head
				for _, e := range g.Preds[block] {
					blocks = append(blocks, e.From)
				}
			}
		}
	}
	return l
}

// ranksOf follows the graph's order, but puts code that nothing reaches, such as padding, before what it runs into.
func ranksOf(g *flow.Graph) []int {
	ranks, isRanked, start := make([]int, len(g.Order)), make([]bool, len(g.Order)), 0
	for i, block := range g.Order {
		if !slices.ContainsFunc(g.Preds[block], func(e flow.Edge) bool { return isRanked[e.From] }) {
			start -= len(g.Order)
		}
		ranks[block], isRanked[block] = start+i, true
	}
	return ranks
}

func (l *loops) isBack(e flow.Edge) bool { return l.rank[e.To] <= l.rank[e.From] }

func (l *loops) contains(head, block int) bool {
	loop := l.innermost[block]
	for loop >= 0 && loop != head {
		loop = l.outer[loop]
	}
	return loop == head
}
