package hazard_test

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
	"github.com/siren/siren/hazard"
)

// mfma needs 7 wait states before a VALU reads v[20:23] on gfx942.
const mfma = "v_mfma_f32_16x16x16_f16 v[20:23], v[4:5], v[6:7], v[20:23]"

// program joins lines that are written with " | " between them.
func program(lines string) string {
	return strings.ReplaceAll(strings.ReplaceAll(lines, "MFMA", mfma), " | ", "\n") + "\ns_endpgm\n"
}

// twoCalls has a load into v1 in flight over one call of a subroutine, and a load into v2 over another.
func twoCalls(afterFirst string) string {
	return "ds_read_b32 v1, v9 | s_call_b64 s[4:5], sub | " + afterFirst + " | s_waitcnt lgkmcnt(0) | " +
		"ds_read_b32 v2, v9 | s_call_b64 s[4:5], sub | v_mov_b32 v0, v1 | s_endpgm | " +
		"sub: | s_cbranch_scc1 back | s_mov_b32 s0, 0 | back: | s_setpc_b64 s[4:5]"
}

// twoBranches is like twoCalls, but the callers read the program counter and may branch, and the subroutine adds the rest.
func twoBranches(afterFirst string) string {
	return "ds_read_b32 v1, v9 | s_getpc_b64 s[4:5] | s_cbranch_vccz sub | " + afterFirst + " | s_waitcnt lgkmcnt(0) | " +
		"ds_read_b32 v2, v9 | s_getpc_b64 s[4:5] | s_cbranch_vccz sub | v_mov_b32 v0, v1 | s_endpgm | " +
		"sub: | s_add_u32 s4, s4, 4 | s_addc_u32 s5, s5, 0 | s_setpc_b64 s[4:5]"
}

// nestedCalls is like twoCalls, but the subroutine calls another twice, with a load into v4 in flight over the second call.
func nestedCalls(afterFirst string) string {
	return "global_load_dword v1, v[8:9], off | s_call_b64 s[4:5], outer | " + afterFirst + " | s_waitcnt vmcnt(0) | " +
		"global_load_dword v2, v[8:9], off | s_call_b64 s[4:5], outer | v_mov_b32 v0, v1 | s_endpgm | " +
		"outer: | s_call_b64 s[6:7], inner | v_mov_b32 v0, v4 | ds_read_b32 v4, v9 | s_call_b64 s[6:7], inner | " +
		"s_waitcnt lgkmcnt(0) | s_setpc_b64 s[4:5] | inner: | s_setpc_b64 s[6:7]"
}

func TestFindingTeaches(t *testing.T) {
	s := assemble(t, "gfx942", program(";;#ASMSTART | MFMA | ;;#ASMEND | s_cbranch_scc1 short | s_nop 3 | s_branch join | "+
		"short: | s_mov_b32 s7, 1 | join: | v_add_f32 v1, v21, v2"))
	findings := s.check(hazard.Options{})
	require.Len(t, findings, 1)
	f := findings[0]
	assert.Equal(t, "hazard/mfma-valu-read", f.Rule.ID)
	assert.Equal(t, "result of a 4-pass MFMA read after 2 wait states; gfx942 needs 7", f.Message)
	assert.Equal(t, "insert `s_nop 4` before this instruction", f.Cure)
	assert.Equal(t, []string{"s_nop 4"}, f.Insert)
	assert.Equal(t,
		[]string{"2 v[20:23] written here true", "4  on the path that takes this branch false", "10 v21 read here false"},
		lo.Map(append(f.Related, f.At), func(l diag.Label, _ int) string {
			return fmt.Sprintf("%d %s %s %t", s.Locator.Locate(l.Pos).Line, l.Operand, l.Text, l.InlineAsm)
		}))
}

