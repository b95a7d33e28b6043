package race_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check"
)

// A kernel is code with a descriptor and metadata. It starts with a pointer in s[4:5], another in s[6:7], a number n in
// s8, the address of the work-item's own word in v1, and that of a work-item 64 places away in v2.
type kernel struct {
	cpu  string // gfx942 if empty
	code string
	// size is the metadata's line on the workgroup. Empty requires 256 work-items, and "none" leaves the metadata out.
	size       string
	directives string
	lds, vgprs int
}

func (k kernel) text() string {
	cpu := cmp.Or(k.cpu, "gfx942")
	start, directives := "s_load_dwordx4 s[4:7], s[0:1], 0\ns_load_dword s8, s[0:1], 16\ns_waitcnt lgkmcnt(0)", ".amdhsa_accum_offset 64"
	if strings.HasPrefix(cpu, "gfx12") {
		start = "s_load_b128 s[4:7], s[0:1], 0\ns_load_b32 s8, s[0:1], 16\ns_wait_kmcnt 0"
	}
	if len(cpu) > len("gfx942") || cpu == "gfx900" {
		directives = ""
	}
	text := fmt.Sprintf(`.amdgcn_target "amdgcn-amd-amdhsa--%s"
.p2align 8
k:
%s
v_lshlrev_b32 v1, 2, v0
v_xor_b32 v2, 0x100, v1
%s
s_endpgm
.rodata
.amdhsa_kernel k
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_next_free_vgpr %d
.amdhsa_next_free_sgpr 48
.amdhsa_group_segment_fixed_size %d
%s
%s
.end_amdhsa_kernel
`, cpu, start, strings.ReplaceAll(strings.TrimSpace(k.code), "; ", "\n"), cmp.Or(k.vgprs, 64), k.lds, directives, k.directives)
	if k.size == "none" {
		return text
	}
	return text + fmt.Sprintf(`.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    %s
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer}
      - {.offset: 8, .size: 8, .value_kind: global_buffer}
      - {.offset: 16, .size: 4, .value_kind: by_value, .name: n}
      - {.offset: 24, .size: 2, .value_kind: hidden_group_size_x}
.end_amdgpu_metadata
`, cmp.Or(k.size, ".reqd_workgroup_size: [256, 1, 1]"))
}

func checked(t testing.TB, text string, options check.Options) *check.Report {
	t.Helper()
	report, err := check.Bytes(t.Context(), "k.s", []byte(text), options)
	require.NoError(t, err)
	require.Empty(t, report.Unreadable)
	return report
}

func repaired(t *testing.T, text string, options check.Options) *check.Repaired {
	t.Helper()
	result, err := check.Repair(t.Context(), "k.s", []byte(text), check.RepairOptions{Options: options})
	require.NoError(t, err)
	require.NoError(t, result.Declined)
	return result
}

// ours returns the findings that come from this package.
func ours(report *check.Report) []check.Finding {
	return lo.Filter(report.Findings, func(f check.Finding, _ int) bool {
		return strings.HasPrefix(f.Rule.ID, "race/") || f.Rule.ID == "waitcnt/lds-load" || f.Rule.ID == "kernel/lds-size"
	})
}

// verdict sums a report up, as in "error missing-barrier, 1 undecided".
func verdict(report *check.Report) string {
	parts := lo.Map(ours(report), func(f check.Finding, _ int) string {
		_, name, _ := strings.Cut(f.Rule.ID, "/")
		return f.Severity.String() + " " + name
	})
	if left := report.LDSAccesses - report.LDSDecided; left > 0 {
		parts = append(parts, fmt.Sprint(left, " undecided"))
	}
	return strings.Join(parts, ", ")
}

func isError(f check.Finding) bool { return f.Severity == diag.SeverityError }
