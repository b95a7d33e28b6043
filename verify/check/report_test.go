package check_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check"
)

func finding(rule string, severity diag.Severity, consumer, message string) check.Finding {
	label := func(line int, mnemonic, note string) check.Label {
		location := diag.Location{File: "my kernel.s", Line: line, Column: 2, Text: "\t" + mnemonic + " v1, -v1, v10 ; v1"}
		return check.Label{Location: location, Mnemonic: mnemonic, Operand: "v1", Note: note}
	}
	return check.Finding{
		Rule: lo.Must(check.Rules(rule))[0], Severity: severity, Function: "k", Message: message,
		Cure: "insert `s_nop 0` before line 10", Insert: []string{"s_nop 0"},
		Related: []check.Label{label(9, "v_rcp_f32", "written here")}, At: label(10, consumer, "read here"),
	}
}

func printed(t *testing.T, style check.Style, findings ...check.Finding) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, (&check.Report{Findings: findings}).Write(&text, style))
	return text.String()
}

func marks(text string) []string { return regexp.MustCompile(`#\w+`).FindAllString(text, -1) }

func TestTextShowsCauseAndCure(t *testing.T) {
	assert.Contains(t, printed(t, check.Style{}, finding("trans-use", diag.SeverityError, "v_mul_f32", "too early")), `my kernel.s:10:2: error: too early [hazard/trans-use]
   9 |   v_rcp_f32 v1, -v1, v10 ; v1
     |             -- written here
  10 |   v_mul_f32 v1, -v1, v10 ; v1
     |                  ^^ read here
  fix: insert `+"`s_nop 0` before line 10")
}

func TestTextGroupsByPatternGravestFirst(t *testing.T) {
	findings := []check.Finding{finding("trans-use", diag.SeverityWarning, "v_add_f32", "#w"), finding("trans-use", diag.SeverityError, "v_sub_f32", "#rare")}
	for i := range 7 {
		findings = append(findings, finding("trans-use", diag.SeverityError, "v_mul_f32", fmt.Sprint("#", i)))
	}
	findings[7].Function = "other"

	text := printed(t, check.Style{}, findings...)
	assert.Equal(t, []string{"#0", "#1", "#5", "#rare", "#w"}, marks(text))
	assert.Contains(t, text, "and 4 more like this, 7 in all")
	assert.Regexp(t, `7 errors +hazard/trans-use +v_rcp_f32 -> v_mul_f32 .*1 more function\n1 error .*\n1 warning .*\n\n4 more findings not shown; --all`, text)

	assert.Len(t, marks(printed(t, check.Style{All: true}, findings...)), 9)
	assert.Equal(t, []string{"#rare", "#0"}, marks(printed(t, check.Style{MaxFindings: 2}, findings...)))

	var report struct {
		Findings []json.RawMessage
		Summary  struct{ Patterns []json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(printed(t, check.Style{Format: check.JSON}, findings...)), &report))
	assert.Len(t, report.Findings, 9)
	assert.JSONEq(t, `{"rule": "hazard/trans-use", "producer": "v_rcp_f32", "consumer": "v_mul_f32", "count": 7}`, string(report.Summary.Patterns[0]))
}

func TestTextStaysShortAndHidesNoRule(t *testing.T) {
	common := finding("trans-use", diag.SeverityError, "", "common")
	findings := lo.Times(10_000, func(i int) check.Finding {
		common.At.Mnemonic = fmt.Sprint("v_op", i%2000)
		return common
	})
	text := printed(t, check.Style{}, append(findings, finding("lane-select", diag.SeverityWarning, "v_readlane_b32", "#rare"))...)
	assert.Less(t, strings.Count(text, "\n"), 3000)
	assert.Equal(t, []string{"#rare"}, marks(text))
	assert.Regexp(t, `8005 errors +hazard/trans-use +1601 more patterns`, text)
}

func TestNamesStayText(t *testing.T) {
	const name = "a\x1b[2J\x7f\u009b\u202e\u2066\U000e0041é"
	f := finding("trans-use", diag.SeverityError, name, name)
	f.Function, f.At.File, f.At.Note, f.Cure = name, name, name, name
	for _, format := range []check.Format{check.Text, check.JSON, check.SARIF} {
		text := printed(t, check.Style{Format: format}, f, f, f, f, f, f)
		assert.NotRegexp(t, `[\x1b\x7f-\x{9f}\p{Cf}]`, text, format)
		assert.Contains(t, text, "é", format)
	}
	var report struct{ Findings []struct{ Function string } }
	require.NoError(t, json.Unmarshal([]byte(printed(t, check.Style{Format: check.JSON}, f)), &report))
	assert.Equal(t, name, report.Findings[0].Function)
}

