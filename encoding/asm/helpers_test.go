package asm_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
)

func read(tb testing.TB, processor, text string) *asm.File {
	tb.Helper()
	file, err := asm.Read([]byte(text), asm.Options{Name: "k.s", Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(tb, err)
	return file
}

// each calls visit for every instruction of a file, in order.
func each(file *asm.File, visit func(*amdgpu.Function, *amdgpu.Inst)) {
	for _, f := range file.Functions {
		for _, b := range f.Blocks {
			for i := range b.Insts {
				visit(f, &b.Insts[i])
			}
		}
	}
}

func formatted(file *asm.File) (lines []string) {
	each(file, func(f *amdgpu.Function, in *amdgpu.Inst) { lines = append(lines, asm.Format(f, in)) })
	return lines
}
