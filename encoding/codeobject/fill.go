package codeobject

import (
	"encoding/binary"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/machine"
)

// dropFill empties the blocks of fill to which nothing leads, in the function that was decoded last.
func (d *Decoder) dropFill(f *amdgpu.Function, e *extent) {
	var fill []int
	for i := 1; i < len(f.Blocks); i++ {
		if before := f.Blocks[i-1].Insts; len(before) > 0 && !disasm.Continues(&before[len(before)-1]) && d.isFill(f.Blocks[i], e) {
			fill = append(fill, i)
		}
	}
	if fill == nil {
		return
	}
	for range flow.Unresolved(f) {
		return // it may lead anywhere
	}
	graph := flow.NewGraph(f)
	for _, position := range fill {
		if b := f.Blocks[position]; len(graph.Preds[position]) == 0 {
			b.Insts, b.Succs = nil, []amdgpu.BlockID{}
		}
	}
}

// isFill reports whether a block without a name repeats one word, padding aside. Once is enough for 0, or for a word
// that is no instruction.
func (d *Decoder) isFill(b *amdgpu.Block, e *extent) bool {
	if len(b.Insts) == 0 || b.Label != "" {
		return false
	}
	start, end := uint64(b.Insts[0].Pos), uint64(b.Insts[len(b.Insts)-1].Pos)+machine.WordSize
	if start < e.start || end > e.end {
		return false
	}
	code := d.code[start-e.start : end-e.start]
	first, count := binary.LittleEndian.Uint32(code), 0
	for word := range slices.Chunk(code, machine.WordSize) {
		switch {
		case disasm.IsFiller(word):
		case len(word) < machine.WordSize || binary.LittleEndian.Uint32(word) != first:
			return false
		default:
			count++
		}
	}
	return count > 1 || count == 1 && (first == 0 || b.Insts[0].Op == op.Invalid)
}
