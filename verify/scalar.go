package verify

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

func (c *checker) checkScalar() {
	if c.t.Has(feature.GloballyAddressableScratch) {
		c.checkScratchBase()
	}
	switch c.d.Base() {
	case op.S_WAITCNT_VSCNT, op.S_WAITCNT_VMCNT, op.S_WAITCNT_EXPCNT, op.S_WAITCNT_LGKMCNT:
		if o := c.in.Arg(arg.SDst); c.t.Generation() >= 11 && !o.Reg().IsNull() {
			c.errorf(&classRule, "%s cannot add a register to the count of a wait", c.t.Processor()).on(o).cure("use null")
		}
	case op.S_SET_GPR_IDX_ON:
		c.checkIndexMode(c.in.Arg(arg.Src1))
	case op.S_SET_GPR_IDX_MODE:
		c.checkIndexMode(c.in.Arg(arg.SImm16))
	case op.S_SETREG_B32, op.S_SETREG_IMM32_B32, op.S_GETREG_B32:
		// The field names a hardware register, so its sign means nothing.
	default:
		if c.f.IsMIR && c.d.IsSOPK() && !c.d.IsSOPKUnsigned() {
			c.checkSignedConstant(c.in.Arg(arg.SImm16).Imm())
		}
	}
}

func (c *checker) checkIndexMode(mode amdgpu.Operand) {
	const allOperands = 0xf
	if mode.Imm()&^allOperands != 0 {
		c.errorf(&immediateRule, "the index mode is %d, but has only four bits: src0, src1, src2 and the result", mode.Imm()).
			cure("use a value from 0 to %d", allOperands)
	}
}

// checkSignedConstant is for MIR, where a constant is the value meant. Assembly may give the field's bits instead.
func (c *checker) checkSignedConstant(value int64) {
	if value > math.MaxInt16 && value <= math.MaxUint16 {
		c.errorf(&immediateRule, "simm16 is sign-extended, so %d would be read as %d", value, int16(value)).
			cure("use the form of the instruction that takes a literal")
	}
}

func (c *checker) checkScratchBase() {
	isWide := c.f.Bits(c.in.Arg(arg.SDst)) == 64 || c.in.Op == op.S_BITCMP0_B64 || c.in.Op == op.S_BITCMP1_B64
	if high := amdgpu.FlatScratchBaseHi; isWide && (c.in.Arg(arg.Src0).Reg() == high || c.in.Arg(arg.Src1).Reg() == high) {
		c.errorf(&classRule, "a 64-bit scalar operation cannot read %s", high).on(high.Operand()).cure("copy it to an SGPR first")
	}
}
