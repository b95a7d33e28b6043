package race_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/check"
)

const (
	write = "ds_write_b32 v1, v0; "
	wait  = "s_waitcnt lgkmcnt(0); "
	sync  = wait + "s_barrier; "
	load  = "global_load_dword v3, v1, s[4:5]; s_waitcnt vmcnt(0); "
	fill  = "v_readfirstlane_b32 s9, v1; s_mov_b32 m0, s9; s_nop 4; global_load_lds_dword v1, s[4:5]; "

	missing = "error missing-barrier"
)

// read reads a word of LDS and stores it.
func read(address string) string {
	return "ds_read_b32 v9, " + address + "; " + wait + "global_store_dword v1, v9, s[6:7]; "
}

// exchangeLoop runs max(n, 4) times, and tests n in its body too.
func exchangeLoop(label string) string {
	return strings.ReplaceAll("s_cmp_gt_i32 s8, 4; s_cselect_b32 s10, s8, 4; s_mov_b32 s11, 0; @:; "+write+sync+read("v2")+"s_barrier; "+
		"s_cmp_gt_i32 s8, 4; s_cbranch_scc1 @on; s_nop 0; @on:; s_add_u32 s11, s11, 1; s_cmp_lt_u32 s11, s10; s_cbranch_scc1 @; ", "@", label)
}

type verdictCase struct {
	name, want string
	kernel
}

func assertVerdicts(t *testing.T, options check.Options, cases []verdictCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, verdict(checked(t, c.text(), options))) })
	}
}

// Each piece of code leaves the address of the work-item 64 places away in v3.
func TestAddressesAreFollowed(t *testing.T) {
	for name, k := range map[string]kernel{
		"lane spill":      {code: "s_movk_i32 s9, 0x100; v_writelane_b32 v4, s9, 3; v_writelane_b32 v4, s8, 4; v_readlane_b32 s9, v4, 3; v_xor_b32 v3, s9, v1"},
		"scratch spill":   {code: "scratch_store_dword off, v2, off offset:8; v_mov_b32 v2, v1; scratch_load_dword v3, off, off offset:8"},
		"accumulator":     {code: "v_accvgpr_write_b32 a0, v2; v_accvgpr_read_b32 v3, a0"},
		"dpp":             {code: "v_mov_b32_dpp v3, v2 row_mirror"},
		"permute":         {code: "v_xor_b32 v4, 4, v1; ds_bpermute_b32 v3, v4, v2"},
		"swap of rows":    {cpu: "gfx950", code: "v_mov_b32 v3, v2; v_mov_b32 v4, v2; v_permlane16_swap_b32 v3, v4"},
		"index mode":      {code: "s_set_gpr_idx_on 1, gpr_idx(SRC0); v_mov_b32 v3, v1; s_set_gpr_idx_off"},
		"movrel":          {cpu: "gfx1030", code: "s_mov_b32 m0, 1; v_movrels_b32 v3, v1"},
		"dual issue":      {cpu: "gfx1100", code: "v_mov_b32 v3, v1; v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v3, v2"},
		"16 bits":         {cpu: "gfx1030", code: load + "v_add_nc_u16 v3, v2, 0; v_and_b32 v3, 0xffff, v3"},
		"32-bit product":  {code: load + "v_mov_b32 v5, v3; v_mov_b32 v4, v2; v_mad_u64_u32 v[6:7], vcc, 0, v0, v[4:5]; v_mov_b32 v3, v6"},
		"float division":  {code: "v_cvt_f32_u32 v3, v2; v_rcp_f32 v4, 1.0; v_mul_f32 v3, v3, v4; v_cvt_u32_f32 v3, v3"},
		"size of a group": {code: "s_load_dword s9, s[0:1], 24; " + wait + "s_and_b32 s9, s9, 0xffff; v_xor_b32 v3, s9, v1"},
		"restored exec": {code: load + "v_cmp_eq_u32 vcc, 0, v3; s_and_saveexec_b64 s[10:11], vcc; s_xor_b64 s[10:11], exec, s[10:11]; " +
			"v_mov_b32 v3, v2; s_or_saveexec_b64 s[10:11], s[10:11]; s_xor_b64 exec, exec, s[10:11]; s_or_b64 exec, exec, s[10:11]; v_mov_b32 v3, v2"},
		"loop of lanes": {code: load + "s_mov_b64 s[10:11], 0; l:; v_add_u32 v3, 1, v3; v_cmp_lt_u32 vcc, s8, v3; s_or_b64 s[10:11], vcc, s[10:11]; " +
			"s_andn2_b64 exec, exec, s[10:11]; s_cbranch_execnz l; s_or_b64 exec, exec, s[10:11]; v_mov_b32 v3, v2"},
		"subroutine": {code: "s_call_b64 s[10:11], f; s_call_b64 s[10:11], f; s_branch on; f:; v_mov_b32 v3, v2; s_setpc_b64 s[10:11]; on:"},
	} {
		t.Run(name, func(t *testing.T) {
			start := k.code + "; " + write
			k.code = start + wait + read("v3")
			assert.Equal(t, missing, verdict(checked(t, k.text(), check.Options{})))
			k.code = start + sync + read("v3")
			assert.Empty(t, verdict(checked(t, k.text(), check.Options{})))
		})
	}
}

