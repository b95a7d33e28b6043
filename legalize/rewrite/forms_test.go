package rewrite_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/rewrite"
)

// parse reads MIR whose vector instructions leave out the implicit operands of their descriptors.
func parse(t *testing.T, processor, body string) (f *amdgpu.Function, last *amdgpu.Inst) {
	t.Helper()
	f, err := mir.ParseBody(amdgputest.Target(t, processor), body)
	require.NoError(t, err)
	insts := f.Blocks[0].Insts
	return f, &insts[len(insts)-1]
}

// brief spells an instruction without its implicit operands.
func brief(in amdgpu.Inst) string {
	in.Args = lo.Reject(in.Args, func(o amdgpu.Operand, _ int) bool { return o.Is(amdgpu.Implicit) })
	return in.String()
}

type form struct{ processor, before, after string } // after is empty if the rewrite must fail

func checkForms(t *testing.T, apply func(*amdgpu.Function, *amdgpu.Inst) bool, forms []form) {
	t.Helper()
	for _, c := range forms {
		f, in := parse(t, c.processor, c.before)
		ok := apply(f, in)
		assert.Equal(t, c.after, lo.Ternary(ok, brief(*in), ""), c.before)
	}
}

func TestShrink(t *testing.T) {
	checkForms(t, func(f *amdgpu.Function, in *amdgpu.Inst) bool {
		before, can := in.Clone(), rewrite.CanShrink(f, in)
		assert.Equal(t, before, *in)
		assert.Equal(t, can, rewrite.Shrink(f, in))
		return can
	}, []form{
		{"gfx900", "$vgpr0 = V_SUB_F32_e64 0, $vgpr1, 0, $sgpr0, 0, 0", "V_SUBREV_F32_e32 v0, s0, v1"},
		{"gfx900", "$vgpr0 = V_SUB_F32_e64 1, $vgpr1, 0, $vgpr2, 0, 0", ""},
		{"gfx900", "$vgpr0 = V_SUB_F32_e64 0, $vgpr1, 0, $vgpr2, 0, 1", ""},
		{"gfx900", "$vgpr0, $vcc = V_ADDC_U32_e64 $vgpr1, 0, $vcc, 0", "V_ADDC_U32_e32 v0, 0, v1"},
		{"gfx900", "$vgpr0, $sgpr0_sgpr1 = V_ADDC_U32_e64 $vgpr1, 0, $vcc, 0", ""},
		{"gfx1030", "$vgpr0, $vcc_lo = V_ADD_CO_U32_e64 $vgpr1, $vgpr2, 0", ""},
		{"gfx1030", "$vgpr0 = V_FMA_F32_e64 0, $vgpr1, 0, $vgpr2, 0, $vgpr0, 0, 0", "V_FMAC_F32_e32 v0, v1, v2, v0"},
		{"gfx1030", "$vgpr0 = V_FMA_F32_e64 0, 99, 0, $vgpr2, 0, $vgpr3, 0, 0", "V_FMAMK_F32 v0, v2, 0x63, v3"},
		{"gfx1100", "$vgpr128 = V_ADD_F16_fake16_e64 0, $vgpr1, 0, $vgpr2, 0, 0", ""},
		{"gfx900", "$sgpr0 = S_MOV_B32 4294967196", "S_MOVK_I32 s0, -100"},
		{"gfx900", "$sgpr0 = S_ADD_I32 100, $sgpr0", "S_ADDK_I32 s0, s0, 0x64"},
		{"gfx900", "$sgpr0 = S_ADD_I32 $sgpr1, 100", ""},
		{"gfx900", "S_CMP_EQ_I32 $sgpr0, 40000", "S_CMPK_EQ_U32 s0, 0x9c40"},
		{"gfx900", "S_CMP_LT_I32 $sgpr0, 40000", ""},
	})
}

func TestFoldImmediate(t *testing.T) {
	checkForms(t, func(f *amdgpu.Function, in *amdgpu.Inst) bool {
		return rewrite.FoldImmediate(f, in, amdgpu.VGPR(9, 1), 0x41200000)
	}, []form{
		{"gfx900", "$vgpr0 = V_MAD_F32_e64 0, $vgpr9, 0, $vgpr1, 0, $vgpr2, 0, 0", "V_MADMK_F32 v0, v1, 0x41200000, v2"},
		{"gfx900", "$vgpr0 = V_MAD_F32_e64 0, $vgpr1, 0, $vgpr2, 0, $vgpr9, 0, 0", "V_MADAK_F32 v0, v1, v2, 0x41200000"},
		{"gfx900", "$vgpr0 = V_MAD_F32_e64 0, $sgpr1, 0, $vgpr2, 0, $vgpr9, 0, 0", ""},
		{"gfx900", "$vgpr0 = V_FMA_F32_e64 0, $vgpr1, 0, $vgpr2, 0, $vgpr9, 0, 0", ""},
		{"gfx942", "$vgpr9 = V_FMAC_F32_e32 $vgpr1, $vgpr2, $vgpr9", "V_FMAAK_F32 v9, v1, v2, 0x41200000"},
		{"gfx900", "$vgpr0 = V_ADD_F32_e64 0, $vgpr1, 0, $vgpr9, 0, 0", "V_ADD_F32_e32 v0, 0x41200000, v1"},
		{"gfx900", "$vgpr0 = COPY $vgpr9", "V_MOV_B32_e32 v0, 0x41200000"},
		{"gfx900", "$vgpr0 = COPY $vgpr8", ""},
		{"gfx900", "$vgpr0 = V_CVT_F32_F64_e32 $vgpr8_vgpr9", ""},
	})
}

