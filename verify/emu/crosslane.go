package emu

import (
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

const rowLanes = 16

// decodeCrossLane knows the opcodes that move values between lanes, or between registers by an index.
func decodeCrossLane(d *amdgpu.Desc) handler {
	switch d.Base() {
	case op.V_READFIRSTLANE_B32:
		return func(w *Wave, in *amdgpu.Inst) {
			w.writeValue(in.Args[0], w.read(in.Args[1], &w.result).lanes[firstLane(w.exec)])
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
	case op.V_PERMLANE16_B32_e64, op.V_PERMLANEX16_B32_e64:
		return (*Wave).permuteRows
	case op.V_PERMLANE64_B32:
		return func(w *Wave, in *amdgpu.Inst) {
			w.gather(in.Args[0], in.Args[1], allLanes, func(lane int) int { return lane ^ 32 })
		}
	case op.DS_BPERMUTE_B32:
		return func(w *Wave, in *amdgpu.Inst) { w.gather(in.Args[0], in.Arg(arg.Data0), w.exec, w.addressedLane(in)) }
	case op.DS_PERMUTE_B32:
		return (*Wave).scatter
	case op.DS_SWIZZLE_B32:
		return (*Wave).swizzle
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

// gather gives each lane the value of another, or 0 if that one is not readable.
func (w *Wave) gather(to, from amdgpu.Operand, readable uint64, source func(lane int) int) {
	values := w.read(from, &w.sources[0])
	w.result.fill(0).perLane = true
	for lane := range lanesOf(w.exec) {
		if other := source(lane) % w.size; hasLane(readable, other) {
			w.result.lanes[lane] = values.lanes[other]
		}
	}
	w.write(w.place(to), &w.result)
}

// addressedLane returns the lane that each lane's address names. From GFX10 on, each half of a wave keeps to itself.
func (w *Wave) addressedLane(in *amdgpu.Inst) func(int) int {
	addresses, offset, reach := w.read(in.Arg(arg.Addr), &w.sources[1]), uint64(in.Arg(arg.Offset).Imm()), w.size
	if w.f.Target.Generation() >= 10 {
		reach = 32
	}
	return func(lane int) int {
		return lane&^(reach-1) | int((addresses.lanes[lane]+offset)/dwordBytes%uint64(reach))
	}
}

func (w *Wave) scatter(in *amdgpu.Inst) {
	values, target := w.read(in.Arg(arg.Data0), &w.sources[0]), w.addressedLane(in)
	w.result.fill(0).perLane = true
	for lane := range lanesOf(w.exec) {
		w.result.lanes[target(lane)] = values.lanes[lane]
	}
	w.write(w.place(in.Args[0]), &w.result)
}

func quadPermutation(pattern, lane int) int { return lane&^3 | pattern>>(2*(lane%4))&3 }

func (w *Wave) swizzle(in *amdgpu.Inst) {
	const quadMode, otherModes, maskBits, group = 0x8000, 0xc000, 5, 31
	pattern := int(uint16(in.Arg(arg.Offset).Imm()))
	if pattern >= otherModes {
		w.fail(ErrUnsupported)
	}
	w.gather(in.Args[0], in.Arg(arg.Addr), w.exec, func(lane int) int {
		if pattern&quadMode != 0 {
			return quadPermutation(pattern, lane)
		}
		return lane&^group | ((lane&pattern|pattern>>maskBits)^pattern>>(2*maskBits))&group
	})
}

func (w *Wave) permuteRows(in *amdgpu.Inst) {
	var old vector
	values := w.read(in.Arg(arg.Src0), &w.sources[0])
	low, high := w.read(in.Arg(arg.Src1), &w.sources[1]), w.read(in.Arg(arg.Src2), &w.sources[2])
	fetchesInactive, readsZero := in.Arg(arg.Src0).Mods&amdgpu.SelectHigh != 0, in.Arg(arg.Src1).Mods&amdgpu.SelectHigh != 0
	otherRow := rowLanes * int(bit(in.Desc().Base() == op.V_PERMLANEX16_B32_e64))
	w.read(in.Arg(arg.VDstIn), &old).perLane = true
	for lane := range lanesOf(w.exec) {
		selectors := low.lanes[lane]&ones(32) | high.lanes[lane]<<32
		switch from := lane&^(rowLanes-1) ^ otherRow | int(selectors>>(4*(lane%rowLanes))%rowLanes); {
		case fetchesInactive || hasLane(w.exec, from):
			old.lanes[lane] = values.lanes[from]
		case readsZero:
			old.lanes[lane] = 0
		}
	}
	w.write(w.place(in.Args[0]), &old)
}

// shuffle applies DPP to a source, and returns the lanes that take part in the instruction.
func (w *Wave) shuffle(in *amdgpu.Inst, v *vector) (enabled uint64) {
	const dpp8Lanes, dpp8Bits, dpp8FetchInactive = 8, 3, 0xea
	values, isDPP8 := *v, in.Desc().Has(arg.DPP8)
	readable := w.exec
	if fi := in.Arg(arg.FetchInactive).Imm(); fi == 1 || fi == dpp8FetchInactive {
		readable = w.laneMask
	}
	control, selectors := int(in.Arg(arg.DPPControl).Imm()), int(in.Arg(arg.DPP8).Imm())
	rows, banks, readsZero := in.Arg(arg.RowMask).Imm(), in.Arg(arg.BankMask).Imm(), in.Arg(arg.BoundControl).Imm() != 0
	for lane := range lanesOf(w.exec) {
		from := lane&^(dpp8Lanes-1) | selectors>>(dpp8Bits*(lane%dpp8Lanes))&(dpp8Lanes-1)
		if !isDPP8 {
			from = w.dppSource(control, lane)
		}
		isValid := from >= 0 && hasLane(readable, from)
		if v.lanes[lane] = 0; isValid {
			v.lanes[lane] = values.lanes[from]
		}
		isSelected := rows>>(lane/rowLanes)&(banks>>(lane/4%4))&1 != 0
		enabled |= uint64(bit(isDPP8 || isSelected && (isValid || readsZero))) << lane
	}
	return enabled
}

// dppSource returns the lane that a lane reads, or none.
func (w *Wave) dppSource(control, lane int) int {
	const (
		rowShiftLeft, rowShiftRight, rowRotateRight, rowShare, rowXor  = 0x100, 0x110, 0x120, 0x150, 0x160
		waveShiftLeft, waveRotateLeft, waveShiftRight, waveRotateRight = 0x130, 0x134, 0x138, 0x13c
		rowMirror, rowHalfMirror, rowBroadcast15, rowBroadcast31       = 0x140, 0x141, 0x142, 0x143
	)
	row, amount := lane&^(rowLanes-1), control%rowLanes
	within := func(first, count, from int) int {
		return int(choose(from >= first && from < first+count, int64(from), none))
	}
	switch control - amount {
	case rowShiftLeft:
		return within(row, rowLanes, lane+amount)
	case rowShiftRight:
		return within(row, rowLanes, lane-amount)
	case rowRotateRight:
		return row | (lane-amount)&(rowLanes-1)
	case rowShare:
		return row | amount
	case rowXor:
		return lane ^ amount
	}
	switch control {
	case waveShiftLeft:
		return within(0, w.size, lane+1)
	case waveShiftRight:
		return lane - 1
	case waveRotateLeft:
		return (lane + 1) % w.size
	case waveRotateRight:
		return (lane + w.size - 1) % w.size
	case rowMirror:
		return lane ^ (rowLanes - 1)
	case rowHalfMirror:
		return lane ^ (rowLanes/2 - 1)
	case rowBroadcast15:
		return row - 1
	case rowBroadcast31:
		return lane&^31 - 1
	}
	if control < 0 || control >= rowShiftLeft {
		w.fail(ErrMalformed)
	}
	return quadPermutation(control, lane)
}

// decodeIndexed knows the pseudo-instructions that read or replace one element of a tuple.
// An index past the tuple names a register that the code does not know, so the value is undefined.
func decodeIndexed(d *amdgpu.Desc) handler {
	reads := strings.HasPrefix(d.Code().String(), "SI_INDIRECT_SRC")
	if !reads && !strings.HasPrefix(d.Code().String(), "SI_INDIRECT_DST") {
		return nil
	}
	return func(w *Wave, in *amdgpu.Inst) {
		to, tuple := w.place(in.Args[0]), w.place(in.Arg(arg.Src))
		index, value := w.read(in.Arg(arg.Idx), &w.sources[0]), w.read(in.Arg(arg.Value), &w.sources[1])
		w.clobber(in.Args[0])
		for i := range tuple.dwords() {
			var chosen uint64
			for lane := range lanesOf(w.exec) {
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
