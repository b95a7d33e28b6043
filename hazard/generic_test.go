package hazard_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard"
)

func TestGenericTargetsHaveTheRulesOfTheirMembers(t *testing.T) {
	for generic, members := range map[string]string{
		"gfx9-generic":    "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
		"gfx9-4-generic":  "gfx942 gfx950",
		"gfx10-1-generic": "gfx1010 gfx1011 gfx1012 gfx1013",
		"gfx10-3-generic": "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
		"gfx11-generic":   "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1154",
		"gfx11-7-generic": "gfx1170 gfx1171 gfx1172",
		"gfx12-5-generic": "gfx1250 gfx1251",
		"gfx12-generic":   "gfx1200 gfx1201",
	} {
		t.Run(generic, func(t *testing.T) {
			g, opts := newGenerator(amdgputest.Target(t, generic), seed()), hazard.Options{Profile: diag.Strict}
			for range 150 {
				f := g.program(1, 12)
				f.Kind = amdgpu.Shader
				result, err := hazard.Repair(f, opts)
				require.NoError(t, err)
				require.Equal(t, generic, f.Target.Processor())
				for _, member := range strings.Fields(members) {
					f.Target = amdgputest.Target(t, member)
					require.Subset(t, ruleIDs(result.Remaining), ruleIDs(hazard.Check(f, opts)), "%s\n%s", member, dump{f})
				}
			}
		})
	}
}

func ruleIDs(findings []diag.Finding) []string {
	return lo.Map(findings, func(f diag.Finding, _ int) string { return f.Rule.ID })
}

func TestLLVMPadsAGenericTargetAsItsOldestMember(t *testing.T) {
	code := assemble(t, "gfx9-4-generic:xnack-", program("MFMA | s_nop 6 | v_mov_b32 v0, v20"))
	assert.Empty(t, code.check(hazard.Options{Profile: diag.LLVM22}))
	findings := code.check(hazard.Options{})
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].Message, "gfx950 needs 8")
}