func TestFindings(t *testing.T) {
	const dpp = "v_mov_b32_dpp v4, v1 row_shr:1 row_mask:0xf bank_mask:0xf"
	loads := strings.Repeat(" | global_load_dword v9, v[2:3], off", 6)
	for name, c := range map[string]struct{ processor, code, byDefault, llvm22, strict string }{
		"one cause, many readers": {"gfx942", "MFMA | v_mov_b32 v0, v20 | next: | v_mov_b32 v1, v21", "2 error", "2 error", "2 error"},
		"two causes": {
			"gfx900", "v_mov_b32 v1, 0 | v_cmp_eq_u32 vcc, v0, v2 | " + dpp + " | v_div_fmas_f32 v5, v6, v7, v8",
			"3 error, 4 error", "3 error, 4 error", "3 error, 4 error",
		},
		"only LLVM":         {"gfx908", "v_accvgpr_write_b32 a0, v0 | v_accvgpr_write_b32 a0, v1", "2 warning", "2 error", "2 error"},
		"disputed":          {"gfx900", "v_mov_b32 v4, 0 | " + dpp, "2 note", "2 error", "2 error"},
		"only the guides":   {"gfx900", "v_cmp_eq_u32 vcc, v0, v1 | v_mov_b32 v2, src_vccz", "2 error", "", "2 error"},
		"only Mesa":         {"gfx700", "s_mov_b32 m0, 0 | s_sendmsg 1", "2 warning", "", "2 error"},
		"round a loop":      {"gfx900", "loop: | " + dpp + " | v_mov_b32 v1, 0 | s_cbranch_scc1 loop", "2 error", "2 error", "2 error"},
		"not over a jump":   {"gfx900", "v_mov_b32 v1, 0 | s_branch end | " + dpp + " | end:", "", "", ""},
		"three bits of nop": {"gfx600", "v_readfirstlane_b32 s4, v0 | s_nop 8 | v_readlane_b32 s5, v1, s4", "3 error", "3 error", "3 error"},
		"a long clause": {
			"gfx900", "global_load_dword v8, v[0:1], off" + loads + " | global_load_dword v0, v[2:3], off", "8 error", "", "8 error",
		},
		"16-bit loads in a clause": {
			"gfx900", "global_load_short_d16 v8, v[0:1], off | global_load_short_d16 v9, v[0:1], off", "", "2 error", "2 error",
		},
		"a 16-bit load over its address": {
			"gfx900", "global_load_short_d16 v0, v[0:1], off | global_load_short_d16 v9, v[2:3], off", "2 error", "2 error", "2 error",
		},
		"a load into LDS in a clause": {
			"gfx942", "global_load_dword v8, v[0:1], off | global_load_lds_dword v[2:3], off", "", "2 error", "2 error",
		},
		"a call returns to its own caller":   {"gfx900", twoCalls("v_mov_b32 v0, v2"), "", "", ""},
		"a branch returns to its own caller": {"gfx900", twoBranches("v_mov_b32 v0, v2"), "", "", ""},
		"a load across a branch and back":    {"gfx900", twoBranches("v_mov_b32 v0, v1"), "4 error", "4 error", "4 error"},
		"a subroutine with a symbol": {
			"gfx900", "s_call_b64 s[6:7], sub | v_mov_b32 v1, v0 | s_endpgm | .type sub,@function | sub: | ds_read_b32 v0, v2 | s_setpc_b64 s[6:7]",
			"2 error", "2 error", "2 error",
		},
		"a shader that runs into its epilog": {"gfx900", ".type ps,@function | ps: | v_add_f32 v0, 1.0, v0", "", "", ""},
		"an instruction as a string":         {"gfx900", `ds_read_b32 v0, v2 | .ascii "\x00\x03\x02\x7e"`, "2 error", "2 error", "2 error"},
		"an instruction in an object":        {"gfx900", "ds_read_b32 v0, v2 | .type x,@object | x: .long 0x7e020300", "3 error", "3 error", "3 error"},
		"an indexed source":                  {"gfx942", "MFMA | s_set_gpr_idx_on 20, gpr_idx(SRC0) | v_mov_b32 v9, v0", "3 error", "3 error", "3 error"},
		"an indexed result": {
			"gfx803", "s_mov_b32 m0, 4 | flat_store_dwordx4 v[0:1], v[4:7] | v_movreld_b32 v2, v9", "3 error", "3 error", "3 error",
		},
		"an indexed source on RDNA":        {"gfx1100", "s_mov_b32 m0, 4 | v_sqrt_f32 v4, v2 | v_movrels_b32 v1, v0", "3 error", "3 error", "3 error"},
		"calls within calls":               {"gfx900", nestedCalls("v_mov_b32 v0, v2"), "", "", ""},
		"a load across calls within calls": {"gfx900", nestedCalls("v_mov_b32 v0, v1"), "3 error", "3 error", "3 error"},
		"a load across a call":             {"gfx900", twoCalls("v_mov_b32 v0, v1"), "3 error", "3 error", "3 error"},
		"a shift below a higher VGPR":      {"gfx90a", "v_lshlrev_b64 v[20:21], v7, v[2:3]", "1 warning", "1 error", "1 error"},
		"a shift on gfx942":                {"gfx942", "v_lshlrev_b64 v[0:1], v7, v[2:3]", "1 error", "", "1 error"},
		"a shift beside a used VGPR":       {"gfx90a", "v_lshlrev_b64 v[8:9], v7, v[2:3]", "", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := assemble(t, c.processor, program(c.code))
			for profile, want := range map[diag.Profile]string{diag.Default: c.byDefault, diag.LLVM22: c.llvm22, diag.Strict: c.strict} {
				got := lo.Map(s.check(hazard.Options{Profile: profile}), func(f diag.Finding, _ int) string {
					return fmt.Sprint(s.Locator.Locate(f.At.Pos).Line, " ", f.Severity)
				})
				assert.Equal(t, want, strings.Join(got, ", "), profile)
			}
		})
	}
}

