package hazard_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard"
)

func TestEveryRowNamesItsEvidence(t *testing.T) {
	for _, rule := range hazard.Rules() {
		for _, row := range rule.Rows() {
			assert.NotContains(t, []string{row.Case, row.Targets, row.For}, "", rule.ID)
			assert.Equal(t, row.Basis != diag.Established, row.Against != "", "%s: %s", rule.ID, row.Case)
		}
	}
}

// disputes has a breach of each disputed row, and a processor or a variant that the evidence does not cover.
var disputes = []struct{ rule, processor, code, otherProcessor, otherCode string }{
	{"hazard/sgpr-valu", "gfx942", "v_cmp_eq_u32 vcc, v0, v1 | v_cndmask_b32 v2, v3, v4, vcc", "", "v_cmp_eq_u32 vcc, v0, v1 | v_and_b32 v2, vcc_lo, v4"},
	{"hazard/sgpr-valu", "gfx950", "v_add_co_u32 v0, s[4:5], v2, v4 | v_addc_co_u32 v1, vcc, v3, v5, s[4:5]", "", ""},
	{"hazard/partial-result", "gfx942", "v_pk_add_f16 v1, v2, v3 | v_not_b32 v4, v1", "", ""},
	{"hazard/m0-use", "gfx942", "s_mov_b32 m0, 0 | buffer_load_dword v1, s[4:7], 0 offen lds", "gfx90a", ""},
	{"hazard/dpp-vgpr", "gfx803", "v_mov_b32 v1, 0 | v_add_f32_dpp v4, v2, v1 row_shr:1", "", "v_mov_b32 v1, 0 | v_add_f32_dpp v4, v1, v2 row_shr:1"},
	{"hazard/vmem-sgpr", "gfx90a", "v_cmpx_eq_u32 vcc, v0, v1 | buffer_load_dword v1, off, s[4:7], 0", "gfx900", ""},
	{"hazard/store-data", "gfx900:xnack-", "global_store_dwordx4 v[0:1], v[4:7], off | ds_read_b32 v4, v0", "", ""},
	{"hazard/accvgpr-read", "gfx908", "v_accvgpr_read_b32 v7, a0 | ds_write_b128 v0, v[4:7]", "", "v_accvgpr_read_b32 v0, a0 | ds_write_b128 v0, v[4:7]"},
	{"hazard/exec-mfma", "gfx942", "v_cmpx_eq_u32 vcc, v0, v1 | s_mov_b64 exec, -1 | MFMA", "", "v_cmpx_eq_u32 vcc, v0, v1 | s_mov_b32 exec_lo, -1 | MFMA"},
	{"hazard/partial-vcc", "gfx900", "s_mov_b32 vcc_lo, s4 | s_mov_b32 vcc_hi, 0 | s_cbranch_vccz end | end:", "gfx700", ""},
	{
		"hazard/sgpr-reread", "gfx1201", "v_not_b32 v1, s4 | s_mov_b32 s4, 0 | global_store_b32 v[2:3], v0, off | v_not_b32 v2, s4",
		"", "v_not_b32 v1, s4 | s_mov_b32 s4, 0 | ds_store_b32 v2, v0 | v_not_b32 v2, s4",
	},
	{
		"hazard/mask-write", "gfx1100/64", "v_cndmask_b32 v1, v2, v3, vcc | v_not_b32 v1, s4 | s_mov_b64 vcc, 0 | s_not_b32 s0, vcc_lo",
		"", "v_cndmask_b32 v1, v2, v3, vcc | v_not_b32 v1, v4 | s_mov_b64 vcc, 0 | s_not_b32 s0, vcc_lo",
	},
	{"waitcnt/flat-address", "gfx803", "flat_load_dword v1, v[2:3] | s_waitcnt vmcnt(0) | v_not_b32 v1, v1", "", ""},
	{"waitcnt/overwrite", "gfx900", "global_load_dword v1, v[2:3], off | s_andn2_b64 exec, s[4:5], exec | v_mov_b32 v1, 0", "gfx1100/64", ""},
	{
		"waitcnt/overwrite", "gfx900", "s_and_saveexec_b64 s[4:5], vcc | ds_read_b32 v1, v2 | s_xor_b64 exec, exec, s[4:5] | v_mov_b32 v1, 0",
		"", "s_and_saveexec_b64 s[4:5], vcc | ds_read_b32 v1, v2 | s_xor_b64 exec, exec, s[6:7] | v_mov_b32 v1, 0",
	},
	{
		"waitcnt/read", "gfx900", "ds_read_b32 v1, v2 | s_not_b64 exec, exec | v_not_b32 v3, v1",
		"", "ds_read_b32 v1, v2 | s_not_b64 exec, exec | v_readlane_b32 s0, v1, 0",
	},
	{
		"waitcnt/read", "gfx900", "ds_read_b32 v1, v2 | s_not_b64 exec, exec | s_and_b64 exec, exec, s[4:5] | v_not_b32 v3, v1",
		"", "ds_read_b32 v1, v2 | s_not_b64 exec, exec | s_or_b64 exec, exec, s[4:5] | v_not_b32 v3, v1",
	},
}

