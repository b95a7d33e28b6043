package flow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
)

func livenessOfAssembly(lines string) *flow.Liveness {
	text := []byte(strings.ReplaceAll(lines, ";", "\n"))
	f := lo.Must(asm.Read(text, asm.Options{Target: amdgpu.TargetChoice{ID: "gfx900"}})).Functions[0]
	return flow.NewLiveness(f, flow.NewGraph(f))
}

func gfx900Body(body string) *amdgpu.Function {
	return lo.Must(mir.ParseBody(lo.Must(amdgpu.ParseTarget("gfx900")), body))
}

func ExampleLiveness() {
	live := livenessOfAssembly("v_add_u32 v2, v0, v1; ds_write_b32 v2, v3; s_endpgm").Before(0, 0)
	fmt.Println(live.Free(lo.Must(amdgpu.LookupClass("vgpr_32")), 8))
	// Output: v2
}

func TestWhetherV0IsLiveAtTheStart(t *testing.T) {
	const write, read = "v_mov_b32 v0, 1; ", "ds_write_b32 v1, v0; "
	const narrow, widen = "s_and_saveexec_b64 s[0:1], vcc; ", "s_mov_b64 exec, s[0:1]; "
	for code, isLive := range map[string]bool{
		read:                                                     true,
		write + read:                                             false,
		narrow + write + widen + read:                            true,
		narrow + write + read + widen:                            false,
		write + narrow + widen + read:                            false,
		widen + write + read:                                     false,
		write + "v_readlane_b32 s0, v0, 3; ":                     false,
		"v_writelane_b32 v0, s0, 3; " + read:                     true,
		"v_mad_u16 v0, v1, v1, v1; " + read:                      true,
		"ds_read_u16_d16 v0, v1; " + read:                        true,
		"s_cbranch_scc0 a; " + write + "a:;" + read:              true,
		"a:;" + read + write + "s_cbranch_scc0 a; ":              true,
		narrow + write + "v_mov_b32_dpp v1, v0 row_shr:1; ":      true,
		"v_mov_b32_sdwa v0, v1 dst_sel:BYTE_0; " + read:          true,
		"s_set_gpr_idx_on s0, gpr_idx(SRC0); v_mov_b32 v1, v2; ": true,
		"s_swappc_b64 s[30:31], s[4:5]; ":                        true,
		"s_setpc_b64 s[30:31]; ":                                 true,
		write + "s_setpc_b64 s[30:31]; ":                         false,
		narrow + write + widen + "s_setpc_b64 s[30:31]; ":        true,
	} {
		assert.Equal(t, isLive, livenessOfAssembly(code+"s_endpgm").IsLive(amdgpu.VGPR(0, 1), 0, 0), code)
	}
	assert.True(t, livenessOfAssembly("s_nop 0").IsLive(amdgpu.VGPR(0, 1), 0, 0), "at the end of a fragment")
}

func TestAPartialWriteEndsNoLife(t *testing.T) {
	for processor, writes := range map[string][]string{
		"gfx700":  {"v_cvt_pkaccum_u8_f32_e32 v0, v2, v3", "v_interp_p2_f32 v0, v2, attr0.x"},
		"gfx900":  {"v_cvt_pkaccum_u8_f32 v0, v2, 1", "v_interp_p2_f32_e64 v0, v2, attr0.x", "ds_ordered_count v0, v2 gds"},
		"gfx942":  {"v_cvt_pk_fp8_f32 v0, v2, v3", "v_cvt_sr_bf8_f32 v0, v2, v3", "v_dot4c_i32_i8 v0, v2, v3"},
		"gfx950":  {"v_ashr_pk_i8_i32 v0, v2, v3, 1", "v_ashr_pk_u8_i32 v0, v2, v3, 1", "v_cvt_scalef32_sr_pk_fp4_f32 v0, v[2:3], v4, v5"},
		"gfx1100": {"ds_add_gs_reg_rtn v[0:1], v2 gds", "v_dual_fmac_f32 v0, v2, v3 :: v_dual_mov_b32 v5, v4"},
		"gfx1200": {"global_load_block v[0:31], v40, s[0:1]", "scratch_load_block v[0:31], off, s0", "v_cvt_sr_fp8_f32 v0, v2, v3"},
		"gfx1250": {"v_sat_pk4_i4_i8 v0, v2", "v_sat_pk4_u4_u8 v0, v2"},
	} {
		for _, write := range writes {
			text := []byte(write + "\nds_write_b32 v50, v0\ns_endpgm")
			f := lo.Must(asm.Read(text, asm.Options{Target: amdgpu.TargetChoice{ID: processor}})).Functions[0]
			assert.True(t, flow.NewLiveness(f, flow.NewGraph(f)).IsLive(amdgpu.VGPR(0, 1), 0, 0), write)
		}
	}
}

func TestVirtualRegistersLiveFromTheirWriteToTheirLastRead(t *testing.T) {
	f := gfx900Body(`bb.0:
  %0:sreg_32 = S_MOV_B32 0
  %1:sreg_32 = S_MOV_B32 1
bb.1:
  %2:sreg_32 = PHI %0, %bb.0, %3, %bb.1
  %3:sreg_32 = S_ADD_I32 %2, %1
  S_CBRANCH_SCC0 %bb.1
bb.2:
  SI_RETURN`)
	l := flow.NewLiveness(f, flow.NewGraph(f))
	liveAt := func(block, index int) []int {
		return lo.Filter(lo.Range(4), func(n, _ int) bool { return l.IsLive(amdgpu.Virtual(n), block, index) })
	}
	assert.Empty(t, liveAt(0, 0))
	assert.Equal(t, []int{0, 1}, liveAt(0, 2))
	assert.Equal(t, []int{1, 2}, liveAt(1, 1))
	assert.Equal(t, []int{1, 3}, liveAt(1, 3))
	assert.Empty(t, liveAt(2, 0))
	assert.True(t, l.IsLive(amdgpu.SCC, 1, 2))
	assert.False(t, l.IsLive(amdgpu.SCC, 2, 0))
}
