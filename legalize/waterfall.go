package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// servePerLane emits an instruction some of whose scalar operands differ between lanes.
func (m *mover) servePerLane(in amdgpu.Inst, perLane []use) {
	places := make([]int, len(perLane))
	for i, u := range perLane {
		places[i] = u.place
	}
	switch {
	case in.Op == op.V_READLANE_B32 && in.Args[0].Reg().IsVirtual():
		m.inNeededLanes(&in, func() { m.emitInWaterfall(in, places) })
	case !isLaneLocal(m.f, &in):
		m.refusePerLane(perLane[0])
	case len(places) == 1 && (m.takeVectorAddress(&in, places[0]) || m.takeAddr64(&in, places[0])):
		m.emit(in)
	default:
		m.emitInWaterfall(in, places)
	}
}

// isLaneLocal reports whether an instruction may run for some of its lanes at a time.
func isLaneLocal(f *amdgpu.Function, in *amdgpu.Inst) bool {
	d := in.Desc()
	return (d.IsVALU() || d.IsVMEM() || d.IsDS() || d.IsVINTRP() || d.IsLDSDirect()) &&
		!d.IsConvergent() && !d.IsDPP() && !d.IsGWS() && !d.IsTerminator() && !writes(f.Target, in, amdgpu.EXEC) &&
		!slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Is(amdgpu.Def) && isScalar(f, o) })
}

// takeVectorAddress turns a flat access whose scalar address is per-lane into the form without one.
func (m *mover) takeVectorAddress(in *amdgpu.Inst, place int) bool {
	code, ok := in.Desc().Related(amdgpu.VectorAddressForm)
	if !ok || place != in.Desc().Index(arg.SAddr) || !amdgpu.Describe(code).Has(arg.VAddr) {
		return false
	}
	address, offset := source(in.Args[place]), source(in.Arg(arg.VAddr))
	constant, isConstant := m.plan.constantIn(offset)
	switch {
	case offset.Kind == amdgpu.KindNone, isConstant && constant.Imm() == 0:
	case m.f.Bits(address) == dwordBits:
		address = m.add32(address, offset)
	case m.t.HasExtra(feature.SignedVectorOffset):
		return false
	default:
		address = m.addUnsigned(address, offset)
	}
	*in = m.recast(in, code)
	in.SetArg(arg.VAddr, address)
	return true
}

// addUnsigned adds a 32-bit offset to a 64-bit address.
func (m *mover) addUnsigned(address, offset amdgpu.Operand) amdgpu.Operand {
	sum, carry := m.computeWithCarry(op.V_ADD_CO_U32_e64, low(address), offset)
	return m.pair(sum, m.compute(op.V_ADDC_U32_e64, imm(0), high(address), carry))
}

// takeAddr64 moves the base of a per-lane buffer descriptor into the vector address, on the targets that have one of
// 64 bits. The other fields of the descriptor then take their defaults, so the access must not depend on them.
func (m *mover) takeAddr64(in *amdgpu.Inst, place int) bool {
	const baseHighBits = 16
	d := in.Desc()
	code, ok := d.Related(amdgpu.Addr64Form)
	isAddr64 := d.Access().Buffer == amdgpu.ByAddress64
	if isAddr64 {
		code, ok = in.Op, true
	}
	if !ok || !m.t.Encodes(code) || place != d.Index(arg.SRsrc) || d.Access().Is(amdgpu.FormattedAccess) {
		return false
	}
	descriptor := source(in.Args[place])
	address := m.pair(low(descriptor), m.compute(op.V_BFE_U32_e64, high(descriptor), imm(0), imm(baseHighBits)))
	if isAddr64 {
		address = m.add64(address, source(in.Arg(arg.VAddr)))
	}
	*in = m.recast(in, code)
	in.SetArg(arg.VAddr, address)
	in.SetArg(arg.SRsrc, m.zeroDescriptor())
	return true
}

// zeroDescriptor returns a plain buffer at address 0. A target with flat addresses is taken to run under HSA.
func (m *mover) zeroDescriptor() amdgpu.Operand {
	upper := imm(int64(build.DefaultDescriptor(m.t, m.t.Has(feature.FlatAddressSpace))))
	return m.sequence(m.sgprs(2*qwordBits), imm(0), imm(0), low(upper), high(upper))
}

