package flow

import "slices"

// Dominators is a function's dominator tree.
type Dominators struct {
	parent      []int // -1 for the entry and for blocks that it does not reach
	enter, exit []int // when a walk of the tree enters and leaves each block
}

// Dominators returns the graph's dominator tree, by Georgiadis's Semi-NCA method, which deep loop nests do not slow.
func (g *Graph) Dominators() *Dominators {
	count := len(g.Succs)
	d := &Dominators{parent: slices.Repeat([]int{-1}, count), enter: make([]int, count), exit: make([]int, count)}
	if count == 0 {
		return d
	}
	t := newSearchTree(g)
	for node := len(t.nodes) - 1; node > 0; node-- {
		for _, e := range g.Preds[t.nodes[node].block] {
			if from := t.nodeOf[e.From]; from >= 0 {
				t.nodes[node].semi = min(t.nodes[node].semi, t.lowestSemi(from, node))
			}
		}
		t.nodes[node].lowest = t.nodes[node].semi
	}
	for node := 1; node < len(t.nodes); node++ {
		n := &t.nodes[node]
		for n.parent > n.semi {
			n.parent = t.nodes[n.parent].parent
		}
		d.parent[n.block] = t.nodes[n.parent].block
	}
	d.number(g.Order[:g.NumReachable])
	return d
}

// A searchTree holds the reachable blocks in the order in which a depth-first search finds them.
type searchTree struct {
	nodes  []searchNode
	nodeOf []int // by block; -1 if it is not reached
	path   []int
}

type searchNode struct {
	block, parent int
	semi          int // the earliest node from which a path leads here through later nodes only
	ancestor      int // a shortcut up the tree
	lowest        int // the least semi from here up to, but not including, the ancestor
}

func newSearchTree(g *Graph) *searchTree {
	t := &searchTree{nodes: make([]searchNode, 0, g.NumReachable), nodeOf: slices.Repeat([]int{-1}, len(g.Succs))}
	type visit struct{ block, parent int }
	for stack := []visit{{}}; len(stack) > 0; {
		v, node := stack[len(stack)-1], len(t.nodes)
		if stack = stack[:len(stack)-1]; t.nodeOf[v.block] >= 0 {
			continue
		}
		t.nodeOf[v.block] = node
		t.nodes = append(t.nodes, searchNode{block: v.block, parent: v.parent, semi: node, ancestor: v.parent, lowest: node})
		for _, e := range g.Succs[v.block] {
			stack = append(stack, visit{e.To, node})
		}
	}
	return t
}

// lowestSemi returns the least semi of a node and of its ancestors that come after the limit.
func (t *searchTree) lowestSemi(node, limit int) int {
	t.path = t.path[:0]
	for n := node; t.nodes[n].ancestor > limit; n = t.nodes[n].ancestor {
		t.path = append(t.path, n)
	}
	for _, n := range slices.Backward(t.path) {
		above := t.nodes[t.nodes[n].ancestor]
		t.nodes[n].lowest, t.nodes[n].ancestor = min(t.nodes[n].lowest, above.lowest), above.ancestor
	}
	return t.nodes[node].lowest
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
	return !d.isReached(b) || d.enter[a] <= d.enter[b] && d.enter[b] < d.exit[a]
}

func (d *Dominators) isReached(block int) bool { return d.exit[block] != 0 }
