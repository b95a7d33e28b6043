package outline

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/internal/disasm"
)

// Resolve is [flow.Resolve], and also sets the function's Callee. That asks find, which returns nil for a place at
// which no function starts.
func Resolve(f *amdgpu.Function, code flow.Code, find func(flow.Destination) *amdgpu.Function) {
	var destinations map[diag.Pos]flow.Destination
	code.Leaves = func(from int, to flow.Destination) {
		pos := code.Insts[from].Pos
		if destinations == nil {
			destinations = map[diag.Pos]flow.Destination{}
		}
		if earlier, isKnown := destinations[pos]; isKnown && earlier != to {
			to = flow.Destination{}
		}
		destinations[pos] = to
	}
	if flow.Resolve(f, code); destinations == nil {
		return
	}
	f.Callee = func(in *amdgpu.Inst) *amdgpu.Function {
		if to := destinations[in.Pos]; to != (flow.Destination{}) {
			return find(to)
		}
		return nil
	}
}

// Close states that the last block of a function leads only where it branches to. See [Function.IsClosed].
func Close(f *amdgpu.Function) {
	last := f.Blocks[len(f.Blocks)-1]
	if last.Succs != nil || len(last.Insts) > 0 && !disasm.Continues(&last.Insts[len(last.Insts)-1]) {
		return
	}
	last.Succs = []amdgpu.BlockID{}
	for i := range last.Insts {
		if target, branches := last.Insts[i].BranchTarget(); branches {
			last.Succs = append(last.Succs, target)
		}
	}
}
