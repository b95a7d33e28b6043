package legalize

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// keep emits an instruction that stays on its unit, although what it reads may have moved.
func (m *mover) keep(in amdgpu.Inst) {
	if m.live.noSCC && !m.restoreSCC(&in) {
		return
	}
	var perLane []use
	for place, o := range in.Args {
		u := use{m.current, place}
		switch {
		case !isVector(m.f, o) || o.Is(amdgpu.Def|amdgpu.DebugUse):
		case !m.plan.wantsScalar(u):
			m.takeLowHalf(&in, place)
		case m.isUniform(u) && in.Op == op.COPY && m.f.Bits(in.Args[0]) >= dwordBits && in.Args[0].Reg() != amdgpu.SCC:
			m.stats.CopiesDeleted++
			m.define(in.Args[0], m.scalarCopy(u, o, m.sgprs(m.f.Bits(in.Args[0]))))
			return
		case m.isUniform(u):
			m.setArg(&in, place, m.scalarCopy(u, o, m.scalarClassAt(&in, place)))
		case m.f.ReadsAsLaneMask(&in, place):
			m.setArg(&in, place, m.ownBit(o))
		default:
			perLane = append(perLane, u)
		}
	}
	if u := (use{m.current, m0Place}); m.isMoved(m.plan.valueAt(u)) && m.plan.reads(u) {
		perLane = append(perLane, u)
	}
	switch {
	case len(perLane) > 0:
		m.servePerLane(in, perLane)
	case in.Op == op.COPY:
		m.keepCopy(in)
	case (in.Op == op.V_READFIRSTLANE_B32 || in.Op == op.V_READLANE_B32) && isScalar(m.f, in.Args[1]) &&
		in.Args[1].Reg() != amdgpu.LDSDirect:
		m.define(in.Args[0], in.Args[1])
	default:
		m.emit(in)
	}
}

func (m *mover) setArg(in *amdgpu.Inst, place int, to amdgpu.Operand) {
	in.Args[place].Set(to)
	in.Flags |= amdgpu.Rewritten
}

// takeLowHalf mends a 16-bit operand whose value has moved: it reads a whole SGPR, but only half of a VGPR.
func (m *mover) takeLowHalf(in *amdgpu.Inst, place int) {
	o, specs := in.Args[place], in.Desc().Operands()
	if m.f.Bits(o) != dwordBits || !m.isMoved(m.plan.valueAt(use{m.current, place})) {
		return
	}
	isPart := isGeneric(in.Op) && place+1 < len(in.Args) && in.Args[place+1].Kind == amdgpu.KindSubReg
	if isPart && in.Args[place+1].Sub.Bits() == halfBits || place < len(specs) && specs[place].Class(m.t).Bits() == halfBits {
		in.Args[place] = o.Part(amdgpu.LowHalf)
	}
}

// isUniform reports whether the vector register that a use now reads is the same in all lanes.
func (m *mover) isUniform(u use) bool {
	if v := m.plan.valueAt(u); m.isMoved(v) {
		return m.plan.values[v].chain != perLaneChain
	}
	return m.plan.isUniformEntry(u)
}

func (m *mover) scalarClassAt(in *amdgpu.Inst, place int) amdgpu.RegClass {
	if specs := in.Desc().Operands(); place < len(specs) && specs[place].Class(m.t) != amdgpu.NoClass {
		return m.classFor(&specs[place], amdgpu.ScalarBank)
	}
	return m.sgprs(max(m.f.Bits(in.Args[place]), dwordBits))
}

// scalarCopy returns a scalar register that holds what a use reads from a vector register, which must be uniform.
func (m *mover) scalarCopy(u use, o amdgpu.Operand, class amdgpu.RegClass) amdgpu.Operand {
	if !m.isUniform(u) {
		m.refusePerLane(u)
	}
	if constant, ok := m.plan.constantIn(o); ok {
		return m.copyOf(constant, class)
	}
	if early, found := m.holders[m.plan.valueAt(u)]; found && m.plan.operandAt(u).Reg().IsVirtual() {
		return early.Part(o.Sub)
	}
	return m.copyOf(o, class)
}

// prepareEarlyReads plans the first-lane reads that cannot wait for their reader.
func (m *mover) prepareEarlyReads() {
	for _, u := range m.plan.uniformEntries {
		v := m.plan.valueAt(u)
		after, isEarly := m.plan.earlyReader(u)
		if _, isPlanned := m.holders[v]; !isEarly || isPlanned || m.plan.moves(u.inst) {
			continue
		}
		for end := m.plan.blockEnd(after); after+1 < end && m.plan.insts[after+1].Op == op.PHI; {
			after++
		}
		m.holder(v, m.sgprs(max(m.f.Class(amdgpu.Virtual(int(v))).Bits(), dwordBits)))
		m.early[after] = append(m.early[after], v)
	}
}

// keepCopy emits a copy that needs no change of bank. One to or from SCC becomes what it means for a lane mask.
func (m *mover) keepCopy(in amdgpu.Inst) {
	to, from := in.Args[0], in.Args[1]
	switch {
	case m.isMoved(m.plan.valueAt(use{m.current, 1})) && isVector(m.f, from) && isVector(m.f, to):
		m.moveCopy(in)
	case from.Reg() == amdgpu.SCC && (isPendingMask(m.f, to) || m.f.Bits(to) == m.t.WaveSize()):
		m.define(to, m.maskOfSCC())
	case from.Reg() == amdgpu.SCC:
		m.define(to, m.compute(selectOpcode(m.f.Bits(to)), imm(1), imm(0)))
	case to.Reg() == amdgpu.SCC && isPendingMask(m.f, from):
		m.anyLane(m.copyOf(from, m.t.LaneMaskClass()))
	case to.Reg() == amdgpu.SCC && m.f.Bits(from) == m.t.WaveSize():
		m.anyLane(source(from))
	case to.Reg() == amdgpu.SCC:
		m.add(op.S_CMP_LG_U32, m.dwordOf(source(from), 0), imm(0))
	default:
		m.put(in)
	}
}

