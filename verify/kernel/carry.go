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
		if areNeighbours(low, high) {
			count++
		}
	}
	note(resultOf(low), resultOf(high))
	first, second := high.Arg(arg.Src0).Reg(), high.Arg(arg.Src1).Reg()
	for _, a := range [...]amdgpu.Reg{low.Arg(arg.Src0).Reg(), low.Arg(arg.Src1).Reg()} {
		note(a, first)
		note(a, second)
	}
	return count
}

func areNeighbours(low, high amdgpu.Reg) bool {
	return low.Dwords() == 1 && high != amdgpu.NoReg && placeOf(low)+1 == placeOf(high)
}

// closeKin is the kinship that is hardly ever chance.
const closeKin = 2

func (c *checker) checkCarries() {
	for _, at := range c.sites[carries] {
		high := c.Inst(at)
		flag := c.carryInto(high)
		giverAt, giver := c.lastWriter(at, flag)
		if giver == nil || directionOf(giver) == directionOf(high) && areNeighbours(resultOf(giver), resultOf(high)) {
			continue
		}
		switch kin := kinship(giver, high); {
		case kin == 0 && high.Desc().IsVALU() && c.checkMissingCarry(at, flag):
		case kin >= closeKin:
			c.checkKindOfCarry(high, giver)
		case kin == 0 || directionOf(giver) == 0:
			c.checkLostCarry(high, giverAt, flag)
		}
	}
}

// checkMissingCarry reports a low half that gives no carry at all, as v_add_u32 does from GFX9 on, so that the high half
// takes a flag that has already served its purpose.
func (c *checker) checkMissingCarry(highAt flow.Site, flag amdgpu.Reg) (isFound bool) {
	high := c.Inst(highAt)
	var low *amdgpu.Inst
	for _, in := range c.before(highAt) {
		t := c.touchOf(in, flag)
		switch base := in.Desc().Base(); {
		case t.isRead && low != nil:
			c.warnf(&wrongCarryRule, high, amdgpu.NoReg, "the low half of this sum gives no carry, so this takes what was left in %s", flag).
				see(low, amdgpu.NoReg, "the low half").cure("use the instruction with a carry, whose name has `_co_`, for the low half")
			return true
		case t.isRead, t.isWritten:
			return false
		case (base == op.V_ADD_U32_e64 || base == op.V_SUB_U32_e64) && kinship(in, high) >= closeKin:
			low = in
		}
	}
	return false
}

// checkLostCarry looks behind the instruction that gives a high half its carry for the low half that should have.
func (c *checker) checkLostCarry(high *amdgpu.Inst, giverAt flow.Site, flag amdgpu.Reg) {
	giver, needed, left := c.Inst(giverAt), 1, 32
	// One neighbour proves little where every addition has a carry, or where SCC may be a condition that is added on purpose.
	if high.Desc().IsVALU() && c.t.Generation() <= 8 || flag == amdgpu.SCC && isCompare(giver.Desc()) {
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
		if resultOf(giver) == resultOf(low) && directionOf(giver) == directionOf(high) || c.mayComputeCarry(giver, resultOf(low)) {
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
// Up to GFX8, where every addition has a carry, any compare of two VGPRs may be one.
func (c *checker) mayComputeCarry(in *amdgpu.Inst, sum amdgpu.Reg) bool {
	a, b := in.Arg(arg.Src0).Reg(), in.Arg(arg.Src1).Reg()
	isOfVGPRs := a.Bank() == amdgpu.VGPRBank && b.Bank() == amdgpu.VGPRBank
	return in.Desc().IsCompare() && (a.Contains(sum) || b.Contains(sum) || isOfVGPRs && c.t.Generation() <= 8)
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
