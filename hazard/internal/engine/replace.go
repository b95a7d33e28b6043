package engine

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// Replace returns a function in which other instructions, or none, stand for those at some sites.
// It shares all else with f, which it does not change.
func Replace(f *amdgpu.Function, replacements map[flow.Site][]amdgpu.Inst) *amdgpu.Function {
	if len(replacements) == 0 {
		return f
	}
	changed := *f
	changed.Blocks = make([]*amdgpu.Block, len(f.Blocks))
	for block, b := range f.Blocks {
		copied := *b
		copied.Insts = make([]amdgpu.Inst, 0, len(b.Insts))
		for i, old := range b.Insts {
			insts, isReplaced := replacements[flow.Site{Block: int32(block), Index: int32(i)}]
			if !isReplaced {
				copied.Insts = append(copied.Insts, old)
			}
			for _, in := range insts {
				in.Pos, in.Flags = old.Pos, old.Flags
				copied.Insts = append(copied.Insts, in)
			}
		}
		changed.Blocks[block] = &copied
	}
	return &changed
}
