package verify

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

func (c *checker) checkMemory() {
	switch d := c.d; {
	case d.IsDS():
		c.checkDataShare()
	case d.Access().Is(amdgpu.TensorAccess):
		if c.in.Arg(arg.R128).Imm() != 0 {
			c.errorf(&modifierRule, "a tensor operation takes no r128").cure("remove it")
		}
	case d.IsImage():
		c.checkImage()
	case d.IsSMEM():
		c.checkScalarMemory()
	case d.IsBuffer() && !d.MayLoad() && d.Access().Is(amdgpu.WithStatus):
		c.errorf(&modifierRule, "tfe returns the status of a load, and a store has nowhere to put it").cure("remove tfe")
	}
	if policy := c.in.Arg(arg.CachePolicy); policy.IsImm() {
		c.checkCachePolicy(policy.Imm())
	}
	if c.t.Has(feature.GFX90AInsts) && (c.f.NumVirtuals() > 0 || c.code.Census().AGPRs > 0) {
		c.checkDataBanks()
	}
}

// checkDataBanks wants one bank for all data, since a single bit of the encoding chooses between VGPRs and AGPRs.
func (c *checker) checkDataBanks() {
	var first amdgpu.Operand
	for i, spec := range c.d.Operands() {
		o := c.in.Args[i]
		if spec.Role != amdgpu.RoleResult && spec.Role != amdgpu.RoleData || c.f.Banks(o)&amdgpu.VectorBanks == 0 {
			continue
		}
		if first.IsReg() && c.f.Banks(first)&c.f.Banks(o) == 0 {
			c.errorf(&bankRule, "the data and the result must be all VGPRs or all AGPRs, but they are %s and %s", c.spell(first), c.spell(o)).
				on(o).cure("copy one of them to the other bank")
			return
		}
		first = o
	}
}

func (c *checker) checkDataShare() {
	if c.in.Arg(arg.GDS).Imm() != 0 && !c.t.Has(feature.GDS) {
		c.errorf(&dataShareRule, "%s has no global data share", c.t.Processor()).cure("remove gds, and use LDS or global memory")
	}
	if data := c.in.Arg(arg.Data0); c.d.IsGWS() && c.t.Has(feature.GFX90AInsts) && c.isOddRegister(data) {
		c.errorf(&dataShareRule, "on %s a wave sync operation reads an even register, not %s", c.t.Processor(), data).on(data).
			cure("copy the value to an even register")
	}
}

func (c *checker) isOddRegister(o amdgpu.Operand) bool {
	return o.Reg().IsPhysical() && o.Reg().Number()%2 == 1 || o.Reg().IsVirtual() && o.Sub.BitOffset()/32%2 == 1
}

func (c *checker) checkScalarMemory() {
	offset := c.in.Arg(arg.SOffset)
	if c.d.IsScalarStore() && c.t.Generation() == 8 && offset.IsReg() && offset.Reg() != amdgpu.M0 {
		c.compilerErrorf(&classRule, "on %s a scalar store takes its offset from m0 or a constant, not from %s", c.t.Processor(), offset).
			on(offset).cure("copy the offset to m0")
	}
}

// Export targets. Those that a generation lacks are reserved there.
const (
	lastColorTarget, nullTarget           = 8, 9 // the colour buffers and depth
	firstPositionTarget, fifthPosition    = 12, 16
	primitiveTarget                       = 20
	firstBlendTarget, lastBlendTarget     = 21, 22
	firstParameterTarget, lastExportField = 32, 63
)

func (c *checker) checkExport() {
	var exists bool
	switch target, generation := c.in.Arg(arg.ExportTarget).Imm(), c.t.Generation(); {
	case target == nullTarget, target >= firstParameterTarget && target <= lastExportField:
		exists = generation < 11
	case target == fifthPosition, target == primitiveTarget:
		exists = generation >= 10
	case target == firstBlendTarget, target == lastBlendTarget:
		exists = generation >= 11
	default:
		exists = target <= lastColorTarget || target >= firstPositionTarget && target < fifthPosition || target > lastExportField
	}
	if !exists {
		c.errorf(&immediateRule, "%s has no export target %d", c.t.Processor(), c.in.Arg(arg.ExportTarget).Imm()).
			cure("export to a target of this generation, such as mrt0 or pos0")
	}
}
