package asm_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
)

func readAll(source string) (*asm.File, []error) {
	return asm.ReadAll(source, asm.Options{Name: "k.s", Target: amdgpu.TargetChoice{ID: "gfx1100"}})
}

func uncheckedLines(file *asm.File) []int {
	return lo.FilterMap(file.Findings, func(f diag.Finding, _ int) (int, bool) {
		return file.Locate(f.At.Pos).Line, f.Severity == diag.SeverityUnchecked
	})
}

func TestReadingGoesOnAfterABadLine(t *testing.T) {
	for bad, lines := range map[string][]int{
		"v_mvo_b32 v0, v1\nv_mov_b32 v[0, v1\n$": {1, 2, 3},
		"a:\na: v_nop":                           {2},
		"x = 1 +\n.long 1, ?\n.p2align 99":       {1, 2, 3},
		".if 1 +\nbad\n.else\nbad\n.endif":       {1},
		".endif\n.endr\n.endm\n.popsection":      {1, 2, 3, 4},
		".macro m a:odd\nbad\n.endm":             {1},
		".macro m\nbad\n.endm\nm\nm\nm 1":        {2, 6},
		".rept -1\nbad\n.endr":                   {1},
		"v_mov_b32 v[n], 0\nv_mov_b32 v[n+1], 0": {1},
		".if 1":                                  {1},
	} {
		file, errs := readAll(bad + "\ns_endpgm")
		require.NotNil(t, file, bad)
		assert.Equal(t, lines, uncheckedLines(file), bad)
		assert.Len(t, errs, len(lines), bad)
		assert.Equal(t, "s_endpgm", lo.LastOrEmpty(formatted(file)), bad)
		_, err := file.Encode()
		assert.Error(t, err, bad)
	}
}

func TestHalfOfABadNumberIsNoCode(t *testing.T) {
	file, errs := readAll(".long 1 2\ns_endpgm")
	require.Len(t, errs, 1)
	assert.Equal(t, []int{1}, uncheckedLines(file))
	assert.Equal(t, []string{"s_endpgm"}, formatted(file))
}

func TestWhatALaterAssemblerMayKnowIsOneUncheckedLine(t *testing.T) {
	for _, newer := range []string{
		".frobnicate 1",
		".set a, later(1, 2)\n.set b, a+1",
		".amdgpu_later k\n.amdgpu_inner 1\nkey: value\n.end_amdgpu_later",
		".amdhsa_kernel k\n.amdhsa_later 1\n.end_amdhsa_kernel",
		".amdhsa_kernel k\n.amdhsa_inst_pref_size later(4)\n.end_amdhsa_kernel",
	} {
		file, errs := readAll(newer + "\nk: s_endpgm")
		require.Empty(t, errs, newer)
		assert.Len(t, uncheckedLines(file), 1, newer)
		assert.Equal(t, []string{"s_endpgm"}, formatted(file), newer)
	}
}

func TestReadingStopsWhereNothingAfterCanBeTrusted(t *testing.T) {
	for source, count := range map[string]int{
		"bad\n.if missing\n.endif\nbad":      2,
		".include \"absent.inc\"\nits_macro": 1,
		strings.Repeat("movq rax\n", 1000):   2,
	} {
		file, errs := readAll(source)
		assert.Nil(t, file, source)
		assert.Len(t, errs, count, source)
	}
}

func TestFunctionsOfLLVM23(t *testing.T) {
	file := read(t, "gfx1100", "s_nop min(3, 2)\ns_nop instprefsize(129)\ns_movk_i32 s0, instprefsize(1<<20)")
	assert.Equal(t, []string{"s_nop 2", "s_nop 2", "s_movk_i32 s0, 0x3f"}, formatted(file))
}

func TestNegativeFieldAsLLCPrintsIt(t *testing.T) {
	file := read(t, "gfx1250", "s_monitor_sleep 0xffff8000\ns_monitor_sleep -32768")
	insts := file.Functions[0].Blocks[0].Insts
	assert.Equal(t, insts[1].Args, insts[0].Args)
}

func TestCallableFunctionsForPALStateNoWaveSize(t *testing.T) {
	file := read(t, "gfx1170", `f:
	v_dual_mov_b32 v0, s4 :: v_dual_mov_b32 v1, s5
	s_setpc_b64 s[30:31]
	.amdgpu_pal_metadata
---
amdpal.pipelines:
  - .registers:
      '0x2e12 (COMPUTE_PGM_RSRC1)': 0xe00f0006
    .shader_functions:
      f:
        .vgpr_count: 0x2
...
	.end_amdgpu_pal_metadata
`)
	assert.Equal(t, 32, file.Functions[0].Target.WaveSize())
}
