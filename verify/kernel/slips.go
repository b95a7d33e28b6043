package kernel

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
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
	for _, at := range c.sites[compares] {
		in := c.Inst(at)
		flag := c.flagOf(in)
		if flag == amdgpu.NoReg || flag.IsNull() || c.writes(in, amdgpu.EXEC) {
			continue
		}
		overwriter, isUnread := c.isUnread(after(at), flag)
		switch {
		case !isUnread || c.restoresSCC(at):
		case overwriter == nil:
			c.warnf(&unreadCompareRule, in, amdgpu.NoReg, "nothing reads the outcome that this compare leaves in %s", flag).
				cure("check which register its branch or select reads, or remove the compare")
		default:
			c.warnf(&unreadCompareRule, in, amdgpu.NoReg, "the outcome of this compare is overwritten in %s before anything reads it", flag).
				see(overwriter, amdgpu.NoReg, "overwritten here").cure("move the compare next to what should read it, or remove it")
		}
	}
}

// restoresSCC recognizes a compare that only puts back a saved or a known SCC, as GCC does whether or not that is needed.
func (c *checker) restoresSCC(at flow.Site) bool {
	args := c.Inst(at).Args
	if len(args) < 2 || args[0].IsImm() {
		return len(args) >= 2 && args[1].IsImm()
	}
	_, saver := c.lastWriter(at, args[0].Reg())
	return saver != nil && saver.Arg(arg.Src0).Reg() == amdgpu.SrcSCC
}

// checkInlineAsm finds a result that a compiler put in the register of an input, for want of an early-clobber mark.
// A compiler computes nothing that it does not need, so a value that the block overwrites unread was meant as its input.
func (c *checker) checkInlineAsm() {
	for _, at := range c.sites[inlineAsm] {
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
	if t := c.touchOf(c.Inst(at), r); t.isRead || !t.isWritten || !c.isReadInSameAsm(after(at), r) {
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
