package amdgpu

import (
	"slices"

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
	SecondLiteral // the instruction already has a different literal
	ConstantBus   // the instruction would read too many scalar values
)

// OperandFault returns why o may not be operand i of the instruction, given its other operands, or Legal.
func (f *Function) OperandFault(in *Inst, i int, o Operand) Fault {
	d := in.Desc()
	specs := d.Operands()
	if i < 0 || i >= len(specs) {
		return Legal
	}
	spec := &specs[i]
	fault := Legal
	if o.IsReg() {
		fault = f.regFault(o, spec)
	} else {
		fault = f.constantFault(d, o, spec)
	}
	if fault != Legal || !f.UsesConstantBus(o, spec) {
		return fault
	}
	switch reads := f.scalarReads(in, i, o); {
	case !o.IsReg() && reads.literals > 1:
		return SecondLiteral
	case d.IsVALU() && !d.IsVMEM() && reads.count > f.Target.ConstantBusLimit(in.Op):
		return ConstantBus
	}
	return Legal
}

func (f *Function) regFault(o Operand, spec *OperandSpec) Fault {
	class, r := spec.Class(f.Target), o.Reg()
	switch {
	case class == NoClass && spec.class == 0 && spec.Constants == NoConstants && (spec.Role == RoleSource || spec.Role == RoleResult):
		return Legal // COPY and its kin take any register
	case class == NoClass:
		return WrongKind
	case r.IsPhysical() && !f.Target.HasReg(r):
		return NoSuchRegister
	case class.Contains(r), class.IncludesPart(f.Class(r), o.Sub):
		return Legal
	case f.Banks(o)&^class.Banks() != 0:
		return WrongBank
	case f.Bits(o) != class.Bits():
		return WrongWidth
	case f.Bits(o) > 32 && !r.IsSpecial():
		return Misaligned
	}
	return NotInClass
}

func (f *Function) constantFault(d *Desc, o Operand, spec *OperandSpec) Fault {
	t := f.Target
	switch {
	case spec.Constants == NoConstants && spec.class != 0:
		return WrongKind
	case !t.IsLiteral(o, spec):
		return Legal
	case spec.Constants == InlineConstants, (d.IsVOP3() || d.IsVOP3P()) && !t.Has(feature.VOP3Literal):
		return NeedsLiteral
	}
	if _, exact := LiteralWord(o.Imm(), spec.Type); !exact && t.literalSize(o, spec) == 4 {
		return LiteralRange
	}
	return Legal
}

// UsesConstantBus reports whether a VALU instruction would read the operand over the constant bus:
// whether it is a scalar register or a literal.
func (f *Function) UsesConstantBus(o Operand, spec *OperandSpec) bool {
	if !o.IsReg() {
		return f.Target.IsLiteral(o, spec)
	}
	return spec.Role != RoleResult && f.Banks(o) == ScalarBank && !o.Reg().IsNull() && o.Reg() != LDSDirect
}

// ConstantBusLimit returns how many different scalar values a VALU opcode may read.
func (t *Target) ConstantBusLimit(code op.Code) int {
	switch Describe(code).Base() {
	case op.V_LSHLREV_B64_e64, op.V_LSHRREV_B64_e64, op.V_ASHRREV_I64_e64:
		return 1
	}
	if t.Generation() < 10 {
		return 1
	}
	return 2
}

// ConstantBusReads returns how many different scalar values a VALU instruction reads.
func (f *Function) ConstantBusReads(in *Inst) int { return f.scalarReads(in, -1, Operand{}).count }

// scalarReads is the set of scalar values that an instruction reads.
type scalarReads struct {
	values          [8]Operand
	count, literals int
}

func (s *scalarReads) add(value Operand) {
	if s.count < len(s.values) && !slices.Contains(s.values[:s.count], value) {
		s.values[s.count] = value
		s.count++
		if !value.IsReg() {
			s.literals++
		}
	}
}

// scalarReads collects what the instruction would read with one operand replaced.
func (f *Function) scalarReads(in *Inst, replaced int, replacement Operand) scalarReads {
	var reads scalarReads
	d := in.Desc()
	for _, r := range d.ImplicitUses(f.Target) {
		if r == M0 || VCC.Contains(r) || r == FlatScratch {
			reads.add(r.Operand())
		}
	}
	specs := d.Operands()
	for i, o := range in.Args[:min(len(specs), len(in.Args))] {
		if i == replaced {
			o = replacement
		}
		switch spec := &specs[i]; {
		case !f.UsesConstantBus(o, spec):
		case o.Reg() == M0 && d.Base() == op.V_WRITELANE_B32 && f.Target.Generation() < 10:
			// The lane select in M0 does not travel on the bus.
		case o.IsImm():
			word, _ := LiteralWord(o.value, spec.Type)
			reads.add(Imm(int64(word)))
		default:
			reads.add(o.Value())
		}
	}
	return reads
}
