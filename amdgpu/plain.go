package amdgpu

import (
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// These are the short ways for nearly every operand. They never call legal what the long way does not.

// HasPlainOperands reports whether an instruction has just the operands that its descriptor lists, each legal in its
// place, and ties that hold. It also counts the sources that may need the constant bus or a literal.
// It is much faster than [Function.OperandFault], and may say no to rare operands that are legal.
func (f *Function) HasPlainOperands(in *Inst) (scalars int, isPlain bool) {
	d, t := in.Desc(), f.Target
	specs, args := d.Operands(), in.Args
	if len(args) != len(specs) {
		return 0, false
	}
	for i := range args {
		spec, o := &specs[i], &args[i]
		switch {
		case o.Mods != 0 && !spec.HasModifiers, o.Is(Implicit):
			return 0, false
		case spec.tie != 0:
			if o.Value() != args[spec.TiedTo()].Value() {
				return 0, false
			}
		case o.Kind == KindReg && t.isPlainVGPR(spec, Reg(o.value)), o.Kind == KindImm && o.value == 0 && spec.Role == RoleControl:
		case f.PlaceFault(d, spec, *o) != Legal:
			return 0, false
		case spec.Role == RoleSource && (!o.IsReg() || d.IsVALU() && o.Reg().Bank() != VGPRBank):
			scalars++
		}
	}
	return scalars, true
}

// isPlainVGPR reports whether r is one of the first 256 VGPRs, or a tuple of them, and fits a place.
func (t *Target) isPlainVGPR(spec *OperandSpec, r Reg) bool {
	const end, unitsInPair = 2 * (firstVGPR + 256), 4
	first, units, row := uint32(r>>firstUnitShift), uint32(uint8(r)), &classes[spec.Class(t)]
	return units == uint32(row.vectorUnits) && first+units <= end && row.vgprs.has(uint16(first)) &&
		(units < unitsInPair || first%unitsInPair == 0 || !t.Has(feature.VGPRAlign2))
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