func TestVerdicts(t *testing.T) {
	const ifData = "v_cmp_eq_u32 vcc, 0, v3; s_and_saveexec_b64 s[10:11], vcc; "
	assertVerdicts(t, check.Options{}, []verdictCase{
		{"address from data", "1 undecided", kernel{code: load + write + read("v3")}},
		{"lanes from data", "1 undecided", kernel{code: load + ifData + write + "s_mov_b64 exec, s[10:11]; " + read("v2")}},
		{"lanes from data that meet nothing", "", kernel{code: load + ifData + write + "s_mov_b64 exec, s[10:11]; " + sync + read("v2")}},
		{"different bytes of a word", "", kernel{code: "ds_write_b8 v1, v0; ds_write_b8 v2, v1 offset:1"}},
		{"the same byte", missing, kernel{code: "ds_write_b16 v1, v0; ds_write_b8 v2, v0 offset:1; ds_write_b8 v2, v0"}},
		{"equal values by two instructions", "", kernel{code: "ds_write_b32 v1, v1; ds_write_b32 v2, v2"}},
		{"a read of what every wave writes alike", "", kernel{code: "v_mov_b32 v3, 0; v_mov_b32 v4, s8; ds_write_b32 v3, v4; " + read("v3")}},
		{"different values by one instruction", "error same-address", kernel{code: "v_mov_b32 v3, 0; ds_write_b32 v3, v0"}},
		{"a select drops the lanes that race", "", kernel{code: write + "v_cmp_gt_u32 vcc, 0x3c, v0; ds_read_b32 v4, v1 offset:16; " + wait +
			"v_cndmask_b32 v4, 0, v4, vcc; global_store_dword v1, v4, s[6:7]"}},
		{"a branch that changes nothing", missing, kernel{code: write + wait + "s_cmp_eq_u32 s8, 0; s_cbranch_scc1 on; s_nop 0; on:; " + read("v2")}},
		{"a branch that only leads to the read", "error in-flight", kernel{code: write + "s_cmp_eq_u32 s8, 0; s_cbranch_scc1 end; s_barrier; " + read("v2") + "end:"}},
		{"two branches that may exclude each other", "warning missing-barrier", kernel{code: "s_bitcmp1_b32 s8, 0; s_cbranch_scc1 on; " + write +
			"on:; s_and_b32 s9, s8, 1; s_cbranch_scc0 end; " + read("v2") + "end:"}},
		{"a condition that is kept in a mask", "", kernel{code: "s_cmp_gt_i32 s8, 0; s_cselect_b64 s[10:11], -1, 0; s_cbranch_scc0 on; " + write + wait +
			"on:; s_andn2_b64 vcc, exec, s[10:11]; s_cbranch_vccnz end; s_barrier; end:; " + read("v2")}},
		{"waves one barrier apart", "", kernel{code: "v_readfirstlane_b32 s9, v0; s_bitcmp1_b32 s9, 6; s_cbranch_scc0 on; s_barrier; on:; " +
			write + sync + "s_barrier; " + read("v2")}},
		{"waves one barrier apart, with one between", missing, kernel{code: "v_readfirstlane_b32 s9, v0; s_bitcmp1_b32 s9, 6; s_cbranch_scc0 on; s_barrier; on:; " +
			write + sync + read("v2")}},
		{"a scalar load does not weaken a counted wait", "", kernel{code: write + "s_load_dword s9, s[0:1], 0; ds_read_b32 v4, v1; s_waitcnt lgkmcnt(1); s_barrier; " + read("v2")}},
		{"two copies of a loop run alike", "", kernel{code: "v_readfirstlane_b32 s9, v0; s_cmp_lt_u32 s9, 128; s_cbranch_scc1 other; " +
			exchangeLoop("a") + "s_endpgm; other:; " + exchangeLoop("b")}},
		{"what follows a loop fits its count", "", kernel{code: "s_mov_b32 s9, 0; v_mov_b32 v3, v1; l:; s_barrier; ds_write_b32 v3, v0; " + wait +
			"v_xor_b32 v3, 0x400, v3; s_add_u32 s9, s9, 1; s_cmp_lt_u32 s9, s8; s_cbranch_scc1 l; s_cmp_eq_u32 s8, 0; s_cbranch_scc1 end; " +
			"s_bitcmp1_b32 s8, 0; s_cbranch_scc1 odd; " + read("v2") + "s_endpgm; odd:; " + read("v2 offset:1024") + "end:"}},
		{"the fourth buffer of a ring", missing, kernel{code: "s_mov_b32 s9, 0; l:; s_and_b32 s10, s9, 3; v_lshl_add_u32 v3, s10, 10, v2; s_barrier; " +
			read("v3") + "s_add_u32 s9, s9, 1; s_cmp_lt_u32 s9, s8; s_cbranch_scc1 l; ds_write_b32 v1, v0 offset:3072"}},
		{"a loop that polls", missing, kernel{code: "l:; s_load_dword s9, s[4:5], 0 glc; " + wait + "s_cmp_eq_u32 s9, 0; s_cbranch_scc1 l; " + write + read("v2")}},
		{"a call", "2 undecided", kernel{code: write + "s_swappc_b64 s[30:31], s[4:5]; " + read("v2")}},
		{"a flat access", "1 undecided", kernel{code: write + "s_mov_b64 s[10:11], src_shared_base; v_mov_b32 v3, s11; flat_store_dword v[2:3], v0"}},
		{"addresses that switch lanes off", "", kernel{code: "v_mov_b32 v3, -4; ds_write_b32 v3, v0"}},
		{"past the end only if a guess says so", "", kernel{lds: 1024, code: "s_cmp_eq_u32 s8, 0; s_cbranch_scc1 on; v_add_u32 v1, 0x400, v1; on:; " + write}},
		{"past the end of LDS", "warning lds-size", kernel{code: write, lds: 512}},
	})
}

