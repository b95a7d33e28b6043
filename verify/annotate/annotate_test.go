package annotate_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify/annotate"
	"github.com/siren/siren/verify/check"
)

func on(targets ...string) annotate.Options {
	return annotate.Options{Options: check.Options{Targets: targets}}
}

func listed(tb testing.TB, text string, opts annotate.Options) *annotate.Listing {
	tb.Helper()
	l, err := annotate.Bytes(tb.Context(), "k.s", []byte(text), opts)
	require.NoError(tb, err)
	require.Empty(tb, l.Report.Unreadable)
	return l
}

// annotated takes code with semicolons for line breaks.
func annotated(t *testing.T, code string, opts annotate.Options) *annotate.Function {
	t.Helper()
	return listed(t, strings.ReplaceAll(code, ";", "\n"), opts).Functions[0]
}

func lines(refs []annotate.Ref) []int {
	return lo.Map(refs, func(r annotate.Ref, _ int) int { return r.Line })
}

func asText(t *testing.T, l *annotate.Listing) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, l.WriteText(&text, false))
	return text.String()
}

func ExampleBytes() {
	code := []byte("ds_read_b32 v1, v0\ns_waitcnt lgkmcnt(0)\nds_write_b32 v0, v1\ns_endpgm")
	listing, _ := annotate.Bytes(context.Background(), "k.s", code, annotate.Options{Options: check.Options{Targets: []string{"gfx942"}}})
	f := listing.Functions[0]
	fmt.Println(f.Waves, f.Instructions[1].InFlight, f.Remarks(1))
	// Output: 8 map[lgkmcnt:1] [waits for line 1]
}

func TestCountsAreTakenBeforeEachInstruction(t *testing.T) {
	opts := on("gfx1201")
	opts.Free = true
	f := annotated(t, `global_load_b64 v[2:3], v0, s[0:1]; global_load_b32 v4, v0, s[0:1]; s_wait_loadcnt 1
		v_add_f32 v1, v2, v3; s_wait_loadcnt 0; s_wait_loadcnt 0; ds_store_b32 v1, v4; s_endpgm`, opts)
	assert.Equal(t, []int{0, 1, 2, 1, 1, 0, 0, 0}, lo.Map(f.Instructions, func(in annotate.Instruction, _ int) int { return in.InFlight["loadcnt"] }))
	assert.Equal(t, []int{1, 3, 3, 3, 2, 2, 2, 0}, lo.Map(f.Instructions, func(in annotate.Instruction, _ int) int { return in.VGPRs }))
	assert.Equal(t, map[string]int{"dscnt": 1}, f.Instructions[7].InFlight)
	assert.Equal(t, []string{"v0", "v[2:3]", "s[0:1]"}, f.Instructions[4].Free)
	assert.Equal(t, []int{1}, lines(f.Instructions[2].WaitsFor))
	assert.Equal(t, []int{5}, lines(f.Instructions[1].Waits))
	assert.Equal(t, []int{7}, lines(f.Instructions[1].Uses))
	assert.Equal(t, []string{"waits for nothing that this function issued"}, f.Remarks(5))
}

func TestLoopsCountWaitStatesAndPasses(t *testing.T) {
	f := annotated(t, `s_nop 9; outer:; v_nop; inner:; v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]; s_nop 2; s_cbranch_scc0 inner
		s_cbranch_vccz outer; s_branch end; end:; s_endpgm`, on("gfx942"))
	assert.Equal(t, [][]int{{1, 3, 8, 5, 14, 4, 8}, {2, 5, 7, 3, 12, 3, 8}}, lo.Map(f.Loops, func(l annotate.Loop, _ int) []int {
		return []int{l.Depth, l.First.Line, l.Last.Line, l.Instructions, l.IssueSlots, l.Nops, l.MatrixPasses}
	}))
}

func TestWhatIsNotCountedIsSaid(t *testing.T) {
	for code, caveat := range map[string]string{
		"s_cbranch_scc0 b; a:; s_nop 0; b:; s_cbranch_vccz a; s_endpgm":                     "entered in several places",
		"s_set_gpr_idx_on s0, gpr_idx(SRC0); v_mov_b32 v1, v2; s_set_gpr_idx_off; s_endpgm": "live throughout",
		"s_swappc_b64 s[30:31], s[4:5]; s_endpgm":                                           "live at a call",
		"ds_read_b32 v0, v0; s_endpgm":                                                      "--lds",
	} {
		assert.Contains(t, strings.Join(annotated(t, code, on("gfx900")).Caveats, "\n"), caveat)
	}
	twoCalls := annotated(t, "s_call_b64 s[2:3], sub; s_nop 0; s_call_b64 s[2:3], sub; s_endpgm; sub:; s_nop 0; s_setpc_b64 s[2:3]", on("gfx900"))
	assert.Empty(t, twoCalls.Loops)

	built, err := mir.ParseBody(amdgputest.Target(t, "gfx900"), "%0:vgpr_32 = V_MOV_B32_e32 1\nS_ENDPGM 0, implicit %0")
	require.NoError(t, err)
	f, err := annotate.Analyze(t.Context(), built, nil, annotate.Options{})
	require.NoError(t, err)
	assert.Nil(t, f.Occupancy)
	assert.Nil(t, f.Instructions[0].Live)
	assert.Nil(t, f.Instructions[0].InFlight)
	assert.Contains(t, f.Caveats[0], "not allocated")
}

