package amdgpu

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A Fault is why an operand may not stand in a place.
type Fault uint8

// The faults.
const (
	Legal          Fault = iota
	WrongKind            // a register where a constant belongs, or the reverse
	NoSuchRegister       // the target lacks the register
	WrongBank
	WrongWidth
	Misaligned
	NotInClass    // bank, width and alignment are right, but this register is excluded
	NeedsLiteral  // the encoding has no room for a literal
	LiteralRange  // the constant does not fit in a literal
	OutOfRange    // the offset or control does not fit in its field; see [Target.FieldRange]
	SecondLiteral // the instruction already has a different literal
	ConstantBus   // the instruction would read too many scalar values
)

func (f Fault) String() string {
	names := [...]string{
		"legal", "wrong kind", "no such register", "wrong bank", "wrong width", "misaligned", "not in class",
		"needs a literal", "too large for a literal", "out of range", "second literal", "constant bus",
	}
	return lo.NthOr(names[:], f, "unknown fault")
}

// OperandFault returns why o may not be operand i of the instruction, given its other operands, or Legal.
func (f *Function) OperandFault(in *Inst, i int, o Operand) Fault {
	d := in.Desc()
	specs := d.Operands()
	if i < 0 || i >= len(specs) {
		return Legal
	}
	if fault := f.PlaceFault(d, &specs[i], o); fault != Legal || !f.UsesConstantBus(o, &specs[i]) {
		return fault
	}
	var reads ScalarReads
	reads.collect(f, in, i, o)
	if !o.IsReg() && reads.HasSecondLiteral() {
		return SecondLiteral
	}
	if reads.ExceedsBus() {
		return ConstantBus
	}
	return Legal
}

// PlaceFault returns why o may not stand in one of an opcode's places, whatever the other operands are, or Legal.
func (f *Function) PlaceFault(d *Desc, spec *OperandSpec, o Operand) Fault {
	switch {
	case o.IsReg() && (spec.TakesPlainVGPR(Reg(o.value)) || f.Target.isPlainSGPR(d, spec, Reg(o.value))):
		return Legal
	case spec.class == 0 && spec.Constants == NoConstants:
		return f.Target.fieldFault(d, spec, o)
	case o.IsReg():
		return f.regFault(d, spec, o)
	}
	return f.constantFault(d, spec, o)
}

// OperandBanks returns the banks whose registers may stand in one of an opcode's places.
// The encoding can allow fewer than the place's class has.
func (t *Target) OperandBanks(d *Desc, spec *OperandSpec) Bank {
	banks := spec.Class(t).Banks()
	switch {
	case banks&VGPRBank != 0 && t.takesOnlyVGPRs(d, spec):
		return VGPRBank
	case d.code == op.V_ACCVGPR_WRITE_B32_e64 && !t.Has(feature.GFX90AInsts):
		return banks &^ ScalarBank
	case (d.IsVMEM() || d.IsDS()) && !t.Has(feature.GFX90AInsts):
		return banks &^ AGPRBank
	}
	return banks
}

// OperandConstants returns the constants that may stand in one of an opcode's places.
// They can differ from the place's own Constants by encoding, and LLVM's compiler allows fewer than its assembler.
func (f *Function) OperandConstants(d *Desc, spec *OperandSpec) Constants {
	switch t := f.Target; {
	case spec.Role == RoleResult, t.takesOnlyVGPRs(d, spec), d.IsSDWA() && f.IsMIR,
		d.IsMFMA() && spec.Name == arg.Src2 && t.Has(feature.MFMAInlineLiteralBug):
		return NoConstants
	case spec.Type == Float16 && d.IsVOP3() && !t.Has(feature.With16BitInsts):
		return NoConstants // the inline floats have no 16-bit form yet
	case spec.Constants == LiteralConstants && d.IsVOPD3():
		return InlineConstants
	case spec.Constants == LiteralConstants && (d.IsVOP3() || d.IsVOP3P()) && !t.Has(feature.VOP3Literal):
		return InlineConstants
	case spec.Constants == InlineConstants && !f.IsMIR && t.hasLiteralOnlyInAssembly(d, spec):
		return LiteralConstants
	}
	return spec.Constants
}

func (t *Target) takesOnlyVGPRs(d *Desc, spec *OperandSpec) bool {
	if d.IsSDWA() {
		return !t.Has(feature.SDWAScalar) || d.readsIndexedVGPR()
	}
	return d.IsDPP() && spec.Name == arg.Src1 && !t.Has(feature.DPPSrc1SGPR)
}

func (d *Desc) readsIndexedVGPR() bool {
	return d.base == op.V_MOVRELS_B32_e64 || d.base == op.V_MOVRELSD_B32_e64 || d.base == op.V_MOVRELSD_2_B32_e64
}

func (f *Function) regFault(d *Desc, spec *OperandSpec, o Operand) Fault {
	t, r := f.Target, o.Reg()
	class, banks := spec.Class(t), f.Banks(o)
	switch {
	case r == NoReg && (d.IsExport() || !t.Encodes(d.code)):
		return Legal
	case r == NoReg, class == NoClass:
		return WrongKind
	case r.IsPhysical() && !t.HasReg(r):
		return NoSuchRegister
	case r == LDSDirect && (class.Contains(r) || d.code == op.V_WRITELANE_B32 && t.Generation() != 8 && t.Generation() != 9):
		return d.ldsDirectFault(spec)
	case banks != VGPRBank && banks&^t.OperandBanks(d, spec) != 0:
		return WrongBank
	case spec.Role == RoleResult && r.isReadOnly():
		return NotInClass
	case class.Contains(r), !f.IsMIR && class.Contains(t.EncodedReg(r)), r.IsVirtual() && class.IncludesPart(f.Class(r), o.Sub):
		if t.Has(feature.VGPRAlign2) && !f.isEvenTuple(o) && t.needsEvenTuples(d) {
			return Misaligned
		}
		return Legal
	case f.standsInForMember(d, spec, r):
		return Legal
	}
	return f.exclusion(class, o)
}

