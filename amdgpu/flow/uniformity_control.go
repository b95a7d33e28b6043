package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// regions finds what follows from lanes parting at a branch. A branch's region is the blocks that lanes may visit
// before they all meet again, at its immediate post-dominator.
type regions struct {
	*divergence
	dominators     *Dominators
	postDominators *Dominators // block i is node i+1; node 0 is the exit
	escapes        [][]virtualRead
	blocks         []int // of the current region
	visits         []regionVisit
	// SI_IF and its kin concern fewer values than other branches do, so each kind has its own.
	structured, plain nest
}

// A regionVisit is what the last region to hold a block knows of it.
type regionVisit struct {
	region  int // one more than the region's branch
	from    []int
	inCycle bool // it leads back to the branch
}

// A nest lets a region step over those within it that are done, so that nesting costs no more than linear time.
type nest struct {
	end   map[int]int // of the region that a block is the entry of
	entry map[int]int // of a region that a block is inside
}

func (a *divergence) followControl() {
	if len(a.parted) == 0 {
		return
	}
	count := len(a.f.Blocks)
	r := &regions{
		divergence: a, dominators: a.g.Dominators(), postDominators: a.g.reversed().Dominators(),
		escapes: make([][]virtualRead, count), visits: make([]regionVisit, count),
		structured: nest{map[int]int{}, map[int]int{}}, plain: nest{map[int]int{}, map[int]int{}},
	}
	for _, read := range a.reads {
		if facts := a.virtuals[read.value]; facts.writer != nil && facts.span.block != read.span.block {
			r.escapes[facts.span.block] = append(r.escapes[facts.span.block], read)
		}
	}
	for len(a.parted) > 0 {
		branches := a.parted
		a.parted = nil
		slices.SortStableFunc(branches, func(x, y int) int { // inner regions first
			return r.postDominators.enter[r.meeting(y)+1] - r.postDominators.enter[r.meeting(x)+1]
		})
		for _, block := range branches {
			r.part(block)
		}
	}
}

// reversed returns the graph with its edges turned, and with a new first block that leads to every exit.
func (g *Graph) reversed() *Graph {
	r := &Graph{Succs: make([][]Edge, len(g.Succs)+1), Preds: make([][]Edge, len(g.Succs)+1)}
	for block, exits := range g.Succs {
		if len(exits) == 0 {
			r.add(Edge{From: 0, To: block + 1})
		}
		for _, e := range exits {
			r.add(Edge{From: e.To + 1, To: block + 1})
		}
	}
	r.order()
	return r
}

// meeting returns the block where all lanes that leave a block meet again, or -1.
func (r *regions) meeting(block int) int { return max(r.postDominators.Parent(block+1), 0) - 1 }

func (r *regions) part(branch int) {
	// The pseudo-instructions only switch lanes off: the wave, and with it a true scalar, still takes one path.
	onlyVectors := slices.ContainsFunc(r.f.Blocks[branch].Insts, func(in amdgpu.Inst) bool {
		return in.Desc().IsTerminator() && isStructured(in.Op)
	})
	done := r.plain
	if onlyVectors {
		done = r.structured
	}
	mark := func(v value) {
		origin := r.origins[r.branches[branch]]
		if !onlyVectors || r.holds(v.is(fromVector)) {
			r.spread(v.is(perLane), origin)
		}
		r.spread(v.is(uneven), origin)
	}
	end := r.meeting(branch)
	r.collect(branch, end, done)
	if end >= 0 {
		r.markMerges(branch, end, mark)
	}
	r.markCycle(branch)
	for _, block := range r.blocks {
		r.markMerges(branch, block, mark)
		for _, read := range r.escapes[block] {
			if r.visits[block].inCycle && !r.isInCycle(read.span.block, branch, done) {
				mark(read.value) // each lane leaves with the value of its own last round
			}
		}
	}
	r.finish(branch, end, done)
}

// collect lists the blocks of a branch's region, but for the insides of regions that are done.
func (r *regions) collect(branch, end int, done nest) {
	r.blocks = r.blocks[:0]
	visit := func(from, block int) {
		if block == end {
			return
		}
		v := &r.visits[block]
		if v.region != branch+1 {
			*v, r.blocks = regionVisit{region: branch + 1, from: v.from[:0]}, append(r.blocks, block)
		}
		v.from = append(v.from, from)
	}
	for _, e := range r.g.Succs[branch] {
		visit(branch, e.To)
	}
	for i := 0; i < len(r.blocks); i++ {
		block := r.blocks[i]
		if next, isDone := done.end[block]; isDone && (next == branch || !r.postDominators.Dominates(next+1, branch+1)) {
			visit(block, next)
			continue
		}
		for _, e := range r.g.Succs[block] {
			visit(block, e.To)
		}
	}
}

func (r *regions) markCycle(branch int) {
	for stack := []int{branch}; len(stack) > 0; {
		v := &r.visits[stack[len(stack)-1]]
		stack = stack[:len(stack)-1]
		if v.region == branch+1 && !v.inCycle {
			v.inCycle, stack = true, append(stack, v.from...)
		}
	}
}

func (r *regions) isInCycle(block, branch int, done nest) bool {
	outer := block
	for r.visits[outer].region != branch+1 {
		entry, isInside := done.entry[outer]
		if !isInside {
			break
		}
		outer = entry
	}
	for block != outer { // shorten the way for the next time
		next := done.entry[block]
		done.entry[block], block = outer, next
	}
	return r.visits[outer].region == branch+1 && r.visits[outer].inCycle
}

// finish notes a region as done, if it has one entry and one end.
func (r *regions) finish(branch, end int, done nest) {
	entry := branch
	for _, block := range r.blocks {
		if r.dominators.Dominates(block, entry) {
			entry = block
		}
	}
	if end < 0 || slices.ContainsFunc(r.blocks, func(block int) bool {
		return block != entry && (!r.dominators.Dominates(entry, block) || r.dominators.Dominates(block, entry))
	}) {
		return
	}
	done.end[entry] = end
	for _, block := range r.blocks {
		if block != entry {
			done.entry[block] = entry
		}
	}
}

// markMerges marks the values that a block merges, if lanes that part at the branch may enter it by different edges.
func (r *regions) markMerges(branch, block int, mark func(value)) {
	if parent := r.dominators.Parent(block); parent >= 0 && parent != branch && r.dominators.Dominates(branch, parent) {
		return
	}
	backEdges := 0
	for _, e := range r.g.Preds[block] {
		if r.dominators.Dominates(block, e.From) {
			backEdges++
		}
	}
	if len(r.g.Preds[block])-backEdges < 2 && (backEdges < 2 || !r.dominators.Dominates(block, branch)) {
		return
	}
	for _, in := range r.f.Blocks[block].Insts {
		if in.Op != op.PHI {
			break
		}
		if hasChoice(&in) && r.f.Class(in.Args[0].Reg()) != amdgpu.NoClass {
			mark(value(in.Args[0].Reg().Number()))
		}
	}
}

func hasChoice(phi *amdgpu.Inst) bool {
	for i := 3; i < len(phi.Args); i += 2 {
		if phi.Args[i].Value() != phi.Args[1].Value() {
			return true
		}
	}
	return false
}
