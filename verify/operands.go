package verify

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// checkMissingOpcode reports whether an opcode that the target lacks may stand all the same.
func (c *checker) checkMissingOpcode() bool {
	if code := c.in.Op; c.f.IsSSA && (code == op.V_ADD_CO_U32_e32 || code == op.V_SUB_CO_U32_e32 || code == op.V_SUBREV_CO_U32_e32) {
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
	want, args := len(c.d.Operands()), explicitArgs(c.in)
	// A compiler adds notes, such as the register mask of a call.
	isNote := func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindOpaque || o.Is(amdgpu.Implicit) }
	if len(args) == want || len(args) > want && (c.d.IsVariadic() || lo.EveryBy(args[want:], isNote)) {
		return true
	}
	r := c.errorf(&operandCountRule, "%s takes %s, but has %d", c.in.Op, diag.Counted(want, "operand"), len(args))
	if len(args) < want {
		r.cure("supply %s", c.place(len(args)))
	} else {
		r.cure("remove the extra operands, or mark them implicit")
	}
	return false
}

func explicitArgs(in *amdgpu.Inst) []amdgpu.Operand {
	end := len(in.Args)
	for end > 0 && in.Args[end-1].Is(amdgpu.Implicit) {
		end--
	}
	return in.Args[:end]
}

// checkOperands judges each operand on its own, then those that share the literal and the constant bus.
// It reports whether the registers can be relied on to have the banks and widths that the descriptor gives.
func (c *checker) checkOperands() bool {
	if !c.checkOperandCount() {
		return false
	}
	scalars, wellFormed := c.checkEachOperand()
	if wellFormed && (scalars > 1 || scalars == 1 && slices.ContainsFunc(c.d.ImplicitUses(c.t), mayTakeBus)) {
		c.checkScalarReads()
	}
	return wellFormed
}

// checkEachOperand also counts the sources that may need the bus or a literal.
func (c *checker) checkEachOperand() (scalars int, wellFormed bool) {
	specs, args := c.d.Operands(), c.in.Args
	wellFormed = true
	for i := range specs {
		spec, o := &specs[i], args[i]
		tie := spec.TiedTo()
		if o.Mods == 0 && spec.TakesPlainVGPR(o.Reg()) {
			continue
		}
		if spec.Role == amdgpu.RoleControl && o == amdgpu.Imm(0) || tie >= 0 && o.Value() == args[tie].Value() {
			continue // fits any field, or was judged as the result
		}
		switch fault := c.f.PlaceFault(c.d, spec, o); {
		case fault != amdgpu.Legal:
			c.reportFault(fault, i)
			wellFormed = wellFormed && fault == amdgpu.OutOfRange && spec.Role == amdgpu.RoleOffset
		case tie >= 0:
			c.checkTie(i)
		case spec.Role == amdgpu.RoleSource && (!o.IsReg() || c.d.IsVALU() && o.Reg().Bank() != amdgpu.VGPRBank):
			scalars++
		}
		if o.Mods != 0 && !spec.HasModifiers {
			c.reportModifier(i)
		}
	}
	if c.f.IsMIR && !c.d.IsVariadic() {
		c.checkDirections()
	}
	return scalars, wellFormed
}

// mayTakeBus is for a register that an opcode reads without naming it.
func mayTakeBus(r amdgpu.Reg) bool { return r != amdgpu.EXEC && r != amdgpu.Mode }

func (c *checker) checkDirections() {
	for i, o := range c.in.Args[:len(c.d.Operands())] {
		if o.IsReg() && o.Is(amdgpu.Def) != (i < c.d.NumResults()) {
			c.errorf(&operandKindRule, "%s is marked as written where it is read, or the reverse", c.place(i)).on(o).
				cure("put the %s, and nothing else, before the equals sign", diag.Counted(c.d.NumResults(), "result"))
		}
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
