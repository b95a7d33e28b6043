package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// findPerLaneCall reports whether some instructions start with the sequence for a call through a per-lane pointer.
// It returns the index of the call, and of the end of the copies of its results.
func (m *mover) findPerLaneCall(first instID, insts []amdgpu.Inst) (call, end int, found bool) {
	if insts[0].Op != op.ADJCALLSTACKUP {
		return 0, 0, false
	}
	end = 1 + slices.IndexFunc(insts[1:], func(in amdgpu.Inst) bool {
		return in.Op == op.ADJCALLSTACKDOWN || in.Op == op.ADJCALLSTACKUP
	})
	call = slices.IndexFunc(insts[:end], func(in amdgpu.Inst) bool { return in.Op == op.SI_CALL_ISEL })
	if call < 0 || !isVector(m.f, insts[call].Args[0]) {
		return 0, 0, false
	}
	target := use{first + instID(call), 0}
	isInside := func(id instID) bool { return id >= first && id < target.inst }
	if v := m.plan.valueAt(target); v < 0 || m.isUniform(target) || slices.ContainsFunc(m.plan.facts[v].writers, isInside) {
		return 0, 0, false
	}
	for end++; end < len(insts) && insts[end].Op == op.COPY && insts[end].Args[1].Reg().IsPhysical(); {
		end++
	}
	return call, end, true
}

// callInWaterfall makes a call once for each callee. The copies of arguments and results must repeat with it.
func (m *mover) callInWaterfall(sequence []amdgpu.Inst, call int, rewrite func()) {
	for i := range sequence {
		repeatable(&sequence[i])
	}
	m.waterfall([]amdgpu.Operand{source(sequence[call].Args[0])}, func(scalars []amdgpu.Operand) {
		sequence[call].Args[0].Set(scalars[0])
		rewrite()
	})
}
