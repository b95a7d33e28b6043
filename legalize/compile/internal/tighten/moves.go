// Package tighten saves instructions in code whose registers are allocated, and that has no waits yet.
package tighten

import (
	"maps"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/rewrite"
)

// constants says what some 32-bit registers hold, for VGPRs in the lanes that are active.
type constants map[amdgpu.Reg]amdgpu.Operand

// Moves drops the moves of a constant to a register that holds it already. It looks as far back as there is one path.
func Moves(f *amdgpu.Function) {
	g := flow.NewGraph(f)
	atEnd := make([]constants, len(f.Blocks))
	for block, b := range f.Blocks {
		known := constants{}
		if preds := g.Preds[block]; len(preds) == 1 && block > 0 {
			maps.Copy(known, atEnd[preds[0].From])
		}
		b.Insts = slices.DeleteFunc(b.Insts, func(in amdgpu.Inst) bool { return known.repeats(f, &in) })
		atEnd[block] = known
	}
}

// repeats steps over an instruction, and reports whether it changes nothing.
func (known constants) repeats(f *amdgpu.Function, in *amdgpu.Inst) bool {
	if value, isMove := rewrite.FoldableCopy(f, in); isMove && value.IsImm() && (in.Op == op.V_MOV_B32_e32 || in.Op == op.S_MOV_B32) && !in.Args[0].Reg().IsSpecial() {
		old := known[in.Args[0].Reg()]
		known[in.Args[0].Reg()] = value
		return old == value
	}
	for _, r := range in.AppendDefs(make([]amdgpu.Reg, 0, 4), f.Target) {
		if amdgpu.EXEC.Overlaps(r) {
			clear(known)
		}
		for i := range r.Dwords() {
			delete(known, r.Resize(r.Dwords()).Slice(i, 1))
		}
	}
	return false
}
