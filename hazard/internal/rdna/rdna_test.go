package rdna_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/asm"
)

// read takes code with "; " between its instructions.
func read(tb testing.TB, processor string, wave int, code string) *amdgpu.Function {
	tb.Helper()
	source := strings.ReplaceAll(code, "; ", "\n") + "\n"
	file, err := asm.Read([]byte(source), asm.Options{Name: "test.s", Target: amdgpu.TargetChoice{ID: processor, WaveSize: wave}})
	require.NoError(tb, err)
	return file.Functions[0]
}

func text(t *testing.T, f *amdgpu.Function) string {
	var out strings.Builder
	require.NoError(t, asm.Write(&out, f))
	return out.String()
}

func TestRepair(t *testing.T) {
	const (
		primed = "v_not_b32 v1, s4; "
		export = "exp mrt0 v0, v1, v2, v3; "
		nops   = "s_nop 0; s_nop 0; "
	)
	// In each program, [old|new] marks what the repair changes.
	for _, c := range []struct {
		name, processor string
		wave            int
		code            string
	}{
		{"merged fields", "gfx1201", 32, primed + "v_readfirstlane_b32 s5, v0; s_mov_b32 s4, 0; [|s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0); ]v_add_f32 v2, s4, s5"},
		{"tightened neighbour", "gfx1201", 32, primed + "s_mov_b32 s4, 0; s_wait_alu [|depctr_sa_sdst(0) ]depctr_va_vcc(0); v_not_b32 v2, s4"},
		{"outside the loop", "gfx1201", 32, primed + "s_mov_b32 s4, 0; [|s_wait_alu depctr_sa_sdst(0); ].L:; v_not_b32 v2, s4; s_cbranch_scc0 .L"},
		{"before a return", "gfx1201", 32, ".type f,@function; f:; s_mov_b32 s4, 0; [|s_wait_alu depctr_sa_sdst(0); ]s_setpc_b64 s[30:31]"},
		{"forgotten reads", "gfx1201", 32, primed + strings.Repeat("ds_nop; ", 4) + "s_mov_b32 s4, 0; v_not_b32 v2, s4"},
		{"not yet forgotten", "gfx1201", 64, primed + strings.Repeat("ds_nop; ", 4) + "s_mov_b32 s4, 0; [|s_wait_alu depctr_sa_sdst(0); ]v_not_b32 v2, s4"},
		{"mask written by a VALU", "gfx1100", 64, "v_cndmask_b32 v1, v2, v3, vcc; v_cmp_eq_u32 vcc, 0, v0; [|s_waitcnt_depctr depctr_va_vcc(0); ]v_cndmask_b32 v1, v2, v3, vcc"},
		{"16-bit select's mask", "gfx1100", 64, "v_cndmask_b16 v1.l, v2.l, v3.l, s[4:5]; s_mov_b32 s5, 0; [|s_waitcnt_depctr depctr_sa_sdst(0); ]s_not_b32 s0, s5"},
		{"carry", "gfx1100", 64, "v_subrev_co_ci_u32 v1, s[8:9], v2, v3, s[4:5]; s_mov_b32 s5, 0; [|s_waitcnt_depctr depctr_sa_sdst(0); ]s_not_b32 s0, s5"},
		{"sparse index", "gfx1201", 32, "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], v[8:15]; [|v_nop; ]v_swmmac_f32_16x16x32_f16 v[32:39], v[0:3], v[16:23], v8"},
		{"sparse accumulator", "gfx1201", 32, "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], v[8:15]; v_swmmac_f32_16x16x32_f16 v[8:15], v[0:3], v[16:23], v30"},
		{"other half after a transcendental", "gfx1250", 32, "v_rsq_bf16 v0, v0; v_xor_b16 v0.h, 0x8000, v0.h"},
		{"other half before a whole name", "gfx1250", 32, "v_rcp_f16 v1.h, v0.h; v_add_f16 v0, v1, v1"},
		{"same half", "gfx1250", 32, "v_rcp_f16 v1, v0; [|v_nop; ]v_add_f16 v2.h, v1.l, v3.h"},
		{"whole result over a half", "gfx1250", 32, "v_rcp_f16 v1.h, v0.h; [|v_nop; ]v_cvt_f32_f16 v0, v2"},
		{"selected half", "gfx1250", 32, "v_rcp_f16 v1.h, v0.h; [|v_nop; ]v_fma_f16 v2, v1, v3, v4 op_sel:[1,0,0,0]"},
		{"shallow sparse result", "gfx1250", 32, "v_swmmac_f32_16x16x32_f16 v[8:15], v[0:3], v[16:23], v30; v_not_b32 v0, v8"},
		{"shallow sparse input", "gfx1250", 32, "v_swmmac_f32_16x16x32_f16 v[8:15], v[0:3], v[16:23], v30; [|v_nop; ]v_swmmac_f32_16x16x32_f16 v[32:39], v[8:11], v[16:23], v30"},
		{"deep sparse result", "gfx1250", 32, "v_swmmac_f32_16x16x64_f16 v[8:15], v[0:7], v[16:31], v40; [|v_nop; v_nop; ]v_not_b32 v41, v8"},
		{"retired load", "gfx1010", 32, "buffer_load_dword v0, v1, s[8:11], s4 offen; s_waitcnt vmcnt(0); s_mov_b32 s4, 0"},
		{"LDS reads no M0", "gfx1010", 32, "ds_write_b32 v0, v1; s_mov_b32 m0, 0"},
		{"GDS does", "gfx1010", 32, "ds_write_b32 v0, v1 gds; [|s_waitcnt_depctr depctr_vm_vsrc(0); ]s_mov_b32 m0, 0"},
		{"stale VCCZ", "gfx600", 64, "s_load_dword s4, s[0:1], 0; s_waitcnt lgkmcnt(0); [|s_mov_b64 vcc, vcc; ]s_cbranch_vccz .L; .L:; s_endpgm"},
		{"fresh VCCZ", "gfx600", 64, "s_load_dword s4, s[0:1], 0; s_waitcnt lgkmcnt(0); v_cmp_eq_u32 vcc, 0, v0; s_cbranch_vccz .L; .L:; s_endpgm"},
		{"pair split", "gfx1100", 32, "v_not_b32 v7, v0; [v_dual_add_f32|v_add_f32] v10, v4, v9[ :: v_dual_|; v_]mul_f32 v11, v5, v7"},
		{"pair split in reverse", "gfx1100", 32, "v_not_b32 v7, v0; [v_dual_fmac_f32 v4, v2, v9 :: v_dual_|v_]fmaak_f32 v11, v4, v7, 0x1234[|; v_fmac_f32 v4, v2, v9]"},
		{"pair that swaps", "gfx1100", 32, "v_not_b32 v7, v0; [|s_waitcnt_depctr depctr_va_vdst(0); ]v_dual_add_f32 v10, v11, v9 :: v_dual_mul_f32 v11, v10, v7"},
		{"exports", "gfx1150", 32, "[|s_setprio 2; ]" + export + export + "[|s_setprio 0; s_waitcnt_expcnt null, 0; " + nops + "s_setprio 2; ]v_nop; " + export + "s_setprio 0; [|" + nops + "]s_endpgm"},
	} {
		t.Run(c.name, func(t *testing.T) {
			change := regexp.MustCompile(`\[([^][|]*)\|([^][|]*)\]`)
			f := read(t, c.processor, c.wave, change.ReplaceAllString(c.code, "$1"))
			repair(t, f, pass.Options{})
			assert.Equal(t, text(t, read(t, c.processor, c.wave, change.ReplaceAllString(c.code, "$2"))), text(t, f))
			assert.Empty(t, errorsOf(f, diag.Default))
		})
	}
}