func functionOn(t *testing.T, processor, code string) *amdgpu.Function {
	id, isWide := strings.CutSuffix(processor, "/64")
	return read(t, "k.s", []byte(program(code)), amdgpu.TargetChoice{ID: id, WaveSize: lo.Ternary(isWide, 64, 0)}).Functions[0]
}

func TestDisputedRowsAreCountedAndCured(t *testing.T) {
	for _, c := range disputes {
		t.Run(c.rule, func(t *testing.T) {
			f := functionOn(t, c.processor, c.code)
			findings := hazard.Check(f, hazard.Options{})
			require.Equal(t, []string{c.rule}, ruleIDs(findings))
			assert.True(t, findings[0].IsDisputed && findings[0].Severity == diag.SeverityNote)
			assert.NotEmpty(t, withSeverity(diag.SeverityError, hazard.Check(f, hazard.Options{Profile: diag.Strict})))

			row, isListed := lo.Find(findings[0].Rule.Rows(), func(r diag.Row) bool { return r.Basis.IsDisputed() })
			require.True(t, isListed)
			assert.Equal(t, row.Basis == diag.Disputed, len(withSeverity(diag.SeverityError, hazard.Check(f, likeLLVM))) > 0)

			assert.Zero(t, lo.Must(hazard.Repair(f, hazard.Options{SparesDisputed: true})).Edits)
			assert.Empty(t, lo.Must(hazard.Repair(f, hazard.Options{})).Remaining)

			if c.otherProcessor+c.otherCode != "" {
				other := hazard.Check(functionOn(t, cmp.Or(c.otherProcessor, c.processor), cmp.Or(c.otherCode, c.code)), hazard.Options{})
				require.Equal(t, []string{c.rule}, ruleIDs(other))
				assert.False(t, other[0].IsDisputed)
			}
		})
	}
}

func TestADisputedFindingHidesNoOther(t *testing.T) {
	findings := hazard.Check(functionOn(t, "gfx942", "v_cmp_eq_u32 vcc, v0, v1 | v_cndmask_b32 v2, v3, v4, vcc | v_and_b32 v5, vcc_lo, v4"), hazard.Options{})
	assert.Equal(t, []bool{true, false}, lo.Map(findings, func(f diag.Finding, _ int) bool { return f.IsDisputed }))
}

func TestAScalarRewriteEndsAVectorWrite(t *testing.T) {
	for between, isHazard := range map[string]bool{
		"s_and_b64 s[4:5], s[4:5], exec":     false,
		"s_not_b32 s4, s4":                   false,
		"s_mov_b32 s6, s4 | s_mov_b32 s4, 0": false,
		"s_not_b32 s5, s5":                   true,
		"s_mov_b32 s4, 0":                    true,
		"s_mov_b32 s6, s4":                   true,
	} {
		f := functionOn(t, "gfx900", "v_cmp_eq_u32 s[4:5], v0, v1 | "+between+" | buffer_load_dword v1, off, s[8:11], s4")
		assert.Equal(t, isHazard, len(hazard.Check(f, hazard.Options{})) > 0, between)
		assert.Len(t, hazard.Check(f, likeLLVM), 1, between)
	}
}

func TestAFindingShowsTheReadThatArmsIt(t *testing.T) {
	for processor, read := range map[string]string{"gfx1100/64": "v_cndmask_b32 v1, v2, v3, s[4:5]", "gfx1201": "v_not_b32 v1, s5"} {
		f := functionOn(t, processor, read+" | s_branch next | next: | s_mov_b32 s4, 0 | s_not_b32 s0, s4")
		findings := hazard.Check(f, hazard.Options{})
		require.Len(t, findings, 1)
		assert.Equal(t, f.Blocks[0].Insts[0].Pos, lo.LastOrEmpty(findings[0].Related).Pos, processor)
	}
}

func TestLLVMsAttributesForScalarHazards(t *testing.T) {
	const body = `
---
name: f
body: |
  bb.0:
    $sgpr1 = S_MOV_B32 0
    $sgpr2 = S_MOV_B32 $sgpr1
    S_ENDPGM 0
...
`
	for attribute, want := range map[string][2]int{
		`"amdgpu-sgpr-hazard-wait"="1"`:      {1, 1},
		`"amdgpu-sgpr-hazard-wait"="0"`:      {1, 0},
		`"amdgpu-sgpr-hazard-boundary-cull"`: {0, 0},
	} {
		text := "--- |\n  define void @f() #0 { ret void }\n  attributes #0 = { " + attribute + " }\n..." + body
		s := read(t, "f.mir", []byte(text), amdgpu.TargetChoice{ID: "gfx1200"})
		assert.Equal(t, want, [2]int{len(s.errors(hazard.Options{})), len(s.errors(likeLLVM))}, attribute)
	}
}
