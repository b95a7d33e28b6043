package outline

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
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