func TestOnlyPairsWithAFreshSourceOfOneParityInterlock(t *testing.T) {
	const pair = "v_dual_add_f32 v10, v4, v9 :: v_dual_mul_f32 v11, v5, v7"
	f := read(t, "gfx1100", 32, "v_not_b32 v7, v0; "+pair)
	require.Len(t, errorsOf(f, diag.Default), 1)
	assert.Contains(t, errorsOf(f, diag.Default)[0].Cure, "separate instructions")
	assert.Empty(t, errorsOf(f, diag.LLVM22))
	assert.Empty(t, errorsOf(read(t, "gfx1100", 32, "v_not_b32 v4, v0; "+pair), diag.Default), "v4 and v5 differ in parity")
}

func TestSurplusKeepsTheFieldsThatEndAHazard(t *testing.T) {
	f := read(t, "gfx1201", 32, "v_not_b32 v1, s4; s_mov_b32 s4, 0; s_wait_alu depctr_sa_sdst(0) depctr_va_vcc(0); v_not_b32 v2, s4")
	notes := patterns.Surplus(f, pass.Options{})
	require.Len(t, notes, 1)
	assert.Equal(t, "change it to `s_wait_alu depctr_sa_sdst(0)`", notes[0].Cure)
}

func TestSurplusKeepsAWaitOnlyForAPairWithinReach(t *testing.T) {
	const wait, pair = "v_mov_b32 v2, 0; s_waitcnt_depctr depctr_va_vdst(0); ", "v_dual_mov_b32 v4, v2 :: v_dual_mov_b32 v5, v3"
	for between, notes := range map[int]int{3: 0, 4: 1} {
		f := read(t, "gfx1100", 32, wait+strings.Repeat("v_mov_b32 v8, 0; ", between)+pair)
		assert.Len(t, patterns.Surplus(f, pass.Options{}), notes, "%d between", between)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, processor := range amdgputest.RDNA() {
		source := amdgputest.Corpus(b, processor, amdgputest.Assembly)[1]
		file, err := asm.Read(source.Data, asm.Options{Name: source.Name})
		require.NoError(b, err)
		b.Run(processor, func(b *testing.B) {
			insts := 0
			for b.Loop() {
				for _, f := range file.Functions {
					patterns.Check(f, pass.Options{Profile: diag.LLVM22})
					insts += f.NumInsts()
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(insts), "ns/inst")
		})
	}
}
