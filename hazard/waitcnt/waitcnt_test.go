package waitcnt_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/hazard/waitcnt"
)

func read(tb testing.TB, processor, source string) *asm.File {
	tb.Helper()
	file, err := asm.Read([]byte(source), asm.Options{Name: "test.s", Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(tb, err)
	return file
}

func Example() {
	file, _ := asm.Read([]byte(`
		global_load_dword v1, v[4:5], off
		global_load_dword v2, v[6:7], off
		v_not_b32 v3, v1`), asm.Options{Target: amdgpu.TargetChoice{ID: "gfx942"}})
	f := file.Functions[0]
	for _, finding := range waitcnt.Check(f, waitcnt.Options{}) {
		fmt.Println(finding.Message)
		fmt.Println(finding.Cure)
	}
	waitcnt.Repair(f, waitcnt.Options{})
	fmt.Println(asm.Format(f, &f.Blocks[0].Insts[2]))
	// Output:
	// v1 is read while an earlier load may still write it: needs vmcnt(1), has no such wait (2 instructions later, on every path)
	// insert `s_waitcnt vmcnt(1)` before this instruction
	// s_waitcnt vmcnt(1)
}

// lines turns code with "; " between its instructions into a file.
func lines(code string) string { return strings.ReplaceAll(code, "; ", "\n") + "\n" }

const (
	loadV1    = "global_load_dword v1, v[8:9], off; "
	loadV2    = "global_load_dword v2, v[8:9], off; "
	fillLDS   = "buffer_load_dword v9, s[4:7], 0 offen lds; "
	ldsAt0    = "s_mov_b32 m0, 0; v_mov_b32 v4, 0; "
	callable  = ".type f,@function; f:; "
	expertOn  = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2; "
	expertOff = "s_setreg_imm32_b32 hwreg(26, 0, 2), 0; "
)

func TestFindings(t *testing.T) {
	for _, c := range []struct {
		name, processor, code string
		want                  [3]string // by profile
	}{
		{"one cause, one finding", "gfx942", loadV1 + loadV2 + "v_not_b32 v3, v2; v_not_b32 v3, v1; v_not_b32 v3, v2", always("error read")},
		{"one wait, three loads", "gfx942", loadV1 + loadV2 + "v_not_b32 v3, v1; s_cbranch_scc0 .L; v_not_b32 v3, v2; .L:; v_not_b32 v3, v2", always("error read")},
		{"a later load lacks its own", "gfx942", loadV1 + "v_not_b32 v3, v1; " + loadV2 + "v_not_b32 v3, v2", always("error read, error read")},
		{"a later wait is too weak", "gfx942", loadV1 + loadV2 + "v_not_b32 v3, v1; s_waitcnt vmcnt(1); v_not_b32 v3, v2", always("error read, error read")},
		{"two counters", "gfx942", loadV1 + "ds_read_b32 v2, v0; v_not_b32 v3, v1; v_not_b32 v3, v2", always("error read, error read")},
		{"a path round the error", "gfx942", loadV1 + loadV2 + "s_cbranch_scc0 .L; v_not_b32 v3, v1; .L:; v_not_b32 v3, v2", always("error read, error read")},
		{"store of the other half", "gfx1100", "ds_load_u16_d16 v1, v0; global_store_d16_hi_b16 v[8:9], v1, off", always("")},
		{"store of the same half", "gfx1100", "ds_load_u16_d16 v1, v0; global_store_b8 v[8:9], v1, off", always("error read")},
		{"address in the other half", "gfx1100", "ds_load_u16_d16_hi v1, v0; ds_store_b16 v1, v2", always("error read")},
		{"GDS, then an ordered count", "gfx900", "ds_add_u32 v1, v2 gds; ds_write_b32 v1, v2; s_waitcnt lgkmcnt(1); ds_ordered_count v3, v0 gds", always("")},
		{"copy from LDS, then a read", "gfx1250", ldsAt0 + "global_store_async_from_lds_b32 v[2:3], v4, off; ds_load_b32 v1, v4", always("")},
		{"copy into LDS, then out", "gfx1250", "tensor_load_to_lds s[0:3], s[4:11]; global_store_async_from_lds_b32 v[2:3], v4, off", [3]string{"warning lds-load", "", "error lds-load"}},
		{"copy into other bytes", "gfx1250", ldsAt0 + "global_load_async_to_lds_b64 v4, v[2:3], off; ds_load_b32 v1, v4 offset:8", always("")},
		{"copy outlives a return", "gfx1250", "global_load_async_to_lds_b64 v4, v[2:3], off; s_setpc_b64 s[30:31]", always("")},
		{"scaled WMMA counts twice", "gfx1250", expertOn + "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]; v_wmma_scale_f32_16x16x128_f8f6f4 v[40:47], v[8:23], v[24:39], v[40:47], v120, v121; s_wait_alu depctr_va_vdst(2); ds_store_b32 v50, v0", always("")},
		{"call ends everything", "gfx942", loadV1 + "s_swappc_b64 s[30:31], s[4:5]; v_not_b32 v3, v1", always("")},
		{"call needs its target", "gfx942", "s_load_dwordx2 s[4:5], s[0:1], 0; s_swappc_b64 s[30:31], s[4:5]", always("error read")},
		{"subroutine ends nothing", "gfx942", loadV1 + "s_call_b64 s[4:5], .Lsub; v_not_b32 v3, v1; s_endpgm; .Lsub:; s_setpc_b64 s[4:5]", always("error read")},
		{"entry is reported once", "gfx942", callable + "s_mov_b32 s4, 0; v_not_b32 v0, v0; s_setpc_b64 s[30:31]", always("error entry")},
		{"kernel without a descriptor", "gfx942", callable + "v_not_b32 v0, v0; s_endpgm", always("")},
		{"store may outlive a return", "gfx942", "global_store_dword v[8:9], v0, off; s_setpc_b64 s[30:31]", always("")},
		{"halves side by side", "gfx1100", "global_load_d16_b16 v1, v[8:9], off; ds_load_u16_d16_hi v1, v0", always("")},
		{"halves on GFX12", "gfx1201", "global_load_d16_b16 v1, v[8:9], off; global_load_d16_hi_b16 v1, v[8:9], off", always("error overwrite")},
		{"disabled export channel", "gfx900", "exp mrt0 v1, off, off, off; v_mov_b32 v0, 0", always("")},
		{"complete store has read its data", "gfx600", "buffer_store_dword v1, off, s[4:7], 0; s_waitcnt vmcnt(0); v_mov_b32 v1, 0", always("")},
		{"image atomic without a result", "gfx900", "image_atomic_add v1, v2, s[8:15] dmask:0x1 unorm; v_not_b32 v3, v1", always("")},
		{"image atomic with one", "gfx900", "image_atomic_add v1, v2, s[8:15] dmask:0x1 unorm glc; v_not_b32 v3, v1", always("error read")},
		{"count in a register", "gfx1030", loadV1 + "s_waitcnt_vmcnt s4, 0; v_not_b32 v3, v1", always("error read")},
		{"barrier's SCC", "gfx1201", "s_barrier_signal_isfirst -1; s_cselect_b32 s0, 1, 0", always("error read")},
		{"barrier's SCC after it", "gfx1201", "s_barrier_signal_isfirst -1; s_barrier_wait -1; s_cselect_b32 s0, 1, 0", always("")},
		{"ray tracing counts apart", "gfx1201", "image_bvh_intersect_ray v[0:3], [v4, v5, v[6:8], v[9:11], v[12:14]], s[0:3]; s_wait_loadcnt 0; v_not_b32 v3, v1", always("error read")},
		{"expert mode is off again", "gfx1201", expertOn + expertOff + "v_mov_b32 v1, 0; ds_store_b32 v0, v1", always("")},
		{"VALU's source in expert mode", "gfx1201", expertOn + "v_not_b32 v2, v1; ds_load_b32 v1, v0", [3]string{"error expert-mode", "", "error expert-mode"}},
		{"flat on GFX8", "gfx803", strings.Repeat("flat_load_dword v1, v[8:9]; s_waitcnt vmcnt(0); v_not_b32 v3, v1; ", 2) + "s_endpgm", [3]string{"note flat-address", "", "error read, error read"}},
		{"full counter", "gfx942", "ds_read_b32 v1, v0; " + strings.Repeat("ds_write_b32 v0, v2; ", 15) + "v_not_b32 v3, v1", [3]string{"warning full-counter", "", "error full-counter"}},
		{"LDS areas unknown", "gfx900", "s_mov_b32 m0, s0; " + fillLDS + "ds_read_b32 v1, v2", [3]string{"warning lds-load", "", "error lds-load"}},
		{"LDS areas apart", "gfx900", "s_movk_i32 m0, 0x100; v_mov_b32 v2, 0; " + fillLDS + "ds_read_b32 v1, v2 offset:252", always("")},
		{"LDS areas meet", "gfx900", "s_movk_i32 m0, 0x100; v_mov_b32 v2, 0; " + fillLDS + "s_branch .L; .L:; ds_read2_b32 v[4:5], v2 offset1:64", always("error lds-load")},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := read(t, c.processor, lines(c.code)).Functions[0]
			for profile, want := range c.want {
				got := lo.Map(waitcnt.Check(f, waitcnt.Options{Profile: diag.Profile(profile)}), func(f diag.Finding, _ int) string {
					return f.Severity.String() + " " + strings.TrimPrefix(f.Rule.ID, "waitcnt/")
				})
				assert.Equal(t, want, strings.Join(got, ", "), diag.Profile(profile))
			}
		})
	}
}

