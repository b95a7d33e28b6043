package rdna_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/hazardtest"
	"github.com/siren/siren/hazard/internal/rdna"
)

var patterns = hazardtest.Engine(rdna.Pass)

func templates(t *amdgpu.Target) []string {
	lines := []string{
		"{v} = V_XOR_B32_e32 {v}, {v}, implicit $exec",
		"{v} = V_XOR_B32_e32 {s}, {v}, implicit $exec",
		"{v} = V_MOV_B32_e32 0, implicit $exec",
		"{v} = V_RCP_F32_e32 {v}, implicit $mode, implicit $exec",
		"{v} = V_CNDMASK_B32_e64 0, {v}, 0, {v}, {mask}, implicit $exec",
		"{mask} = V_CMP_EQ_U32_e64 {v}, {v}, implicit $exec",
		"V_CMPX_EQ_U32_nosdst_e64 {v}, {v}, implicit-def $exec, implicit $exec",
		"$vgpr1 = V_PERMLANE16_B32_e64 0, {v}, 0, {s}, 0, {s}, $vgpr1, 0, implicit $exec",
		"{s} = V_READFIRSTLANE_B32 {v}, implicit $exec",
		"{s} = S_MOV_B32 {s}", "$vcc_lo = S_MOV_B32 {s}", "$exec_lo = S_MOV_B32 {s}", "{s} = S_MOV_B32 $exec_lo",
		"{s} = S_LOAD_DWORD_IMM {s2}, 0, 0",
		"{v} = GLOBAL_LOAD_DWORD_SADDR {s2}, {v}, 0, 0, implicit $exec",
		"BUFFER_STORE_DWORD_OFFEN {v}, {v}, {s4}, {s}, 0, 0, 0, implicit $exec",
		"DS_WRITE_B32_gfx9 {v}, {v}, 0, 0, implicit $exec",
	}
	if t.Has(feature.GFX1250Insts) {
		return append(lines, coexecuting...)
	}
	switch t.Generation() {
	case 11:
		return append(lines, "{v} = LDS_PARAM_LOAD 0, 0, 15, implicit $m0, implicit $exec")
	case 12:
		return append(lines, "{v} = DS_PARAM_LOAD 0, 0, 15, 1, implicit $m0, implicit $exec")
	}
	return lines
}

// coexecuting has one speed of matrix operation: see testdata/llvm-faults/wmma-older-producer.mir.
var coexecuting = []string{
	"{v8} = V_WMMA_F32_16X16X32_F16_w32_threeaddr 8, {v8}, 8, {v8}, 8, 0, 0, 0, 0, 0, implicit $exec",
	"{v8} = V_WMMA_F32_16X16X4_F32_w32_threeaddr 8, {v2}, 8, {v2}, 8, 0, 0, 0, 0, 0, implicit $exec",
	"{s} = V_S_RCP_F32_e64 0, {s}, 0, 0, implicit $mode, implicit $exec",
	"$sgpr102 = S_MOV_B32 0", "S_CMP_EQ_U32 {s}, 0, implicit-def $scc", "{s} = S_MOV_B32 $src_flat_scratch_base_lo",
}

func forTargets(t *testing.T, test func(*testing.T, *amdgpu.Target)) {
	t.Run("gfx1250", func(t *testing.T) { test(t, amdgputest.Target(t, "gfx1250:xnack-")) })
	for _, processor := range []string{"gfx1010:xnack-", "gfx1100", "gfx1150", "gfx1201"} {
		for _, wave := range []int{32, 64} {
			t.Run(fmt.Sprint(processor, "/", wave), func(t *testing.T) { test(t, amdgputest.Target(t, processor, wave)) })
		}
	}
}

func errorsOf(f *amdgpu.Function, profile diag.Profile) []diag.Finding {
	return hazardtest.Errors(patterns.Check(f, pass.Options{Profile: profile}))
}

func repair(t *testing.T, f *amdgpu.Function, opts pass.Options) {
	for rounds := 0; patterns.Repair(f, opts) > 0; rounds++ {
		require.Less(t, rounds, 4, "%s", hazardtest.Text{Function: f})
	}
}

func TestRepairIsCompleteAndMinimal(t *testing.T) {
	forTargets(t, func(t *testing.T, target *amdgpu.Target) {
		for i, f := range hazardtest.Read(t, target, hazardtest.Programs(target, templates(target), 300, 6)) {
			profile := diag.Profile(i % 3)
			repair(t, f, pass.Options{Profile: profile, SparesDisputed: true})
			require.Empty(t, errorsOf(f, profile), "%s", hazardtest.Text{Function: f})
			for _, weaker := range hazardtest.Weakenings(f) {
				require.NotEmpty(t, errorsOf(weaker, profile), "%s\n\nwould do for%s", hazardtest.Text{Function: weaker}, hazardtest.Text{Function: f})
			}
		}
	})
}

const passes = "-run-pass=post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"

// llc's searches miss paths at joins, so only straight-line code is compared.
func TestLLCsCuresAreOurs(t *testing.T) {
	forTargets(t, func(t *testing.T, target *amdgpu.Target) {
		text := hazardtest.Programs(target, templates(target), 400, 1)
		ours := hazardtest.Read(t, target, text)
		for i, theirs := range hazardtest.AfterLLC(t, target, text, passes) {
			require.Empty(t, errorsOf(theirs, diag.LLVM22), "%s", hazardtest.Text{Function: theirs})
			repair(t, ours[i], pass.Options{Profile: diag.LLVM22})
			// llc guards a mask's write whether or not it is read, and overlooks what a parameter load waits for.
			isLoad := func(in amdgpu.Inst) bool { return in.Desc().IsLDSDirect() }
			if target.Generation() == 11 && (target.WaveSize() == 64 || slices.ContainsFunc(theirs.Blocks[0].Insts, isLoad)) {
				continue
			}
			require.Equal(t, theirs.NumInsts(), ours[i].NumInsts(), "%s\n\nagainst%s", hazardtest.Text{Function: ours[i]}, hazardtest.Text{Function: theirs})
		}
	})
}
