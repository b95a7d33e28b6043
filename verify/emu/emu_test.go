package emu_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify/emu"
)

func assemble(processor, text string) *amdgpu.Function {
	return lo.Must(asm.Read([]byte(text), asm.Options{Target: amdgpu.TargetChoice{ID: processor}})).Functions[0]
}

func parse(tb testing.TB, body string) *amdgpu.Function {
	tb.Helper()
	f, err := mir.ParseBody(amdgputest.Target(tb, "gfx900"), body)
	require.NoError(tb, err)
	return f
}

func ExampleNewWave() {
	w := emu.NewWave(assemble("gfx942", "v_mbcnt_lo_u32_b32 v0, -1, 0\n v_mul_lo_u32 v0, v0, s0"), 1)
	w.Set(amdgpu.SGPR(0, 1), 10)
	fmt.Println(w.Run(), w.Get(amdgpu.VGPR(0, 1), 7))
	// Output: <nil> 70
}

func ExampleCompare() {
	before := assemble("gfx942", "v_mbcnt_lo_u32_b32 v0, -1, 0\n v_lshlrev_b32 v0, 1, v0")
	after := assemble("gfx942", "v_mbcnt_lo_u32_b32 v0, -1, 0\n v_lshlrev_b32 v0, v0, 1")
	report, _ := emu.Compare(before, after, emu.Options{})
	fmt.Println(report.Difference.Place, report.Difference.Before != report.Difference.After)
	// Output: v0 true
}

