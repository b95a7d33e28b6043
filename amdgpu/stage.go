package amdgpu

import "slices"

// A Stage says how far a function has come on its way to machine code.
type Stage uint8

// The stages, in the order that a compiler goes through them.
const (
	StageSSA       Stage = iota // each virtual register is written once, and the write dominates its reads
	StageVirtual                // virtual registers may be written many times
	StageAllocated              // all registers are physical
)

func (s Stage) String() string {
	return [...]string{"SSA", "virtual", "allocated"}[min(s, StageAllocated)]
}

// Stage returns the function's stage. It is allocated once no instruction names a virtual register, whoever
// replaced them. Until then IsSSA decides.
func (f *Function) Stage() Stage {
	switch {
	case len(f.classes) == 0 || !slices.ContainsFunc(f.Blocks, namesVirtual):
		return StageAllocated
	case f.IsSSA:
		return StageSSA
	}
	return StageVirtual
}

// SetStage records that a pass has taken the function to a stage. At StageAllocated its virtual registers are forgotten.
func (f *Function) SetStage(stage Stage) {
	f.IsSSA = stage == StageSSA
	if stage == StageAllocated {
		f.classes = nil
	}
}

func namesVirtual(b *Block) bool {
	for i := range b.Insts {
		if slices.ContainsFunc(b.Insts[i].Args, func(o Operand) bool { return o.Reg().IsVirtual() }) {
			return true
		}
	}
	return false
}
