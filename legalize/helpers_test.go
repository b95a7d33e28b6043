package legalize_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/emu"
)

func parse(t testing.TB, target *amdgpu.Target, body string) *amdgpu.Function {
	t.Helper()
	f, err := mir.ParseBody(target, body)
	require.NoError(t, err, body)
	return f
}

// format returns a function's instructions, one a line.
func format(f *amdgpu.Function) string {
	var lines []string
	for _, b := range f.Blocks {
		for i := range b.Insts {
			lines = append(lines, mir.Format(f, &b.Insts[i]))
		}
	}
	return strings.Join(lines, "\n")
}

// legalizeAndCheck legalizes a function, and checks that the result is legal and that a second run leaves it alone.
func legalizeAndCheck(t testing.TB, f *amdgpu.Function, opts legalize.Options) legalize.Stats {
	t.Helper()
	stats, err := legalize.Function(f, opts)
	require.NoError(t, err, f.Name)
	for _, finding := range verify.Check(f) {
		if finding.Rule.ID != "verify/incomplete-target" { // that is about the processor, and not the code
			t.Errorf("%s: %s: %s", f.Name, finding.Rule.ID, finding.Message)
		}
	}
	once := f.Clone()
	again, err := legalize.Function(f, opts)
	require.NoError(t, err, f.Name)
	assert.Zero(t, again, f.Name)
	assert.True(t, sameCode(once, f), "a second run changed %s", f.Name)
	return stats
}

// requireSameValues runs a function before and after, and compares each lane.
func requireSameValues(t testing.TB, before, after *amdgpu.Function, opts emu.Options) {
	t.Helper()
	report, err := emu.Compare(before, after, opts)
	if err != nil || report.Difference != nil || report.Values == 0 {
		t.Fatalf("compared %d values: %v %v\n%s\nbecame\n%s", report.Values, err, report.Difference, format(before), format(after))
	}
}
