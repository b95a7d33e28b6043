package amdgpu

import "github.com/siren/siren/amdgpu/op"

// These are the short ways for nearly every operand. They never call legal what the long way does not.

// PlainVGPRs returns how many VGPRs stand here on every target, or 0 if [OperandSpec.TakesPlainVGPR] takes none.
func (s *OperandSpec) PlainVGPRs() int { return int(s.vgprUnits / 2) }

// TakesPlainVGPR reports whether r is one of v0 to v255, or an even tuple of them, that fits here on every target.
// It says no to some registers that fit, and to all where the operand is tied.
func (s *OperandSpec) TakesPlainVGPR(r Reg) bool {
	const plainUnits, unitsInPair = 2 * 256, 4
	offset, units := uint32(r>>firstUnitShift)-2*firstVGPR, uint32(s.vgprUnits)
	return uint8(r) == s.vgprUnits && offset <= plainUnits-units && offset&(min(units, unitsInPair)-1) == 0 && units != 0
}

// isPlainSGPR reports whether r is one of the SGPRs that every processor has, or VCC or EXEC, and fits a place.
func (t *Target) isPlainSGPR(d *Desc, spec *OperandSpec, r Reg) bool {
	const commonEnd = 2 * 102
	first, end := r.Units()
	row := spec.Class(t).row()
	return (first < end && end <= commonEnd || r == VCC || r == EXEC || r == VCCLo || r == EXECLo) &&
		end-first == int(row.scalarUnits) && first%2 == 0 && row.scalars[first/128]>>(first/2%64)&1 != 0 &&
		!d.IsSDWA() && !d.IsDPP() && d.code != op.V_ACCVGPR_WRITE_B32_e64
}