func selectOpcode(bits int) op.Code {
	if bits == qwordBits {
		return op.S_CSELECT_B64
	}
	return op.S_CSELECT_B32
}

// maskOfSCC returns SCC, which must not have moved, as a lane mask.
func (m *mover) maskOfSCC() amdgpu.Operand {
	if mask, found := m.findCopy(amdgpu.SCC.Operand(), m.t.LaneMaskClass()); found {
		return mask
	}
	mask := m.temp(m.t.LaneMaskClass())
	m.add(selectOpcode(m.t.WaveSize()), mask, imm(-1), imm(0))
	m.remember(amdgpu.SCC.Operand(), mask, m.t.LaneMaskClass())
	return mask
}

// anyLane sets SCC if a mask holds an active lane.
func (m *mover) anyLane(mask amdgpu.Operand) {
	m.add(m.t.ForWave(op.S_AND_B32, op.S_AND_B64), m.temp(m.t.LaneMaskClass()).With(amdgpu.Dead), mask, m.exec())
}

// restoreSCC serves an instruction that reads a moved SCC. It reports whether the instruction is still to be emitted.
func (m *mover) restoreSCC(in *amdgpu.Inst) bool {
	u := use{m.current, sccPlace}
	if !m.plan.reads(u) {
		return true
	}
	if !m.isUniform(u) {
		m.refusePerLane(u)
		return false
	}
	mask := m.holder(m.plan.valueAt(u), m.t.LaneMaskClass())
	onVCC, isBranch := map[op.Code]op.Code{op.S_CBRANCH_SCC1: op.S_CBRANCH_VCCNZ, op.S_CBRANCH_SCC0: op.S_CBRANCH_VCCZ}[in.Op]
	if isBranch && !m.live.has(amdgpu.VCC) {
		m.add(m.t.ForWave(op.S_AND_B32, op.S_AND_B64), m.t.VCC().Operand(), m.exec(), mask)
		branch := m.f.NewInst(onVCC, in.Args[0])
		branch.Pos, branch.Flags, branch.Extra = in.Pos, in.Flags|amdgpu.Rewritten, in.Extra
		m.put(branch)
		return false
	}
	m.anyLane(mask)
	m.live.noSCC = false
	return true
}

// ownBit returns the lane mask in which each lane has its own bit of its own value.
func (m *mover) ownBit(value amdgpu.Operand) amdgpu.Operand {
	value = source(value)
	if in := m.plan.writerOf(value); in != nil && (in.Op == op.S_CSELECT_B32 || in.Op == op.S_CSELECT_B64) &&
		in.Args[1] == imm(-1) && in.Args[2] == imm(0) {
		return m.compute(op.V_CMP_NE_U32_e64, imm(0), m.dwordOf(value, 0))
	}
	lane := m.compute(op.V_MBCNT_LO_U32_B32_e64, imm(-1), imm(0))
	if m.f.Bits(value) == qwordBits {
		lane = m.compute(op.V_MBCNT_HI_U32_B32_e64, imm(-1), lane)
	}
	return m.compute(op.V_CMP_NE_U32_e64, imm(0), m.bitAt(value, lane, m.f.Bits(value)))
}

// refusePerLane reports a use that needs one value for the whole wave, and has one for each lane.
func (m *mover) refusePerLane(u use) {
	origin, in := u, m.plan.insts[u.inst]
	if v := m.plan.valueAt(u); m.isMoved(v) {
		origin = m.plan.values[v].origin
	}
	what := fmt.Sprint(in.Op)
	for _, v := range m.plan.outputs(u.inst) {
		if m.plan.facts[v].isMerged {
			what += ", whose result meets another on the way to its reader,"
		}
	}
	if in.Op == op.COPY && in.Args[0].Reg().IsPhysical() {
		what = "a copy to " + m.name(in.Args[0])
	}
	m.failOn(origin, "%s needs one value for the whole wave, but %s holds a per-lane value", what, m.name(m.plan.operandAt(u)))
}

// failOn is fail for a per-lane value: it adds where the value entered scalar code, and where it came from.
func (m *mover) failOn(origin use, format string, args ...any) {
	if m.err != nil {
		return
	}
	o := m.plan.operandAt(origin)
	from := m.name(o)
	if root, ok := m.plan.uniformity().Origin(o.Reg()); ok {
		from += fmt.Sprintf(", which in turn comes from %s (%s)", root.Cause, m.describe(&root.Inst))
	}
	m.fail("%s: it comes from %s", fmt.Sprintf(format, args...), from)
	m.err.Origin = m.plan.insts[origin.inst].Pos
}

// describe names an instruction by its result and opcode, and a copy by its source too.
func (m *mover) describe(in *amdgpu.Inst) string {
	text := fmt.Sprint(in.Op)
	if len(in.Args) > 0 && in.Args[0].Is(amdgpu.Def) {
		text = m.name(in.Args[0]) + " = " + text
	}
	if in.Op == op.COPY {
		text += " " + m.name(in.Args[1])
	}
	return text
}
