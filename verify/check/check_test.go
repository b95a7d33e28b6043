package check_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/check"
)

func on(targets ...string) check.Options { return check.Options{Targets: targets} }

func checked(t *testing.T, text string, opts check.Options) *check.Report {
	t.Helper()
	report, err := check.Bytes(t.Context(), "k.s", []byte(text), opts)
	require.NoError(t, err)
	require.Empty(t, report.Unreadable)
	return report
}

// places lists findings as "LINE RULE".
func places(r *check.Report) []string {
	return lo.Map(r.Findings, func(f check.Finding, _ int) string { return fmt.Sprint(f.At.Line, " ", f.Rule.ID) })
}

// built returns code as a compiler would have it, without positions.
func built(t *testing.T, processor, text string) *amdgpu.Function {
	t.Helper()
	file, err := asm.Read(text, asm.Options{Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(t, err)
	for _, b := range file.Functions[0].Blocks {
		for i := range b.Insts {
			b.Insts[i].Pos = 0
		}
	}
	return file.Functions[0]
}

func TestNoEntryPointCallsUncheckedCodeClean(t *testing.T) {
	for _, text := range []string{"s_nop 0\n.long 0xffffffff\ns_endpgm\n", "s_load_dwordx2 s[4:5], s[0:1], 0\ns_waitcnt 0\ns_setpc_b64 s[4:5]\ns_endpgm\n"} {
		path, ctx, opts := filepath.Join(t.TempDir(), "k.s"), t.Context(), on("gfx900")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		for name, report := range map[string]*check.Report{
			"Paths":          lo.Must(check.Paths(ctx, []string{path}, opts)),
			"Stream":         lo.Must(check.Stream(ctx, io.Discard, check.Style{}, []string{path}, opts)),
			"Bytes":          checked(t, text, opts),
			"Function":       lo.Must(check.Function(ctx, built(t, "gfx900", text), opts)),
			"Repair":         lo.Must(check.Repair(ctx, path, []byte(text), check.RepairOptions{Options: opts})).Report,
			"RepairFunction": lo.Must(check.RepairFunction(ctx, built(t, "gfx900", text), opts)).Report,
		} {
			assert.False(t, report.IsClean(), name)
			assert.Equal(t, 1, report.Unchecked, name)
		}
	}
	_, err := check.Paths(t.Context(), nil, on("gfx900"))
	require.ErrorContains(t, err, "at least one file")
	assert.False(t, lo.Must(check.Bytes(t.Context(), "k.s", nil, check.Options{})).IsClean(), "an empty input")
}

func TestBuiltCodeKeepsEveryFinding(t *testing.T) {
	f := built(t, "gfx9-4-generic", strings.Repeat("v_rcp_f32 v1, v0\nv_mul_f32 v2, v1, v1\n", 5))
	report := lo.Must(check.Function(t.Context(), f, check.Options{}))
	assert.Len(t, lo.UniqBy(report.Findings, func(f check.Finding) *amdgpu.Inst { return f.Inst }), 5)

	var text strings.Builder
	require.NoError(t, report.Write(&text, check.Style{}))
	assert.Regexp(t, `(?s)v_rcp_f32.*written here.*v_mul_f32.*read here`, text.String())
}

func TestWrongOptionsAreRefused(t *testing.T) {
	for want, opts := range map[string]check.Options{
		"gfx9420":    on("gfx9420"),
		"32 or 64":   {WaveSize: 16},
		"lane-selct": {Disable: []string{"lane-selct"}},
		"work-items": {Launch: pass.Launch{Workgroup: [3]int{64, 64, 1}}},
		"LDS":        {Launch: pass.Launch{LDS: -1, HasLDS: true}},
	} {
		_, err := check.Bytes(t.Context(), "k.s", []byte(laneSelect), opts)
		require.ErrorContains(t, err, want)
	}
	_, err := check.Function(t.Context(), &amdgpu.Function{}, check.Options{})
	require.ErrorIs(t, err, amdgpu.ErrNoTarget)
	assert.ErrorContains(t, new(check.Report).Write(io.Discard, check.Style{Format: "xml"}), "xml")
}

func TestCancellingGivesNoReport(t *testing.T) {
	folder := t.TempDir()
	for i := range 8*runtime.GOMAXPROCS(0) + 2 {
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".s")), []byte(laneSelect), 0o600))
	}
	ctx, cancel := context.WithCancel(t.Context())
	opts := on("gfx900")
	opts.Progress = func(done, total int64) {
		assert.Less(t, done, total, "the run went on")
		cancel()
	}
	report, err := check.Paths(ctx, []string{folder}, opts)
	require.ErrorIs(t, err, context.Canceled)
	assert.Nil(t, report)

	_, err = check.Repair(ctx, "k.s", []byte(laneSelect), check.RepairOptions{Options: opts})
	assert.ErrorIs(t, err, context.Canceled)
}