func TestRepairPlacesWaits(t *testing.T) {
	const use = "v_mov_b32 v0, v20"
	for name, c := range map[string]struct{ before, after string }{
		"at the consumer":  {"MFMA | s_mov_b32 s0, 0 | " + use, "MFMA | s_mov_b32 s0, 0 | s_nop 5 | " + use},
		"into a neighbour": {"MFMA | s_nop 1 | " + use, "MFMA | s_nop 6 | " + use},
		"not into inline assembly": {
			"MFMA | ;;#ASMSTART | s_nop 1 | ;;#ASMEND | " + use, "MFMA | ;;#ASMSTART | s_nop 1 | ;;#ASMEND | s_nop 4 | " + use,
		},
		"on the short path": {
			"MFMA | s_cbranch_scc1 a | s_nop 7 | s_branch b | a: | s_mov_b32 s0, 0 | b: | " + use,
			"MFMA | s_cbranch_scc1 a | s_nop 7 | s_branch b | a: | s_mov_b32 s0, 0 | s_nop 4 | b: | " + use,
		},
		"once for two short paths": {
			"MFMA | s_cbranch_scc1 a | s_mov_b32 s0, 0 | a: | " + use, "MFMA | s_cbranch_scc1 a | s_mov_b32 s0, 0 | a: | s_nop 5 | " + use,
		},
		"once for two consumers": {
			"MFMA | s_cbranch_scc1 a | " + use + " | s_endpgm | a: | " + use,
			"MFMA | s_nop 5 | s_cbranch_scc1 a | " + use + " | s_endpgm | a: | " + use,
		},
		"before a loop": {"MFMA | a: | " + use + " | s_cbranch_scc1 a", "MFMA | s_nop 6 | a: | " + use + " | s_cbranch_scc1 a"},
		"after a loop":  {"a: | MFMA | s_cbranch_scc1 a | " + use, "a: | MFMA | s_cbranch_scc1 a | s_nop 5 | " + use},
		"only for the caller at fault": {
			twoCalls("v_mov_b32 v0, v1"),
			strings.Replace(twoCalls("v_mov_b32 v0, v1"), "v_mov_b32 v0, v1", "s_waitcnt lgkmcnt(0) | v_mov_b32 v0, v1", 1),
		},
		"outside an address": {
			"MFMA | s_getpc_b64 s[0:1] | s_add_u32 s0, s0, x@rel32@lo+4 | s_addc_u32 s1, s1, x@rel32@hi+12 | " + use,
			"MFMA | s_getpc_b64 s[0:1] | s_add_u32 s0, s0, x@rel32@lo+4 | s_addc_u32 s1, s1, x@rel32@hi+12 | s_nop 3 | " + use,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := assemble(t, "gfx942", program(c.before)).repair(t, hazard.Options{})
			assert.Equal(t, strings.Fields(program(c.after)), strings.Fields(string(got)))
		})
	}
}

func TestRepairLeavesWhatItMust(t *testing.T) {
	f := assemble(t, "gfx90a", program("v_lshlrev_b64 v[0:1], v7, v[2:3] | s_mov_b32 m0, 0 | s_sendmsg 1")).Functions[0]
	result, err := hazard.Repair(f, hazard.Options{Skip: func(r *diag.Rule, _ diag.Pos) bool { return r.ID == "hazard/m0-use" }})
	require.NoError(t, err)
	assert.Zero(t, result.Edits)
	require.Len(t, result.Remaining, 1)
	assert.Equal(t, "hazard/shift64-amount", result.Remaining[0].Rule.ID)
}