func TestRulesFor(t *testing.T) {
	rules := waitcnt.RulesFor(amdgputest.Target(t, "gfx600"), op.BUFFER_STORE_DWORD_OFFEN)
	require.Len(t, rules, 1)
	assert.Equal(t, "waitcnt/source", rules[0].ID)
	assert.Empty(t, waitcnt.RulesFor(amdgputest.Target(t, "gfx700"), op.BUFFER_STORE_DWORD_OFFEN))
}

func always(want string) [3]string { return [3]string{want, want, want} }

func TestAFindingShowsProducerPathAndCure(t *testing.T) {
	file := read(t, "gfx942", lines(loadV1+loadV2+"s_cbranch_scc0 .L; s_waitcnt vmcnt(0); .L:; s_waitcnt vmcnt(2) lgkmcnt(0); v_not_b32 v3, v1"))
	findings := waitcnt.Check(file.Functions[0], waitcnt.Options{})
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].Message, "needs vmcnt(1), has vmcnt(2)")
	assert.Equal(t, "tighten the wait before this instruction to `s_waitcnt vmcnt(1) lgkmcnt(0)`", findings[0].Cure)
	assert.Equal(t, []string{"1 issued here, with 1 more behind it in order", "3 on the path that takes this branch"},
		lo.Map(findings[0].Related, func(l diag.Label, _ int) string { return fmt.Sprint(file.Locator.Locate(l.Pos).Line, " ", l.Text) }))
}