type fullDisk struct{}

var errFull = errors.New("no space")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestStreamEndsWithItsWriter(t *testing.T) {
	_, err := check.Stream(t.Context(), fullDisk{}, check.Style{Format: check.JSON}, []string{"../../testdata/examples/gemm.s"}, check.Options{})
	assert.ErrorIs(t, err, errFull)
}

func TestConcurrentChecksShareABaseline(t *testing.T) {
	opts := on("gfx900")
	opts.RecordBaseline = true
	opts.Baseline, opts.RecordBaseline = checked(t, laneSelect, opts).Baseline, false
	var checks sync.WaitGroup
	for range 4 {
		checks.Go(func() {
			report := lo.Must(check.Bytes(t.Context(), "k.s", []byte(laneSelect+laneSelect), opts))
			assert.Equal(t, []string{"4 hazard/lane-select"}, places(report))
		})
	}
	checks.Wait()
}

func TestIgnoresAreNeverSwallowed(t *testing.T) {
	const fault, unknown, unused = "v_add_f32 v0, s0, s1", "1 verify/unknown-ignore", "1 verify/unused-ignore"
	for text, want := range map[string][]string{
		fault + " ; siren:ignore constant-bus -- why":          {},
		"// siren:ignore verify\n.L:\n" + fault:                {},
		"s_nop 0 ; siren:ignore waitcnt, unused-ignore":        {},
		"s_nop 0 ; siren ignores nothing; the siren is loud":   {},
		fault + " /* siren:ignore lane-select */":              {"1 verify/constant-bus", unused},
		fault + " ; siren:ignore constant-bus, lane-select":    {unused},
		"s_nop 0 ; siren:ignore *":                             {unused},
		"; siren:ignore constant-bus\n.p2align 2\n" + fault:    {"3 verify/constant-bus", unused},
		fault + " ; siren:ignore constant-bus it does no harm": {unknown},
		"s_nop 0 ; siren:ignore constant-buss":                 {unknown},
		"s_nop 0 ; siren:ignore":                               {unknown},
		"s_nop 0 ; siren:ingore constant-bus":                  {unknown},
		"s_nop 0 ; siren: ignore constant-bus":                 {unknown},
		"s_nop 0 ; SIREN-IGNORE constant-bus":                  {unknown},
	} {
		assert.Equal(t, want, places(checked(t, text, on("gfx900"))), text)
		assert.Equal(t, want, places(checked(t, "\uFEFF"+strings.ReplaceAll(text+"\n", "\n", "\r\n"), on("gfx900"))), "%s, as Notepad saves it", text)
	}
	assert.Empty(t, places(checked(t, fault+" ; siren:ignore constant-bus", on("gfx1100", "gfx900"))), "one target needs it")
	const mir = "name: k\nbody: |\n  bb.0:\n    $sgpr4 = V_READFIRSTLANE_B32 $vgpr0, implicit $exec\n" +
		"    ; siren:ignore lane-select\n    $sgpr5 = V_READLANE_B32 $vgpr1, $sgpr4\n    S_ENDPGM 0 ; siren:ignore waitcnt\n"
	assert.Equal(t, []string{"7 verify/unused-ignore"}, places(checked(t, mir, on("gfx900"))))
}

func TestAWrongTargetIsNamed(t *testing.T) {
	const packed = "v_pk_add_f32 v[4:5], v[6:7], v[8:9]\n"
	assert.NotContains(t, places(checked(t, packed+packed, on("gfx900"))), "1 verify/target", "two may be slips")
	assert.NotContains(t, places(checked(t, packed+packed+"v_permlane16_b32 v0, v1, s0, s1\nv_mac_legacy_f32 v0, v1, v2\n", on("gfx900"))),
		"1 verify/target", "no processor has them all")
	assert.Subset(t, places(checked(t, strings.Repeat(packed, 3)+laneSelect, on("gfx900"))), []string{"1 verify/target", "5 hazard/lane-select"})

	report := checked(t, strings.Repeat(packed, 10)+laneSelect, on("gfx900"))
	assert.Contains(t, report.Findings[0].Message, "probably wrong")
	assert.Contains(t, report.Findings[0].Cure, "gfx90a, gfx942")
	assert.NotContains(t, places(report), "12 hazard/lane-select")
	assert.Len(t, report.Findings, report.Errors)
}

func TestExamplesOfOwnRules(t *testing.T) {
	for _, rule := range lo.Must(check.Rules("*-ignore", "verify/target")) {
		assert.Contains(t, places(checked(t, rule.Example.Bad, on(rule.Example.Processor))), "1 "+rule.ID)
		if rule.Example.Good != "" {
			assert.Empty(t, places(checked(t, rule.Example.Good, on(rule.Example.Processor))), rule.ID)
		}
	}
}
