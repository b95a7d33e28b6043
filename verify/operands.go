package verify

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

func (c *checker) checkOpcode() bool {
	switch code := c.in.Op; {
	case c.t.Supports(code):
		return true
	case c.f.IsSSA && (code == op.V_ADD_CO_U32_e32 || code == op.V_SUB_CO_U32_e32 || code == op.V_SUBREV_CO_U32_e32):
		return true // LLVM selects these on every target, and later takes the VOP3 encoding where it must
	}
	otherWave := lo.Ternary(c.t.WaveSize() == 32, 64, 32)
	if other, err := c.t.WithWaveSize(otherWave); err == nil && other.Supports(c.in.Op) {
		c.errorf(&opcodeRule, "%s exists only in wave%d, and this code is wave%d", c.in.Op, otherWave, c.t.WaveSize()).
			cure("use the form for wave%d, or check the wave size", c.t.WaveSize())
	} else {
		c.errorf(&opcodeRule, "%s has no instruction %s", c.t.Processor(), c.in.Op).
			cure("use an instruction that %s has, or check the target", c.t.Processor())
	}
	return false
}

func (c *checker) checkOperandCount() bool {
	want, have := len(c.d.Operands()), len(c.in.Args)
	for have > 0 && c.in.Args[have-1].Is(amdgpu.Implicit) {
		have--
	}
	if have == want || have > want && (c.d.IsVariadic() || c.hasOnlyOpaqueFrom(want, have)) {
		return true
	}
	r := c.errorf(&operandCountRule, "%s takes %s, but has %d", c.in.Op, count(want, "operand"), have)
	if have < want {
		r.cure("supply %s", c.place(have))
	} else {
		r.cure("remove the extra operands, or mark them implicit")
	}
	return false
}

// hasOnlyOpaqueFrom reports whether some operands are a compiler's notes, such as the register mask of a call.
func (c *checker) hasOnlyOpaqueFrom(first, end int) bool {
	for _, o := range c.in.Args[first:end] {
		if o.Kind != amdgpu.KindOpaque && !o.Is(amdgpu.Implicit) {
			return false
		}
	}
	return true
}

// checkOperands judges each operand on its own, then those that share the literal and the constant bus.
// It reports whether the registers can be relied on to have the banks and widths that the descriptor gives.
func (c *checker) checkOperands() (wellFormed bool) {
	specs := c.d.Operands()
	needsBus := false
	wellFormed = true
	for i := range specs {
		spec, o := &specs[i], c.in.Args[i]
		if tie := spec.TiedTo(); tie >= 0 && o.Value() == c.in.Args[tie].Value() {
			continue // judged as the result
		}
		switch fault := c.f.PlaceFault(c.d, spec, o); {
		case fault != amdgpu.Legal:
			c.reportFault(fault, i)
			wellFormed = wellFormed && fault == amdgpu.FieldRange && spec.Role == amdgpu.RoleOffset
		case spec.TiedTo() >= 0:
			c.checkTie(i)
		default:
			needsBus = needsBus || spec.Role == amdgpu.RoleSource && o.Reg().Bank() != amdgpu.VGPRBank
		}
		if o.Mods != 0 && !spec.HasModifiers {
			c.reportModifier(i)
		}
		if c.f.IsMIR && o.IsReg() && o.Is(amdgpu.Def) != (spec.Role == amdgpu.RoleResult) && !c.d.IsVariadic() {
			c.errorf(&operandKindRule, "%s is marked as written where it is read, or the reverse", c.place(i)).on(o).
				cure("put the %s, and nothing else, before the equals sign", count(c.d.NumResults(), "result"))
		}
	}
	if needsBus && wellFormed {
		c.checkScalarReads()
	}
	return wellFormed
}

func (c *checker) reportFault(fault amdgpu.Fault, i int) {
	spec, o, place := &c.d.Operands()[i], c.in.Args[i], c.place(i)
	switch fault {
	case amdgpu.WrongKind:
		c.errorf(&operandKindRule, "%s must be %s, not %s", place, c.accepted(spec), c.spell(o)).on(o).cure("%s", c.moveCure(spec, o))
	case amdgpu.WrongBank:
		c.errorf(&bankRule, "%s must be %s, but %s is %s", place, c.accepted(spec), c.spell(o), join(bankNames(c.f.Banks(o)), "or")).
			on(o).cure("%s", c.moveCure(spec, o))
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
	case amdgpu.FieldRange:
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

// checkTie compares physical registers only: virtual ones are joined when they are allocated.
func (c *checker) checkTie(i int) {
	tie := c.d.Operands()[i].TiedTo()
	source, result := c.in.Args[i], c.in.Args[tie]
	if source.Reg().IsPhysical() && result.Reg().IsPhysical() {
		c.errorf(&tiedRule, "%s (%s) and %s (%s) share one field, so they must be the same register",
			c.place(i), source, c.place(tie), result).on(source).cure("copy %s to %s first, and use that for both", source, result)
	}
}

func (c *checker) checkScalarReads() {
	c.reads.Collect(c.f, c.in)
	switch values := c.reads.Values(); {
	case c.reads.HasSecondLiteral():
		c.errorf(&literalRule, "an instruction has room for one literal, and this one needs more: it reads %s", c.spellAll(values)).
			cure("move one of the constants into a register first")
	case c.reads.ExceedsBus():
		limit := c.t.ConstantBusLimit(c.in.Op)
		c.errorf(&constantBusRule, "%s make %d reads of the constant bus, and %s allows this instruction %d",
			c.spellAll(values), len(values), c.t.Processor(), limit).on(values[len(values)-1]).
			cure("copy %s to VGPRs with v_mov_b32 first", c.spellAll(values[limit:]))
	}
}