// The expected values are worked out by hand from the manuals. v1 holds the number of the lane.
func TestResultsInV0(t *testing.T) {
	for _, c := range []struct {
		processor, code string
		lane            int
		want            uint64
	}{
		{"gfx900", "s_mov_b32 s0, 0x80000000; s_bfe_i32 s0, s0, 0x8001c; v_mov_b32 v0, s0", 0, 0xfffffff8},
		{"gfx900", "s_add_i32 s0, 0x7fffffff, 1; s_cselect_b32 s0, 5, 6; v_mov_b32 v0, s0", 0, 5},
		{"gfx900", "s_absdiff_i32 s0, 0x80000000, 1; v_mov_b32 v0, s0", 0, 0x7fffffff},
		{"gfx900", "s_flbit_i32 s0, 0xffff3333; v_mov_b32 v0, s0", 0, 16},
		{"gfx900", "s_wqm_b32 s0, 0x1020; s_quadmask_b32 s0, s0; v_mov_b32 v0, s0", 0, 0xa},
		{"gfx900", "s_movk_i32 s0, 0x8000; s_cmpk_lt_u32 s0, 0x9000; s_cmov_b32 s0, 1; v_mov_b32 v0, s0", 0, 0xffff8000},
		{"gfx900", "v_mov_b32 v0, 9; v_cmpx_gt_u32 vcc, 3, v1; v_mov_b32 v0, 1", 3, 9},
		{"gfx900", "s_and_saveexec_b64 s[0:1], 8; v_readfirstlane_b32 s2, v1; s_mov_b64 exec, s[0:1]; v_mov_b32 v0, s2", 0, 3},
		{"gfx900", "v_writelane_b32 v1, 7, 5; v_readlane_b32 s0, v1, 5; v_mov_b32 v0, s0", 9, 7},
		{"gfx900", "v_mov_b32 v0, 99; v_mov_b32_dpp v0, v1 row_shr:2", 17, 99},
		{"gfx900", "v_mov_b32_dpp v0, v1 row_shr:2", 18, 16},
		{"gfx900", "v_mov_b32_dpp v0, v1 row_bcast:31", 50, 31},
		{"gfx900", "v_mov_b32_dpp v0, v1 quad_perm:[3,2,1,0]", 5, 6},
		{"gfx1030", "v_mov_b32_dpp v0, v1 dpp8:[7,6,5,4,3,2,1,0]", 9, 14},
		{"gfx1030", "v_permlanex16_b32 v0, v1, 0x50, 0", 1, 21},
		{"gfx900", "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,4)", 33, 37},
		{"gfx900", "v_mov_b32 v2, 40; ds_bpermute_b32 v0, v2, v1 offset:4", 0, 11},
		{"gfx900", "v_mov_b32 v0, -1; v_add_u32_sdwa v0, v1, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", 2, 0xffff04ff},
		{"gfx900", "v_sub_u32 v0, v1, 5 clamp", 2, 0},
		{"gfx900", "v_add_f32 v0, -|2.0|, 0.5 mul:2", 0, 0xc0400000},
		{"gfx900", "v_mov_b32 v0, 0x477ff000; v_cvt_f16_f32 v0, v0", 0, 0x7c00},
		{"gfx900", "v_mov_b32 v0, 0x477ff000; v_cvt_pkrtz_f16_f32 v0, v0, 1.0", 0, 0x3c007bff},
		{"gfx900", "v_mov_b32 v0, 0x3f800800; v_fma_f32 v0, v0, v0, -1.0", 0, 0x3a000400},
		{"gfx900", "v_mov_b32 v0, 0x3f800800; v_mad_f32 v0, v0, v0, -1.0", 0, 0x3a000000},
		{"gfx900", "v_mov_b32 v0, 0x40003c00; v_pk_add_f16 v0, v0, v0 op_sel:[1,0] neg_hi:[1,0]", 0, 0x4200},
		{"gfx1030", "v_mov_b32 v0, -1; v_add_f16 v0, 1.0, 1.0", 0, 0xffff4000},
		{"gfx1201", "s_fmamk_f32 s0, 2.0, 0x40400000, 1; s_cvt_u32_f32 s0, s0; v_mov_b32 v0, s0", 0, 6},
		{"gfx1100", "v_mov_b32 v0, 8; v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0; v_sub_nc_u32 v0, v1, v0", 3, 5},
		{"gfx90a", "v_accvgpr_write_b32 a0, v1; v_accvgpr_read_b32 v0, a0", 4, 4},
		{"gfx900", "v_lshlrev_b32 v2, 2, v1; ds_write_b32 v2, v1; ds_read2_b32 v[2:3], v2 offset1:2; v_mov_b32 v0, v3", 4, 6},
		{"gfx900", "global_store_byte v1, v1, s[0:1]; s_load_dword s2, s[0:1], 1; v_mov_b32 v0, s2", 0, 0x04030201},
		{"gfx900", "scratch_store_dword off, v1, s0; scratch_load_dword v0, off, s0", 6, 6},
		{"gfx900", "v_mov_b32 v2, 0; ds_write_b32 v2, v2; ds_add_u32 v2, v1; ds_read_b32 v0, v2", 0, 63 * 64 / 2},
	} {
		const prologue = "v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, -1, v1; "
		w := emu.NewWave(assemble(c.processor, strings.ReplaceAll(prologue+c.code, ";", "\n")), 1)
		require.NoError(t, w.Run(), c.code)
		assert.Equal(t, c.want, w.Get(amdgpu.VGPR(0, 1), c.lane), c.code)
	}
}

func TestWhatCannotRunIsAnError(t *testing.T) {
	for code, reason := range map[string]error{
		"v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]": emu.ErrUnsupported,
		"s_swappc_b64 s[30:31], s[4:5]":              emu.ErrUnsupported,
		"s_setreg_b32 hwreg(HW_REG_MODE), s0":        emu.ErrUnsupported,
		"again: s_branch again":                      emu.ErrStepLimit,
	} {
		f := assemble("gfx90a", code)
		_, err := emu.Compare(f, f, emu.Options{Trials: 1, StepLimit: 100})
		require.ErrorIs(t, err, reason, code)
	}
}

