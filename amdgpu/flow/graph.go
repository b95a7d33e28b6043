// Package flow answers questions about control flow.
package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
)

// A Graph is a function's control flow at one moment. Blocks go by their position in the layout.
type Graph struct {
	Succs, Preds [][]Edge
	// Order lists every block, each before its successors except along back edges.
	// Blocks that the entry does not reach come last.
	Order []int
	// NumReachable is how many blocks at the start of Order the entry reaches.
	NumReachable int

	positions []int // by block ID
	// Storage for the lists.
	outgoing, incoming []Edge
}

// An Edge is a way from one block to another.
type Edge struct {
	From, To int
	// Exit is how many of From's instructions run before control leaves: a taken branch skips those after it.
	Exit int
	// Taken says that the last of those instructions jumps, instead of control falling through.
	Taken bool
}

// NewGraph returns the control flow of a function. Calls are not edges: they return to the next instruction.
func NewGraph(f *amdgpu.Function) *Graph {
	g := new(Graph)
	g.build(f)
	return g
}

// build uses again what storage the graph has.
func (g *Graph) build(f *amdgpu.Function) {
	g.Succs, g.Preds, g.positions = zeroed(g.Succs, len(f.Blocks)), zeroed(g.Preds, len(f.Blocks)), zeroed(g.positions, f.NumBlockIDs())
	for id := range g.positions {
		g.positions[id] = -1
	}
	for i, b := range f.Blocks {
		if b.ID >= 0 && int(b.ID) < len(g.positions) {
			g.positions[b.ID] = i
		}
	}
	edges, isReached := slices.Grow(g.outgoing[:0], 2*len(f.Blocks)-min(len(f.Blocks), 2)), make([]bool, len(f.Blocks))
	for i, b := range f.Blocks {
		first := len(edges)
		edges = g.appendEdges(edges, i, b, isReached)
		g.Succs[i] = slices.Clip(edges[first:])
	}
	g.outgoing = edges
	g.listPreds(edges)
	g.order()
}

// Position returns where a block stands in the layout, or -1 if the function has no such block.
func (g *Graph) Position(id amdgpu.BlockID) int {
	if id < 0 || int(id) >= len(g.positions) {
		return -1
	}
	return g.positions[id]
}

// appendEdges needs a flag for each block, all false, and leaves them so.
func (g *Graph) appendEdges(edges []Edge, from int, b *amdgpu.Block, isReached []bool) []Edge {
	first, fallsThrough, end := len(edges), true, len(b.Insts)
	add := func(e Edge) {
		if e.To >= 0 {
			edges = append(edges, e)
		}
	}
	for i := nextTransfer(b.Insts, 0); i < len(b.Insts); i = nextTransfer(b.Insts, i+1) {
		d := b.Insts[i].Desc()
		if target, ok := b.Insts[i].BranchTarget(); ok {
			add(Edge{From: from, To: g.Position(target), Exit: i + 1, Taken: true})
		}
		if d.NeverFallsThrough() || d.IsReturn() {
			fallsThrough, end = false, i+1
			break
		}
	}
	isNext := func(id amdgpu.BlockID) bool { return g.Position(id) == from+1 }
	if fallsThrough && from+1 < len(g.Succs) && (b.Succs == nil || slices.ContainsFunc(b.Succs, isNext)) {
		add(Edge{From: from, To: from + 1, Exit: end})
	}
	if len(b.Succs) == 0 {
		return edges
	}
	setReached := func(is bool) {
		for _, e := range edges[first:] {
			isReached[e.To] = is
		}
	}
	setReached(true)
	for _, id := range b.Succs {
		if to := g.Position(id); to >= 0 && !isReached[to] {
			isReached[to] = true
			add(Edge{From: from, To: to, Exit: end, Taken: end > 0})
		}
	}
	setReached(false)
	return edges
}

// nextTransfer returns the position of the first instruction from i on that may send control elsewhere, or their number.
func nextTransfer(insts []amdgpu.Inst, i int) int {
	for ; i < len(insts); i++ {
		if d := insts[i].Desc(); d.IsBranch() || d.IsTerminator() || d.NeverFallsThrough() || d.IsReturn() {
			break
		}
	}
	return i
}

func (g *Graph) add(e Edge) {
	g.Succs[e.From] = append(g.Succs[e.From], e)
	g.Preds[e.To] = append(g.Preds[e.To], e)
}

// listPreds groups the edges by where they lead, in one allocation.
func (g *Graph) listPreds(edges []Edge) {
	g.incoming = zeroed(g.incoming, len(edges))
	counts, room := make([]int, len(g.Preds)), g.incoming
	for _, e := range edges {
		counts[e.To]++
	}
	for block, count := range counts {
		g.Preds[block], room = room[:0:count], room[count:]
	}
	for _, e := range edges {
		g.Preds[e.To] = append(g.Preds[e.To], e)
	}
}

// order fills in a reverse postorder, without recursion, since functions can have many thousands of blocks.
func (g *Graph) order() {
	type frame struct{ block, left int }
	stack := make([]frame, 0, 16)
	g.Order, g.NumReachable = slices.Grow(g.Order[:0], len(g.Succs)), 0
	visited := make([]bool, len(g.Succs))
	visit := func(block int) {
		if !visited[block] {
			visited[block] = true
			stack = append(stack, frame{block, len(g.Succs[block])})
		}
	}
	for root := range g.Succs {
		start := len(g.Order)
		for visit(root); len(stack) > 0; {
			top := &stack[len(stack)-1]
			if top.left == 0 {
				g.Order, stack = append(g.Order, top.block), stack[:len(stack)-1]
				continue
			}
			top.left--
			visit(g.Succs[top.block][len(g.Succs[top.block])-1-top.left].To)
		}
		slices.Reverse(g.Order[start:])
		if root == 0 {
			g.NumReachable = len(g.Order)
		}
	}
}
