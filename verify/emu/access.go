package emu

import (
	"iter"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lanes"
)

// An access is what a memory opcode does.
type access struct {
	*amdgpu.Access
	address addressing
}

func decodeMemory(d *amdgpu.Desc) handler {
	const unmodelled = ^amdgpu.FormattedAccess
	a := access{Access: d.Access()}
	switch {
	case d.IsExport(), d.Base() == op.S_SENDMSG, d.Base() == op.S_DENORM_MODE, d.Base() == op.S_ROUND_MODE:
		return (*Wave).announce
	case a.Is(unmodelled), d.ImageKind() == amdgpu.ImageRayTrace, d.IsSpill() && a.Kind == amdgpu.NoAccess:
		return nil
	case d.IsImage():
		a = access{&amdgpu.Access{Kind: a.Kind}, (*Wave).opaqueAddress}
	case d.IsBuffer() && a.Is(amdgpu.FormattedAccess):
		a.address = formatted(bufferAddress(a.Buffer))
	case d.IsSpill():
		return decodeSpill(d)
	case d.IsSMEM():
		a.address = (*Wave).scalarAddress
	case d.IsMUBUF():
		a.address = bufferAddress(a.Buffer)
	case d.IsFLAT():
		a.address = (*Wave).flatAddress
	case d.IsDS() && a.Elements == 2:
		return decodePair(a.Access)
	case d.IsDS() && d.Has(arg.Addr):
		a.address = ldsAddress(0)
	default:
		return nil
	}
	switch data := dataOperands(d); {
	case a.Kind == amdgpu.AtomicAccess:
		return decodeAtomic(d, a.address)
	case a.Kind == amdgpu.LoadAccess && d.NumResults() == 1:
		return a.runLoad
	case a.Kind == amdgpu.StoreAccess && len(data) == 1:
		return func(w *Wave, in *amdgpu.Inst) { a.store(w, in, w.place(in.Args[data[0]])) }
	}
	return nil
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
func decodePair(a *amdgpu.Access) handler {
	first, second, bits := access{a, ldsAddress(0)}, access{a, ldsAddress(1)}, 8*int(a.Bytes)
	switch a.Kind {
	case amdgpu.LoadAccess:
		return func(w *Wave, in *amdgpu.Inst) {
			var low, high addresses
			first.address(w, in, &low)
			second.address(w, in, &high)
			first.load(w, &low, w.place(in.Args[0]).part(0, bits))
			second.load(w, &high, w.place(in.Args[0]).part(bits, bits))
		}
	case amdgpu.StoreAccess:
		return func(w *Wave, in *amdgpu.Inst) {
			first.store(w, in, w.place(in.Arg(arg.Data0)))
			second.store(w, in, w.place(in.Arg(arg.Data1)))
		}
	}
	return nil
}

// decodeSpill knows the pseudo-instructions that save a register in a stack slot, or restore it.
func decodeSpill(d *amdgpu.Desc) handler {
	a := access{d.Access(), func(w *Wave, in *amdgpu.Inst, at *addresses) {
		slot := w.constant(in.Args[1]) + w.constant(in.Arg(arg.Offset))
		for lane := range at.lanes {
			at.lanes[lane] = Scratch.at(lane*int(bit(d.IsVGPRSpill())), slot)
		}
	}}
	if a.Kind == amdgpu.LoadAccess {
		return a.runLoad
	}
	return func(w *Wave, in *amdgpu.Inst) { a.store(w, in, w.place(in.Args[0])) }
}

// bytes returns how much of each 32-bit register is in memory.
func (a access) bytes() int {
	if a.Bytes == 0 {
		return dwordBytes
	}
	return min(int(a.Bytes), dwordBytes)
}

func (a access) extend(value uint32) uint64 {
	if spare := 64 - 8*a.bytes(); a.Number == amdgpu.SignedNumber {
		return uint64(int64(value) << spare >> spare)
	}
	return uint64(value)
}

// register narrows a register to the part that the access concerns.
func (a access) register(p place) place {
	if a.Half != amdgpu.Whole && p.bits == 32 {
		return p.part(a.Half.BitOffset(), a.Half.Bits())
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
	among := w.exec
	if !to.isVector {
		among = uint64(choose(at.perLane, int64(w.laneMask), 1))
	}
	for i := range to.dwords() {
		for lane := range lanes.Of(among) {
			w.result.lanes[lane] = a.extend(w.load(at.dword(lane, i), a.bytes()))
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
	among := w.exec
	if in.Desc().IsScalarUnit() && among == 0 {
		among = 1
	}
	return func(yield func(int) bool) {
		for i := range w.size {
			if lane := i ^ int(w.undefined>>1)%w.size; lanes.Has(among, lane) && !yield(lane) {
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
		w.store(at.lanes[lane], dwordBytes, uint32(in.Op))
	}
	for _, position := range dataOperands(in.Desc()) {
		values := w.read(in.Args[position], &w.result)
		for lane := range w.accessors(in) {
			w.store(at.lanes[lane].plus(dwordBytes*(1+position*maxLanes+lane)), dwordBytes, uint32(values.lanes[lane]))
		}
	}
}
