package hazard_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard"
)

// verdictOf returns the severity and rule of each finding in code whose lines are divided by bars.
func verdictOf(t *testing.T, processor, code string, opts hazard.Options) []string {
	findings := assemble(t, processor, strings.ReplaceAll(code, " | ", "\n")).check(opts)
	return lo.Map(findings, func(f diag.Finding, _ int) string { return f.Severity.String() + " " + f.Rule.ID })
}

const (
	loadV1  = "global_load_dword v1, v[2:3], off | "
	readV1  = " | v_not_b32 v4, v1 | "
	waitAll = " | s_waitcnt vmcnt(0) | "
)

// guarded skips the wait where one test holds, and the read where another does.
func guarded(first, between, second string) string {
	return loadV1 + first + " | s_cbranch_scc1 a" + waitAll + "a: | " + between + " | " + second + " | s_cbranch_scc1 b" + readV1 + "b: | s_endpgm"
}

func selector(mask string) string {
	return loadV1 + "s_and_b32 s4, s8, " + mask + " | s_cmp_eq_u32 s4, 1 | s_cbranch_scc0 a" + waitAll + "a: | s_cmp_eq_u32 s4, 0 | s_cbranch_scc0 b" + waitAll +
		"b: | s_cmp_ge_i32 s4, 2 | s_cbranch_scc0 c" + waitAll + "c: | s_cmp_gt_i32 s4, 3 | s_cbranch_scc0 d" + waitAll + "d:" + readV1 + "s_endpgm"
}

func TestPathsThatContradictThemselvesAreDropped(t *testing.T) {
	const zero = "s_cmp_eq_u32 s8, 0"
	flag := func(value string) string {
		return "s_mov_b32 s4, 0 | s_cbranch_vccz a | " + loadV1 + "s_mov_b32 s4, " + value + " | a: | s_cmp_eq_u32 s4, 0 | s_cbranch_scc1 b" + waitAll + "b:" + readV1 + "s_endpgm"
	}
	inLoop := func(step string) string {
		return "a: | " + zero + " | s_cbranch_scc1 b" + readV1 + "s_branch c | b: | " + loadV1 + "c: | " + step + " | s_cbranch_vccz a | s_endpgm"
	}
	for name, c := range map[string]struct{ sound, faulty string }{
		"one test twice":     {guarded(zero, "s_nop 0", zero), guarded(zero, "s_add_u32 s8, s8, 1", zero)},
		"SCC itself":         {guarded(zero, "s_nop 0", "s_mov_b32 s9, 0"), guarded(zero, "s_nop 0", "s_not_b32 s9, s9")},
		"a copy":             {guarded("s_mov_b32 s9, s8 | "+zero, "s_nop 0", "s_cmp_lt_u32 s9, 1"), guarded(zero, "s_nop 0", "s_cmp_lt_u32 s9, 1")},
		"a weaker test":      {guarded("s_cmp_lt_i32 s8, 4", "s_nop 0", "s_cmp_le_i32 s8, 9"), guarded("s_cmp_lt_i32 s8, 4", "s_nop 0", "s_cmp_le_u32 s8, 9")},
		"two registers":      {guarded("s_cmp_lt_i32 s8, s9", "s_nop 0", "s_cmp_ge_i32 s9, s8"), guarded("s_cmp_lt_i32 s8, s9", "s_nop 0", "s_cmp_ge_i32 s8, s9")},
		"a bit":              {guarded("s_bitcmp1_b32 s8, 3", "s_cmp_eq_u32 s1, 0", "s_bitcmp1_b32 s8, 3"), guarded("s_bitcmp1_b32 s8, 3", "s_nop 0", "s_bitcmp1_b32 s8, 4")},
		"a mask":             {guarded("s_and_b64 s[0:1], s[4:5], exec", "s_not_b32 s0, 0", "s_and_b64 s[2:3], s[4:5], exec"), guarded("s_and_b64 s[0:1], s[4:5], exec", "s_mov_b32 s5, 0", "s_and_b64 s[2:3], s[4:5], exec")},
		"a flag":             {flag("1"), flag("s9")},
		"a covered selector": {selector("3"), strings.Replace(selector("3"), "s_cmp_ge_i32 s4, 2", "s_cmp_ge_i32 s4, 3", 1)},
		"across a loop":      {inLoop("s_add_u32 s9, s9, 1"), inLoop("s_add_u32 s8, s8, 1")},
	} {
		assert.Empty(t, verdictOf(t, "gfx900:xnack-", c.sound, hazard.Options{}), name)
		assert.Equal(t, []string{"error waitcnt/read"}, verdictOf(t, "gfx900:xnack-", c.faulty, hazard.Options{}), name)
		assert.NotEmpty(t, verdictOf(t, "gfx900:xnack-", c.sound, hazard.Options{Profile: diag.LLVM22}), name)
	}
}

