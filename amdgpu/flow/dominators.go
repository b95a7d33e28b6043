package flow

import "slices"

// Dominators is a function's dominator tree.
type Dominators struct {
	parent      []int // -1 for the entry and for blocks that it does not reach
	enter, exit []int // when a walk of the tree enters and leaves each block
}

// Dominators returns the graph's dominator tree, by the iterative method of Cooper, Harvey and Kennedy.
func (g *Graph) Dominators() *Dominators {
	count := len(g.Succs)
	d := &Dominators{parent: slices.Repeat([]int{-1}, count), enter: make([]int, count), exit: make([]int, count)}
	if count == 0 {
		return d
	}
	reachable := g.Order[:g.NumReachable]
	rank := make([]int, count)
	for i, block := range reachable {
		rank[block] = i
	}
	for changed := true; changed; {
		changed = false
		for _, block := range reachable[1:] {
			parent := -1
			for _, e := range g.Preds[block] {
				if e.From == 0 || d.parent[e.From] >= 0 {
					parent = d.commonAncestor(parent, e.From, rank)
				}
			}
			changed = changed || parent != d.parent[block]
			d.parent[block] = parent
		}
	}
	d.number(reachable)
	return d
}

func (d *Dominators) commonAncestor(a, b int, rank []int) int {
	for a >= 0 && a != b {
		if rank[a] > rank[b] {
			a = d.parent[a]
		} else {
			b = d.parent[b]
		}
	}
	return b
}

// number gives each block an interval that holds those of the blocks it dominates.
func (d *Dominators) number(reachable []int) {
	size := make([]int, len(d.parent))
	for _, block := range slices.Backward(reachable) {
		size[block]++
		if block != 0 {
			size[d.parent[block]] += size[block]
		}
	}
	d.exit[0] = 1
	for _, block := range reachable[1:] {
		parent := d.parent[block]
		d.enter[block], d.exit[block] = d.exit[parent], d.exit[parent]+1
		d.exit[parent] += size[block]
	}
}

// Parent returns a block's immediate dominator, or -1 if it has none.
func (d *Dominators) Parent(block int) int { return d.parent[block] }

// Dominates reports whether every path from the entry to b passes through a. That holds if there is no such path.
func (d *Dominators) Dominates(a, b int) bool {
	return d.exit[b] == 0 || d.enter[a] <= d.enter[b] && d.enter[b] < d.exit[a]
}