// In a binary, the alignment of a block is instructions that nothing reaches.
func TestPaddingIsNoLoop(t *testing.T) {
	for _, padding := range []string{"", "s_nop 0; s_nop 0; "} {
		loop := func(body string) string {
			return "s_mov_b32 s9, 0; s_branch head; " + padding + "latch:; s_add_u32 s9, s9, 1; s_cmp_lt_u32 s9, s8; s_cbranch_scc0 end; " +
				"head:; " + body + "s_branch latch; end:; "
		}
		ring := loop("s_and_b32 s10, s9, 3; v_lshl_add_u32 v3, s10, 10, v2; s_barrier; " + read("v3"))
		assertVerdicts(t, check.Options{}, []verdictCase{
			{"the next trip is no guess", missing, kernel{code: loop(write + sync + "s_branch on; on:; " + read("v2"))}},
			{"the count of trips is varied", missing, kernel{code: ring + "ds_write_b32 v1, v0 offset:3072"}},
		})
	}
}

func TestWithinOneWave(t *testing.T) {
	assertVerdicts(t, check.Options{}, []verdictCase{
		{"a read overtakes the load", "error lds-load", kernel{code: fill + read("v1")}},
		{"a read of other words", "", kernel{code: fill + read("v1 offset:1024")}},
		{"the load overtakes a write", "error lds-load", kernel{code: write + fill}},
		{"a read at an argument", "warning lds-load, 1 undecided", kernel{code: fill + "v_lshl_add_u32 v3, s8, 2, v1; v_and_b32 v3, 0x3fc, v3; " + read("v3")}},
		{"one finding for one wait", "error in-flight", kernel{code: fill + "s_barrier; " + read("v1 offset:128")}},
		{"one warning for a function", "warning lds-load", kernel{code: fill + "s_cmp_eq_u32 s8, 0; s_cbranch_scc1 on; s_waitcnt vmcnt(0); on:; " +
			read("v1") + "s_cmp_eq_u32 s8, 0; s_cbranch_scc0 end; " + fill + "s_cmp_eq_u32 s4, 0; s_cbranch_scc1 late; s_waitcnt vmcnt(0); late:; " + read("v1") + "end:"}},
		{"a read of unknown words", "warning lds-load, 1 undecided", kernel{code: load + fill + read("v3")}},
	})
}

