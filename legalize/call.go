package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A callSequence runs from the opening of a call's frame to the last copy of its results.
type callSequence struct {
	insts []amdgpu.Inst
	call  int
	// isEarly marks the instructions that compute the callee. They must run before the loop, which reads it.
	isEarly []bool
}

// findPerLaneCall reports whether some instructions start with the sequence for a call through a per-lane pointer.
func (m *mover) findPerLaneCall(first instID, insts []amdgpu.Inst) (callSequence, bool) {
	if insts[0].Op != op.ADJCALLSTACKUP {
		return callSequence{}, false
	}
	end := 1 + slices.IndexFunc(insts[1:], func(in amdgpu.Inst) bool {
		return in.Op == op.ADJCALLSTACKDOWN || in.Op == op.ADJCALLSTACKUP
	})
	call := slices.IndexFunc(insts[:end], func(in amdgpu.Inst) bool { return in.Op == op.SI_CALL_ISEL })
	if call < 0 || !isVector(m.f, insts[call].Args[0]) {
		return callSequence{}, false
	}
	target := use{first + instID(call), 0}
	if m.plan.valueAt(target) < 0 || m.isUniform(target) {
		return callSequence{}, false
	}
	for end++; end < len(insts) && insts[end].Op == op.COPY && insts[end].Args[1].Reg().IsPhysical(); {
		end++
	}
	s := callSequence{insts: insts[:end], call: call, isEarly: make([]bool, end)}
	return s, s.hoistWriters(m.plan.dataflow, first, m.plan.valueAt(target))
}

// hoistWriters marks what the sequence does to compute a value, and reports whether all of that may run before it.
func (s *callSequence) hoistWriters(d *dataflow, first instID, v value) bool {
	for _, id := range d.facts[v].writers {
		i := int(id - first)
		if i < 0 || i >= s.call || s.isEarly[i] {
			continue
		}
		if s.isEarly[i] = true; !mayHoist(d, id, s.insts[:i]) {
			return false
		}
		for place, input := range d.inputs(id) {
			if place < 0 || len(d.facts[input].writers) > 1 || !s.hoistWriters(d, first, input) {
				return false
			}
		}
	}
	return true
}

// mayHoist reports whether an instruction may run before some that precede it, given its virtual inputs.
func mayHoist(d *dataflow, id instID, passed []amdgpu.Inst) bool {
	in := d.insts[id]
	for place, v := range d.outputs(id) {
		if len(d.facts[v].writers) > 1 || place == m0Place || place == sccPlace && len(d.facts[v].uses) > 0 {
			return false
		}
	}
	desc, reads := in.Desc(), in.AppendUses(nil, d.f.Target)
	return hasVirtualResults(in.Inst) && !desc.MayStore() && !desc.HasSideEffects() &&
		!slices.ContainsFunc(passed, func(other amdgpu.Inst) bool {
			return desc.MayLoad() && other.Desc().MayStore() ||
				slices.ContainsFunc(reads, func(r amdgpu.Reg) bool { return r.IsPhysical() && writes(d.f.Target, &other, r) })
		})
}

// callInWaterfall makes a call once for each callee. The copies of arguments and results must repeat with it.
func (m *mover) callInWaterfall(block, start int, s callSequence) {
	rewrite := func(isEarly bool) {
		for i := range s.insts {
			if s.isEarly[i] == isEarly && m.err == nil {
				repeatable(&s.insts[i])
				m.rewriteInst(block, start+i, s.insts[i])
			}
		}
	}
	rewrite(true)
	m.live.seek(block, start)
	callee := &s.insts[s.call].Args[0]
	m.waterfall([]amdgpu.Operand{source(*callee)}, func(scalars []amdgpu.Operand) {
		callee.Set(scalars[0])
		rewrite(false)
	})
}
