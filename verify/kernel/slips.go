package kernel

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// flagOf returns the register in which a compare leaves its outcome, or an addition its carry.
func (c *checker) flagOf(in *amdgpu.Inst) amdgpu.Reg {
	if o := in.Arg(arg.SDst); o.Is(amdgpu.Def) && in.Desc().IsVALU() {
		return o.Reg()
	}
	if defs := in.Desc().ImplicitDefs(c.t); len(defs) > 0 {
		return defs[0]
	}
	return amdgpu.NoReg
}

func (c *checker) checkCompares() {
	for _, at := range c.compares {
		in := c.Inst(at)
		flag := c.flagOf(in)
		if flag == amdgpu.NoReg || flag.IsNull() || c.writes(in, amdgpu.EXEC) {
			continue
		}
		overwriter, isUnread := c.isUnread(after(at), flag)
		switch {
		case !isUnread:
		case overwriter == nil:
			c.warnf(&unreadCompareRule, in, amdgpu.NoReg, "nothing reads the outcome that this compare leaves in %s", flag).
				cure("check which register its branch or select reads, or remove the compare")
		default:
			c.warnf(&unreadCompareRule, in, amdgpu.NoReg, "the outcome of this compare is overwritten in %s before anything reads it", flag).
				see(overwriter, amdgpu.NoReg, "overwritten here").cure("move the compare next to what should read it, or remove it")
		}
	}
}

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
func kinship(low, high *amdgpu.Inst) (results, sources int) {
	follows := func(low, high amdgpu.Reg) int {
		_, end := low.Units()
		if first, _ := high.Units(); low.Dwords() == 1 && first == end {
			return 1
		}
		return 0
	}
	for _, a := range [...]arg.Name{arg.Src0, arg.Src1} {
		for _, b := range [...]arg.Name{arg.Src0, arg.Src1} {
			sources += follows(low.Arg(a).Reg(), high.Arg(b).Reg())
		}
	}
	return follows(resultOf(low), resultOf(high)), sources
}

func (c *checker) checkCarries() {
	for _, at := range c.carries {
		high := c.Inst(at)
		flag := c.carryInto(high)
		giverAt, giver := c.lastWriter(at, flag)
		if giver == nil {
			continue
		}
		results, sources := kinship(giver, high)
		if results == 0 && (sources == 0 || directionOf(giver) == 0) {
			c.checkLostCarry(high, giverAt, flag)
		} else if results > 0 && sources > 0 {
			c.checkKindOfCarry(high, giver)
		}
	}
}

// checkLostCarry looks behind the instruction that gives a high half its carry for the low half that should have.
func (c *checker) checkLostCarry(high *amdgpu.Inst, giverAt flow.Site, flag amdgpu.Reg) {
	lowResult := resultOf(high).Number() - 1
	for at, low := range c.before(giverAt) {
		if resultOf(low).Bank() != resultOf(high).Bank() || resultOf(low).Number() != lowResult {
			continue
		}
		results, sources := kinship(low, high)
		// Neighbouring results prove little where every addition has a carry, or where a condition may be added on purpose.
		isChance := sources == 0 && (high.Desc().IsVALU() || isCompare(c.Inst(giverAt).Desc()))
		if results == 0 || isChance || directionOf(low) != directionOf(high) || takesCarry(low.Desc()) {
			return
		}
		if _, isUnread := c.isUnread(after(at), c.flagOf(low)); isUnread && !mayComputeCarry(c.Inst(giverAt), resultOf(low)) {
			c.warnf(&wrongCarryRule, high, amdgpu.NoReg, "this takes %s from an instruction that is not the low half of its sum, whose carry is lost", flag).
				see(c.Inst(giverAt), amdgpu.NoReg, "written last here").see(low, amdgpu.NoReg, "the low half").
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

// checkInlineAsm finds a result that a compiler put in the register of an input, for want of an early-clobber mark.
// A compiler computes nothing that it does not need, so a value that the block overwrites unread was meant as its input.
func (c *checker) checkInlineAsm() {
	for _, at := range c.inlineAsm {
		in := c.Inst(at)
		result := resultOf(in)
		if result == amdgpu.NoReg || result.IsSpecial() {
			continue
		}
		for dword := range result.Dwords() {
			if writer := c.overwrittenInput(at, result.Slice(dword, 1)); writer != nil {
				c.warnf(&overwrittenInputRule, in, result, "this overwrites %s, which the compiler set for the inline assembly, before anything has read it", resultOf(writer)).
					see(writer, resultOf(writer), "set here").cure(`mark outputs that are written before the last input is read as early-clobber ("=&v")`)
				break
			}
		}
	}
}

// overwrittenInput returns the compiler's instruction whose result r is overwritten at a site and read only afterwards.
func (c *checker) overwrittenInput(at flow.Site, r amdgpu.Reg) *amdgpu.Inst {
	if isRead, isWritten := c.touches(c.Inst(at), r); isRead || !isWritten || !c.isReadInSameAsm(after(at), r) {
		return nil
	}
	for writerAt, in := range c.before(at) {
		if hiddenBanks(in) != 0 || c.writes(in, amdgpu.EXEC) { // the two writes may be for different lanes
			return nil
		}
		if !c.writes(in, r) {
			continue
		}
		// Of a wide result, a compiler may well need only a part.
		if in.Is(amdgpu.InlineAsm) || in.Desc().IsMeta() || in.Desc().MayStore() || !resultOf(c.Inst(at)).Contains(resultOf(in)) {
			return nil
		}
		if _, isUnread := c.isUnread(after(writerAt), r); isUnread {
			return in
		}
		return nil
	}
	return nil
}

func (c *checker) isReadInSameAsm(from flow.Site, r amdgpu.Reg) bool {
	insts := c.Function.Blocks[from.Block].Insts[from.Index:]
	for i := 0; i < min(len(insts), nearby) && insts[i].Is(amdgpu.InlineAsm); i++ {
		if slices.ContainsFunc(insts[i].Args, func(o amdgpu.Operand) bool { return !o.Is(amdgpu.Def) && o.Reg().Overlaps(r) }) {
			return true
		}
	}
	return false
}
