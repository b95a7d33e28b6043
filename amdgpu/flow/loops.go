package flow

import "slices"

const noLoop = -1

// A LoopNest says which natural loops each block lies in. Blocks go by their position in the layout,
// and a loop by its header.
type LoopNest struct {
	innermost, outer []int // the loop of each block, and the loop around each header's own
	depth            []int
}

// Loops returns the graph's loops. A cycle with several ways in is not one of them, and a block that cannot run lies in none.
func (g *Graph) Loops() *LoopNest {
	count := len(g.Succs)
	n := &LoopNest{slices.Repeat([]int{noLoop}, count), slices.Repeat([]int{noLoop}, count), make([]int, count)}
	dominators, reachable := g.Dominators(), g.Order[:g.NumReachable]
	absorber := slices.Repeat([]int{noLoop}, count) // leads to the outermost loop found so far
	outermost := func(block int) int {
		for absorber[block] != noLoop {
			if next := absorber[absorber[block]]; next != noLoop {
				absorber[block] = next
			}
			block = absorber[block]
		}
		return block
	}
	for _, header := range slices.Backward(reachable) {
		pending := slices.DeleteFunc(slices.Clone(g.Preds[header]), func(e Edge) bool {
			return !dominators.isReached(e.From) || !dominators.Dominates(header, e.From)
		})
		if len(pending) > 0 {
			n.innermost[header] = header
		}
		for len(pending) > 0 {
			block := outermost(pending[len(pending)-1].From)
			if pending = pending[:len(pending)-1]; block == header || !dominators.isReached(block) {
				continue
			}
			if absorber[block] = header; n.innermost[block] == noLoop {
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

func (n *LoopNest) findDepths(order []int) {
	for _, block := range order {
		switch loop := n.innermost[block]; {
		case loop == noLoop:
		case loop != block:
			n.depth[block] = n.depth[loop]
		case n.outer[block] == noLoop:
			n.depth[block] = 1
		default:
			n.depth[block] = n.depth[n.outer[block]] + 1
		}
	}
}

// Depth returns how many loops a block lies in.
func (n *LoopNest) Depth(block int) int { return n.depth[block] }

// Innermost returns the smallest loop that a block lies in, or -1.
func (n *LoopNest) Innermost(block int) int { return n.innermost[block] }

// Outer returns the smallest loop around a loop, or -1.
func (n *LoopNest) Outer(loop int) int { return n.outer[loop] }

// Leaves reports whether the way from one block to another leads out of a loop.
func (n *LoopNest) Leaves(from, to int) bool {
	loop := n.innermost[to]
	for loop != noLoop && n.depth[loop] > n.depth[from] {
		loop = n.outer[loop]
	}
	return loop != n.innermost[from]
}
