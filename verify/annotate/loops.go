package annotate

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A Loop has the counts of one trip, in which each of its instructions is taken to run once, those of inner loops too.
type Loop struct {
	Label string `json:"label,omitempty"`
	// First and Last are the ends of the loop in the input. Other code may lie between them.
	First Ref `json:"first"`
	Last  Ref `json:"last"`
	Depth int `json:"depth"` // 1 for an outermost loop

	Instructions int `json:"instructions"`
	// IssueSlots has a slot for each instruction, but for an s_nop its wait states, and for an MFMA its passes.
	IssueSlots int `json:"issue_slots"`
	// Nops and MatrixPasses are parts of IssueSlots. The passes of a WMMA are not known, so it takes one slot and no pass.
	Nops               int `json:"nops"`
	MatrixPasses       int `json:"matrix_passes"`
	MatrixInstructions int `json:"matrix_instructions"`
	// Basis reminds the reader of JSON what these numbers are.
	Basis string `json:"basis"`
}

const loopBasis = "a count, not a measurement"

func (l *Loop) add(part *Loop) {
	if part.Instructions == 0 {
		return
	}
	if l.Instructions == 0 || part.First.Index < l.First.Index {
		l.First = part.First
	}
	if l.Instructions == 0 || part.Last.Index > l.Last.Index {
		l.Last = part.Last
	}
	l.Instructions += part.Instructions
	l.IssueSlots += part.IssueSlots
	l.Nops += part.Nops
	l.MatrixPasses += part.MatrixPasses
	l.MatrixInstructions += part.MatrixInstructions
}

func (a *analysis) followBranches() {
	blocks := a.Function.Blocks
	starts := make([]*amdgpu.Inst, len(blocks)+1) // an empty block starts where the next one does
	for i, b := range slices.Backward(blocks) {
		if starts[i] = starts[i+1]; len(b.Insts) > 0 {
			starts[i] = &b.Insts[0]
		}
	}
	for _, edges := range a.Succs {
		for _, e := range edges {
			if e.Taken && starts[e.To] != nil {
				branch := a.of(&blocks[e.From].Insts[e.Exit-1])
				branch.JumpsTo = append(branch.JumpsTo, a.ref(starts[e.To]))
			}
		}
	}
}

func (a *analysis) countLoops() {
	nest, loops := a.Loops(), map[int]*Loop{} // by header
	reachable := a.Order[:a.NumReachable]
	for _, block := range reachable {
		header, b := nest.Innermost(block), a.Function.Blocks[block]
		if header == block {
			loops[header] = &Loop{Label: b.Label, Depth: nest.Depth(block), Basis: loopBasis}
		}
		for i := range a.partInLoop(nest, block) {
			loops[header].add(new(a.slotsOf(&b.Insts[i])))
		}
	}
	sharedEntries := a.subroutineEntries()
	for _, header := range slices.Backward(reachable) {
		loop := loops[header]
		if loop == nil {
			continue
		}
		if outer := loops[nest.Outer(header)]; outer != nil {
			outer.add(loop)
		}
		if loop.Instructions > 0 && !sharedEntries[header] {
			a.result.Loops = append(a.result.Loops, *loop)
		}
	}
	slices.SortFunc(a.result.Loops, func(x, y Loop) int { return cmp.Or(x.First.Index-y.First.Index, x.Depth-y.Depth) })
	if len(sharedEntries) > 0 {
		a.caveat("subroutines join the paths of their callers, so the counts of loops around a call may be too high")
	} else if a.hasTangledCycle() {
		a.caveat("a cycle that can be entered in several places is not counted as a loop")
	}
}

// partInLoop returns how many of a block's instructions lie in its innermost loop. What follows the last way on does not.
func (a *analysis) partInLoop(nest *flow.LoopNest, block int) (count int) {
	for _, e := range a.Succs[block] {
		if nest.Depth(block) > 0 && !nest.Leaves(block, e.To) {
			count = max(count, e.Exit)
		}
	}
	return count
}

func (a *analysis) slotsOf(in *amdgpu.Inst) Loop {
	d := in.Desc()
	if d.IsMeta() || in.Op == op.BUNDLE {
		return Loop{}
	}
	l := Loop{First: a.ref(in), Last: a.ref(in), Instructions: 1, MatrixPasses: a.target.Passes(in)}
	switch {
	case in.Op == op.S_NOP:
		l.Nops = a.target.NopStates(in)
	case d.Base() == op.V_NOP_e64:
		l.Nops = 1
	case d.Matrix().Rows > 0:
		l.MatrixInstructions = 1
	}
	l.IssueSlots = max(1, l.Nops, l.MatrixPasses)
	return l
}

// subroutineEntries returns the blocks at which shared code is entered. Two calls of it look like a loop.
func (a *analysis) subroutineEntries() map[int]bool {
	isShared, entries := map[int]bool{}, map[int]bool{}
	for _, b := range a.Function.Blocks {
		for id := range b.Subroutine {
			isShared[a.Position(id)] = true
		}
	}
	for block := range isShared {
		if block >= 0 && slices.ContainsFunc(a.Preds[block], func(e flow.Edge) bool { return !isShared[e.From] }) {
			entries[block] = true
		}
	}
	return entries
}

// hasTangledCycle reports whether some edge leads back to a block that does not dominate it.
func (a *analysis) hasTangledCycle() bool {
	dominators, isSeen := a.Dominators(), make([]bool, len(a.Succs))
	return slices.ContainsFunc(a.Order[:a.NumReachable], func(block int) bool {
		isSeen[block] = true
		return slices.ContainsFunc(a.Succs[block], func(e flow.Edge) bool { return isSeen[e.To] && !dominators.Dominates(e.To, block) })
	})
}
