package verify_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify"
)

func check(m *amdgpu.Module) []diag.Finding {
	findings := slices.Clone(m.Findings)
	for _, f := range m.Functions {
		findings = append(findings, verify.Check(f)...)
	}
	return findings
}

// describe gives the first few findings with their lines.
func describe(m *amdgpu.Module, findings []diag.Finding) []string {
	return lo.Map(lo.Slice(findings, 0, 10), func(finding diag.Finding, _ int) string {
		at := m.Locator.Locate(finding.At.Pos)
		return fmt.Sprintf("%s: %s: %s [%s]: %s", at, finding.Severity, finding.Message, finding.Rule.ID, at.Text)
	})
}

func readMIR(tb testing.TB, processor string, file amdgputest.File) *amdgpu.Module {
	tb.Helper()
	read, err := mir.Read(file.Data, mir.Options{Name: file.Name, Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(tb, err)
	return &read.Module
}

func TestAllocatedMIRIsLegal(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		for _, stage := range []amdgputest.Stage{amdgputest.Allocated, amdgputest.Final} {
			for _, file := range amdgputest.Corpus(t, processor, stage) {
				m := readMIR(t, processor, file)
				assert.Empty(t, describe(m, check(m)))
			}
		}
	}
}

func TestSelectedMIRHasOnlyIllegalCopies(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		copies := 0
		for _, file := range amdgputest.Corpus(t, processor, amdgputest.Selected) {
			m := readMIR(t, processor, file)
			illegalCopies, others := lo.FilterReject(check(m), func(f diag.Finding, _ int) bool { return f.Rule.ID == "verify/vgpr-to-sgpr" })
			assert.Empty(t, describe(m, lo.Reject(others, func(f diag.Finding, _ int) bool {
				// See testdata/llvm-faults/gfx12-shift-constant-bus.mir.
				return f.Rule.ID == "verify/constant-bus" && strings.Contains(m.Locator.Locate(f.At.Pos).Text, "V_LSHLREV_B64_pseudo")
			})))
			copies += len(illegalCopies)
		}
		assert.Positive(t, copies, processor)
	}
}