// isReadOnly reports whether r is a value that the hardware supplies, whose code no result field has room for.
func (r Reg) isReadOnly() bool {
	return r.IsSpecial() && (r == SrcSCC || r == SrcVCCZ || r == SrcEXECZ || r == POPSExitingWaveID ||
		SharedBase.Contains(r) || SharedLimit.Contains(r) || PrivateBase.Contains(r) || PrivateLimit.Contains(r))
}

// standsInForMember reports whether a register outside a place's class is the usual way to write one inside it.
func (f *Function) standsInForMember(d *Desc, spec *OperandSpec, r Reg) bool {
	class := spec.Class(f.Target)
	switch {
	case r == Null:
		return class.Bits() > 64 && (class.Contains(Null.Resize(class.Bits()/32)) || d.IsSMEM() && spec.Role == RoleResult)
	case f.IsMIR: // the scratch descriptor has a name until frame layout chooses its registers
		return spec.Role == RoleDescriptor && r.IsSpecial() && !r.IsNull() && r.Bits() == class.Bits()
	case r.isReadOnly(): // it is read at any width, like a constant
		return spec.Constants != NoConstants
	}
	return d.IsGWS() && r.Bits() == 32 && r.Bank()&VectorBanks != 0 // CDNA reads a pair, of which assembly names the first
}

// exclusion returns what keeps a register out of a class.
func (f *Function) exclusion(class RegClass, o Operand) Fault {
	banks, bits, r := f.Banks(o), f.Bits(o), o.Reg()
	switch {
	case banks&^class.Banks() != 0:
		return WrongBank
	case banks == ScalarBank && bits != 16*int(class.row().scalarUnits), banks != ScalarBank && bits != class.Bits():
		return WrongWidth
	case banks == ScalarBank && !r.IsSpecial() && f.firstDword(o)%ScalarAlignment(bits) != 0,
		banks&VectorBanks != 0 && f.Target.Has(feature.VGPRAlign2) && !f.isEvenTuple(o):
		return Misaligned
	}
	return NotInClass
}

// ScalarAlignment returns the number whose multiples an SGPR tuple of the given width may start at.
func ScalarAlignment(bits int) int {
	if bits > 64 {
		return 4
	}
	return max(bits/32, 1)
}

// firstDword returns where a register starts in its bank or, if it is virtual, where the part starts in the register.
func (f *Function) firstDword(o Operand) int {
	if o.Reg().IsVirtual() {
		return o.Sub.BitOffset() / 32
	}
	return o.Reg().Number()
}

// isEvenTuple reports whether a register is sure to start at an even number, or is no tuple of vector registers.
func (f *Function) isEvenTuple(o Operand) bool {
	if f.Bits(o) <= 32 || f.Banks(o) == ScalarBank {
		return true
	}
	row := f.Class(o.Reg()).row()
	const unitsInPair = 4
	return f.firstDword(o)%2 == 0 && row.vgprs.step%unitsInPair == 0 && row.agprs.step%unitsInPair == 0
}

func (t *Target) needsEvenTuples(d *Desc) bool {
	switch d.code {
	case op.DS_READ_B96_TR_B6, op.DS_LOAD_TR6_B96, op.GLOBAL_LOAD_TR6_B96, op.GLOBAL_LOAD_TR6_B96_SADDR:
		return false
	}
	return t.Encodes(d.code)
}

// ldsDirectFault allows lds_direct only in the first source of the hardware, which a "rev" opcode names second.
func (d *Desc) ldsDirectFault(spec *OperandSpec) Fault {
	if spec.Name != arg.Src0 || d.IsSDWA() || d.hasMark(reversedMark) {
		return NotInClass
	}
	return Legal
}

func (f *Function) constantFault(d *Desc, spec *OperandSpec, o Operand) Fault {
	t, constants := f.Target, f.OperandConstants(d, spec)
	switch {
	case o.Kind == KindStackSlot && spec.Role != RoleResult && spec.Constants != InlineConstants:
		return Legal // it becomes a register or a constant, whichever suits, when the frame is laid out
	case constants == NoConstants, o.Kind == KindNone, o.Kind == KindSubReg:
		return WrongKind
	case !t.IsLiteral(o, spec):
		return Legal
	case constants == InlineConstants:
		return NeedsLiteral
	}
	if _, exact := LiteralWord(o.Imm(), spec.Type); !exact && !t.IsWideLiteral(d, o, spec) && t.Encodes(d.code) {
		return LiteralRange
	}
	return Legal
}

func (t *Target) hasLiteralOnlyInAssembly(d *Desc, spec *OperandSpec) bool {
	if d.code == op.V_WRITELANE_B32 { // it has the 32-bit encoding before GFX8
		return spec.Name == arg.Src0 && (t.Has(feature.VOP3Literal) || t.Generation() <= 7)
	}
	return t.Has(feature.VOP3Literal) && !d.IsDPP() && d.Has(arg.OpSelHi) && d.hasMark(mixedPrecisionMark)
}
