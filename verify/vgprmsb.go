package verify

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
)

func (c *checker) checkVGPRMSBs() {
	if !flow.ObeysVGPRMSBs(c.f) {
		return
	}
	for in, setting := range flow.UnreachedVGPRs(c.f) {
		c.visit(in)
		if needed, isPossible := in.NeededVGPRMSBs(); isPossible {
			c.errorf(&vgprMSBRule, "the high bits of the VGPRs are set to %#x here, so this instruction would reach other registers", setting.Bits).
				cure("put `s_set_vgpr_msb %#x` before it", setting.Bits&^needed.Mask|needed.Bits)
		}
	}
	for at, setting := range c.code.VGPRMSBs() {
		if insts := c.f.Blocks[at.Block].Insts; int(at.Index) < len(insts) {
			c.visit(&insts[at.Index])
			c.checkSetting(setting)
		}
	}
}

func (c *checker) checkSetting(setting amdgpu.VGPRMSBs) {
	leaves := (c.d.IsCall() || c.d.IsReturn() && c.f.Kind == amdgpu.Callable && len(c.in.Args) > 0 && c.in.Args[0].IsReg() ||
		c.in.Is(amdgpu.TailCall)) && !c.in.Is(amdgpu.Local)
	switch {
	case c.in.Is(amdgpu.UnknownVGPRs):
		needed, _ := c.in.NeededVGPRMSBs()
		if needed.Mask&^setting.Mask == 0 {
			c.errorf(&vgprMSBRule, "with the high bits that are set here, a tuple runs past v1023").cure("start the tuple lower")
			return
		}
		c.errorf(&vgprMSBRule, "which VGPRs this reaches is not known: the paths that lead here do not all set the same high bits").
			as(diag.SeverityUnchecked).cure("put an s_set_vgpr_msb before it")
	case leaves && setting != amdgpu.VGPRMSBs{Mask: math.MaxUint8}:
		c.errorf(&vgprMSBRule, "control leaves the function while high bits of the VGPRs may be set, and other code expects them to be 0").
			cure("put `s_set_vgpr_msb 0` before it")
	}
}

func (c *checker) checkSharedSlots() {
	if _, isPossible := c.in.NeededVGPRMSBs(); !isPossible {
		c.errorf(&vgprMSBRule, "two operands that get their high bits from one field of s_set_vgpr_msb lie in different runs of 256 VGPRs").
			cure("renumber one of them, or issue the operations apart")
	}
}
