package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
)

func TestRegisterNames(t *testing.T) {
	for _, c := range []struct {
		reg      amdgpu.Reg
		asm, mir string
	}{
		{amdgpu.VGPR(4, 2), "v[4:5]", "$vgpr4_vgpr5"},
		{amdgpu.AGPR(255, 1), "a255", "$agpr255"},
		{amdgpu.SGPR(0, 1), "s0", "$sgpr0"},
		{amdgpu.TTMP(4, 4), "ttmp[4:7]", "$ttmp4_ttmp5_ttmp6_ttmp7"},
		{amdgpu.VGPR(1, 1).Sub(amdgpu.HighHalf), "v1.h", "$vgpr1_hi16"},
		{amdgpu.FlatScratch.Slice(1, 1), "flat_scratch_hi", "$flat_scr_hi"},
		{amdgpu.Null.Resize(2), "null", "$sgpr_null64"},
		{amdgpu.NoReg, "off", "$noreg"},
	} {
		assert.Equal(t, c.asm, c.reg.String())
		assert.Equal(t, c.mir, c.reg.MIRName())
		parsed, ok := amdgpu.LookupMIRReg(c.mir)
		assert.True(t, ok, c.mir)
		assert.Equal(t, c.reg, parsed)
	}
	for _, name := range []string{"vgpr0", "$vgpr", "$vgpr0_vgpr2", "$vgpr0_sgpr1", "$vgpr5000", "$vgpr0_vgpr1_lo16"} {
		_, ok := amdgpu.LookupMIRReg(name)
		assert.False(t, ok, name)
	}
}

func TestRegistersOverlapThroughUnits(t *testing.T) {
	v1 := amdgpu.VGPR(1, 1)
	assert.True(t, amdgpu.VGPR(0, 2).Overlaps(amdgpu.VGPR(1, 2)))
	assert.True(t, amdgpu.VCC.Contains(amdgpu.VCCHi))
	assert.True(t, amdgpu.Virtual(3).Overlaps(amdgpu.Virtual(3)))
	assert.False(t, amdgpu.VGPR(0, 2).Contains(amdgpu.VGPR(1, 2)))
	assert.False(t, v1.Overlaps(amdgpu.AGPR(1, 1)))
	assert.False(t, v1.Sub(amdgpu.LowHalf).Overlaps(v1.Sub(amdgpu.HighHalf)))
	assert.False(t, amdgpu.NoReg.Overlaps(amdgpu.NoReg))
}

func TestSubRegisterIndices(t *testing.T) {
	for _, name := range []string{"sub0", "sub2_sub3", "lo16", "hi16", "sub1_hi16", "sub31"} {
		part, ok := amdgpu.LookupSubReg(name)
		require.True(t, ok, name)
		assert.Equal(t, name, part.String())
	}
	for _, name := range []string{"", "sub", "sub32", "sub0_sub2", "sub0_sub1_lo16"} {
		_, ok := amdgpu.LookupSubReg(name)
		assert.False(t, ok, name)
	}
	assert.Equal(t, amdgpu.Dwords(3, 1), amdgpu.Dwords(2, 2).Sub(amdgpu.Dwords(1, 1)))
	assert.Equal(t, amdgpu.NoReg, amdgpu.VGPR(0, 2).Slice(1, 2))
}

func class(t *testing.T, name string) amdgpu.RegClass {
	t.Helper()
	c, ok := amdgpu.LookupClass(name)
	require.True(t, ok, name)
	return c
}

func TestClassMembership(t *testing.T) {
	assert.True(t, class(t, "vreg_64").Contains(amdgpu.VGPR(1, 2)))
	assert.False(t, class(t, "vreg_64_align2").Contains(amdgpu.VGPR(1, 2)))
	assert.False(t, class(t, "sgpr_128").Contains(amdgpu.SGPR(2, 4)))
	assert.True(t, class(t, "sreg_64").Contains(amdgpu.EXEC))
	assert.False(t, class(t, "sreg_64_xexec").Contains(amdgpu.EXEC))
	assert.Equal(t, amdgpu.VectorBanks, class(t, "av_32").Banks())
	assert.Equal(t, amdgpu.VGPRBank, class(t, "vreg_1").Banks())
}

func TestClassAlgebra(t *testing.T) {
	assert.True(t, class(t, "vs_32").Includes(class(t, "sreg_32_xm0")))
	assert.False(t, class(t, "vreg_64_align2").Includes(class(t, "vreg_64")))
	assert.True(t, class(t, "sreg_64").IncludesPart(class(t, "sgpr_128"), amdgpu.Dwords(2, 2)))
	assert.False(t, class(t, "sreg_64").IncludesPart(class(t, "sgpr_128"), amdgpu.Dwords(1, 2)))
	assert.False(t, class(t, "vgpr_32").IncludesPart(class(t, "vreg_64"), amdgpu.Dwords(2, 1)))
	assert.Equal(t, "vreg_64_align2", class(t, "av_64_align2").Intersect(class(t, "vreg_64")).String())
	assert.Equal(t, amdgpu.NoClass, class(t, "sreg_32").Intersect(class(t, "vgpr_32")))
	assert.Equal(t, "vreg_96_align2", amdgputest.Target(t, "gfx90a").ClassFor(amdgpu.VGPRBank, 96).String())
	assert.Equal(t, "vreg_96", amdgputest.Target(t, "gfx900").ClassFor(amdgpu.VGPRBank, 96).String())
}
