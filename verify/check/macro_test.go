package check_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/verify/check"
)

// macros has 19 lines.
const macros = `.macro add d, s
  v_add_f32 \d, \s, v9
.endm
.macro prefetch_and_add d, s
  global_load_dword v20, v[2:3], off
  add \d, \s
.endm
.macro pick
  s_mov_b32 s9, 0
  v_readlane_b32 s5, v1, s4
.endm
.macro whole
  v_readfirstlane_b32 s4, v0
  v_readlane_b32 s5, v1, s4
.endm
.macro wait_and_add d, s
  s_waitcnt vmcnt(1)
  add \d, \s
.endm
`

const load = "global_load_dword v1, v[2:3], off\n"

func TestAFindingAndItsCureBelongToTheCall(t *testing.T) {
	for _, c := range []struct{ before, call, cure string }{
		{load, "add v4, v1", "s_waitcnt vmcnt(0)"},
		{load, "prefetch_and_add v4, v1", "s_waitcnt vmcnt(0)"},
		{load, "wait_and_add v4, v1", "s_waitcnt vmcnt(0)"},
		{"v_readfirstlane_b32 s4, v0\n", "pick", "s_nop 2"},
	} {
		text := macros + c.before + c.call + "\n"
		findings := checked(t, text, on("gfx900")).Findings
		require.Len(t, findings, 1, c.call)
		assert.Equal(t, 21, findings[0].At.Line, c.call)
		assert.Less(t, findings[0].At.InMacro.Line, 20, c.call)
		assert.Equal(t, "insert `"+c.cure+"` before line 21", findings[0].Cure, c.call)

		repaired := lo.Must(check.Repair(t.Context(), "k.s", []byte(text), check.RepairOptions{Options: on("gfx900")}))
		assert.Equal(t, macros+c.before+c.cure+"\n"+c.call+"\n", string(repaired.Data))
		assert.True(t, repaired.IsClean(), c.call)
	}
}

func TestACureThatHasToBeInTheMacroIsAdvice(t *testing.T) {
	repaired := lo.Must(check.Repair(t.Context(), "k.s", []byte(macros+"whole\n"), check.RepairOptions{Options: on("gfx900")}))
	require.Error(t, repaired.Declined)
	assert.Nil(t, repaired.Data)
	assert.Equal(t, []string{"20 hazard/lane-select"}, places(repaired.Report))
	assert.Equal(t, "insert `s_nop 3` before k.s:14, in the macro that line 20 calls", repaired.Findings[0].Cure)
	assert.Empty(t, repaired.Findings[0].Insert)
}

func TestARepetitionIsNoCall(t *testing.T) {
	assert.Equal(t, []string{"3 hazard/lane-select"}, places(checked(t, ".rept 1\n"+laneSelect+".endr\n", on("gfx900"))))
	assert.Equal(t, []string{"21 hazard/lane-select"}, places(checked(t, macros+".IRP x, 1\nwhole\n.endr\n", on("gfx900"))))
}

func TestARepeatedFaultIsOneFinding(t *testing.T) {
	report := checked(t, ".rept 3\n"+laneSelect+".endr\n", on("gfx900"))
	assert.Equal(t, []string{"3 hazard/lane-select"}, places(report))
	assert.Equal(t, 1, report.Errors)
	assert.Len(t, checked(t, macros+"whole\nwhole\n", on("gfx900")).Findings, 2, "each call has its own")
}

func TestABaselineKnowsTheCall(t *testing.T) {
	opts := on("gfx900")
	opts.RecordBaseline = true
	opts.Baseline, opts.RecordBaseline = checked(t, macros+load+"add v4, v1\n", opts).Baseline, false

	edited := strings.Replace(macros, "v_add_f32", "v_mul_f32", 1)
	assert.Empty(t, places(checked(t, edited+load+"add v4, v1\n", opts)), "the macro may change")
	assert.Equal(t, []string{"21 waitcnt/read"}, places(checked(t, macros+load+"prefetch_and_add v4, v1\n", opts)), "another call is new")
}
