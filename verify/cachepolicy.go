package verify

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

// The bits of a cache policy before GFX12. CDNA3 calls glc, slc and scc sc0, nt and sc1.
const (
	glc = 1 << 0
	slc = 1 << 1
	dlc = 1 << 2
	scc = 1 << 4
)

// The fields of a cache policy from GFX12 on.
const (
	temporalHint      = 0x7
	lastScalarHint    = 3 // the higher ones treat near and far caches differently
	scope             = 0x18
	notVolatile       = 1 << 5
	scaleOffset       = 1 << 11
	returnsOldValue   = glc // in the hint of an atomic too
	compilerOnlyFlags = 1 << 31
)

func (c *checker) checkCachePolicy(policy int64) {
	if c.d.IsAtomic() && !c.d.IsImage() {
		c.checkAtomicReturn(policy&returnsOldValue != 0)
	}
	if policy == 0 {
		return
	}
	cpu := c.t.Processor()
	if c.t.Generation() >= 12 && c.d.IsSMEM() && policy&temporalHint > lastScalarHint {
		c.errorf(&cachePolicyRule, "a scalar load cannot give near and far caches different hints").
			cure("use TH_LOAD_RT, TH_LOAD_NT, TH_LOAD_HT or TH_LOAD_LU")
	}
	if extra := int64(uint32(policy)) &^ (c.cachePolicyBits() | compilerOnlyFlags); extra != 0 {
		c.errorf(&cachePolicyRule, "on %s this instruction has no %s in its cache policy", cpu, c.cachePolicyName(extra)).cure("remove it")
	}
}

// cachePolicyBits returns the bits that the current instruction can encode.
func (c *checker) cachePolicyBits() int64 {
	generation, bits := c.t.Generation(), int64(glc)
	switch {
	case c.t.Has(feature.GFX1250Insts):
		return temporalHint | scope | notVolatile | lo.Ternary[int64](c.mayScaleOffset(), scaleOffset, 0)
	case generation >= 12:
		return temporalHint | scope
	case generation <= 7 && c.d.IsSMEM():
		return 0
	case generation >= 10:
		bits |= dlc
	}
	switch {
	case c.d.IsSMEM():
		return bits
	case c.t.Has(feature.GFX90AInsts):
		return bits | slc | scc
	}
	return bits | slc
}

// mayScaleOffset reports whether the instruction adds a 32-bit offset in a register to a scalar base.
func (c *checker) mayScaleOffset() bool {
	return c.d.IsSMEM() && !c.d.IsScalarBuffer() || c.d.IsFLAT() && c.d.Has(arg.VAddr) && (c.d.IsScratch() || c.d.Has(arg.SAddr))
}

func (c *checker) cachePolicyName(bits int64) string {
	return lo.ValueOr(map[int64]string{glc: "glc", slc: "slc", dlc: "dlc", scc: "scc", notVolatile: "nv", scaleOffset: "scale_offset"}, bits, "such bits")
}

func (c *checker) checkAtomicReturn(returns bool) {
	if returns == c.d.IsAtomicReturn() || c.f.IsMIR {
		return // a compiler's opcode decides the bit
	}
	bit := "glc"
	if c.t.Generation() >= 12 {
		bit = "th:TH_ATOMIC_RETURN"
	} else if c.t.Has(feature.GFX940Insts) {
		bit = "sc0"
	}
	if returns {
		c.errorf(&cachePolicyRule, "%s makes an atomic return the old value, but this one names no result", bit).
			cure("remove %s, or name a result", bit)
	} else {
		c.errorf(&cachePolicyRule, "an atomic returns the old value only with %s", bit).cure("add %s, or remove the result", bit)
	}
}
