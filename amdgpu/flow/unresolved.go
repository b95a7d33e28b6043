package flow

import (
	"iter"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Unresolved yields the instructions at which [Resolve] lost track, each with the reason. Code that has any
// is not known to be clean.
func Unresolved(f *amdgpu.Function) iter.Seq2[*amdgpu.Inst, string] {
	return func(yield func(*amdgpu.Inst, string) bool) {
		for _, b := range f.Blocks {
			for i := range b.Insts {
				if in := &b.Insts[i]; in.Is(amdgpu.Unresolved) && !yield(in, whyUnresolved(in)) {
					return
				}
			}
		}
	}
}

func whyUnresolved(in *amdgpu.Inst) string {
	switch {
	case in.Op == op.S_SETVSKIP:
		return "memory accesses after this may be skipped, and then do not count in the waits that follow"
	case in.Op == op.S_CBRANCH_I_FORK, in.Op == op.S_CBRANCH_G_FORK, in.Op == op.S_CBRANCH_JOIN:
		return "the paths through the hardware's branch stack are not followed"
	case in.Desc().IsCall() && !in.Is(amdgpu.Local) && !IsConventional(linkOf(in)):
		return "this call leaves the function, and follows no convention that says what is in flight on its return"
	case isIndirect(in):
		return "the target of this jump could not be worked out"
	case in.Desc().IsBranch(), in.Desc().IsCall():
		return "the target of this branch is not an instruction of this function"
	}
	return "execution runs on past the end of this function, into code that is checked on its own"
}
