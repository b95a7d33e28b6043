package asm_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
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
