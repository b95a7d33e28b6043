package verify_test

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify"
)

func checkText(t *testing.T, processor string, isMIR bool, text string) []diag.Finding {
	t.Helper()
	if !isMIR {
		return check(readAssembly(t, processor, amdgputest.File{Data: []byte(text)}))
	}
	f, err := mir.ParseBody(amdgputest.Target(t, processor), text)
	require.NoError(t, err)
	return verify.Check(f)
}

func ruleIDs(findings []diag.Finding) []string {
	return lo.Map(findings, func(f diag.Finding, _ int) string { return f.Rule.ID })
}

func TestEachExampleBreaksItsRuleAlone(t *testing.T) {
	for _, rule := range verify.Rules() {
		t.Run(rule.ID, func(t *testing.T) {
			example := rule.Example
			findings := checkText(t, example.Processor, example.IsMIR, example.Bad)
			require.Equal(t, []string{rule.ID}, ruleIDs(findings))
			assert.NotEmpty(t, findings[0].Cure)
			assert.NotContains(t, findings[0].Message+findings[0].Cure, "%!")
			t.Logf("%s\n\t%s", findings[0].Message, findings[0].Cure)
			if example.Good != "" { // nothing mends an incomplete target
				assert.Empty(t, ruleIDs(checkText(t, example.Processor, example.IsMIR, example.Good)))
			}
		})
	}
}
