package verify_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/codeobject"
)

func TestEachShortCountIsReportedOnceWithWhatWouldDo(t *testing.T) {
	const unreserved = ".amdhsa_next_free_sgpr 16\n.amdhsa_reserve_vcc 0\n.amdhsa_reserve_flat_scratch 0\n"
	kernel := func(code, directives string) string {
		return fmt.Sprintf("k:\n%s\ns_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 16\n.amdhsa_next_free_sgpr 8\n%s\n.end_amdhsa_kernel",
			code, directives)
	}
	for _, c := range []struct {
		processor, code, directives string
		want                        []string
	}{
		{"gfx900", "v_mov_b32 v15, s7\ns_mov_b64 vcc, exec", "", []string{}},
		{"gfx900", "v_mov_b32 v16, s8\nv_fract_f64 v[20:21], 0", "", []string{
			"error: raise .amdhsa_next_free_vgpr to at least 22", "error: raise .amdhsa_next_free_sgpr to at least 9",
		}},
		{"gfx803", "v_cmp_eq_u32 vcc, v0, v1\ns_mov_b32 s15, 0", unreserved, []string{"error: set .amdhsa_reserve_vcc to 1"}},
		{"gfx803", "v_div_fmas_f32 v0, v1, v2, v3\ns_mov_b32 s14, 0", unreserved, []string{"error: set .amdhsa_reserve_vcc to 1"}},
		{"gfx803", "s_mov_b32 vcc_lo, s13", unreserved, []string{}},
		{"gfx803", "flat_load_dword v0, v[0:1]\ns_mov_b32 s15, 0", unreserved, []string{}},
		{"gfx803", "s_mov_b32 flat_scratch_lo, s10", unreserved, []string{"error: set .amdhsa_reserve_flat_scratch to 1"}},
		{"gfx700", "s_mov_b32 flat_scratch_lo, s11", unreserved, []string{}},
		{"gfx803", "s_mov_b32 flat_scratch_lo, s15", unreserved + ".amdhsa_reserve_vcc 1", []string{}}, // 18 become 32
		{"gfx802", "s_mov_b32 vcc_lo, s15", unreserved, []string{}},                                    // always has 96
		{"gfx900", "s_mov_b32 vcc_lo, s15", unreserved, []string{}},                                    // XNACK_MASK is still reserved
		{"gfx900:xnack-", "s_mov_b32 vcc_lo, s15", unreserved, []string{"error: set .amdhsa_reserve_vcc to 1"}},
		{"gfx1030", "s_mov_b32 vcc_lo, s15", unreserved, []string{}},
		{"gfx1030", "s_mov_b32 s8, 0", "", []string{"warning: raise .amdhsa_next_free_sgpr to at least 9"}},
		{"gfx1030", "s_mov_b32 s8, 0", ".amdhsa_next_free_sgpr 0", []string{}},
		{"gfx908", "v_accvgpr_write_b32 a15, v15", "", []string{}},
		{"gfx90a", "v_accvgpr_write_b32 a7, v7", ".amdhsa_accum_offset 8", []string{}},
		{"gfx90a", "v_accvgpr_write_b32 a8, v7", ".amdhsa_accum_offset 8", []string{"error: raise .amdhsa_next_free_vgpr to at least 17"}},
		{"gfx90a", "v_mov_b32 v8, 0", ".amdhsa_accum_offset 8", []string{
			"warning: raise .amdhsa_accum_offset to 12, and have .amdhsa_next_free_vgpr at least 12",
		}},
		{"gfx90a", "v_accvgpr_write_b32 a7, v15", ".amdhsa_accum_offset 8", []string{
			"error: raise .amdhsa_accum_offset to 16, and have .amdhsa_next_free_vgpr at least 24",
		}},
	} {
		findings := checkText(t, c.processor, false, kernel(c.code, c.directives))
		assert.Equal(t, c.want, lo.Map(findings, func(f diag.Finding, _ int) string { return f.Severity.String() + ": " + f.Cure }), c.code)
	}
}

func TestSpecialRegistersCountInABinary(t *testing.T) {
	for reserve, want := range [][]string{{"verify/kernel-registers"}, {}} {
		source := fmt.Appendf(nil, ".type k,@function\nk: s_mov_b32 vcc_lo, s15\ns_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 1\n"+
			".amdhsa_next_free_sgpr 16\n.amdhsa_reserve_vcc %d\n.amdhsa_reserve_flat_scratch 0\n.end_amdhsa_kernel\n", reserve)
		object := amdgputest.LLVM(t, "llvm-mc").Run(t, source, "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx803", "-filetype=obj", "-o", "-")
		var found []diag.Finding
		for module, err := range codeobject.Read(bytes.NewReader(object), int64(len(object)), codeobject.Options{}) {
			require.NoError(t, err)
			found = append(found, check(module)...)
		}
		assert.Equal(t, want, ruleIDs(found))
	}
}
