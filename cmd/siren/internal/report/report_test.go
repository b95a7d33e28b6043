package report_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/cmd/siren/internal/report"
)

func label(line int, text, operand, note string) report.Label {
	column := 1 + len(text) - len(strings.TrimLeft(text, " \t"))
	return report.Label{Location: diag.Location{File: "my kernel.s", Line: line, Column: column, Text: text}, Operand: operand, Note: note}
}

func hazard() *report.Finding {
	return &report.Finding{
		Rule:     &diag.Rule{ID: "hazard/trans-use", Why: "It takes longer.", Targets: "gfx942", Source: "a manual"},
		Severity: diag.SeverityError, Function: "k", Message: "v[0:1] read too early",
		Cure: "insert `s_nop 0` before this instruction", Insert: []string{"s_nop 0"},
		Related: []report.Label{label(9, "\tv_rcp_f32 v1, v1", "v1", "written here")},
		At:      label(10, "\tv_mul_f32 v1, -v1, v10 ; v1", "v1", "read here"),
	}
}

func Example() {
	r := report.NewText(os.Stdout, false)
	r.Files, r.Functions, r.Insts = 1, 1, 2
	r.Add(hazard())
	fmt.Println(r.Close())
	// Output:
	// my kernel.s:10:2: error: v[0:1] read too early [hazard/trans-use]
	//    9 |   v_rcp_f32 v1, v1
	//      |             -- written here
	//   10 |   v_mul_f32 v1, -v1, v10 ; v1
	//      |                  ^^ read here
	//   fix: insert `s_nop 0` before line 10
	//
	// 1 error (2 instructions, 1 function, 1 file)
	// <nil>
}

func TestManyFindingsAreGroupedByRuleAndFunction(t *testing.T) {
	var text strings.Builder
	r := report.NewText(&text, false)
	r.Files, r.Limit = 1, 1
	for i := range 7 {
		f := hazard()
		f.Function = fmt.Sprint("k", i%2)
		r.Add(f)
	}
	require.NoError(t, r.Close())
	assert.Regexp(t, `6 more findings not shown\n\nhazard/trans-use +7\n +4 +in k0 of my kernel.s\n +3 +in k1`, text.String())
}

func TestALimitKeepsTheGravestFindingsInTheirOrder(t *testing.T) {
	var text strings.Builder
	r := report.NewText(&text, false)
	r.Limit = 3
	for i, severity := range []diag.Severity{diag.SeverityNote, diag.SeverityWarning, diag.SeverityError, diag.SeverityWarning, diag.SeverityError} {
		f := hazard()
		f.Severity, f.Message = severity, fmt.Sprint("#", i)
		r.Add(f)
	}
	require.NoError(t, r.Close())
	assert.Equal(t, []string{"#1", "#2", "#4"}, regexp.MustCompile(`#\d`).FindAllString(text.String(), -1))
}

// The expected log validates against the OASIS schema of SARIF 2.1.0; validate it again after changing it.
func TestSARIF(t *testing.T) {
	var text bytes.Buffer
	r := report.NewSARIF(&text, "v1")
	r.Unreadable = []error{errors.New("no code"), &diag.Error{Location: diag.Location{File: "/a.s", Line: 2}, Cause: "typo"}}
	inBinary := hazard()
	inBinary.Severity, inBinary.At.Location = diag.SeverityUnchecked, diag.Location{File: "k.o", HasAddress: true}
	r.Add(hazard())
	r.Add(inBinary)
	require.NoError(t, r.Close())

	want, err := os.ReadFile("testdata/report.sarif")
	require.NoError(t, err)
	assert.JSONEq(t, string(want), text.String())
}
