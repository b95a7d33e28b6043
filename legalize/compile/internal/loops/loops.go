// Package loops finds the natural loops of a function.
package loops

import (
	"slices"

	"github.com/siren/siren/amdgpu/flow"
)

const none = -1

// A Nest says which loops each block lies in. Blocks go by their position in the layout, and a loop by its header.
type Nest struct {
	innermost, outer []int // the loop of each block, and the loop around each header's own
	depth            []int
}

// Find returns the loops of a graph.
func Find(g *flow.Graph) *Nest {
	count := len(g.Succs)
	n := &Nest{slices.Repeat([]int{none}, count), slices.Repeat([]int{none}, count), make([]int, count)}
	dominators, reachable := g.Dominators(), g.Order[:g.NumReachable]
	absorber := slices.Repeat([]int{none}, count) // leads to the outermost loop found so far
	outermost := func(block int) int {
		for absorber[block] != none {
			if next := absorber[absorber[block]]; next != none {
				absorber[block] = next
			}
			block = absorber[block]
		}
		return block
	}
	for _, header := range slices.Backward(reachable) {
		pending := slices.DeleteFunc(slices.Clone(g.Preds[header]), func(e flow.Edge) bool { return !dominators.Dominates(header, e.From) })
		if len(pending) > 0 {
			n.innermost[header] = header
		}
		for len(pending) > 0 {
			block := outermost(pending[len(pending)-1].From)
			if pending = pending[:len(pending)-1]; block == header {
				continue
			}
			if absorber[block] = header; n.innermost[block] == none {
				n.innermost[block] = header
			} else {
				n.outer[block] = header
			}
			pending = append(pending, g.Preds[block]...)
		}
	}
	n.findDepths(reachable)
	return n
}

func (n *Nest) findDepths(order []int) {
	for _, block := range order {
		switch loop := n.innermost[block]; {
		case loop == none:
		case loop != block:
			n.depth[block] = n.depth[loop]
		case n.outer[block] == none:
			n.depth[block] = 1
		default:
			n.depth[block] = n.depth[n.outer[block]] + 1
		}
	}
}

// Depth returns how many loops a block lies in.
func (n *Nest) Depth(block int) int { return n.depth[block] }

// Leaves reports whether the way from one block to another leads out of a loop.
func (n *Nest) Leaves(from, to int) bool {
	loop := n.innermost[to]
	for loop != none && n.depth[loop] > n.depth[from] {
		loop = n.outer[loop]
	}
	return loop != n.innermost[from]
}