type (
	sarifText struct{ Text string }
	sarifRun  struct {
		Tool struct {
			Driver struct {
				Rules []struct {
					ID                                      string
					ShortDescription, FullDescription, Help sarifText
				}
			}
		}
		Results     []sarifResult
		Invocations []struct {
			ExecutionSuccessful        bool
			ToolExecutionNotifications []sarifResult
		}
	}
	sarifResult struct {
		RuleID, Level string
		RuleIndex     int
		Message       sarifText
		Locations     []struct {
			PhysicalLocation struct {
				ArtifactLocation struct{ URI string }
				Region           sarifRegion
			}
		}
		PartialFingerprints struct{ PrimaryLocationLineHash string }
		Fixes               []json.RawMessage
	}
	sarifRegion struct{ StartLine, StartColumn, EndLine, EndColumn int }
)

func sarif(t *testing.T, report check.Report) sarifRun {
	t.Helper()
	var text strings.Builder
	require.NoError(t, report.Write(&text, check.Style{Format: check.SARIF}))
	var log struct{ Runs []sarifRun }
	require.NoError(t, json.Unmarshal([]byte(text.String()), &log))
	return log.Runs[0]
}

func TestSARIFHasWhatGitHubRequires(t *testing.T) {
	inText := finding("trans-use", diag.SeverityError, "v_mul_f32", "v[0:1] is read")
	moved, inBinary := inText, inText
	moved.At.Line = 50
	inBinary.Severity, inBinary.At.Location = diag.SeverityUnchecked, diag.Location{File: "k.o", HasAddress: true}
	run := sarif(t, check.Report{Findings: []check.Finding{inText, moved, inBinary}, Unreadable: []error{errors.New("no code")}})

	assert.Equal(t, sarif(t, check.Report{}).Tool, run.Tool, "the rules depend on the findings")
	for _, rule := range run.Tool.Driver.Rules {
		assert.NotContains(t, []string{rule.ShortDescription.Text, rule.FullDescription.Text, rule.Help.Text}, "", rule.ID)
		assert.LessOrEqual(t, len(rule.FullDescription.Text), 1024, rule.ID)
	}
	first, binary := run.Results[0], run.Results[2]
	assert.Equal(t, first.RuleID, run.Tool.Driver.Rules[first.RuleIndex].ID)
	assert.Equal(t, "v\\[0:1\\] is read. Fix: insert `s_nop 0` before line 10", first.Message.Text)
	assert.Equal(t, "my%20kernel.s", first.Locations[0].PhysicalLocation.ArtifactLocation.URI)
	assert.Equal(t, sarifRegion{10, 2, 10, 24}, first.Locations[0].PhysicalLocation.Region)
	assert.Len(t, first.Fixes, 1)
	assert.Equal(t, sarifRegion{1, 1, 1, 1}, binary.Locations[0].PhysicalLocation.Region)
	assert.Equal(t, "error", binary.Level)
	assert.False(t, run.Invocations[0].ExecutionSuccessful)

	assert.NotEqual(t, first.PartialFingerprints, run.Results[1].PartialFingerprints)
	assert.Equal(t, first.PartialFingerprints, sarif(t, check.Report{Findings: []check.Finding{moved}}).Results[0].PartialFingerprints)
}

func TestSARIFKeepsTheGravestUnderGitHubsCap(t *testing.T) {
	warning := check.Finding{Rule: lo.Must(check.Rules())[0], Severity: diag.SeverityWarning}
	findings := lo.Times(25_001, func(int) check.Finding { return warning })
	findings[25_000].Severity = diag.SeverityError
	run := sarif(t, check.Report{Findings: findings})
	require.Len(t, run.Results, 25_000)
	assert.Equal(t, "error", run.Results[24_999].Level)
	assert.Contains(t, run.Invocations[0].ToolExecutionNotifications[0].Message.Text, "1 more finding left out")
}