func TestLikelyValues(t *testing.T) {
	const rotated = "v_add_u32 v3, s8, v0; v_and_b32 v3, 255, v3; v_lshlrev_b32 v3, 2, v3; "
	assertVerdicts(t, check.Options{}, []verdictCase{
		{"a rotation", "warning missing-barrier, 1 undecided", kernel{code: rotated + write + read("v3")}},
		{"a rotation after a barrier", "1 undecided", kernel{code: rotated + write + sync + read("v3")}},
		{"a second array of n words", "1 undecided", kernel{code: "v_lshl_add_u32 v3, s8, 2, v1; " + write + "ds_write_b32 v3, v0"}},
		{"two buffers of n words", "2 undecided", kernel{code: "v_lshl_add_u32 v3, s8, 2, v1; v_xor_b32 v4, 0x100, v3; " + write + sync +
			read("v2") + "ds_write_b32 v3, v0; " + sync + read("v4")}},
		{"a bound", "warning missing-barrier, 2 undecided", kernel{code: "v_lshl_add_u32 v3, s2, 8, v0; v_cmpx_gt_u32 vcc, s8, v3; " + write + read("v2")}},
	})
	finding := ours(checked(t, kernel{code: rotated + write + read("v3")}.text(), check.Options{}))[0]
	assert.Contains(t, finding.Message, "(if n is 128)")
}

func TestSizeOfTheWorkgroup(t *testing.T) {
	racy, most := write+read("v2"), ".max_flat_workgroup_size: "
	transposed := kernel{
		size: most + "256", directives: ".amdhsa_system_vgpr_workitem_id 1",
		code: "v_bfe_u32 v4, v0, 10, 10; v_and_b32 v0, 0x3ff, v0; v_lshl_add_u32 v1, v4, 4, v0; v_lshlrev_b32 v1, 2, v1; " +
			"v_lshl_add_u32 v2, v0, 4, v4; v_lshlrev_b32 v2, 2, v2; " + racy,
	}
	columns := func(shift int, code string) kernel {
		return kernel{cpu: "gfx1100", size: most + "256", directives: transposed.directives, lds: 1024, code: fmt.Sprintf("v_bfe_u32 v4, v0, 10, 10; "+
			"v_and_b32 v0, 0x3ff, v0; v_lshl_add_u32 v0, v4, %d, v0; v_lshlrev_b32 v1, 2, v0; v_xor_b32 v2, 0x100, v1; v_mov_b32 v0, v4; ", shift) + code}
	}
	assertVerdicts(t, check.Options{}, []verdictCase{
		{"the maximum", missing, kernel{code: racy, size: most + "128"}},
		{"one wave", "", kernel{code: racy, size: most + "64"}},
		{"no metadata", "warning missing-barrier, 2 undecided", kernel{code: racy, size: "none"}},
		{"an array for fewer than the default", "", kernel{code: write + "ds_write_b32 v1, v1 offset:1024", size: most + "1024", lds: 2048}},
		{"an array for half of the maximum", "", kernel{code: write, size: most + "256", lds: 512}},
		{"a race in half of the maximum", missing, kernel{code: racy, size: most + "256", lds: 512}},
		{"an array that is one word short", "warning lds-size", kernel{code: write, size: most + "256", lds: 1020}},
		{"an array for three quarters", "warning lds-size", kernel{code: write, size: most + "256", lds: 768}},
		{"an array for half a wave", "warning lds-size", kernel{code: write, size: most + "64", lds: 128}},
		{"four columns", "2 undecided", columns(2, write+sync+read("v2"))},
		{"a race in four columns", "warning missing-barrier, 2 undecided", columns(2, racy)},
		{"four columns below a bound", "1 undecided", columns(2, "v_cmpx_gt_u32 s8, v4; "+write)},
		{"one row, with Y in the address", "2 undecided", columns(0, write+sync+read("v2"))},
		{"as many as the registers allow", "", kernel{code: "v_and_b32 v1, 0x3fc, v1; " + write, size: most + "1024", vgprs: 512}},
		{"two dimensions", "warning missing-barrier, 2 undecided", transposed},
	})
	given := func(x, y int) check.Options { return check.Options{Launch: pass.Launch{Workgroup: [3]int{x, y, 1}}} }
	assertVerdicts(t, given(16, 16), []verdictCase{{"two dimensions that are given", missing, transposed}})
	assertVerdicts(t, given(64, 1), []verdictCase{
		{"the flag before the maximum", "", kernel{code: racy, size: most + "128"}},
		{"the required size before the flag", missing, kernel{code: racy}},
	})
	assertVerdicts(t, given(65, 1), []verdictCase{{"part of a wave", missing, kernel{code: racy, size: "none"}}})
	assert.Contains(t, ours(checked(t, kernel{code: racy, size: most + "128"}.text(), check.Options{}))[0].Message, "workgroup of 128 assumed")
	transposed.cpu, transposed.size = "gfx1100", most+"36"
	assert.Contains(t, ours(checked(t, transposed.text(), check.Options{}))[0].Message, "workgroup of 6 by 6 guessed")
}

