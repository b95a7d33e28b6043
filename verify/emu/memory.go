package emu

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lds"
)

const (
	dwordBytes  = 4
	addressMask = 1<<48 - 1
)

// A Space is a kind of memory.
type Space uint8

// The spaces.
const (
	Global  Space = iota
	LDS           // shared by the lanes
	Scratch       // each lane's own
	// opaque holds what has a layout that is not modelled, such as images and exports, under a hash of its operands.
	opaque
)

func (s Space) String() string {
	return [...]string{"global memory", "LDS", "scratch memory", "an image, formatted buffer, export or message"}[min(s, opaque)]
}

// A location is a byte of memory: its space, then its lane, then its address.
type location uint64

const laneShift, spaceShift = 48, 56

func (s Space) at(lane int, address uint64) location {
	if s == LDS || s == Scratch {
		address &= ones(32)
	}
	if s != Scratch {
		lane = 0
	}
	return location(s)<<spaceShift | location(lane%maxLanes)<<laneShift | location(address&addressMask)
}

func (l location) space() Space    { return Space(l >> spaceShift) }
func (l location) lane() int       { return int(l >> laneShift % maxLanes) }
func (l location) address() uint64 { return uint64(l & addressMask) }

func (l location) plus(bytes int) location { return l.space().at(l.lane(), l.address()+uint64(bytes)) }

func (l location) String() string {
	if l.space() == opaque {
		return l.space().String()
	}
	return fmt.Sprintf("%v at %#x", l.space(), l.address())
}

// flat returns where a generic address leads.
func flat(lane int, address uint64) location {
	switch address & addressMask >> 32 {
	case sharedAperture:
		return LDS.at(lane, address)
	case privateAperture:
		return Scratch.at(lane, address)
	}
	return Global.at(lane, address)
}

func (w *Wave) word(aligned location) uint32 {
	if value, isWritten := w.memory[aligned]; isWritten {
		return value
	}
	return w.inputs.word(mix(uint64(aligned), 0), 0)
}

// load reads up to four bytes, at any alignment.
func (w *Wave) load(at location, bytes int) uint32 {
	skew := int(at % dwordBytes)
	value := uint64(w.word(at - location(skew)))
	if skew+bytes > dwordBytes {
		value |= uint64(w.word(at.plus(dwordBytes-skew))) << 32
	}
	return uint32(value >> (8 * skew) & ones(8*bytes))
}

func (w *Wave) store(at location, bytes int, value uint32) {
	skew := int(at % dwordBytes)
	aligned, data, changed := at-location(skew), uint64(value)<<(8*skew), ones(8*bytes)<<(8*skew)
	for ; changed != 0; aligned, data, changed = aligned.plus(dwordBytes), data>>32, changed>>32 {
		w.memory[aligned] = w.word(aligned)&^uint32(changed) | uint32(data&changed)
	}
}

// addresses holds where each lane's access starts.
type addresses struct {
	lanes   [maxLanes]location
	offsets [maxLanes]uint32 // within a buffer, if they wrap around
	perLane bool
}

// dword returns where a lane's access goes on.
func (a *addresses) dword(lane, i int) location {
	return a.lanes[lane].plus(int(a.offsets[lane]+uint32(dwordBytes*i)) - int(a.offsets[lane]))
}

// An addressing works out an instruction's addresses.
type addressing func(*Wave, *amdgpu.Inst, *addresses)

func (a *addresses) set(locate func(lane int) location, inputs ...*vector) {
	for _, v := range inputs {
		a.perLane = a.perLane || v.perLane
	}
	for lane := range a.lanes {
		a.lanes[lane] = locate(lane)
		a.perLane = a.perLane || a.lanes[lane].space() == Scratch
	}
}

// inBuffer adds an offset to a base. An offset of more than 32 bits lies outside any buffer, so the code may not rely
// on whether it wraps around.
func (w *Wave) inBuffer(a *addresses, lane int, base, offset uint64) location {
	if w.undefined&1 != 0 {
		offset, a.offsets[lane] = offset&ones(32), uint32(offset)
	}
	return flat(lane, base+offset)
}

// scalarAddress serves scalar loads and stores, through a pointer or a descriptor.
func (w *Wave) scalarAddress(in *amdgpu.Inst, a *addresses) {
	base, dynamic := w.read(in.Arg(arg.SBase), &w.sources[0]), w.read(in.Arg(arg.SOffset), &w.sources[1])
	offset, isBuffer := w.constant(in.Arg(arg.Offset)), in.Desc().IsScalarBuffer()
	if w.f.Target.Generation() <= 7 {
		offset *= dwordBytes
	}
	a.set(func(lane int) location {
		if isBuffer {
			return w.inBuffer(a, lane, base.lanes[lane], dynamic.lanes[lane]&ones(32)+offset)
		}
		return flat(lane, base.lanes[lane]+dynamic.lanes[lane]&ones(32)+offset)
	}, base, dynamic)
}

