package edit

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// longestAddress bounds the instructions from an s_getpc_b64 to the last addition that completes its address.
const longestAddress = 8

// SplitsAddress reports whether the place before an instruction lies between an s_getpc_b64 and the addition of a
// PC-relative symbol. An insertion there is safe, but rewrites the symbol's offset, so any other place is better.
func SplitsAddress(f *amdgpu.Function, insts []amdgpu.Inst, index int) bool {
	for i := index; i < min(len(insts), index+longestAddress) && !isGetPC(&insts[i]); i++ {
		if relativeSymbol(f, &insts[i]) >= 0 {
			return true
		}
	}
	return false
}

// keepSymbolDistances adds to each PC-relative symbol the bytes inserted since its s_getpc_b64. The linker
// measures from the literal itself, and the symbol's offset makes up for the distance between the two.
func (r revision) keepSymbolDistances() {
	inserted, afterGetPC := 0, false
	for i := range r.insts {
		in := &r.insts[i]
		switch {
		case isGetPC(in):
			inserted, afterGetPC = 0, true
		case r.added[i] && afterGetPC:
			inserted += r.f.Target.Size(in)
		case inserted > 0:
			if at := relativeSymbol(r.f, in); at >= 0 {
				symbol := r.f.Symbol(in.Args[at])
				symbol.Offset += int64(inserted)
				in.Args[at].Set(r.f.NewSymbol(symbol))
				in.Flags |= amdgpu.Rewritten
			}
		}
	}
}

func isGetPC(in *amdgpu.Inst) bool { return in.Op == op.S_GETPC_B64 || in.Op == op.S_GETPC_B64_pseudo }

// relativeSymbol returns the position of an addition's PC-relative operand, or -1.
func relativeSymbol(f *amdgpu.Function, in *amdgpu.Inst) int {
	if !in.Desc().IsSOP2() {
		return -1
	}
	return slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool {
		switch f.Symbol(o).Relocation {
		case amdgpu.NoRelocation, amdgpu.Abs32Lo, amdgpu.Abs32Hi, amdgpu.Abs64:
			return false
		}
		return true
	})
}