func TestProfiles(t *testing.T) {
	skipped := kernel{code: write + wait + "s_cmp_eq_u32 s8, 0; s_cbranch_scc1 on; s_barrier; on:; " + read("v2")}
	assertVerdicts(t, check.Options{Profile: diag.Strict}, []verdictCase{{"strict", missing, skipped}})
	assertVerdicts(t, check.Options{Profile: diag.LLVM22}, []verdictCase{{"llvm22", "", skipped}})
}

func TestAFindingShowsItsWitness(t *testing.T) {
	code := write + "s_cmp_eq_u32 s8, 0; s_cbranch_scc1 on; " + wait + "on:; s_barrier; " + read("v2") + read("v2 offset:4")
	findings := ours(checked(t, kernel{code: code}.text(), check.Options{}))
	require.Len(t, findings, 1)
	f := findings[0]
	assert.Equal(t, "wave 1 reads byte 0 of LDS after a barrier at which the write of wave 0 is still in flight (one of 2 such pairs)", f.Message)
	assert.Equal(t, []string{
		"ds_read_b32: wave 1, lane 0 reads byte 0", "ds_write_b32: wave 0, lane 0 writes byte 0",
		"s_barrier: this barrier does not wait for it", "s_cbranch_scc1: assuming that this branch is taken",
	}, lo.Map(append([]check.Label{f.At}, f.Related...), func(l check.Label, _ int) string { return l.Mnemonic + ": " + l.Note }))
	assert.Equal(t, "insert `s_waitcnt lgkmcnt(0)` before the barrier", f.Cure)
}

func TestRepairWaitsAsLittleAndAsLateAsItCan(t *testing.T) {
	const own, skipWait = "ds_write_b32 v1, v0 offset:1024; ", "s_cmp_eq_u32 s8, 0; s_cbranch_scc1 on; " + wait + "on:; "
	for _, c := range []struct{ cpu, before, after string }{
		{"", write + own + "s_barrier; ", write + own + "s_waitcnt lgkmcnt(1); s_barrier; "},
		{"", write + skipWait + "s_barrier; ", write + skipWait + sync},
		{"", write + "s_barrier; s_barrier; ", write + "s_barrier; " + sync},
		{"", write + "s_waitcnt vmcnt(0); s_barrier; ", write + "s_waitcnt vmcnt(0) lgkmcnt(0); s_barrier; "},
		{"", fill + "s_barrier; ds_read_b32 v4, v1; ", fill + "s_waitcnt vmcnt(0); s_barrier; ds_read_b32 v4, v1; "},
		{"", write + "s_barrier; " + read("v2") + "s_barrier; ", write + sync + read("v2") + "s_barrier; "},
	} {
		result := repaired(t, kernel{cpu: c.cpu, code: c.before + read("v2")}.text(), check.Options{})
		assert.Equal(t, strings.Fields(kernel{cpu: c.cpu, code: c.after + read("v2")}.text()), strings.Fields(string(result.Data)))
	}
}