func TestAFindingSaysHowFarAndHowOften(t *testing.T) {
	const use = "v_not_b32 v3, v1"
	for code, want := range map[string]string{
		loadV1 + use: "1 instruction later, on every path",
		loadV1 + "s_cbranch_scc0 .L; " + loadV2 + ".L:; " + use:                     "2 instructions later, on every path",
		loadV1 + "s_cbranch_scc0 .L; s_waitcnt vmcnt(0); .L:; " + use:               "2 instructions later, on some paths",
		loadV1 + "s_cbranch_scc0 .L; " + loadV2 + ".L:; s_waitcnt vmcnt(1); " + use: "3 instructions later, on some paths",
		"s_cbranch_scc0 .L; " + loadV1 + ".L:; " + use:                              "1 instruction later, on some paths",
		".L:; " + use + "; " + loadV1 + "s_cbranch_scc0 .L":                         "2 instructions later, on some paths",
	} {
		findings := waitcnt.Check(read(t, "gfx942", lines(code+"; s_endpgm")).Functions[0], waitcnt.Options{})
		require.Len(t, findings, 1, code)
		assert.Contains(t, findings[0].Message, want, code)
	}
}

func TestOneCureServesAllThatAFindingStandsFor(t *testing.T) {
	findings := waitcnt.Check(read(t, "gfx942", lines(loadV1+loadV2+"ds_write_b32 v0, v1; ds_write_b32 v0, v2")).Functions[0], waitcnt.Options{})
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].Message, "needs vmcnt(1), has no such wait")
	assert.Equal(t, "insert `s_waitcnt vmcnt(0)` before this instruction, which also serves 1 later instruction", findings[0].Cure)
}