// bufferAddress uses a descriptor's base and stride. It checks no range, and knows no swizzle.
func bufferAddress(by amdgpu.BufferAddress) addressing {
	const strideShift, strideBits = 48, 14
	return func(w *Wave, in *amdgpu.Inst, a *addresses) {
		descriptor, own := w.read(in.Arg(arg.SRsrc), &w.sources[0]), w.read(in.Arg(arg.VAddr), &w.sources[1])
		shared, fixed := w.read(in.Arg(arg.SOffset), &w.sources[2]), w.constant(in.Arg(arg.Offset))
		a.set(func(lane int) location {
			base, start, offset, operand := descriptor.lanes[lane], shared.lanes[lane]&ones(32), fixed, own.lanes[lane]
			if base&addressMask>>32 == privateAperture { // in the stack, soffset counts the bytes of all lanes
				start /= uint64(w.size)
			}
			if by == amdgpu.ByIndex || by == amdgpu.ByIndexAndOffset {
				base, operand = base+base>>strideShift&ones(strideBits)*(operand&ones(32)), operand>>32
			}
			switch by {
			case amdgpu.ByOffset, amdgpu.ByIndexAndOffset:
				offset += operand & ones(32)
			case amdgpu.ByAddress64:
				base += operand
			}
			if w.undefined&2 != 0 { // a lane's own offset may wrap by itself
				offset &= ones(32)
			}
			return w.inBuffer(a, lane, base, start+offset)
		})
	}
}

// formatted makes a buffer access depend on its data format too, which is not interpreted.
func formatted(plain addressing) addressing {
	const formatWord = 3
	return func(w *Wave, in *amdgpu.Inst, a *addresses) {
		plain(w, in, a)
		formats, stated := w.place(in.Arg(arg.SRsrc)).dword(formatWord).load(&w.result), uint64(in.Arg(arg.Format).Imm())
		a.set(func(lane int) location { return hashed(mix(uint64(a.lanes[lane]), stated<<32|formats.lanes[lane])) })
	}
}

func hashed(hash uint64) location { return opaque.at(0, hash&^(dwordBytes-1)) }

func (w *Wave) flatAddress(in *amdgpu.Inst, a *addresses) {
	shared, own := w.read(in.Arg(arg.SAddr), &w.sources[0]), w.read(in.Arg(arg.VAddr), &w.sources[1])
	offset, isScratch := w.constant(in.Arg(arg.Offset)), in.Desc().IsScratch() || in.Desc().IsSpill()
	a.set(func(lane int) location {
		if isScratch {
			return Scratch.at(lane, shared.lanes[lane]+own.lanes[lane]+offset)
		}
		return flat(lane, shared.lanes[lane]+own.lanes[lane]+offset)
	})
}

// ldsAddress serves one element of an access to LDS.
func ldsAddress(element int) addressing {
	return func(w *Wave, in *amdgpu.Inst, a *addresses) {
		layout, isKnown := lds.LayoutOf(in)
		if !isKnown || !lds.Touches(in) {
			w.fail(ErrUnsupported)
		}
		own := w.read(layout.Address, &w.sources[0])
		a.set(func(lane int) location { return LDS.at(lane, own.lanes[lane]+uint64(layout.Offsets[element])) })
	}
}

// opaqueAddress hashes all that says where an access goes, so that any change to it shows.
func (w *Wave) opaqueAddress(in *amdgpu.Inst, a *addresses) {
	var hashes vector
	absorb := func(v *vector) {
		hashes.perLane = hashes.perLane || v.perLane
		for lane, value := range &v.lanes {
			hashes.lanes[lane] = mix(hashes.lanes[lane], value&ones(32))
		}
	}
	for i, spec := range in.Desc().Operands() {
		if spec.Role == amdgpu.RoleResult || spec.Role == amdgpu.RolePreserved || spec.Role == amdgpu.RoleData {
			continue
		}
		if !in.Args[i].IsReg() {
			absorb(w.read(in.Args[i], &w.result))
		}
		for p, j := w.place(in.Args[i]), 0; j < p.dwords(); j++ {
			absorb(p.dword(j).load(&w.result))
		}
		if in.Args[i].Reg().IsNull() {
			absorb(w.result.fill(0))
		}
	}
	if in.Op == op.S_SENDMSG && w.f.Target.Generation() < 11 {
		absorb(w.read(amdgpu.M0.Operand(), &w.result))
	}
	a.set(func(lane int) location { return hashed(hashes.lanes[lane]) }, &hashes)
}
