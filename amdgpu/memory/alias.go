package memory

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

// A reach is a set of the memories that share no bytes.
type reach uint8

const (
	global reach = 1 << iota
	lds
	gds
	scratch
)

func reachOfSpace(space amdgpu.AddressSpace) reach {
	switch space {
	case amdgpu.GlobalSpace, amdgpu.ConstantSpace, amdgpu.Constant32Space:
		return global
	case amdgpu.LocalSpace:
		return lds
	case amdgpu.RegionSpace:
		return gds
	case amdgpu.PrivateSpace:
		return scratch
	case amdgpu.FlatSpace:
		return global | lds | scratch
	}
	return global | scratch // a descriptor may describe either
}

// encodedSpace returns the address space that the opcode and its operands decide.
func encodedSpace(in *amdgpu.Inst) amdgpu.AddressSpace {
	switch d := in.Desc(); {
	case d.IsDS() && (d.IsAlwaysGDS() || in.Arg(arg.GDS).Imm() != 0):
		return amdgpu.RegionSpace
	case d.IsDS(), d.IsLDSDirect():
		return amdgpu.LocalSpace
	case d.IsScratch(), d.IsSpill(), d.IsSMEM() && d.Access().Is(amdgpu.ScalarScratch):
		return amdgpu.PrivateSpace
	case d.IsBuffer(), d.IsScalarBuffer(), d.IsImage():
		return amdgpu.BufferResourceSpace
	case d.IsGlobal(), d.IsSMEM():
		return amdgpu.GlobalSpace
	}
	return amdgpu.FlatSpace
}

func reachOf(in *amdgpu.Inst) reach {
	encoded := reachOfSpace(encodedSpace(in))
	if in.Desc().IsLDSTransfer() {
		return encoded | lds
	}
	var stated reach
	for _, m := range in.Memory() {
		stated |= reachOfSpace(m.Space)
	}
	if stated&encoded == 0 {
		return encoded
	}
	return stated & encoded
}

// MayReachFlat reports whether the address of an instruction, and not its opcode or what is known of its pointer,
// decides between global memory, LDS and scratch.
func MayReachFlat(in *amdgpu.Inst) bool {
	return in.Desc().IsFLAT() && reachOf(in) == reachOfSpace(amdgpu.FlatSpace)
}

// Disjoint reports whether two instructions plainly touch no byte in common, and so may change places.
// A volatile or an ordered atomic access is disjoint from nothing, and neither is an instruction with side effects.
func Disjoint(f *amdgpu.Function, a, b *amdgpu.Inst) bool {
	switch {
	case isOrdered(a) || isOrdered(b):
		return false
	case !touchesMemory(a.Desc()) || !touchesMemory(b.Desc()), reachOf(a)&reachOf(b) == 0, inOtherSlots(a, b):
		return true
	}
	x, xOK := AccessOf(f, a)
	y, yOK := AccessOf(f, b)
	return xOK && yOK && x.Base == y.Base && (x.endsBefore(y) || y.endsBefore(x))
}

func (a Access) endsBefore(other Access) bool { return a.Size > 0 && a.Offset+a.Size <= other.Offset }

func isOrdered(in *amdgpu.Inst) bool {
	d := in.Desc()
	return d.HasSideEffects() && !d.IsSpill() || d.IsCall() || d.IsAtomic() && len(in.Memory()) == 0 || in.Desc().IsInlineAsm() ||
		slices.ContainsFunc(in.Memory(), func(m amdgpu.MemOperand) bool { return m.IsOrdered() })
}

// inOtherSlots reports whether each instruction accesses a stack object of its own. Fixed objects may overlap.
func inOtherSlots(a, b *amdgpu.Inst) bool {
	x, y := a.Memory(), b.Memory()
	return len(x) == 1 && len(y) == 1 && x[0].Kind == amdgpu.ToStackSlot && y[0].Kind == amdgpu.ToStackSlot &&
		x[0].Slot != y[0].Slot && (!x[0].Slot.IsFixed() || !y[0].Slot.IsFixed())
}
