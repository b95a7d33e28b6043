package emu

import (
	"hash/fnv"
	"math"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
)

// inputs says what registers and memory hold before they are written.
type inputs struct {
	seed    uint64
	small   bool // only small numbers, so that loops over them end
	uniform bool // the same in all lanes
}

// mix is a hash of two numbers, with the constants of SplitMix64.
func mix(a, b uint64) uint64 {
	x := a*0x9e3779b97f4a7c15 + b + 1
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// word returns a value for a place, with a bias for those at which arithmetic goes wrong.
func (in inputs) word(place uint64, lane int) uint32 {
	const smallLimit, shiftLimit, widthShift = 40, 67, 16
	if in.uniform {
		lane = 0
	}
	random := mix(in.seed+uint64(lane)<<32, place)
	value := uint32(random >> 32)
	if in.small {
		return value % smallLimit
	}
	switch random % 16 {
	case 0, 1:
		return value % shiftLimit
	case 2:
		return value%3 - 1
	case 3:
		return 1<<(value%32) - value>>31
	case 4:
		return math.MaxInt32 + value%2
	case 5: // a bit field's width and offset
		return value>>widthShift%shiftLimit<<widthShift | value%shiftLimit
	case 6, 7:
		return math.Float32bits(float32(int16(value)) / 64)
	}
	return value
}

// The high words of the flat addresses of LDS and of scratch memory.
const sharedAperture, privateAperture = 0x7e57, 0x7e58

// A callable function's frame lies where few other addresses do.
const stackPointer, frameStart = 32, 0x2468_ac00

// initialize gives a 32-bit physical register its first value.
func (w *Wave) initialize(c *cell, r amdgpu.Reg) {
	if c.perLane = r.Bank() != amdgpu.ScalarBank; c.perLane {
		c.fill(0) // for the lanes that wave32 lacks
		for lane := range w.size {
			c.lanes[lane] = w.inputs.word(uint64(r), lane)
		}
		return
	}
	value := w.inputs.word(uint64(r), 0)
	switch {
	case r == amdgpu.SCC:
		value &= 1
	case r == amdgpu.SharedBaseLo, r == amdgpu.PrivateBaseLo, w.isStackOffset(r):
		value = 0
	case r == amdgpu.SGPR(stackPointer, 1) && w.f.Kind == amdgpu.Callable:
		value = frameStart
	case amdgpu.SharedBase.Contains(r):
		value = sharedAperture
	case amdgpu.PrivateBase.Contains(r), w.isStackDescriptor(r):
		value = privateAperture
	}
	c.fill(value)
}

// isStackDescriptor reports whether a register holds the high address bits of the buffer that is the stack.
func (w *Wave) isStackDescriptor(r amdgpu.Reg) bool {
	if r.IsSpecial() {
		placeholder, _ := amdgpu.LookupSpecialReg("private_rsrc")
		return r == placeholder.Slice(1, 1)
	}
	return r == amdgpu.SGPR(1, 1) && w.hasStackBuffer()
}

func (w *Wave) hasStackBuffer() bool {
	if fields := w.f.Launch(); fields != nil {
		return fields.Has(launch.PrivateSegmentBuffer)
	}
	return w.f.Kind == amdgpu.Callable && !w.f.Target.Has(feature.ArchitectedFlatScratch)
}

// isStackOffset reports whether a register is added to each address in the stack, which a random one would carry out of it.
func (w *Wave) isStackOffset(r amdgpu.Reg) bool {
	if r.IsSpecial() {
		placeholder, _ := amdgpu.LookupSpecialReg("private_rsrc")
		return r == placeholder.Slice(0, 1)
	}
	if fields := w.f.Launch(); fields != nil && r != amdgpu.SGPR(0, 1) {
		return slices.Contains(w.f.Target.LaunchInputs(fields), amdgpu.LaunchInput{Field: launch.PrivateSegment, Reg: r})
	}
	return r == amdgpu.SGPR(0, 1) && w.hasStackBuffer()
}

// constant returns the value of an operand that is no register. The code stands at address 0.
func (w *Wave) constant(o amdgpu.Operand) uint64 {
	const stackSlotBytes, stackStart, symbolAlignment = 1 << 16, 1 << 30, 1 << 12
	switch o.Kind {
	case amdgpu.KindImm, amdgpu.KindNone:
		return uint64(o.Imm())
	case amdgpu.KindStackSlot:
		return uint64(stackStart + int64(o.StackSlot())*stackSlotBytes)
	case amdgpu.KindSymbol:
		symbol := w.f.Symbol(o)
		address := hashText(symbol.Name)&addressMask&^(symbolAlignment-1) + uint64(symbol.Offset)
		if r := symbol.Relocation; (r == amdgpu.Rel32Lo || r == amdgpu.GOTPCRel32Lo) && w.pcReadAt > 0 {
			address -= 4 * uint64(w.steps-w.pcReadAt) // the linker measures from the literal, some words after the PC
		}
		if r := symbol.Relocation; r == amdgpu.Rel32Hi || r == amdgpu.Abs32Hi || r == amdgpu.GOTPCRel32Hi {
			return address >> 32
		}
		return address
	}
	w.fail(ErrUnsupported)
	return 0
}

func hashText(text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64()
}