func TestToThreeAddress(t *testing.T) {
	const matrices = "%0:vreg_256 = IMPLICIT_DEF\n%1:vreg_256 = V_WMMA_F32_16X16X16_F16_twoaddr_w32 8, %0, 8, %0, 8, %0, 0, 0"
	const accumulator = "%0:areg_512 = IMPLICIT_DEF\n%1:areg_512 = V_MFMA_F32_32X32X2F32_mac_e64 $vgpr0, $vgpr1, %0, 0, 0, 0"
	checkForms(t, rewrite.ToThreeAddress, []form{
		{"gfx900", "%1:vgpr_32 = V_MAC_F32_e32 $vgpr1, $vgpr2, undef %0:vgpr_32", "V_MAD_F32_e64 %1, v1, v2, %0, 0, 0"},
		{"gfx900", "%1:vgpr_32 = V_MAC_F32_e32 99, $vgpr2, undef %0:vgpr_32", "V_MADMK_F32 %1, v2, 0x63, %0"},
		{"gfx906", "%1:vgpr_32 = V_FMAC_F32_e32 99, $vgpr2, undef %0:vgpr_32", ""},
		{"gfx900", "$vgpr0 = V_MAC_F32_e32 99, $vgpr2, $vgpr0", "V_MADMK_F32 v0, v2, 0x63, v0"},
		{"gfx1100", matrices, "V_WMMA_F32_16X16X16_F16_threeaddr_w32 %1, %0, %0, %0, 0, 0"},
		{"gfx908", accumulator, "V_MFMA_F32_32X32X2F32_e64 %1, v0, v1, %0, 0, 0, 0"},
	})
}

func TestRematerialize(t *testing.T) {
	for body, want := range map[string]bool{
		"%0:vgpr_32 = V_MOV_B32_e32 7, implicit $exec":                          true,
		"%0:vgpr_32 = V_XOR_B32_e32 7, killed undef %1:vgpr_32":                 true,
		"%0:vgpr_32 = V_MOV_B32_e32 $sgpr0":                                     false,
		"%0:vgpr_32 = V_MOV_B32_e32 7, implicit $exec, implicit $m0":            false,
		"%0:vgpr_32 = V_ADD_CO_U32_e32 7, undef %1:vgpr_32":                     false,
		"%0:vgpr_32 = GLOBAL_LOAD_DWORD undef %1:vreg_64, 0, 0":                 false,
		"%0:sreg_32 = S_MOV_B32 7":                                              true,
		"%0:sreg_32_xm0 = V_READFIRSTLANE_B32 undef %1:vgpr_32, implicit $exec": false,
		"%0:sreg_64 = V_CMP_EQ_U32_e64 undef %1:vgpr_32, 0, implicit $exec":     false,
		"%0:vgpr_32 = V_CVT_F32_I32_e32 7, implicit $mode, implicit $exec":      false,
	} {
		f, in := parse(t, "gfx900", body)
		result := f.NewVirtual(f.Class(in.Args[0].Reg()))
		again, ok := rewrite.Rematerialize(f, in, result)
		if assert.Equal(t, want, ok, body) && ok {
			assert.Equal(t, strings.Replace(in.String(), "%0", result.String(), 1), again.String())
			assert.NotContains(t, mir.Format(f, &again), "killed")
		}
	}
}

func TestCompactFoldsOnlyWhatSavesSpace(t *testing.T) {
	f, _ := parse(t, "gfx900", `
		%0:vgpr_32 = COPY $vgpr0
		%1:sreg_64 = S_MOV_B64 -1
		%2:sreg_32 = S_MOV_B32 1000
		%3:sreg_32 = S_MOV_B32 2000
		%4:vgpr_32 = COPY %3
		%5:vgpr_32 = V_XOR_B32_e64 %0, %1.sub1
		%6:vgpr_32 = V_XOR_B32_e64 %5, %2
		%7:vgpr_32 = V_AND_B32_e64 %6, %2
		%8:vgpr_32 = V_OR_B32_e64 %7, %4
		S_ENDPGM 0, implicit %8`)
	before := f.Clone()
	assert.Equal(t, rewrite.Stats{Folded: 3, Removed: 3, Shrunk: 3}, rewrite.Compact(f))
	assert.Equal(t, []string{
		"COPY %0, v0", "S_MOV_B32 %2, 0x3e8", "V_XOR_B32_e32 %5, -1, %0", "V_XOR_B32_e32 %6, %2, %5", "V_AND_B32_e32 %7, %2, %6",
		"V_OR_B32_e32 %8, 0x7d0, %7", "S_ENDPGM 0",
	}, lo.Map(f.Blocks[0].Insts, func(in amdgpu.Inst, _ int) string { return brief(in) }))
	assert.True(t, requireEquivalent(t, before, f, "Compact"))
}
