package asm

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/internal/metadata"
)

// readAsWave64 reads shaders again if nothing states their wave size, and their code shows that it is 64. llc leaves
// that out of version 3 of PAL's metadata. It returns nil if the finished reading stands.
func (r *reader) readAsWave64() *File {
	f, t := r.file, r.firstTarget
	isShader := func(function *amdgpu.Function) bool { return function.Kind == amdgpu.Shader }
	if f.options.Target.WaveSize != 0 || len(r.stated.waves) > 0 || len(r.errs) > 0 || !slices.ContainsFunc(f.Functions, isShader) ||
		t == nil || t.WaveSize() == 64 || metadata.WaveChoice(t, 64) == 0 {
		return nil
	}
	isWide := slices.ContainsFunc(f.Functions, hasWideMasks)
	if !isWide && len(f.Findings) == 0 {
		return nil
	}
	opts := f.options
	opts.Target.WaveSize = 64
	// Where VCC is implied, only its spelling tells: the wrong one is a finding.
	wide, errs := read(f.text, opts, premises{readsDebug: r.readsDebug})
	return lo.Ternary(len(errs) == 0 && (len(wide.Findings) < len(f.Findings) || isWide && len(wide.Findings) == len(f.Findings)), wide, nil)
}

// hasWideMasks reports whether a function treats EXEC, or a lane mask that it reads, as 64 bits.
func hasWideMasks(f *amdgpu.Function) bool {
	for in := range instructions(f) {
		for i, o := range in.Args {
			if o.IsReg() && o.Reg().Dwords() == 2 && f.ReadsAsLaneMask(in, i) {
				return true
			}
		}
	}
	return slices.ContainsFunc(f.Blocks, func(b *amdgpu.Block) bool {
		_, isWider := disasm.WiderTarget(f.Target, b.Insts)
		return isWider
	})
}
