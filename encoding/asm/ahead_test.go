package asm_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
)

// Lines that were parsed ahead must yield to what the reader has learned by the time it reaches them.
func TestParsingAheadChangesNothing(t *testing.T) {
	filler := strings.Repeat("v_mov_b32 v1, v2\ns_mov_b32 s0, n\nn = n + 1\nv_cmp_eq_u32 s[0:1], v1, v2\n", 2000)
	source := "n = 0\n" + filler +
		"/*\n" + filler + "*/\n" +
		".if 0\n" + filler + ".endif\n" +
		".macro v_mov_b32 a, b\nv_not_b32 \\a, \\b\n.endm\n" + filler +
		".purgem v_mov_b32\n.rept 2\n" + filler + ".endr\ns_endpgm\n"

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := formatted(read(t, "gfx900", source))
	require.Len(t, alone, 4*3*2000+1)
	require.Contains(t, alone, "v_not_b32_e32 v1, v2")
	runtime.GOMAXPROCS(4)
	require.Equal(t, alone, formatted(read(t, "gfx900", source)))
}

// Where no macro is defined, the reader takes whole runs of lines that were parsed ahead.
func TestParsingAheadKeepsPlacesAndFlags(t *testing.T) {
	const piece = "  v_mov_b32 v1, v2 ; why\r\n\ts_nop 0\n\n  v_mov_b32 v1, v2\n1: s_nop 1\ns_nop n\ns_nop 2\nn = 3 - n\ns_cbranch_scc0 1b\n"
	type placed struct {
		text         string
		line, column int
		flags        amdgpu.InstFlags
	}
	readWith := func(cores int, source string) (all []placed) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		file := read(t, "gfx900", source)
		each(file, func(f *amdgpu.Function, in *amdgpu.Inst) {
			at := file.Locate(in.Pos)
			all = append(all, placed{asm.Format(f, in), at.Line, at.Column, in.Flags})
			require.False(t, in.Args[0].Is(amdgpu.Dead), "two instructions share their operands")
			in.Args[0].Flags |= amdgpu.Dead
		})
		return all
	}
	for _, middle := range []string{"", ";;#ASMSTART\n" + piece + ";;#ASMEND\n"} {
		source := "n = 0\n" + strings.Repeat(piece, 2000) + middle + strings.Repeat(piece, 1000) + "s_nop 5"
		require.Equal(t, readWith(1, source), readWith(4, source))
	}
}
