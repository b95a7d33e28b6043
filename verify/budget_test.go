package verify_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu/diag"
)

func TestEachShortCountIsReportedOnceWithWhatWouldDo(t *testing.T) {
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