func TestCompare(t *testing.T) {
	const (
		copied    = "%0:sreg_32 = COPY $vgpr0\n$vgpr1 = COPY %0\n"
		firstLane = "%0:sreg_32_xm0 = V_READFIRSTLANE_B32 $vgpr0\n$vgpr1 = COPY %0\n"
		narrowed  = "%1:sreg_64 = S_AND_SAVEEXEC_B64 $sgpr0_sgpr1\n%s\n$exec = COPY %%1\n$vgpr1 = COPY %%0\n"
		undefined = "%0:vgpr_32 = IMPLICIT_DEF\n$vgpr1 = COPY %0\n"
	)
	underNarrowExec := func(inst string) string { return strings.NewReplacer("%s\n", inst+"\n", "%%", "%").Replace(narrowed) }
	for name, c := range map[string]struct {
		before, after   string
		promise, differ bool
	}{
		"a copy keeps each lane's value":       {copied, "$vgpr1 = COPY $vgpr0\n", false, false},
		"a first-lane read does not":           {copied, firstLane, false, true},
		"unless the value is promised uniform": {copied, firstLane, true, false},
		"a promise excuses nothing else":       {copied, "$vgpr1 = COPY $vgpr2\n", true, true},
		"an undefined value may become any":    {undefined, "$vgpr1 = COPY $vgpr0\n", false, false},
		"a defined one may not be lost":        {copied, undefined, false, true},
		"only a scalar write ignores EXEC": {
			underNarrowExec("%0:sreg_32 = S_MOV_B32 7"), underNarrowExec("%0:vgpr_32 = V_MOV_B32_e32 7"), false, true,
		},
		"a store shows": {"DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0\n", "DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 4, 0\n", false, true},
	} {
		const end = "SI_RETURN implicit $vgpr1"
		report, err := emu.Compare(parse(t, c.before+end), parse(t, c.after+end), emu.Options{AssumeUniform: c.promise})
		require.NoError(t, err, name)
		assert.Equal(t, c.differ, report.Difference != nil, "%s: %v", name, report.Difference)
	}
}

func TestMalformedOperandsNeverPanic(t *testing.T) {
	random, target := rand.New(rand.NewPCG(1, 1)), amdgputest.Target(t, "gfx942")
	supported := 0
	for code := range op.All() {
		if !emu.Supports(code) {
			continue
		}
		supported++
		f := &amdgpu.Function{Target: target}
		wide := f.NewVirtual(target.ClassFor(amdgpu.VGPRBank, 96)).Operand()
		mask := f.NewVirtual(lo.Must(amdgpu.LookupClass("vreg_1"))).Operand()
		choices := []amdgpu.Operand{
			{}, amdgpu.Imm(-1), amdgpu.Imm(3), wide, mask, mask.Part(amdgpu.HighHalf),
			wide.Part(amdgpu.Dwords(2, 4)), wide.Part(amdgpu.Dwords(7, 1)),
			amdgpu.VGPR(1020, 4).Operand(), amdgpu.SGPR(0, 1).Sub(amdgpu.HighHalf).Operand(),
			amdgpu.NoReg.Operand(), amdgpu.Null.Operand(),
			amdgpu.EXEC.Operand(), amdgpu.Virtual(9).Operand(), amdgpu.BlockID(5).Operand(), amdgpu.HighHalf.Operand(),
		}
		args := lo.Times(len(amdgpu.Describe(code).Operands())+random.IntN(3), func(int) amdgpu.Operand {
			return choices[random.IntN(len(choices))]
		})
		f.NewBlock().Insts = []amdgpu.Inst{f.NewInst(code, args...)}
		w := emu.NewWave(f, 1)
		w.StepLimit = 2
		require.NotPanics(t, func() { _ = w.Run() }, "%v", &f.Blocks[0].Insts[0])
	}
	assert.Positive(t, supported)
}

func BenchmarkRun(b *testing.B) {
	f := assemble("gfx942", strings.Repeat("s_add_u32 s0, s0, s1\n v_add_u32 v0, s0, v0\n", 500))
	for b.Loop() {
		require.NoError(b, emu.NewWave(f, 1).Run())
	}
}
