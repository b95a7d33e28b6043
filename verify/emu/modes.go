package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// The operands that an index is added to, as s_set_gpr_idx_on numbers them.
const indexSource, indexResult = 1, 8

// decodeModes knows what compilers make of some modes: the vector moves whose register numbers M0 adds to, and the
// choice of how accesses are replayed.
func decodeModes(d *amdgpu.Desc) handler {
	const indexBits, modeShift, keptBits = 0xff, 12, 0xffff0f00
	switch d.Code() {
	case op.V_MOVRELS_B32_e32:
		return func(w *Wave, in *amdgpu.Inst) { w.moveRelative(in, indexSource, w.Get(amdgpu.M0, 0)) }
	case op.V_MOVRELD_B32_e32:
		return func(w *Wave, in *amdgpu.Inst) { w.moveRelative(in, indexResult, w.Get(amdgpu.M0, 0)) }
	case op.S_SET_GPR_IDX_ON:
		return func(w *Wave, in *amdgpu.Inst) {
			index, isShared := w.read(in.Args[0], &w.result).agreed(w.laneMask)
			if w.indexMode = uint64(in.Args[1].Imm()); !isShared {
				w.fail(ErrLanesDisagree)
			}
			w.Set(amdgpu.M0, w.Get(amdgpu.M0, 0)&keptBits|w.indexMode<<modeShift|index&indexBits)
		}
	case op.S_SETREG_IMM32_B32:
		return func(w *Wave, in *amdgpu.Inst) {
			const replayMode = 25<<6 | 1
			if in.Arg(arg.SImm16).Imm() != replayMode || !w.f.Target.Encodes(op.S_WAIT_XCNT) {
				w.fail(ErrUnsupported)
			}
		}
	case op.S_SET_GPR_IDX_OFF:
		return func(w *Wave, _ *amdgpu.Inst) { w.indexMode = 0 }
	}
	return nil
}

func (w *Wave) runInIndexMode(in *amdgpu.Inst) {
	if in.Op != op.V_MOV_B32_e32 {
		w.fail(ErrUnsupported)
		return
	}
	w.moveRelative(in, w.indexMode, uint64(uint8(w.Get(amdgpu.M0, 0))))
}

func (w *Wave) moveRelative(in *amdgpu.Inst, mode, index uint64) {
	operands := [...]amdgpu.Operand{in.Args[0].Value(), in.Args[1].Value()}
	for i, bit := range [...]uint64{indexResult, indexSource} {
		switch r := operands[i].Reg(); {
		case mode&bit == 0:
		case r.IsVirtual():
			operands[i] = r.Operand().Part(amdgpu.Dwords(operands[i].Sub.BitOffset()/32+int(index%32), 1))
			if operands[i].Sub.BitOffset() >= w.f.Class(r).Bits() {
				w.fail(ErrUnsupported)
			}
		case r.Bank() == amdgpu.VGPRBank:
			if operands[i] = amdgpu.VGPR(r.Number()+int(index), 1).Operand(); !w.f.Target.HasReg(operands[i].Reg()) {
				w.fail(ErrUnsupported)
			}
		}
	}
	if w.failure == nil {
		w.copyOperand(w.place(operands[0]), operands[1])
	}
}