func TestSurplusNops(t *testing.T) {
	const load = "global_load_dword v0, v[2:3], off"
	for name, c := range map[string]struct{ code, want string }{
		"too long":        {"MFMA | s_nop 15 | v_mov_b32 v0, v20", "`s_nop 6` would do"},
		"just right":      {"MFMA | s_nop 6 | v_mov_b32 v0, v20", ""},
		"one of two":      {"MFMA | s_nop 6 | s_nop 6 | v_mov_b32 v0, v20", "remove this instruction"},
		"before a return": {"MFMA | s_nop 6 | s_setpc_b64 s[30:31]", "`s_nop 5` would do"},
		"ends a clause":   {"global_load_dword v8, v[0:1], off | s_nop 3 | " + load, "`s_nop 0` would do"},
		"ends it in vain": {"global_load_dword v8, v[4:5], off | s_nop 0 | " + load, "remove this instruction"},
	} {
		t.Run(name, func(t *testing.T) {
			notes := withSeverity(diag.SeverityNote, assemble(t, "gfx942", program(c.code)).check(hazard.Options{Surplus: true}))
			assert.Equal(t, c.want, strings.Join(lo.Map(notes, func(f diag.Finding, _ int) string { return f.Cure }), ", "))
		})
	}
}

func TestOnlyRealInstructionsOfMIRAreWaitStates(t *testing.T) {
	f, err := mir.ParseBody(amdgputest.Target(t, "gfx942"), `
    BUNDLE implicit-def $vgpr1 {
      $vgpr1 = V_RCP_F32_e32 $vgpr0, implicit $mode, implicit $exec
      $vgpr9 = IMPLICIT_DEF
      $vgpr2 = V_MOV_B32_e32 $vgpr1, implicit $exec
    }
    %0:vgpr_32 = V_RCP_F32_e32 $vgpr0, implicit $mode, implicit $exec
    %1:vgpr_32 = V_MOV_B32_e32 %0, implicit $exec
    S_ENDPGM 0`)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"hazard/trans-use", "hazard/unchecked"}, ruleIDs(hazard.Check(f, hazard.Options{})))
	_, err = hazard.Repair(f, hazard.Options{})
	require.ErrorIs(t, err, hazard.ErrVirtualRegisters)

	f.Blocks[0].Insts = slices.Delete(f.Blocks[0].Insts, 4, 6)
	result, err := hazard.Repair(f, hazard.Options{})
	require.NoError(t, err)
	assert.Equal(t, hazard.Result{Edits: 1}, result)
	added := f.Blocks[0].Insts[3]
	assert.True(t, isNop(added) && added.Is(amdgpu.Bundled), added.String())
}

// BenchmarkScale shows that the cost per instruction does not grow with the size of a function that is full of faults.
func BenchmarkScale(b *testing.B) {
	for name, piece := range map[string]string{
		"straight": "MFMA | v_mov_b32 v4, v20",
		"diamonds": "MFMA | s_cbranch_scc1 L# | v_mov_b32 v4, v20 | L#: | v_mov_b32 v5, v21",
		"fan-in":   "MFMA | s_cbranch_scc1 end | v_mov_b32 v4, v20",
		"loops":    "L#: | v_mov_b32 v4, v20 | MFMA | s_cbranch_scc1 L0 | s_cbranch_scc0 L#",
		"clause":   "global_load_dword v0, v[0:1], off",
	} {
		for _, size := range []int{1000, 10000} {
			pieces := lo.Times(size, func(i int) string { return strings.ReplaceAll(piece, "#", fmt.Sprint(i)) })
			functions := assemble(b, "gfx942", program(strings.Join(pieces, " | ")+" | end: | v_mov_b32 v6, v22")).Functions
			measure(b, fmt.Sprint("check/", name, size), functions, func(f *amdgpu.Function) {
				hazard.Check(f, hazard.Options{Surplus: true})
			})
			measure(b, fmt.Sprint("repair/", name, size), functions, func(f *amdgpu.Function) {
				_, err := hazard.Repair(f.Clone(), hazard.Options{})
				require.NoError(b, err)
			})
		}
	}
}