func TestRepairSparesImpossiblePathsOnRequest(t *testing.T) {
	const zero = "s_cmp_eq_u32 s8, 0"
	code := strings.ReplaceAll("ds_read_b32 v7, v0 | v_not_b32 v7, v7 | "+guarded(zero, "s_nop 0", zero), " | ", "\n")
	waits := func(opts hazard.Options) int {
		return strings.Count(string(assemble(t, "gfx900", code).repair(t, opts)), "s_waitcnt")
	}
	assert.Equal(t, 2, waits(hazard.Options{SparesDisputed: true}))
	assert.Equal(t, 3, waits(hazard.Options{}))
}

func TestWhatLiesBehindAnUncheckedJumpIsNoError(t *testing.T) {
	code := "s_cbranch_vccz a | s_setpc_b64 s[4:5] | " + loadV1 + "s_nop 0" + readV1 + "s_endpgm | a: | " + loadV1 + "s_nop 0" + readV1 + "s_endpgm"
	assert.Equal(t, []string{"unchecked hazard/unchecked", "warning waitcnt/read", "error waitcnt/read"}, verdictOf(t, "gfx900", code, hazard.Options{}))
}

func TestSubroutinesMayReturnTwiceAndHaveDeadBranches(t *testing.T) {
	const call = "s_getpc_b64 s[4:5] | s_branch first | s_branch second | "
	code := call + "v_not_b32 v4, v1 | " + loadV1 + call + "s_waitcnt vmcnt(0) | s_endpgm | " +
		"first: | s_add_u32 s6, s4, 4 | s_cbranch_scc0 a | s_cbranch_scc1 a | s_nop 0 | a: | s_setpc_b64 s[6:7] | " +
		"second: | s_add_u32 s6, s4, 8 | s_setpc_b64 s[6:7]"
	assert.Empty(t, verdictOf(t, "gfx900", code, hazard.Options{Profile: diag.LLVM22}))
}

func TestIndexedRegisters(t *testing.T) {
	const read = " | s_cbranch_scc1 a | s_waitcnt vmcnt(0) | a: | v_movrels_b32 v1, v8 | s_endpgm"
	for index, want := range map[string][]string{
		"s_mov_b32 m0, 4":                            {"error waitcnt/read"},
		"s_mov_b32 m0, 3":                            {},
		"s_and_b32 m0, s4, 7":                        {"error waitcnt/read"},
		"s_or_b32 m0, s4, 64 | s_and_b32 m0, m0, 63": {"error waitcnt/read"},
		"s_and_b32 m0, s4, 255":                      {"unchecked waitcnt/unknown-index"},
		"s_and_b32 m0, s4, 3":                        {},
		"s_min_u32 s4, s4, 2 | s_lshl_b32 m0, s4, 3": {},
		"s_mov_b32 m0, s4":                           {"unchecked waitcnt/unknown-index"},
	} {
		code := index + " | s_cmp_eq_u32 s9, 0 | global_load_dword v12, v0, s[0:1]" + read
		assert.Equal(t, want, verdictOf(t, "gfx1030", code, hazard.Options{}), index)
	}
}

func TestAnIndexMaySelectALateResult(t *testing.T) {
	code := func(mask string) string {
		return "s_and_b32 s4, s6, " + mask + " | v_mfma_f32_16x16x16f16 v[20:23], v[4:5], v[6:7], 0 | s_set_gpr_idx_on s4, gpr_idx(SRC0) | v_mov_b32 v1, v16"
	}
	assert.Empty(t, verdictOf(t, "gfx90a", code("3"), hazard.Options{}))
	assert.Equal(t, []string{"error hazard/mfma-valu-read"}, verdictOf(t, "gfx90a", code("7"), hazard.Options{}))
}