func TestRepair(t *testing.T) {
	// In each program, [old|new] marks what the repair changes.
	for _, c := range []struct{ name, processor, code string }{
		{"weakest", "gfx942", loadV1 + loadV2 + "[|s_waitcnt vmcnt(1); ]v_not_b32 v3, v1; [|s_waitcnt vmcnt(0); ]v_not_b32 v3, v2"},
		{"tightens a neighbour", "gfx942", loadV1 + "s_waitcnt [|vmcnt(0) ]lgkmcnt(0); v_not_b32 v4, v4; v_not_b32 v3, v1"},
		{"merges counters", "gfx942", loadV1 + "ds_read_b32 v2, v0; [|s_waitcnt vmcnt(0) lgkmcnt(0); ]v_not_b32 v3, v1; v_not_b32 v3, v2"},
		{"combines on GFX12", "gfx1201", "global_load_b32 v1, v8, s[0:1]; ds_load_b32 v2, v0; [s_wait_loadcnt|s_wait_loadcnt_dscnt] 0x0; v_add_f32 v3, v1, v2"},
		{"outside the loop", "gfx942", loadV1 + "[|s_waitcnt vmcnt(0); ].L:; v_add_f32 v3, v1, v3; s_cbranch_scc0 .L"},
		{"after the loop", "gfx942", loadV1 + ".L:; v_not_b32 v3, v3; s_cbranch_scc0 .L; [|s_waitcnt vmcnt(0); ]v_not_b32 v3, v1"},
		{"on the one path", "gfx942", "s_cbranch_scc0 .L; " + loadV1 + "[|s_waitcnt vmcnt(0); ].L:; v_not_b32 v3, v1"},
		{"own field", "gfx1100", "lds_param_load v1, attr0.x wait_vdst:0; v_interp_p10_f32 v3, v1, v0, v1 wait_exp:[7|0]"},
		{"before a barrier", "gfx900", ldsAt0 + fillLDS + loadV1 + "[|s_waitcnt vmcnt(1); ]s_barrier; " + loadV2 + "ds_read_b32 v3, v4"},
		{"before the last barrier", "gfx900", ldsAt0 + fillLDS + "s_barrier; s_waitcnt [|vmcnt(0) ]lgkmcnt(0); s_barrier; s_branch .L; .L:; ds_read_b32 v3, v4"},
		{"on both sides of a barrier", "gfx900", ldsAt0 + fillLDS + "[|s_waitcnt vmcnt(0); ]s_barrier; " + fillLDS + "[|s_waitcnt vmcnt(0); ]ds_read_b32 v3, v4"},
		{"before either barrier", "gfx900", ldsAt0 + fillLDS + "s_cbranch_scc0 .A; [|s_waitcnt vmcnt(0); ]s_barrier; s_branch .L; .A:; [|s_waitcnt vmcnt(0); ]s_barrier; .L:; ds_read_b32 v3, v4"},
		{"before a barrier's signal", "gfx1250", ldsAt0 + "global_load_async_to_lds_b32 v4, v[2:3], off; [|s_wait_asynccnt 0x0; ]s_barrier_signal -1; s_barrier_wait -1; ds_load_b32 v3, v4"},
		{"entry", "gfx900", callable + "[|s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0); ]s_mov_b32 s4, 0; v_not_b32 v0, v0; s_setpc_b64 s[30:31]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			change := regexp.MustCompile(`\[([^][|]*)\|([^][|]*)\]`)
			file := read(t, c.processor, lines(change.ReplaceAllString(c.code, "$1")))
			require.Positive(t, waitcnt.Repair(file.Functions[0], waitcnt.Options{}))
			want := read(t, c.processor, lines(change.ReplaceAllString(c.code, "$2")))
			assert.Equal(t, text(t, want.Functions[0]), text(t, file.Functions[0]))
		})
	}
}

