package emu

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// decodeGeneric knows the opcodes that only move values, and those that have no effect on any.
func decodeGeneric(d *amdgpu.Desc) handler {
	switch d.Base() {
	case op.COPY, op.ARITH_FENCE:
		return (*Wave).runCopy
	case op.REG_SEQUENCE:
		return (*Wave).runRegSequence
	case op.INSERT_SUBREG:
		return func(w *Wave, in *amdgpu.Inst) {
			w.copyOperand(w.place(in.Args[0]), in.Args[1])
			w.copyOperand(w.place(in.Args[0].Part(in.Args[3].Sub)), in.Args[2])
		}
	case op.EXTRACT_SUBREG:
		return func(w *Wave, in *amdgpu.Inst) { w.copyOperand(w.place(in.Args[0]), in.Args[1].Part(in.Args[2].Sub)) }
	case op.IMPLICIT_DEF, op.INIT_UNDEF:
		return func(w *Wave, in *amdgpu.Inst) {
			if in.Args[0].Reg().IsVirtual() { // it emits no code, so a physical register keeps its value
				w.clobber(in.Args[0])
			}
		}
	case op.SI_INIT_M0:
		return func(w *Wave, in *amdgpu.Inst) { w.copyOperand(w.place(amdgpu.M0.Operand()), in.Args[0]) }
	case op.SI_PC_ADD_REL_OFFSET:
		return func(w *Wave, in *amdgpu.Inst) {
			w.writeValue(in.Args[0], w.constant(in.Args[1])&ones(32)|w.constant(in.Args[2])<<32)
			w.clobber(amdgpu.SCC.Operand())
		}
	case op.S_GETPC_B64, op.S_GETPC_B64_pseudo:
		return func(w *Wave, in *amdgpu.Inst) {
			w.pcReadAt = w.steps
			w.writeValue(in.Args[0], 0)
		}
	case op.ADJCALLSTACKUP, op.ADJCALLSTACKDOWN:
		return func(w *Wave, _ *amdgpu.Inst) { w.clobber(amdgpu.SCC.Operand()) }
	}
	if changesNoValue(d) {
		return func(*Wave, *amdgpu.Inst) {}
	}
	return nil
}

// changesNoValue reports whether an opcode concerns only time, caches or the compiler. A PHI acts with its block.
func changesNoValue(d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.PHI, op.BUNDLE, op.ATOMIC_FENCE, op.S_NOP, op.V_NOP_e64, op.DS_NOP, op.S_CLAUSE, op.S_DELAY_ALU, op.S_SLEEP,
		op.S_SETPRIO, op.S_SET_VGPR_MSB, op.S_INST_PREFETCH, op.S_BARRIER, op.S_BARRIER_WAIT, op.S_BARRIER_SIGNAL_M0, op.S_CODE_END,
		op.S_ICACHE_INV, op.S_GL1_INV, op.S_DCACHE_INV, op.S_DCACHE_INV_VOL, op.S_DCACHE_WB, op.S_DCACHE_WB_VOL,
		op.BUFFER_GL0_INV, op.BUFFER_GL1_INV, op.BUFFER_INV, op.BUFFER_INVL2, op.BUFFER_WBL2, op.BUFFER_WBINVL1,
		op.BUFFER_WBINVL1_SC, op.BUFFER_WBINVL1_VOL, op.GLOBAL_INV, op.GLOBAL_WB, op.GLOBAL_WBINV:
		return true
	}
	return d.IsMeta() || d.IsWait()
}

func (w *Wave) runCopy(in *amdgpu.Inst) {
	to, from := in.Args[0], in.Args[1]
	switch v := &w.result; {
	case from.Reg() == amdgpu.SCC && to.Reg().IsVirtual(): // before register allocation, a lane mask
		for lane, scc := range &w.read(from, v).lanes {
			v.lanes[lane] = -scc
		}
		w.write(w.place(to), v)
	case to.Reg() == amdgpu.SCC:
		w.readCondition(from, uint64(choose(from.Reg().IsVirtual(), int64(w.exec), -1)), v)
		w.write(w.place(to), v)
	default:
		w.copyOperand(w.place(to), from)
		if w.f.Bits(from) == 16 && w.f.Bits(to) == 32 {
			w.clobber(to.Part(amdgpu.HighHalf))
		}
	}
}

// readCondition turns a lane mask that stands for a scalar condition into 0 or 1: whether it has any of some lanes.
func (w *Wave) readCondition(o amdgpu.Operand, among uint64, v *vector) {
	if !w.read(o, v).perLane {
		v.fill(uint64(bit(v.lanes[0]&among != 0)))
		return
	}
	for lane, value := range &v.lanes {
		v.lanes[lane] = value >> (lane % max(w.f.Bits(o), 32)) & 1
	}
}

func (w *Wave) runRegSequence(in *amdgpu.Inst) {
	for i := 1; i+1 < len(in.Args); i += 2 {
		w.copyOperand(w.place(in.Args[0].Part(in.Args[i+1].Sub)), in.Args[i])
	}
}

func (w *Wave) copyOperand(to place, from amdgpu.Operand) {
	if value, isConstant := w.constants[from.Value()]; isConstant && !to.isVector {
		from = value
	}
	if w.f.Bits(from) > 32 || w.f.Banks(from)&amdgpu.VectorBanks != 0 {
		w.copy(to, w.place(from))
	} else {
		w.write(to, w.read(from, &w.result))
	}
}

// copy reads all before it writes, since tuples may overlap.
func (w *Wave) copy(to, from place) {
	if to.bits == 1 || from.bits == 1 {
		w.write(to, from.load(&w.result))
		return
	}
	values := w.temporaries(to.dwords())
	for i := range values {
		if from.dword(i).load(&values[i]); w.assumeUniform && from.isVector && !to.isVector {
			w.takeAsUniform(&values[i])
		}
	}
	for i := range values {
		w.write(to.dword(i), &values[i])
	}
}

func (w *Wave) takeAsUniform(v *vector) {
	if value, ok := v.agreed(w.exec); ok && w.exec != 0 {
		v.fill(value)
	} else {
		w.brokePromise = true
	}
}

func (w *Wave) temporaries(count int) []vector {
	w.dwords = slices.Grow(w.dwords[:0], count)[:count]
	return w.dwords
}
