package verify

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

// reportFault puts the legality predicate's verdict on an operand into words.
func (c *checker) reportFault(fault amdgpu.Fault, i int) {
	spec, o, place := &c.d.Operands()[i], c.in.Args[i], c.place(i)
	switch fault {
	case amdgpu.WrongKind:
		c.errorf(&operandKindRule, "%s must be %s, not %s", place, c.accepted(spec), c.spell(o)).on(o).cure("%s", c.moveCure(spec, o))
	case amdgpu.WrongBank:
		c.errorf(&bankRule, "%s must be %s, but %s is %s", place, c.accepted(spec), c.spell(o),
			join(bankNames(c.f.Banks(o)), "or")).on(o).cure("%s", c.moveCure(spec, o))
	case amdgpu.NoSuchRegister:
		c.errorf(&registerRule, "%s has no register %s", c.t.Processor(), o).on(o).cure("%s", c.registerCure(o.Reg()))
	case amdgpu.WrongWidth:
		bits := spec.Class(c.t).Bits()
		c.errorf(&widthRule, "%s is %d bits wide, but %s has %d", place, bits, c.spell(o), c.f.Bits(o)).on(o).
			cure("use a register of %d bits", bits)
	case amdgpu.Misaligned:
		c.reportMisaligned(o)
	case amdgpu.NotInClass:
		c.reportExcluded(i)
	case amdgpu.NeedsLiteral:
		c.errorf(&literalRule, "%s is not an inline constant, and %s takes no literal in this encoding on %s",
			c.spell(o), place, c.t.Processor()).
			cure("move it into a register first; the inline constants are -16 to 64, ±0.5, ±1.0, ±2.0 and ±4.0")
	case amdgpu.LiteralRange:
		c.errorf(&literalRule, "%s does not fit in %s: %s", o, place, literalLimit(spec.Type)).
			cure("build the value in registers first")
	case amdgpu.OutOfRange:
		c.reportRange(i)
	}
}

func literalLimit(typ amdgpu.ValueType) string {
	switch {
	case typ == amdgpu.Float64:
		return "a literal gives only the high 32 bits of a 64-bit float"
	case typ.Bits() == 16:
		return "the operand has 16 bits"
	}
	return "a literal has 32 bits"
}

// moveCure says how to bring a value into the bank that a place wants.
func (c *checker) moveCure(spec *amdgpu.OperandSpec, o amdgpu.Operand) string {
	want, have := c.t.OperandBanks(c.d, spec), c.f.Banks(o)
	switch {
	case want == 0, spec.Role == amdgpu.RoleResult, o.IsReg() && have == 0:
		return "use " + c.accepted(spec)
	case want == amdgpu.ScalarBank && have != 0:
		return "if every lane holds the same value, copy it to SGPRs with v_readfirstlane_b32; if not, loop over its values"
	case want == amdgpu.ScalarBank:
		return "move it into an SGPR first"
	case want == amdgpu.AGPRBank:
		return "copy it to AGPRs with v_accvgpr_write_b32"
	case have == amdgpu.AGPRBank:
		return "copy it to VGPRs with v_accvgpr_read_b32"
	case spec.Name == arg.Src1 && (c.d.IsVOP2() || c.d.IsVOPC()) && !c.d.IsSDWA() && !c.d.IsDPP():
		return "make it src0, use the _e64 encoding, or copy it to a VGPR with v_mov_b32"
	}
	return "copy it to a VGPR with v_mov_b32"
}

func (c *checker) registerCure(r amdgpu.Reg) string {
	switch {
	case r.IsSGPR():
		return "use s0 to " + amdgpu.SGPR(c.t.NumSGPRs()-1, 1).String()
	case r.Bank() == amdgpu.AGPRBank && !c.t.Has(feature.MAIInsts):
		return "use a VGPR: only CDNA has AGPRs"
	case r.Bank() != amdgpu.ScalarBank:
		return "use registers numbered below 256"
	}
	return "use a register that " + c.t.Processor() + " has"
}

func (c *checker) reportMisaligned(o amdgpu.Operand) {
	step, why := 2, "on "+c.t.Processor()+" a tuple of vector registers starts at an even number"
	if c.f.Banks(o) == amdgpu.ScalarBank {
		step, why = amdgpu.ScalarAlignment(c.f.Bits(o)), "an SGPR pair starts at an even number, and a longer tuple at a multiple of 4"
	}
	r := c.errorf(&alignmentRule, "%s is not aligned: %s", c.spell(o), why).on(o)
	if o.Reg().IsVirtual() {
		r.cure("copy it to a register of class %s", c.t.ClassFor(c.f.Banks(o), c.f.Bits(o)))
		return
	}
	below := o.Reg().Number() / step * step
	r.cure("start the tuple at %d or %d", below, below+step)
}

func (c *checker) reportExcluded(i int) {
	o, class := c.in.Args[i], c.d.Operands()[i].Class(c.t)
	const firstWideVGPR = 128
	switch r := o.Reg(); {
	case r == amdgpu.LDSDirect:
		c.errorf(&classRule, "lds_direct can only be src0 of a vector instruction that is neither SDWA nor reversed").on(o).
			cure("read it into a VGPR with v_mov_b32")
	case r.IsVirtual():
		c.errorf(&classRule, "%s needs class %s, and %s may be allocated outside it", c.place(i), class, c.spell(o)).on(o).
			cure("narrow the register's class, or copy it to one of class %s", class)
	case r.Bank() == amdgpu.VGPRBank && r.Number() >= firstWideVGPR && c.d.IsTrue16():
		c.errorf(&classRule, "the 32-bit encoding of a 16-bit operation reaches only v0 to v127, not %s", o).on(o).
			cure("use the _e64 encoding, or a lower register")
	case r.IsSpecial() && c.d.Operands()[i].Role == amdgpu.RoleResult:
		c.errorf(&classRule, "this instruction cannot write %s", o).on(o).cure("write a numbered register")
	default:
		c.errorf(&classRule, "%s cannot be %s, which is outside its class %s", c.place(i), o, class).on(o).
			cure("use a numbered register, and copy the value")
	}
}

func (c *checker) reportRange(i int) {
	spec, value := &c.d.Operands()[i], c.in.Args[i].Imm()
	limits := c.t.FieldRange(c.in.Op, spec.Name)
	switch {
	case spec.Role != amdgpu.RoleOffset:
		c.errorf(&immediateRule, "%s is %d, but its field holds %d to %d", c.place(i), value, limits.Min, limits.Max).
			cure("use a value in that range")
	case limits == amdgpu.Range{}:
		c.errorf(&offsetRule, "flat instructions have no offset on %s", c.t.Processor()).cure("add %d to the address first", value)
	default:
		c.errorf(&offsetRule, "%s %d is out of range: on %s this instruction holds %d to %d",
			c.place(i), value, c.t.Processor(), limits.Min, limits.Max).cure("add the excess to a register of the address")
	}
}

func (c *checker) reportModifier(i int) {
	r := c.errorf(&modifierRule, "%s takes no modifier in this encoding", c.place(i)).on(c.in.Args[i])
	if wide, ok := c.d.Related(amdgpu.VOP3Form); ok && amdgpu.Describe(wide).HasModifiers() {
		r.cure("use the _e64 encoding")
	} else {
		r.cure("apply it with an instruction of its own")
	}
}
