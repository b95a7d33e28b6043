package emu

import (
	"iter"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// An access is what a memory opcode does.
type access struct {
	address addressing
	// element is the format in memory, if that is less than a dword. Otherwise the register says how much is moved.
	element element
	// isHalf says that only 16 bits of the register take part, and isHigh that they are its upper ones.
	isHalf, isHigh bool
}

func decodeMemory(d *amdgpu.Desc) handler {
	words := strings.Split(d.Code().String(), "_")
	has := func(some ...string) bool {
		return slices.ContainsFunc(words[1:], func(word string) bool { return slices.Contains(some, word) })
	}
	a := access{element: elementOf(words), isHalf: has("D16"), isHigh: has("HI")}
	switch {
	case d.IsExport(), d.Base() == op.S_SENDMSG, d.Base() == op.S_DENORM_MODE, d.Base() == op.S_ROUND_MODE:
		return (*Wave).announce
	case has("TFE", "LDS", "ADDTID", "TR", "BLOCK", "SRC2", "ASYNC", "SCRATCH", "MONITOR", "GS", "BVH"), d.IsLDSTransfer():
		return nil
	case d.IsImage():
		a = access{address: (*Wave).opaqueAddress}
	case d.IsBuffer() && has("FORMAT"):
		a = access{address: formatted(bufferAddress(has("IDXEN", "BOTHEN"), has("OFFEN", "BOTHEN"), has("ADDR64")))}
	case d.IsSpill():
		return decodeSpill(d)
	case d.IsSMEM():
		a.address = (*Wave).scalarAddress
	case d.IsMUBUF():
		a.address = bufferAddress(has("IDXEN", "BOTHEN"), has("OFFEN", "BOTHEN"), has("ADDR64"))
	case d.IsFLAT():
		a.address = (*Wave).flatAddress
	case d.IsDS() && d.Has(arg.Offset1):
		return decodePair(words)
	case d.IsDS() && d.Has(arg.Addr):
		a.address = ldsAddress(arg.Offset, 1)
	default:
		return nil
	}
	switch data := dataOperands(d); {
	case has("ATOMIC"), d.IsDS() && !has("READ", "WRITE"):
		return decodeAtomic(d, a.address)
	case has("LOAD", "READ", "SAMPLE", "GATHER4", "GET") && d.NumResults() == 1:
		return a.runLoad
	case has("STORE", "WRITE") && len(data) == 1:
		return func(w *Wave, in *amdgpu.Inst) { a.store(w, in, w.place(in.Args[data[0]])) }
	}
	return nil
}

// An element is a type of integer.
type element struct {
	isSigned bool
	bits     int
}

func (e element) extend(value uint64) int64 {
	if spare := uint(64-e.bits) % 64; e.isSigned {
		return int64(value<<spare) >> spare
	}
	return int64(value)
}

func elementOf(words []string) element {
	for _, word := range words {
		switch word {
		case "BYTE", "UBYTE", "B8", "U8":
			return element{false, 8}
		case "SBYTE", "I8":
			return element{true, 8}
		case "SHORT", "USHORT", "B16", "U16":
			return element{false, 16}
		case "SSHORT", "I16":
			return element{true, 16}
		}
	}
	return element{}
}

func dataOperands(d *amdgpu.Desc) (positions []int) {
	for i, spec := range d.Operands() {
		if spec.Role == amdgpu.RoleData {
			positions = append(positions, i)
		}
	}
	return positions
}

// decodePair knows the LDS accesses to two places.
func decodePair(words []string) handler {
	const wideStride = 64
	f := element{bits: int(choose(slices.Contains(words, "B64"), 64, 32))}
	name, isWide := strings.CutSuffix(words[1], "ST64")
	unit := f.bits / 8 * int(choose(isWide, wideStride, 1))
	first, second := access{address: ldsAddress(arg.Offset0, unit)}, access{address: ldsAddress(arg.Offset1, unit)}
	switch name {
	case "READ2":
		return func(w *Wave, in *amdgpu.Inst) {
			var low, high addresses
			first.address(w, in, &low)
			second.address(w, in, &high)
			first.load(w, &low, w.place(in.Args[0]).part(0, f.bits))
			second.load(w, &high, w.place(in.Args[0]).part(f.bits, f.bits))
		}
	case "WRITE2":
		return func(w *Wave, in *amdgpu.Inst) {
			first.store(w, in, w.place(in.Arg(arg.Data0)))
			second.store(w, in, w.place(in.Arg(arg.Data1)))
		}
	}
	return nil
}

// decodeSpill knows the pseudo-instructions that save a register in a stack slot, or restore it.
func decodeSpill(d *amdgpu.Desc) handler {
	a := access{address: func(w *Wave, in *amdgpu.Inst, at *addresses) {
		slot := w.constant(in.Args[1]) + w.constant(in.Arg(arg.Offset))
		for lane := range at.lanes {
			at.lanes[lane] = Scratch.at(lane*int(bit(d.IsVGPRSpill())), slot)
		}
	}}
	switch name := d.Code().String(); {
	case strings.HasSuffix(name, "_RESTORE"):
		return a.runLoad
	case strings.HasSuffix(name, "_SAVE"):
		return func(w *Wave, in *amdgpu.Inst) { a.store(w, in, w.place(in.Args[0])) }
	}
	return nil
}

func (a access) bytes() int {
	return int(choose(a.element.bits == 0, dwordBytes, int64(a.element.bits/8)))
}

// register narrows a register to the part that the access concerns.
func (a access) register(p place) place {
	if a.isHalf && p.bits == 32 {
		return p.part(16*int(bit(a.isHigh)), 16)
	}
	return p
}

func (a access) runLoad(w *Wave, in *amdgpu.Inst) {
	var at addresses
	a.address(w, in, &at)
	to := w.place(in.Args[0])
	for _, name := range [...]arg.Name{arg.VDstIn, arg.VDataIn} {
		if old := in.Arg(name); old.IsReg() {
			w.copyOperand(to, old)
		}
	}
	a.load(w, &at, a.register(to))
}

func (a access) load(w *Wave, at *addresses, to place) {
	lanes := w.exec
	if !to.isVector {
		lanes = uint64(choose(at.perLane, int64(w.laneMask), 1))
	}
	for i := range to.dwords() {
		for lane := range lanesOf(lanes) {
			w.result.lanes[lane] = uint64(a.element.extend(uint64(w.load(at.dword(lane, i), a.bytes()))))
		}
		if w.result.perLane = to.isVector || at.perLane; !w.result.perLane {
			w.result.fill(w.result.lanes[0])
		}
		w.write(to.dword(i), &w.result)
	}
}

func (a access) store(w *Wave, in *amdgpu.Inst, from place) {
	var at addresses
	a.address(w, in, &at)
	from = a.register(from)
	for i := range from.dwords() {
		values := from.dword(i).load(&w.result)
		for lane := range w.accessors(in) {
			w.store(at.dword(lane, i), a.bytes(), uint32(values.lanes[lane]))
		}
	}
}

// accessors yields the lanes that write memory, in an order that the code may not rely on.
func (w *Wave) accessors(in *amdgpu.Inst) iter.Seq[int] {
	lanes := w.exec
	if in.Desc().IsScalarUnit() && lanes == 0 {
		lanes = 1
	}
	return func(yield func(int) bool) {
		for i := range w.size {
			if lane := i ^ int(w.undefined>>1)%w.size; hasLane(lanes, lane) && !yield(lane) {
				return
			}
		}
	}
}

// announce records an effect on the world outside the wave, so that a comparison sees it.
func (w *Wave) announce(in *amdgpu.Inst) {
	var at addresses
	w.opaqueAddress(in, &at)
	for lane := range w.accessors(in) {
		w.store(at.lanes[lane], dwordBytes, uint32(hashText(in.Op.String())))
	}
	for _, position := range dataOperands(in.Desc()) {
		values := w.read(in.Args[position], &w.result)
		for lane := range w.accessors(in) {
			w.store(at.lanes[lane].plus(dwordBytes*(1+position*maxLanes+lane)), dwordBytes, uint32(values.lanes[lane]))
		}
	}
}