func TestSurplusBarriers(t *testing.T) {
	const surplus, store = "note surplus-barrier", "global_store_dword v1, v0, s[4:5]; s_waitcnt vmcnt(0); "
	assertVerdicts(t, check.Options{Surplus: true}, []verdictCase{
		{"needed", "", kernel{code: write + sync + read("v2")}},
		{"each wave keeps to itself", surplus, kernel{code: load + write + sync + read("v1")}},
		{"one of two", surplus, kernel{code: write + sync + "s_barrier; " + read("v2")}},
		{"one wave", surplus, kernel{code: write + sync + read("v2"), size: ".reqd_workgroup_size: [64, 1, 1]"}},
		{"an unknown address", "1 undecided", kernel{code: load + write + sync + read("v3")}},
		{"global memory is written before", "", kernel{code: store + "s_barrier; " + load}},
		{"global memory is overwritten after", "", kernel{code: load + "s_barrier; " + store}},
		{"the next trip", "", kernel{code: "l:; " + write + sync + read("v2") + "s_barrier; s_sub_u32 s8, s8, 1; s_cmp_lg_u32 s8, 0; s_cbranch_scc1 l"}},
	})
}

func TestWriteBack(t *testing.T) {
	const data, flag = "global_store_dword v1, v0, s[4:5]; ", "global_atomic_add v1, v0, s[6:7]"
	assertVerdicts(t, check.Options{}, []verdictCase{
		{"an atomic", "error write-back", kernel{code: data + "buffer_wbl2 sc1; " + flag}},
		{"a counted wait", "", kernel{code: data + "buffer_wbl2 sc1; " + data + "s_waitcnt vmcnt(1); " + flag}},
		{"a wait on one path", "error write-back", kernel{code: data + "buffer_wbl2 sc1; s_cbranch_execz on; s_waitcnt vmcnt(0); on:; " + flag}},
		{"nothing to publish", "", kernel{code: "buffer_wbl2 sc1; " + flag}},
		{"GFX12", "error write-back", kernel{cpu: "gfx1201", code: "global_store_b32 v1, v0, s[4:5]; global_wb scope:SCOPE_SYS; " +
			"s_wait_loadcnt 0; global_store_b32 v1, v0, s[6:7] scope:SCOPE_SYS"}},
	})
}

func TestTheBudgetEndsWhatWouldNot(t *testing.T) {
	counted := "s_mov_b32 s9, 0; l:; %s s_add_u32 s9, s9, 1; s_cmp_lt_u32 s9, 1000000; s_cbranch_scc1 l"
	assertVerdicts(t, check.Options{}, []verdictCase{
		{"a spin after the last access", "note budget, 1 undecided", kernel{code: write + "l:; s_branch l"}},
		{"a million accesses", "note budget, 2 undecided", kernel{code: fmt.Sprintf(counted, write+read("v1"))}},
		{"a race before it is spent", missing + ", note budget, 2 undecided", kernel{code: fmt.Sprintf(counted, write+sync+read("v2"))}},
	})
}

func BenchmarkPipelinedLoop(b *testing.B) {
	trip := strings.Repeat(load+write, 8) + sync + strings.Repeat(read("v2")+strings.Repeat("v_fma_f32 v4, v9, v9, v4; ", 16), 32) + "s_barrier; "
	text := kernel{code: "l:; " + trip + "s_sub_u32 s8, s8, 1; s_cmp_lg_u32 s8, 0; s_cbranch_scc1 l"}.text()
	for b.Loop() {
		require.Empty(b, verdict(checked(b, text, check.Options{})))
	}
}
