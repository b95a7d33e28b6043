package build

import (
	"maps"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A Frame says how a function reaches its stack objects.
type Frame struct {
	// Descriptor is the four SGPRs that describe scratch memory. If it is NoReg, scratch_ instructions are used.
	Descriptor amdgpu.Reg
	// Pointer is the SGPR that holds where the frame starts. If it is NoReg, the frame starts at 0, as a kernel's does.
	Pointer amdgpu.Reg
	// Lanes is the VGPRs in whose lanes SGPRs are saved. Nothing else may use them, in any lane.
	Lanes []amdgpu.Reg
}

// NewSpillSlot adds a stack object that can hold a register.
func (b *Builder) NewSpillSlot(reg amdgpu.Operand) amdgpu.StackSlot {
	object := amdgpu.StackObject{Size: int64(max(b.Function.Bits(reg)/8, dwordSize)), Align: dwordSize, IsSpill: true}
	if b.isScalar(reg) {
		object.ID = amdgpu.SGPRSpillStack
	}
	return b.Function.NewStackSlot(object)
}

// Spill saves a register in a stack slot, with a pseudo-instruction that [Builder.Expand] replaces.
func (b *Builder) Spill(slot amdgpu.StackSlot, src amdgpu.Operand) {
	b.spillPseudo(slot, plain(src), amdgpu.MemStore)
}

// Reload is the reverse of [Builder.Spill].
func (b *Builder) Reload(dst amdgpu.Operand, slot amdgpu.StackSlot) {
	b.spillPseudo(slot, dst.Value(), amdgpu.MemLoad)
}

func (b *Builder) spillPseudo(slot amdgpu.StackSlot, reg amdgpu.Operand, flags amdgpu.MemFlags) {
	f := b.Function
	family := map[amdgpu.Bank][2]op.Code{
		amdgpu.ScalarBank:  {op.SI_SPILL_S32_SAVE, op.SI_SPILL_S32_RESTORE},
		amdgpu.VGPRBank:    {op.SI_SPILL_V32_SAVE, op.SI_SPILL_V32_RESTORE},
		amdgpu.AGPRBank:    {op.SI_SPILL_A32_SAVE, op.SI_SPILL_A32_RESTORE},
		amdgpu.VectorBanks: {op.SI_SPILL_AV32_SAVE, op.SI_SPILL_AV32_RESTORE},
	}[f.Banks(reg)]
	code := family[0]
	if flags == amdgpu.MemLoad {
		code = family[1]
	}
	code, found := amdgpu.Describe(code).Sized(f.Bits(reg)/8, false)
	object, size := f.Stack[slot], int64(f.Bits(reg)/8)
	if !found || reg.Reg() == amdgpu.SCC || object.Size < size || b.isScalar(reg) != (object.ID == amdgpu.SGPRSpillStack) {
		b.illegal("stack slot %d cannot hold %s", slot, reg)
		return
	}
	operands := []amdgpu.Operand{reg, slot.Operand()}
	if !b.isScalar(reg) {
		// As in LLVM, this operand stands for the frame, whichever register will point at it.
		operands = append(operands, amdgpu.SGPR(stackPointer, 1).Operand().With(amdgpu.Undef), imm(0))
	}
	b.Emit(code, operands...)
	b.Accessing(slotAccess(slot.Pointer(), size, flags))
}

const stackPointer = 32

func slotAccess(at amdgpu.Pointer, size int64, flags amdgpu.MemFlags) amdgpu.MemOperand {
	return amdgpu.MemOperand{Pointer: at, Flags: flags, Size: size, Align: min(size, dwordSize)}
}

// LayOutFrame gives an offset to each stack object that is not fixed. It returns the bytes of scratch memory that each
// lane needs, and the number of VGPRs that [Frame.Lanes] must have.
func LayOutFrame(f *amdgpu.Function) (scratchBytes int64, laneVGPRs int) {
	ends := map[amdgpu.StackID]int64{}
	for _, slot := range slices.Sorted(maps.Keys(f.Stack)) {
		object := f.Stack[slot]
		if align := max(object.Align, 1); !slot.IsFixed() {
			object.Offset = (ends[object.ID] + align - 1) / align * align
		}
		f.Stack[slot], ends[object.ID] = object, max(ends[object.ID], object.Offset+object.Size)
	}
	vgprSize := int64(dwordSize * f.Target.WaveSize())
	return ends[amdgpu.ScratchStack], int((ends[amdgpu.SGPRSpillStack] + vgprSize - 1) / vgprSize)
}

func (b *Builder) expandSpill(in *amdgpu.Inst) {
	reg, slot := plain(in.Args[0]), in.Args[1].StackSlot()
	object, found := b.Function.Stack[slot]
	isScalar, isStore := in.Desc().IsSGPRSpill(), in.Desc().NumResults() == 0
	if !found || in.Args[1].Kind != amdgpu.KindStackSlot || reg.Reg().Bits() < dwordBits || isScalar != (object.ID == amdgpu.SGPRSpillStack) {
		b.illegal("%s needs a stack slot of its kind, and a register of 32 bits or more", in.Op)
		return
	}
	for i := range reg.Reg().Dwords() {
		dword, at := reg.Part(amdgpu.Dwords(i, 1)), slot.Pointer().Add(int64(i*dwordSize))
		if isScalar {
			b.accessLane(dword, int(object.Offset)/dwordSize+i, isStore)
		} else {
			b.accessScratch(dword, at.Add(in.Args[3].Imm()), isStore)
		}
	}
}

func (b *Builder) accessLane(reg amdgpu.Operand, lane int, isStore bool) {
	defer b.sequence(reg)()
	index, within := lane/b.target().WaveSize(), imm(int64(lane%b.target().WaveSize()))
	if index < 0 || index >= len(b.Frame.Lanes) {
		b.fail(ErrNoScratch, "the frame needs %d VGPRs for the SGPRs that it saves", index+1)
		return
	}
	if lanes := b.Frame.Lanes[index].Operand(); isStore {
		b.legal(op.V_WRITELANE_B32, lanes, reg, within, lanes)
	} else {
		b.legal(op.V_READLANE_B32, reg, lanes, within)
	}
}

// accessScratch loads or stores one dword of the frame.
func (b *Builder) accessScratch(reg amdgpu.Operand, at amdgpu.Pointer, isStore bool) {
	defer b.sequence(reg)()
	data, flags := reg, amdgpu.MemLoad
	if !b.fits(op.BUFFER_LOAD_DWORD_OFFSET, reg) { // gfx908 cannot load or store an AGPR
		data = b.tempVGPR()
	}
	if isStore {
		flags = amdgpu.MemStore
		b.Copy(data, reg)
	}
	address := b.bufferAddress
	if b.Frame.Descriptor == amdgpu.NoReg {
		address = b.flatAddress
	}
	load, store, operands := address(b.Function.Stack[at.Slot].Offset + at.Offset)
	code := load
	if isStore {
		code = store
	}
	b.legal(code, append([]amdgpu.Operand{data}, operands...)...)
	b.Accessing(slotAccess(at, dwordSize, flags))
	if !isStore {
		b.Copy(reg, data)
	}
}

// bufferAddress returns the opcodes and the address operands for a place in the frame.
// A far one goes through a VGPR, since adding to the frame pointer would lose SCC.
func (b *Builder) bufferAddress(offset int64) (load, store op.Code, operands []amdgpu.Operand) {
	descriptor, frame := b.Frame.Descriptor.Operand(), b.Frame.Pointer.Operand()
	load, store = op.BUFFER_LOAD_DWORD_OFFSET, op.BUFFER_STORE_DWORD_OFFSET
	if b.Frame.Pointer == amdgpu.NoReg {
		frame = imm(0)
	}
	if b.reaches(load, offset) {
		return load, store, []amdgpu.Operand{descriptor, frame, imm(offset)}
	}
	address := b.tempVGPR()
	b.Constant(address, offset)
	return op.BUFFER_LOAD_DWORD_OFFEN, op.BUFFER_STORE_DWORD_OFFEN, []amdgpu.Operand{address, descriptor, frame, imm(0)}
}

// flatAddress is bufferAddress for scratch_ instructions.
func (b *Builder) flatAddress(offset int64) (load, store op.Code, operands []amdgpu.Operand) {
	frame, isNear := b.Frame.Pointer, b.reaches(op.SCRATCH_LOAD_DWORD, offset)
	switch {
	case isNear && frame != amdgpu.NoReg:
		return op.SCRATCH_LOAD_DWORD_SADDR, op.SCRATCH_STORE_DWORD_SADDR, []amdgpu.Operand{frame.Operand(), imm(offset)}
	case isNear && b.target().Supports(op.SCRATCH_LOAD_DWORD_ST):
		return op.SCRATCH_LOAD_DWORD_ST, op.SCRATCH_STORE_DWORD_ST, []amdgpu.Operand{imm(offset)}
	}
	address := b.tempVGPR()
	b.Constant(address, offset)
	if frame != amdgpu.NoReg {
		b.Add(address, frame.Operand(), address)
	}
	return op.SCRATCH_LOAD_DWORD, op.SCRATCH_STORE_DWORD, []amdgpu.Operand{address, imm(0)}
}

// reaches avoids negative offsets, which some processors get wrong for scratch.
func (b *Builder) reaches(code op.Code, offset int64) bool {
	return offset >= 0 && b.target().FieldRange(code, arg.Offset).Contains(offset)
}

// An LDSFrame is a part of LDS that holds a frame for each thread of a workgroup, with the threads' dwords side by side.
type LDSFrame struct {
	Start   int64 // in bytes, after the kernel's own variables
	Threads int64
}

// LDSSpillAddress sets a VGPR to the address of the dword at an offset in each thread's frame. thread holds the thread's
// number in its workgroup, which for a workgroup of one wave is [Builder.LaneID].
func (b *Builder) LDSSpillAddress(dst, thread amdgpu.Operand, frame LDSFrame, offset int64) {
	const dwordShift = 2
	defer b.sequence(dst, thread)()
	scaled := b.reusing(dst)
	b.legal(op.V_LSHLREV_B32_e32, scaled, imm(dwordShift), plain(thread))
	b.Add(dst, imm(frame.Start+offset*frame.Threads), scaled)
}
