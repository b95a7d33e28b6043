package kernel

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A direction is 1 for what gives or takes a carry, -1 for a borrow, and 0 for anything else.
type direction int

func directionOf(in *amdgpu.Inst) direction {
	switch in.Desc().Base() {
	case op.S_ADD_U32, op.S_ADDC_U32, op.V_ADD_CO_U32_e64, op.V_ADDC_U32_e64:
		return 1
	case op.S_SUB_U32, op.S_SUBB_U32, op.V_SUB_CO_U32_e64, op.V_SUBREV_CO_U32_e64, op.V_SUBB_U32_e64, op.V_SUBBREV_U32_e64:
		return -1
	}
	return 0
}

func takesCarry(d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.S_ADDC_U32, op.S_SUBB_U32, op.V_ADDC_U32_e64, op.V_SUBB_U32_e64, op.V_SUBBREV_U32_e64:
		return true
	}
	return false
}

func (c *checker) carryInto(in *amdgpu.Inst) amdgpu.Reg {
	switch d := in.Desc(); {
	case d.IsSALU():
		return amdgpu.SCC
	case d.Has(arg.Src2):
		return in.Arg(arg.Src2).Reg()
	}
	return c.t.VCC()
}

// kinship counts the operands of the high half of a sum whose registers directly follow those of a supposed low half.
func kinship(low, high *amdgpu.Inst) (count int) {
	note := func(low, high amdgpu.Reg) {
		if low.Dwords() == 1 && high != amdgpu.NoReg && placeOf(low)+1 == placeOf(high) {
			count++
		}
	}
	note(resultOf(low), resultOf(high))
	for _, a := range [...]amdgpu.Reg{low.Arg(arg.Src0).Reg(), low.Arg(arg.Src1).Reg()} {
		note(a, high.Arg(arg.Src0).Reg())
		note(a, high.Arg(arg.Src1).Reg())
	}
	return count
}

// closeKin is the kinship that is hardly ever chance.
const closeKin = 2

func (c *checker) checkCarries() {
	for _, at := range c.carries {
		high := c.Inst(at)
		flag := c.carryInto(high)
		giverAt, giver := c.lastWriter(at, flag)
		if giver == nil {
			continue
		}
		switch kin := kinship(giver, high); {
		case kin >= closeKin:
			c.checkKindOfCarry(high, giver)
		case kin == 0 || directionOf(giver) == 0:
			c.checkLostCarry(high, giverAt, flag)
		}
	}
}

// checkLostCarry looks behind the instruction that gives a high half its carry for the low half that should have.
func (c *checker) checkLostCarry(high *amdgpu.Inst, giverAt flow.Site, flag amdgpu.Reg) {
	giver, needed, left := c.Inst(giverAt), 1, 32
	// One neighbour proves little where every addition has a carry, or where a condition may be added on purpose.
	if high.Desc().IsVALU() || isCompare(giver.Desc()) {
		needed = closeKin
	}
	// Among the many vector additions of compiled code, chance even makes close kin of some that lie further apart.
	if high.Desc().IsVALU() {
		left = 5
	}
	for at, low := range c.before(giverAt) {
		if left--; left < 0 {
			return
		}
		if directionOf(low) != directionOf(high) || takesCarry(low.Desc()) || low.Desc().IsVALU() != high.Desc().IsVALU() || kinship(low, high) < needed {
			continue
		}
		if resultOf(giver) == resultOf(low) && directionOf(giver) == directionOf(high) || mayComputeCarry(giver, resultOf(low)) {
			return
		}
		if _, isUnread := c.isUnread(after(at), c.flagOf(low)); isUnread {
			c.warnf(&wrongCarryRule, high, amdgpu.NoReg, "this takes %s from an instruction that is not the low half of its sum, whose carry is lost", flag).
				see(low, amdgpu.NoReg, "the low half").see(giver, amdgpu.NoReg, "written last here").
				cure("let nothing that writes %s stand between the two halves", flag)
		}
		return
	}
}

// mayComputeCarry recognizes how a compiler works a carry out again: it compares a sum with one of its terms.
func mayComputeCarry(in *amdgpu.Inst, sum amdgpu.Reg) bool {
	a, b := in.Arg(arg.Src0).Reg(), in.Arg(arg.Src1).Reg()
	return in.Desc().IsCompare() && (a == sum || b == sum || a.Bank() == amdgpu.VGPRBank && b.Bank() == amdgpu.VGPRBank)
}

// checkKindOfCarry judges two halves that surely belong together.
func (c *checker) checkKindOfCarry(high, low *amdgpu.Inst) {
	switch base := low.Desc().Base(); {
	case base == op.S_ADD_I32 || base == op.S_SUB_I32:
		c.warnf(&wrongCarryRule, high, amdgpu.NoReg, "the low half of this sum is signed, so it leaves its overflow in scc, not its carry").
			see(low, amdgpu.NoReg, "the low half").cure("use the unsigned instruction for the low half")
	case directionOf(low) == -directionOf(high):
		c.warnf(&wrongCarryRule, high, amdgpu.NoReg, "of the two halves of this sum one adds and one subtracts, so a borrow is taken for a carry").
			see(low, amdgpu.NoReg, "the low half").cure("add in both halves, or subtract in both")
	}
}