func TestALoadMayOutlastAShortCalleeThatDoesNotWait(t *testing.T) {
	code := func(callee string) string {
		return ".type k,@function | k: | " + loadV1 + "s_getpc_b64 s[16:17] | s_add_u32 s16, s16, f@rel32@lo+4 | s_addc_u32 s17, s17, f@rel32@hi+12 | " +
			"s_swappc_b64 s[18:19], s[16:17]" + waitAll + "s_endpgm | .type f,@function | f: | " + callee + " | s_setpc_b64 s[18:19]"
	}
	assert.Empty(t, verdictOf(t, "gfx908", code("v_not_b32 v4, v5"), hazard.Options{}))
	assert.Equal(t, []string{"error waitcnt/read"}, verdictOf(t, "gfx908", code("v_not_b32 v4, v1"), hazard.Options{}))
}

func TestLDSAddressesFollowAnyArithmetic(t *testing.T) {
	for address, want := range map[string][]string{
		"v_mov_b32 v4, 0x400":                                   {"error waitcnt/lds-load"},
		"v_mov_b32 v4, 0x3ff":                                   {},
		"v_and_b32 v4, 0xff, v9":                                {},
		"v_and_b32 v4, 0xfff, v9":                               {"warning waitcnt/lds-load"},
		"v_mul_u32_u24 v4, 12, v0 | v_add_u32 v4, 0x404, v4":    {"error waitcnt/lds-load"},
		"s_lshl2_add_u32 s5, s4, s4 | v_xor_b32 v4, s5, v4":     {"warning waitcnt/lds-load"},
		"s_lshl2_add_u32 s5, s4, s4 | v_mov_b32_e32 v4, s5":     {},
		"s_bfm_b32 s5, 1, 10 | v_add3_u32 v4, s5, 0, 0 | v_nop": {"error waitcnt/lds-load"},
	} {
		code := "s_mov_b32 s4, 16 | s_mul_i32 s4, s4, 64 | s_mov_b32 m0, s4 | s_nop 0 | global_load_lds_dword v[2:3], off | " + address + " | ds_read_u8 v5, v4 | s_endpgm"
		assert.Equal(t, want, verdictOf(t, "gfx942", code, hazard.Options{}), address)
	}
}

func TestHazardsCrossCalls(t *testing.T) {
	const (
		mfma   = "v_mfma_f32_32x32x2_f32 v[8:23], v0, v1, v[8:23] | "
		use    = "v_add_f32 v4, v8, v8 | "
		enter  = "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0) | "
		leave  = "s_setpc_b64 s[30:31] | "
		filler = ".rept 100 | s_mov_b32 s4, 0 | .endr | "
	)
	function := func(name, body string) string {
		return ".globl " + name + " | .type " + name + ",@function | " + name + ": | " + body
	}
	address := func(name string) string {
		return "s_getpc_b64 s[16:17] | s_add_u32 s16, s16, " + name + "@rel32@lo+4 | s_addc_u32 s17, s17, " + name + "@rel32@hi+12 | "
	}
	program := func(before, after, callees string) string {
		return strings.ReplaceAll(function("k", address("f")+before+"s_swappc_b64 s[30:31], s[16:17] | "+after+"s_endpgm | ")+callees, " | ", "\n")
	}
	for name, c := range map[string]struct {
		code     string
		isFaulty bool
	}{
		"out of a short callee": {program("", use, function("f", enter+mfma+leave)), true},
		"out of a long callee":  {program("", use, function("f", enter+filler+mfma+leave)), true},
		"into a callee":         {program(mfma, "", function("f", enter+use+filler+leave)), true},
		"through a short one":   {program(mfma, use, function("f", enter+leave)), true},
		"out of a tail call":    {program("", use, function("f", enter+address("g")+"s_setpc_b64 s[16:17] | ")+function("g", enter+mfma+leave)), true},
		"through a long one":    {program(mfma, use, function("f", enter+filler+leave)), false},
		"early in the callee":   {program("", use, function("f", enter+mfma+filler+leave)), false},
	} {
		s := assemble(t, "gfx942", c.code)
		assert.Equal(t, c.isFaulty, len(s.errors(hazard.Options{})) > 0, name)
		repaired := string(s.repair(t, hazard.Options{}))
		assert.Empty(t, assemble(t, "gfx942", repaired).errors(hazard.Options{}), name)
		_, callees, _ := strings.Cut(c.code, "s_endpgm")
		assert.True(t, strings.HasSuffix(repaired, callees), "%s: the callee stays as it is", name)
	}
}
