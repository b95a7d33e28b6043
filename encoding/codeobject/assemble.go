package codeobject

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

// Assemble returns finished functions for one processor as the content of a code object, with the descriptors and the
// metadata of its kernels. Write that with [objfile.File.Linked] or [objfile.File.Relocatable].
// It is what an assembler makes of [asm.Write], and fails where that does.
func Assemble(functions ...*amdgpu.Function) (*objfile.File, error) {
	if len(functions) == 0 {
		return nil, amdgpu.ErrNoCode
	}
	var text strings.Builder
	if err := asm.Write(&text, functions...); err != nil {
		return nil, err
	}
	opts := asm.Options{Name: "<assembly of " + functions[0].Name + ">"}
	if !slices.ContainsFunc(functions, func(f *amdgpu.Function) bool { return f.Target.WaveSize() != functions[0].Target.WaveSize() }) {
		opts.Target.WaveSize = functions[0].Target.WaveSize() // which only a kernel states
	}
	source, err := asm.Read(text.String(), opts)
	if err != nil {
		return nil, err
	}
	return source.Object()
}
