package waitstate

import (
	"maps"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// mostPlans bounds how often repair starts its placement afresh. Real code needs two or three.
const mostPlans = 8

// repair adds the wait states that cure the function's errors, and returns the number of instructions that it
// added or changed. On tangled control flow some errors may be left for another call.
//
// The solver shows only the shortest path between two instructions. So repair places waits for the paths that it
// knows, solves again to learn which paths are still short, and starts afresh with those too.
func repair(code *flow.Prepared, opts pass.Options) (edits int, err error) {
	if familyOf(code.Function.Target) == newer {
		return 0, nil
	}
	s := newSolver(code, engine.ForRepair(opts))
	found := s.keep(append(s.solve(), s.clauseShortfalls(false)...), diag.SeverityError)
	if len(found) == 0 {
		return 0, nil
	}
	p := newPlanner(s)
	for plans := 0; len(found) > 0 && plans < mostPlans; plans++ {
		p.learn(found)
		s.pads = p.place()
		found = s.keep(s.solve(), diag.SeverityError)
	}
	return insert(code.Function, s.pads), nil
}

// insert makes pads real. It lengthens an s_nop that stands just before one, as far as that goes.
func insert(f *amdgpu.Function, pads map[site]int) (edits int) {
	var plan edit.Plan
	longest := f.Target.LongestNop()
	for _, at := range slices.SortedFunc(maps.Keys(pads), engine.InLayout) {
		states := pads[at]
		if room := roomBefore(f, at); room > 0 {
			added := min(room, states)
			f.Blocks[at.Block].Insts[at.Index-1].SetArg(arg.SImm16, amdgpu.Imm(int64(longest-room+added-1)))
			states -= added
			edits++
		}
		plan.Insert(int(at.Block), int(at.Index), buildNops(f, states)...)
	}
	edits += plan.Len()
	plan.Apply(f)
	return edits
}

func buildNops(f *amdgpu.Function, states int) (nops []amdgpu.Inst) {
	for longest := f.Target.LongestNop(); states > 0; states -= longest {
		nops = append(nops, f.NewInst(op.S_NOP, amdgpu.Imm(int64(min(states, longest)-1))))
	}
	return nops
}

// roomBefore returns by how many wait states the s_nop just before a place can grow, or 0 if there is none.
func roomBefore(f *amdgpu.Function, at site) int {
	if at.Index == 0 {
		return 0
	}
	in := &f.Blocks[at.Block].Insts[at.Index-1]
	operand := in.Arg(arg.SImm16)
	if in.Op != op.S_NOP || in.Is(amdgpu.InlineAsm|amdgpu.Symbolic) || !operand.IsImm() || operand.Imm() < 0 {
		return 0
	}
	return int(max(int64(f.Target.LongestNop()-1)-operand.Imm(), 0))
}
