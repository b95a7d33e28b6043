package codeobject_test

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
)

func TestSourceLinesOfAUnitWithSeveralSections(t *testing.T) {
	const source = "kernel void one(global int *p) { *p = 1; }\nkernel void two(global int *p) { *p = 2; }"
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		object := amdgputest.LLVM(t, "clang").Run(t, []byte(source), "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib",
			"-O2", version, "-ffunction-sections", "-x", "cl", "-c", "-", "-o", "-")
		for _, data := range [][]byte{object, link(t, object)} {
			m := readOne(t, data)
			for name, line := range map[string]int{"one": 1, "two": 2} {
				f, _ := lo.Find(m.Functions, func(f *amdgpu.Function) bool { return f.Name == name })
				require.NotNil(t, f, name)
				assert.Equal(t, line, m.Locator.Locate(instructions(f)[0].Pos).Line, "%s with %s", name, version)
			}
		}
	}
}

func TestSourceLinesInAnyOrder(t *testing.T) {
	// The linker reverses these sections, so that the table of lines is not in the order of addresses.
	var lines []string
	for _, n := range []int{1, 2, 3, 4} {
		lines = append(lines, fmt.Sprintf(`.section .text.%d,"ax"`, n), fmt.Sprintf(".type f%d,@function", n), fmt.Sprintf("f%d:", n))
		for range 60 + 35*n {
			lines = append(lines, fmt.Sprintf("s_movk_i32 s0, %#x", len(lines)+1))
		}
	}
	object := assemble(t, strings.Join(lines, "\n"), "-g")
	for _, data := range [][]byte{object, link(t, object, "--shuffle-sections=.text.*=-1")} {
		for _, isBackward := range []bool{false, true} {
			m := readOne(t, data)
			insts := lo.FlatMap(m.Functions, func(f *amdgpu.Function, _ int) []*amdgpu.Inst { return instructions(f) })
			require.Len(t, insts, 590)
			if isBackward {
				slices.Reverse(insts)
			}
			for _, in := range insts {
				l := m.Locator.Locate(in.Pos)
				require.Equal(t, fmt.Sprintf("s_movk_i32 s0, %#x", l.Line), l.Text)
			}
		}
	}
}

// linesOf returns the source line of each instruction of an object's only function.
func linesOf(t *testing.T, object []byte) []int {
	t.Helper()
	m := readOne(t, object)
	require.Len(t, m.Functions, 1)
	return lo.Map(instructions(m.Functions[0]), func(in *amdgpu.Inst, _ int) int { return m.Locator.Locate(in.Pos).Line })
}

func TestDiscardedCodeLendsNoLines(t *testing.T) {
	const source = `.file 1 "k.c"
	.section .text.unused,"ax"
	.loc 1 10
	.rept 4000
	s_nop 0
	.endr
	.section .text.k,"ax"
	.globl k
	.type k,@function
k:	.loc 1 20
	s_nop 0
	.loc 1 21
	s_endpgm
` + oneUnit
	assert.Equal(t, []int{20, 21}, linesOf(t, link(t, assemble(t, source), "--gc-sections")))
}

// oneUnit is a unit of DWARF 4 that has nothing but the first table of lines.
const oneUnit = `.section .debug_abbrev
	.byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
	.section .debug_info
	.long 12
	.short 4
	.long 0
	.byte 8, 1
	.long 0
`

func TestDamageCostsOnlyTheRestOfATableOfLines(t *testing.T) {
	const source = `.type k,@function
k:	s_nop 0
	s_nop 0
	s_endpgm
	.section .debug_line
	.long 2f - 0f
0:	.short 4
	.long 1f - . - 4
	.byte 4, 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0
	.asciz "k.c"
	.byte 0, 0, 0, 0
1:	.byte 0, 9, 2 // at the address
	.quad k
	.byte 1, 33, 33 // a row, and two that go on by an instruction and a line
	.byte 4 // in the file
	.uleb128 %d
	.byte 2, 1, 0, 1, 1 // the end, one instruction on
2:
` + oneUnit
	assert.Equal(t, []int{1, 2, 3}, linesOf(t, assemble(t, fmt.Sprintf(source, 1))))
	assert.Equal(t, []int{1, 2, 0}, linesOf(t, assemble(t, fmt.Sprintf(source, -1))))
}
