package amdgpu

import (
	"slices"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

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
	case op.V_LSHLREV_B64_e64, op.V_LSHLREV_B64_pseudo_e64, op.V_LSHRREV_B64_e64, op.V_ASHRREV_I64_e64:
		return 1
	}
	if t.Generation() < 10 {
		return 1
	}
	return 2
}

// ConstantBusReads returns how many different scalar values a VALU instruction reads.
func (f *Function) ConstantBusReads(in *Inst) int {
	var reads ScalarReads
	reads.Collect(f, in)
	return reads.count
}

// ScalarReads is the set of scalar registers and literals that one instruction reads.
type ScalarReads struct {
	target          *Target
	desc            *Desc
	values          [6]Operand // more than any instruction may read
	count, literals int
}

// Collect replaces the set with what an instruction reads.
func (s *ScalarReads) Collect(f *Function, in *Inst) { s.collect(f, in, -1, Operand{}) }

// Values returns the members, implicit registers first.
func (s *ScalarReads) Values() []Operand { return s.values[:s.count] }

// HasSecondLiteral reports whether the instruction needs more than the one literal that any encoding has room for.
func (s *ScalarReads) HasSecondLiteral() bool { return s.literals > 1 && s.hasALUSources() }

// ExceedsBus reports whether the instruction reads more than the constant bus carries.
func (s *ScalarReads) ExceedsBus() bool {
	return s.count > 1 && s.desc.IsVALU() && s.count > s.target.ConstantBusLimit(s.desc.code) && s.hasALUSources()
}

// hasALUSources excludes memory instructions, and pseudo-instructions whose expansion moves what it must.
func (s *ScalarReads) hasALUSources() bool { return s.desc.Has(arg.Src0) || s.desc.IsVOPD() }

// collect gathers what the instruction would read with one operand replaced.
func (s *ScalarReads) collect(f *Function, in *Inst, replaced int, replacement Operand) {
	d := in.Desc()
	s.target, s.desc, s.count, s.literals = f.Target, d, 0, 0
	for _, r := range d.ImplicitUses(f.Target) {
		if r == VCCLo && d.IsVOPD() && !f.IsMIR {
			r = VCC // LLVM's assembler counts it apart from a vcc_lo that the other half names
		}
		if r == M0 || r == VCC || r == VCCLo {
			s.add(r.Operand())
		}
	}
	specs := d.Operands()
	for i, o := range in.Args[:min(len(specs), len(in.Args))] {
		if i == replaced {
			o = replacement
		}
		switch spec := &specs[i]; {
		case !f.UsesConstantBus(o, spec):
		case o.Kind == KindStackSlot && d.IsVALU():
			// Frame layout puts the address in a VGPR where the bus is taken.
		case o.Reg() == M0 && spec.Name == arg.Src1 && d.base == op.V_WRITELANE_B32:
			// A lane select in M0 does not travel on the bus.
		case o.IsReg():
			s.add(o.Value())
		default:
			s.addLiteral(f, o.Value(), spec.Type, f.Target.IsWideLiteral(d, o, spec))
		}
	}
}

// addLiteral counts a literal once, but puts it on the bus once for each width at which it is read.
func (s *ScalarReads) addLiteral(f *Function, o Operand, typ ValueType, isWide bool) {
	if o.IsImm() && !f.IsMIR && !isWide { // LLVM's compiler tells -1 from 0xffffffff, and its assembler does not
		word, _ := LiteralWord(o.value, typ)
		o = Imm(int64(word))
	}
	isSame := func(known Operand) bool {
		return known.Kind == o.Kind && (known.value == o.value || o.Kind == KindSymbol && f.Symbol(known) == f.Symbol(o))
	}
	if i := slices.IndexFunc(s.Values(), isSame); i >= 0 {
		o.value = s.values[i].value
	} else {
		s.literals++
	}
	if typ.Bits() == 64 {
		o.Sub = Dwords(0, 2)
	}
	s.add(o)
}

func (s *ScalarReads) add(value Operand) {
	if s.count < len(s.values) && !slices.Contains(s.Values(), value) {
		s.values[s.count] = value
		s.count++
	}
}

// UnreadScalarHalf returns the position of a source of a packed 32-bit operation that selects the second SGPR of a pair,
// on a target that reads only the first. It returns -1 if there is none.
func (f *Function) UnreadScalarHalf(in *Inst) int {
	specs := in.Desc().Operands()
	for i, o := range in.Args[:min(len(specs), len(in.Args))] {
		if specs[i].Type == PackedFloat32 && o.Mods&(SelectHigh|SelectHighForHigh) != 0 && f.Banks(o) == ScalarBank &&
			f.Target.HasExtra(feature.PackedF32ReadsOneSGPR) {
			return i
		}
	}
	return -1
}