func TestMacrosAndIncludedFilesAreListedUnderTheirLine(t *testing.T) {
	opts := on("gfx900")
	opts.IncludeDirs = []string{t.TempDir()}
	included := filepath.Join(opts.IncludeDirs[0], "use.inc")
	require.NoError(t, os.WriteFile(included, []byte("s_waitcnt lgkmcnt(1)\nv_add_f32 v0, v1, v2\n"), 0o600))
	l := listed(t, ".macro two\ns_nop 0\n.irp n, 1, 2\nds_bpermute_b32 v\\n, v0, v0\n.endr\n.endm\nk:\n\ttwo\n.include \"use.inc\"\ns_endpgm\n", opts)
	assert.Contains(t, strings.ReplaceAll(asText(t, l), included, "use.inc"), `
   7                   | k:
   8                   |     two
   8    1    0       . |     s_nop 0                                 <- (macro at line 2)
   8    1    0       . |     ds_bpermute_b32 v1, v0, v0              <- (macro at line 4)
   8    2    0       1 |     ds_bpermute_b32 v2, v0, v0              <- (macro at line 4)
   9                   | .include "use.inc"
   1    2    0       2 |     s_waitcnt lgkmcnt(1)                    <- waits for line 8 of k.s; (use.inc)
   2    2    0       1 |     v_add_f32 v0, v1, v2                    <- (use.inc)
                       | ^ error: v2 is read while`)
}

func TestAFileBesideTheInputGoesByItsShortName(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "pause.inc"), []byte(".macro pause\ns_nop 0\n.endm\n"), 0o600))
	l, err := annotate.Bytes(t.Context(), filepath.Join(folder, "k.s"), []byte(".include \"pause.inc\"\npause\ns_endpgm\n"), on("gfx900"))
	require.NoError(t, err)
	assert.Contains(t, asText(t, l), "(macro at pause.inc:2)")
}

func TestUsesAreInTheOrderOfTheListing(t *testing.T) {
	f := annotated(t, "s_load_dword s4, s[0:1], 0; s_waitcnt 0; s_cbranch_scc0 b; s_branch a; a:; s_not_b32 s5, s4; s_endpgm; b:; s_not_b32 s5, s4; s_endpgm", on("gfx900"))
	assert.Equal(t, []int{6, 9}, lines(f.Instructions[0].Uses))
}

func TestAFileAsPeopleSaveItGivesTheSameListing(t *testing.T) {
	text := string(lo.Must(os.ReadFile("../../testdata/examples/tile.s")))
	assert.Equal(t, asText(t, listed(t, text, on())), asText(t, listed(t, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"), on())))
}

func TestEveryFormatOfAProgramHasTheSameCounts(t *testing.T) {
	counts := func(stage amdgputest.Stage) (all []string) {
		l := listed(t, string(amdgputest.Corpus(t, "gfx942", stage)[0].Data), on("gfx942"))
		text := asText(t, l)
		for _, in := range l.Functions[0].Instructions {
			if assert.Contains(t, text, lo.Substring(in.Text, 0, 100)); in.Counter != "" || in.WaitsFor != nil {
				all = append(all, fmt.Sprint(in.InFlight, in.VGPRs, len(in.WaitsFor), lo.FromPtr(in.Banks).Ways))
			}
		}
		return all
	}
	want := counts(amdgputest.Assembly)
	require.NotEmpty(t, want)
	for _, stage := range []amdgputest.Stage{amdgputest.Final, amdgputest.CodeObject, amdgputest.Listing} {
		assert.Equal(t, want, counts(stage), stage)
	}
}

func longKernel(loops int) string {
	var text strings.Builder
	for i := range loops {
		fmt.Fprintf(&text, ".L%d:\nds_read_b32 v%d, v0\nglobal_load_dword v2, v0, s[0:1]\ns_waitcnt lgkmcnt(0)\nv_add_f32 v1, v%[2]d, v2\ns_cbranch_scc1 .L%[1]d\n", i, 8+i%200)
	}
	return text.String() + "s_endpgm\n"
}

func TestMemoryGrowsWithTheInput(t *testing.T) {
	allocated := func(loops int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		l, out := listed(t, longKernel(loops), on("gfx942")), new(bytes.Buffer)
		require.NoError(t, l.WriteHTML(out))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	assert.Less(t, allocated(500), 12*allocated(50))
}

func BenchmarkAnalyzeForAnEditor(b *testing.B) {
	_, units, err := check.Inspect(b.Context(), "k.s", []byte(longKernel(2000)), on("gfx942").Options)
	require.NoError(b, err)
	f := lo.Must(units[0].Function(0, nil))
	for b.Loop() {
		_, err := annotate.Analyze(b.Context(), f, units[0].Locator, annotate.Options{SkipBanks: true})
		require.NoError(b, err)
	}
}
