package rewrite

import (
	"slices"

	"github.com/siren/siren/amdgpu"
)

// IsRematerializable reports whether an instruction gives the same result in each active lane wherever it is repeated,
// so that its result can be computed again instead of being spilled. The virtual registers that it reads must still
// hold their values there.
func IsRematerializable(f *amdgpu.Function, in *amdgpu.Inst) bool {
	d, t := in.Desc(), f.Target
	if !d.IsRematerializable() || d.NumResults() != 1 || !hasAllOperands(in) || hasOwnImplicitOperands(t, in) ||
		d.MayLoad() || d.HasSideEffects() || d.IsConvergent() || d.IsCompare() || len(d.ImplicitDefs(t)) > 0 {
		return false
	}
	mayChange := func(r amdgpu.Reg) bool { return r != amdgpu.EXEC }
	if slices.ContainsFunc(d.ImplicitUses(t), mayChange) || in.Args[0].Sub != amdgpu.Whole {
		return false
	}
	for i, spec := range d.Operands()[1:] {
		if r := in.Args[1+i].Reg(); spec.TiedTo() >= 0 || r.IsPhysical() || r == in.Args[0].Reg() {
			return false
		}
	}
	return true
}

// Rematerialize returns a new instruction that computes the same value into another register.
// It reports false unless the instruction [IsRematerializable] and may write that register.
func Rematerialize(f *amdgpu.Function, in *amdgpu.Inst, result amdgpu.Reg) (amdgpu.Inst, bool) {
	if !IsRematerializable(f, in) || f.OperandFault(in, 0, result.Operand()) != amdgpu.Legal {
		return amdgpu.Inst{}, false
	}
	again := in.Clone()
	again.Pos, again.Flags = 0, 0
	again.Args[0].Set(result.Operand())
	for i := range again.Args {
		again.Args[i].Flags &^= amdgpu.Killed
	}
	return again, true
}
