// Package trace follows the path from a hazard's producer to its consumer: to show it, and to find the place on it
// where a wait costs least.
package trace

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
)

// A Site is the place before an instruction, or at the end of a block. Blocks go by their position in the layout.
type Site struct{ Block, Index int32 }

// An Exit is an edge as its source sees it.
type Exit struct {
	After int32 // how many instructions have run
	Taken bool
	To    int32
	Via   int32 // its index among the predecessors of To
}

// Local is the via of something that arose in the current block, and so came by no edge.
const Local = -1

// A Graph is a function with its control flow.
type Graph struct {
	*flow.Graph
	Function *amdgpu.Function

	exits     []Exit
	firstExit []int32 // by block
	rank      []int   // by block, its place in Order; filled in on demand
}

// Covers reports whether a function has code, on physical registers, for a target whose rules are known.
func Covers(f *amdgpu.Function) bool {
	return len(f.Blocks) > 0 && !f.Target.Has(feature.GFX1250Insts) && !HasVirtuals(f)
}

// HasVirtuals reports whether some instruction names a virtual register.
func HasVirtuals(f *amdgpu.Function) bool {
	isVirtual := func(o amdgpu.Operand) bool { return o.Reg().IsVirtual() }
	return f.NumVirtuals() > 0 && AnyInst(f, func(in *amdgpu.Inst) bool { return slices.ContainsFunc(in.Args, isVirtual) })
}

// AnyInst reports whether some instruction of a function satisfies a condition.
func AnyInst(f *amdgpu.Function, condition func(*amdgpu.Inst) bool) bool {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if condition(&b.Insts[i]) {
				return true
			}
		}
	}
	return false
}

// NewGraph returns the graph of a function.
func NewGraph(f *amdgpu.Function) *Graph {
	g := &Graph{Graph: flow.NewGraph(f), Function: f, firstExit: make([]int32, len(f.Blocks))}
	g.exits = make([]Exit, 0, 2*len(f.Blocks))
	seen := make([]int32, len(f.Blocks))
	for block, edges := range g.Succs {
		g.firstExit[block] = int32(len(g.exits))
		for _, e := range edges {
			g.exits = append(g.exits, Exit{int32(e.Exit), e.Taken, int32(e.To), seen[e.To]})
			seen[e.To]++
		}
	}
	return g
}

// Inst returns the instruction at a site.
func (g *Graph) Inst(s Site) *amdgpu.Inst { return &g.Function.Blocks[s.Block].Insts[s.Index] }

// Exits returns the ways out of a block that lie ahead of a site, in the order in which they are met.
func (g *Graph) Exits(s Site) []Exit {
	exits := g.exits[g.firstExit[s.Block]:][:len(g.Succs[s.Block])]
	for len(exits) > 0 && exits[0].Taken && exits[0].After <= s.Index {
		exits = exits[1:]
	}
	return exits
}

// maxPath is how many edges of a path are traced.
const maxPath = 64

// Path returns the edges by which something came from its origin to a block, the last one first.
// The function via says by which predecessor it entered a block, or Local.
func (g *Graph) Path(origin Site, block int32, via func(block int32) int32) []flow.Edge {
	var edges []flow.Edge
	for i := via(block); i != Local && len(edges) < maxPath; i = via(block) {
		e := g.Preds[block][i]
		edges, block = append(edges, e), int32(e.From)
		if block == origin.Block && int(origin.Index) < e.Exit {
			break
		}
	}
	return edges
}

// Branches labels the branches on a path, the first one first.
func (g *Graph) Branches(path []flow.Edge) []diag.Label {
	var labels []diag.Label
	for _, e := range slices.Backward(path) {
		if e.Exit == 0 {
			continue
		}
		switch branch := &g.Function.Blocks[e.From].Insts[e.Exit-1]; {
		case e.Taken:
			labels = append(labels, branch.Label(amdgpu.NoReg, "on the path that takes this branch"))
		case branch.Desc().IsBranch():
			labels = append(labels, branch.Label(amdgpu.NoReg, "on the path that passes this branch"))
		}
	}
	return labels
}

// Before returns the last place for an instruction that must run before control takes an edge.
func (g *Graph) Before(e flow.Edge) Site {
	insts, index := g.Function.Blocks[e.From].Insts, e.Exit
	for index > 0 && (insts[index-1].Desc().IsTerminator() || insts[index-1].Desc().IsBranch() || insts[index-1].Is(amdgpu.Local)) {
		index--
	}
	return Site{int32(e.From), int32(index)}
}

// OutsideLoops returns the place where a path enters the outermost loop around its end, if it enters one.
func (g *Graph) OutsideLoops(path []flow.Edge) (Site, bool) {
	for _, e := range slices.Backward(path) {
		if g.entersLoop(e, path[0].To) {
			return g.Before(e), true
		}
	}
	return Site{}, false
}

// maxLoopSearch bounds the blocks searched to tell whether one lies in a loop.
const maxLoopSearch = 256

// entersLoop reports whether an edge leads from outside to the head of a loop that holds a block.
func (g *Graph) entersLoop(entry flow.Edge, block int) bool {
	if g.rank == nil {
		g.rank = make([]int, len(g.Order))
		for i, b := range g.Order {
			g.rank[b] = i
		}
	}
	head := entry.To
	isBackward := func(e flow.Edge) bool { return g.rank[e.From] >= g.rank[head] }
	if isBackward(entry) || !slices.ContainsFunc(g.Preds[head], isBackward) {
		return false
	}
	reached := []int{block}
	for i := 0; i < len(reached) && len(reached) < maxLoopSearch; i++ {
		for _, e := range g.Succs[reached[i]] {
			if e.To == head {
				return true
			}
			if g.rank[e.To] > g.rank[head] && !slices.Contains(reached, e.To) {
				reached = append(reached, e.To)
			}
		}
	}
	return false
}
