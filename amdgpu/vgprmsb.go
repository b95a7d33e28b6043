package amdgpu

import (
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// VGPRMSBs is what is known, or needed, of the setting of s_set_vgpr_msb. An operand encodes eight bits of a VGPR's
// number, and the setting has two more for each of four slots: from the lowest, src0, src1, src2 and the result.
//
// Instructions always name the registers that they really reach, up to v1023.
type VGPRMSBs struct{ Bits, Mask uint8 }

const (
	encodedVGPRs = 256
	slotMask     = 3

	src0Slot, src1Slot, src2Slot, resultSlot, noSlot = 0, 2, 4, 6, -1 // as shifts
)

// Satisfies reports whether a setting is sure to have the bits that are needed.
func (m VGPRMSBs) Satisfies(needed VGPRMSBs) bool {
	return needed.Mask&^m.Mask == 0 && (m.Bits^needed.Bits)&needed.Mask == 0
}

// NeededVGPRMSBs returns the setting under which an instruction reaches its registers.
// It reports false if there is none, since two operands of one slot differ in their high bits.
func (in *Inst) NeededVGPRMSBs() (needed VGPRMSBs, isPossible bool) {
	d := in.Desc()
	isPossible = true
	for i, o := range in.Args[:min(len(in.Args), len(d.Operands()))] {
		if slot := d.msbSlot(i); slot != noSlot && o.Reg().Bank() == VGPRBank {
			bits, mask := uint8(o.Reg().Number()/encodedVGPRs)<<slot, uint8(slotMask)<<slot
			isPossible = isPossible && (needed.Bits^bits)&needed.Mask&mask == 0
			needed = VGPRMSBs{needed.Bits | bits, needed.Mask | mask}
		}
	}
	return needed, isPossible
}

// ApplyVGPRMSBs gives an instruction the registers that its encoding reaches under a setting.
// It reports false if the setting leaves one open, or puts the end of a tuple past v1023.
func (in *Inst) ApplyVGPRMSBs(setting VGPRMSBs) (isResolved bool) {
	d := in.Desc()
	isResolved = true
	for i := range in.Args[:min(len(in.Args), len(d.Operands()))] {
		o := &in.Args[i]
		if slot := d.msbSlot(i); slot != noSlot && o.Reg().Bank() == VGPRBank {
			r := o.Reg().inVGPRBlock(int(setting.Bits >> slot & slotMask))
			if _, end := r.Units(); setting.Mask>>slot&slotMask != slotMask || end > NumUnits {
				isResolved = false
			} else {
				o.value = int64(r)
			}
		}
	}
	return isResolved
}

// EncodedReg returns the register that the bits of an operand name: for a VGPR, the one with the same low eight bits.
func (t *Target) EncodedReg(r Reg) Reg {
	if first, _ := r.Units(); first < 2*(firstVGPR+encodedVGPRs) || !t.Has(feature.With1024AddressableVGPRs) {
		return r
	}
	return r.inVGPRBlock(0)
}

func (r Reg) inVGPRBlock(block int) Reg {
	first, end := r.Units()
	return fromUnits(first+2*encodedVGPRs*(block-r.Number()/encodedVGPRs), end-first)
}

// msbSlot returns which slot gives an operand its high bits.
func (d *Desc) msbSlot(i int) int {
	spec := &d.Operands()[i]
	switch {
	case spec.TiedTo() >= 0 && spec.Name != arg.Src0 && (spec.Name != arg.Src2 || !d.IsWMMA()):
		return d.msbSlot(spec.TiedTo())
	case d.base == op.V_WMMA_LD_SCALE_PAIRED_B32, d.base == op.V_WMMA_LD_SCALE16_PAIRED_B64:
		return noSlot
	}
	switch spec.Name {
	case arg.Src0, arg.Src0X, arg.Src0Y, arg.Src0Out, arg.VDst1, arg.Addr, arg.VAddr:
		return src0Slot
	case arg.Src1, arg.Src1X, arg.Src1Y:
		if d.isAddendOfFMAMK(i) {
			return src2Slot
		}
		return src1Slot
	case arg.Data0, arg.VAddr1:
		return src1Slot
	case arg.VData, arg.VDataIn:
		if d.IsFLAT() {
			return src1Slot
		}
		return resultSlot
	case arg.Src2, arg.Src2X, arg.Src2Y, arg.Data1, arg.VAddr2:
		return src2Slot
	case arg.VDst, arg.VDstX, arg.VDstY, arg.VDstIn, arg.Old:
		return resultSlot
	}
	return noSlot
}