func text(t *testing.T, f *amdgpu.Function) string {
	var out strings.Builder
	require.NoError(t, asm.Write(&out, f))
	return out.String()
}

func TestRepairLeavesSkippedFindingsAlone(t *testing.T) {
	f := read(t, "gfx942", lines(loadV1+"v_not_b32 v3, v1")).Functions[0]
	assert.Zero(t, waitcnt.Repair(f, waitcnt.Options{Skip: func(r *diag.Rule, _ diag.Pos) bool { return r.ID == "waitcnt/read" }}))
}

func TestSurplus(t *testing.T) {
	const storeV0 = "global_store_dword v[8:9], v0, off; "
	for _, c := range []struct{ name, code, cure string }{
		{"too strict", loadV1 + loadV2 + "s_waitcnt vmcnt(0); v_not_b32 v3, v1", "change it to `s_waitcnt vmcnt(1)`"},
		{"needless", "s_waitcnt vmcnt(0); v_not_b32 v3, v1", "remove it"},
		{"needed later", loadV1 + loadV2 + "s_waitcnt vmcnt(0); v_not_b32 v3, v1; s_branch .L; .L:; v_not_b32 v3, v2", ""},
		{"after a store", storeV0 + "s_waitcnt vmcnt(0); v_not_b32 v3, v1", ""},
		{"store stays covered", storeV0 + loadV1 + loadV2 + "s_waitcnt vmcnt(0); v_not_b32 v3, v3", "change it to `s_waitcnt vmcnt(2)`"},
		{"before a store", loadV1 + "s_waitcnt vmcnt(0); " + storeV0 + "s_endpgm", ""},
		{"some way before a store", loadV1 + "s_waitcnt vmcnt(0); v_not_b32 v3, v3; " + storeV0 + "s_endpgm", ""},
		{"before LDS is refilled", "ds_read_b32 v1, v0; s_waitcnt lgkmcnt(0); v_not_b32 v3, v3; " + fillLDS + "s_endpgm", ""},
		{"before a barrier", "ds_read_b32 v1, v0; s_waitcnt lgkmcnt(0); v_not_b32 v3, v3; s_barrier", ""},
		{"before a fence", loadV1 + "s_waitcnt vmcnt(0); buffer_inv sc1", ""},
		{"load into LDS", fillLDS + "s_waitcnt vmcnt(0); v_not_b32 v3, v3", ""},
		{"the older of two stores", storeV0 + storeV0 + "s_waitcnt vmcnt(1); v_not_b32 v3, v3; s_barrier", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, notes := waitcnt.Surplus(read(t, "gfx942", lines(c.code)).Functions[0], waitcnt.Options{})
			assert.Equal(t, c.cure, strings.Join(lo.Map(notes, func(f diag.Finding, _ int) string { return f.Cure }), ", "))
		})
	}
}

// BenchmarkScale shows how the cost of an instruction changes with the size of a function.
func BenchmarkScale(b *testing.B) {
	for name, unit := range map[string]string{
		"faults": loadV1 + "v_not_b32 v3, v1; ",
		"blocks": "s_cbranch_scc0 .L#; " + loadV1 + ".L#:; v_not_b32 v3, v1; ",
		"loops":  loadV2 + ".L#:; v_not_b32 v3, v2; " + loadV1 + "s_cbranch_scc0 .L#; ",
	} {
		for _, count := range []int{2_000, 20_000} {
			var code strings.Builder
			for i := range count {
				code.WriteString(strings.ReplaceAll(unit, "#", strconv.Itoa(i)))
			}
			f := read(b, "gfx942", lines(code.String()+"s_endpgm")).Functions[0]
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					waitcnt.Surplus(f, waitcnt.Options{})
					waitcnt.Repair(f.Clone(), waitcnt.Options{})
				}
			})
		}
	}
}