// emitInWaterfall emits an instruction once for each different set of values in the given places.
func (m *mover) emitInWaterfall(in amdgpu.Inst, places []int) {
	values := make([]amdgpu.Operand, len(places))
	for i, place := range places {
		if place == m0Place {
			values[i] = m.holder(m.plan.valueAt(use{m.current, m0Place}), m.vgprs(dwordBits))
		} else {
			values[i] = source(in.Args[place])
		}
	}
	repeatable(&in)
	m.waterfall(values, func(scalars []amdgpu.Operand) {
		for i, place := range places {
			if place == m0Place {
				m.put(m.f.NewInst(op.COPY, amdgpu.M0.Operand(), scalars[i]))
			} else {
				in.Args[place].Set(scalars[i])
			}
		}
		if in.Op != op.V_READLANE_B32 {
			m.emit(in)
			return
		}
		// Naming EXEC keeps a compiler from moving the copy out of the loop.
		read := m.compute(in.Op, in.Args[1], in.Args[2])
		m.put(m.f.NewInst(op.COPY, in.Args[0], read, amdgpu.EXEC.Operand().With(amdgpu.Implicit)))
	})
}

// repeatable clears the kill flags of an instruction that is to run in a loop.
func repeatable(in *amdgpu.Inst) {
	for i := range in.Args {
		in.Args[i].Flags &^= amdgpu.Killed
	}
	in.Flags |= amdgpu.Rewritten
}

// waterfall emits a loop. Each round reads the first lane that is left of some vector registers, and runs the body
// for all the lanes that have the same. EXEC and SCC are as before when it ends.
func (m *mover) waterfall(values []amdgpu.Operand, body func(scalars []amdgpu.Operand)) {
	m.stats.Waterfalls++
	m.keepingSCC(func() {
		move := m.t.ForWave(op.S_MOV_B32, op.S_MOV_B64)
		all := m.compute(move, m.exec())
		loop := m.splitBlock()
		scalars := make([]amdgpu.Operand, len(values))
		var served amdgpu.Operand
		for i, value := range values {
			scalars[i], served = m.matchFirstLane(value, served)
		}
		left := m.compute(m.t.ForWave(op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64), served)
		body(scalars)
		m.add(m.t.ForWave(op.S_XOR_B32_term, op.S_XOR_B64_term), m.exec(), m.exec(), left)
		m.add(op.S_CBRANCH_EXECNZ, loop.ID.Operand())
		m.splitBlock()
		loop.Succs = append([]amdgpu.BlockID{loop.ID}, loop.Succs...)
		m.add(move, m.exec(), all)
	})
}

// matchFirstLane reads a vector register's first lane, and narrows a mask, if there is one, to the lanes that match it.
func (m *mover) matchFirstLane(value, mask amdgpu.Operand) (first, narrowed amdgpu.Operand) {
	bits := m.f.Bits(value)
	first = m.copyOf(value, m.sgprs(bits))
	for i := 0; i < bits/dwordBits; i += 2 {
		var same amdgpu.Operand
		if part := amdgpu.Dwords(i, 2); bits == qwordBits {
			same = m.compute(op.V_CMP_EQ_U64_e64, first, value)
		} else if (i+2)*dwordBits <= bits {
			same = m.compute(op.V_CMP_EQ_U64_e64, first.Part(part), value.Part(part))
		} else {
			same = m.compute(op.V_CMP_EQ_U32_e64, m.dwordOf(first, i), m.dwordOf(value, i))
		}
		if mask.IsReg() {
			same = m.compute(m.t.ForWave(op.S_AND_B32, op.S_AND_B64), mask, same)
		}
		mask = same
	}
	return first, mask
}

// splitBlock ends the block being written, which falls through to a new one that takes over its successors.
func (m *mover) splitBlock() *amdgpu.Block {
	before, after := m.blocks[len(m.blocks)-1], m.f.NewBlock()
	before.Insts, before.Succs, after.Succs = m.out, []amdgpu.BlockID{after.ID}, before.Succs
	m.blocks, m.out, m.copies = append(m.blocks, after), nil, m.copies[:0]
	return after
}
