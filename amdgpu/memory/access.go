// Package memory answers a scheduler's questions about memory accesses.
//
// It compares addresses by their operands, so it takes a register to hold the same value at both instructions, as it
// does in SSA form. Its answers hold for each lane by itself.
package memory

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

const dwordSize = 4

// An Access is the bytes that an instruction reads or writes, at a constant distance from a base.
type Access struct {
	Base   Base
	Offset int64
	Size   int64 // from the first byte to the last; 0 if the instruction does not say, as when a descriptor has the format
}

// A Base is all of an address but its constant offset. Two accesses have the same base if these are equal.
// An operand that the instruction lacks has KindNone.
type Base struct {
	Descriptor amdgpu.Operand // of a buffer
	Address    amdgpu.Operand // a pointer, or a buffer's index and offset
	// Offset is the register that is added to the address, or the constant in a buffer's soffset.
	Offset amdgpu.Operand

	mode addressing
}

// An addressing is how the operands of a base make an address.
type addressing struct {
	space       amdgpu.AddressSpace
	isScalar    bool
	buffer      amdgpu.BufferAddress
	cachePolicy int64 // only the bits that change the address
}

// AccessOf returns what an instruction accesses. It reports false if that is not one place at a base and an offset,
// as for an image, a transfer between two memories, or an instruction that accesses nothing.
func AccessOf(f *amdgpu.Function, in *amdgpu.Inst) (Access, bool) {
	d := in.Desc()
	_, hasData := dataOperand(in)
	facts := d.Access()
	isPlain := facts.Kind == amdgpu.LoadAccess || facts.Kind == amdgpu.StoreAccess || facts.Kind == amdgpu.AtomicAccess
	if !isPlain || !hasData || d.IsImage() || facts.Is(amdgpu.FromSecondPlace|amdgpu.ByLaneNumber) {
		return Access{}, false
	}
	a := Access{Base: Base{mode: addressingOf(f.Target, in)}}
	if !facts.Is(amdgpu.TransposedAccess) {
		a.Size = int64(facts.Bytes)
	}
	for i, spec := range d.Operands() {
		switch o := in.Args[i].Value(); {
		case spec.Role == amdgpu.RoleDescriptor:
			a.Base.Descriptor = o
		case spec.Role == amdgpu.RoleBase:
			a.Base.Address = o
		case spec.Name == arg.Offset:
			a.Offset = o.Imm()
		case spec.Role == amdgpu.RoleOffset && spec.Name != arg.Offset0 && spec.Name != arg.Offset1 && !o.Reg().IsNull():
			a.Base.Offset = o
		}
	}
	switch {
	case d.IsSMEM() && f.Target.Generation() <= 7:
		a.Offset *= dwordSize
	case d.Has(arg.Offset0):
		a.spanPair(in)
	case d.IsSGPRSpill():
		a.Base.Address = in.Args[1].Value()
	}
	return a, a.Base.Address.Kind != amdgpu.KindNone || !d.IsDS()
}

func touchesMemory(d *amdgpu.Desc) bool { return d.MayLoad() || d.MayStore() }

// dataOperand returns the register that is loaded or stored, unless the instruction has none or is malformed.
func dataOperand(in *amdgpu.Inst) (amdgpu.Operand, bool) {
	d := in.Desc()
	if len(in.Args) < len(d.Operands()) || !d.IsVMEM() && !d.IsSMEM() && !d.IsDS() && !d.IsSpill() {
		return amdgpu.Operand{}, false
	}
	for _, role := range [...]amdgpu.Role{amdgpu.RoleData, amdgpu.RoleResult} {
		for i, spec := range d.Operands() {
			if spec.Role == role {
				return in.Args[i], in.Args[i].IsReg()
			}
		}
	}
	return amdgpu.Operand{}, false
}

func addressingOf(t *amdgpu.Target, in *amdgpu.Inst) addressing {
	const swizzleBit, scaleOffsetBit = 1 << 6, 1 << 11 // from GFX12 on
	d := in.Desc()
	mode := addressing{space: encodedSpace(in), isScalar: d.IsSMEM(), cachePolicy: in.Arg(arg.Swizzled).Imm() & 1}
	mode.buffer = d.Access().Buffer
	if t.Generation() >= 12 {
		mode.cachePolicy |= in.Arg(arg.CachePolicy).Imm() & (swizzleBit | scaleOffsetBit)
	}
	return mode
}

// spanPair turns an access to one element into one that covers both of a DS instruction with two offsets.
func (a *Access) spanPair(in *amdgpu.Inst) {
	stride := int64(in.Desc().Access().Stride)
	first, second := in.Arg(arg.Offset0).Imm(), in.Arg(arg.Offset1).Imm()
	a.Offset = min(first, second) * stride
	a.Size += max(first, second)*stride - a.Offset
}

// A SlotAccess is a plain load or store of a register, at the start of a stack slot.
type SlotAccess struct {
	Slot    amdgpu.StackSlot
	Value   amdgpu.Operand
	IsStore bool
}

// SlotAccessOf recognizes a spill or a reload whose address is still a stack slot.
func SlotAccessOf(f *amdgpu.Function, in *amdgpu.Inst) (SlotAccess, bool) {
	a, ok := AccessOf(f, in)
	data, _ := dataOperand(in)
	d := in.Desc()
	isPlain := ok && !d.IsAtomic() && a.Offset == 0 && a.Size == int64(f.Bits(data)/8)
	if !isPlain || a.Base.Address.Kind != amdgpu.KindStackSlot || d.IsScratch() && a.Base.Offset.IsReg() {
		return SlotAccess{}, false
	}
	return SlotAccess{Slot: a.Base.Address.StackSlot(), Value: data.Value(), IsStore: !data.Is(amdgpu.Def)}, true
}
