package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lanes"
)

// decodeCrossLane knows the opcodes that move values between lanes, or between registers by an index.
func decodeCrossLane(d *amdgpu.Desc) handler {
	switch d.Base() {
	case op.V_READFIRSTLANE_B32:
		return func(w *Wave, in *amdgpu.Inst) {
			w.writeValue(in.Args[0], w.read(in.Args[1], &w.result).lanes[lanes.First(w.exec)])
		}
	case op.V_READLANE_B32, op.SI_RESTORE_S32_FROM_VGPR:
		return (*Wave).readLane
	case op.V_WRITELANE_B32, op.SI_SPILL_S32_TO_VGPR:
		return (*Wave).writeLane
	case op.V_SWAP_B32, op.V_SWAP_B16:
		return func(w *Wave, in *amdgpu.Inst) {
			first, second := w.read(in.Args[2], &w.sources[0]), w.read(in.Args[3], &w.sources[1])
			w.write(w.place(in.Args[0]), first)
			w.write(w.place(in.Args[1]), second)
		}
	case op.DS_PERMUTE_B32:
		return (*Wave).scatter
	}
	if lanes.Permutes(d) {
		return (*Wave).permute
	}
	if run := decodeModes(d); run != nil {
		return run
	}
	return decodeIndexed(d)
}

func (w *Wave) readLane(in *amdgpu.Inst) {
	values, selected := w.read(in.Args[1], &w.sources[0]), w.read(in.Args[2], &w.result)
	for lane, from := range &selected.lanes {
		selected.lanes[lane] = values.lanes[from%uint64(w.size)]
	}
	w.write(w.place(in.Args[0]), selected)
}

// writeLane has no meaning where active lanes disagree about the value or the lane.
func (w *Wave) writeLane(in *amdgpu.Inst) {
	value, oneValue := w.read(in.Args[1], &w.result).agreed(w.exec)
	lane, oneLane := w.read(in.Args[2], &w.result).agreed(w.exec)
	if !oneValue || !oneLane {
		w.fail(ErrLanesDisagree)
	}
	w.read(in.Args[3], &w.result).lanes[lane%uint64(w.size)] = value
	w.place(in.Args[0]).store(&w.result, allLanes)
}

func (w *Wave) move(in *amdgpu.Inst) lanes.Move {
	m, isKnown := lanes.Decode(w.f.Target, in)
	if !isKnown && in.Desc().IsDS() {
		w.fail(ErrUnsupported)
	} else if !isKnown {
		w.fail(ErrMalformed)
	}
	return m
}

// route moves the values of v between lanes, and returns the lanes that take part. The others get 0.
func (w *Wave) route(m *lanes.Move, v *vector) (moved uint64) {
	var first, second vector
	values := *v
	w.read(m.Selectors[0], &first)
	w.read(m.Selectors[1], &second)
	v.fill(0).perLane = true
	for lane := range lanes.Of(w.exec) {
		from := m.Source(lane, [2]uint32{uint32(first.lanes[lane]), uint32(second.lanes[lane])}, w.exec)
		if moved |= uint64(bit(from != lanes.Keep)) << lane; from >= 0 {
			v.lanes[lane] = values.lanes[from]
		}
	}
	return moved
}

func (w *Wave) permute(in *amdgpu.Inst) {
	m := w.move(in)
	values, results := w.read(m.Data, &w.sources[0]), w.read(m.Old, &w.result)
	for lane := range lanes.Of(w.route(&m, values)) {
		results.lanes[lane] = values.lanes[lane]
	}
	results.perLane = true
	w.write(w.place(in.Args[0]), results)
}

func (w *Wave) scatter(in *amdgpu.Inst) {
	m := w.move(in)
	values, addresses := w.read(m.Data, &w.sources[0]), w.read(m.Selectors[0], &w.sources[1])
	w.result.fill(0).perLane = true
	for lane := range lanes.Of(w.exec) {
		w.result.lanes[m.Source(lane, [2]uint32{uint32(addresses.lanes[lane])}, allLanes)] = values.lanes[lane]
	}
	w.write(w.place(in.Args[0]), &w.result)
}

// decodeIndexed knows the pseudo-instructions that read or replace one element of a tuple.
// An index past the tuple names a register that the code does not know, so the value is undefined.
func decodeIndexed(d *amdgpu.Desc) handler {
	narrowest, _ := d.Related(amdgpu.NarrowestForm)
	reads := narrowest == op.SI_INDIRECT_SRC_V1
	if !reads && narrowest != op.SI_INDIRECT_DST_V1 {
		return nil
	}
	return func(w *Wave, in *amdgpu.Inst) {
		to, tuple := w.place(in.Args[0]), w.place(in.Arg(arg.Src))
		index, value := w.read(in.Arg(arg.Idx), &w.sources[0]), w.read(in.Arg(arg.Value), &w.sources[1])
		w.clobber(in.Args[0])
		for i := range tuple.dwords() {
			var chosen uint64
			for lane := range lanes.Of(w.exec) {
				chosen |= uint64(bit(int32(index.lanes[lane])+int32(in.Arg(arg.Offset).Imm()) == int32(i))) << lane
			}
			if element := tuple.dword(i).load(&w.result); reads {
				to.store(element, chosen)
			} else {
				w.write(to.dword(i), element)
				to.dword(i).store(value, chosen)
			}
		}
		w.clobber(amdgpu.M0.Operand())
		w.clobber(amdgpu.SCC.Operand())
	}
}
