// Package lanes says how instructions move values between the lanes of a wave, for the interpreter and the race check.
package lanes

import (
	"iter"
	"math/bits"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// What [Move.Source] returns instead of a lane.
const (
	Keep = -1 // the lane takes no part, and keeps its old value
	Zero = -2
)

const rowLanes = 16

// A Move gives each active lane the value of another.
type Move struct {
	// Data is what is moved, and Old what a lane keeps. DPP leaves both to its ALU operation.
	Data, Old amdgpu.Operand
	Selectors [2]amdgpu.Operand

	pattern         pattern
	control         int
	size, reach     int
	rows, banks     int64
	fetchesInactive bool
	readsZero       bool // from a lane that is inactive or does not exist
}

type pattern uint8

const (
	byDPP pattern = iota
	byDPP8
	withinRow
	otherRow
	otherHalf
	nextRow
	byAddress
	bySwizzle
)

// IsDPP reports whether an ALU opcode takes its first source from another lane.
func IsDPP(d *amdgpu.Desc) bool { return d.IsDPP() || d.Has(arg.DPPControl) }

// Permutes reports whether an opcode does nothing but a move that [Decode] knows.
func Permutes(d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.V_PERMLANE16_B32_e64, op.V_PERMLANEX16_B32_e64, op.V_PERMLANE64_B32, op.DS_BPERMUTE_B32, op.DS_SWIZZLE_B32:
		return true
	}
	return false
}

// Decode returns the move of a permutation or of DPP, and false for a pattern that it does not know.
// For ds_permute_b32, whose lanes send, it returns the move that goes the other way.
func Decode(t *amdgpu.Target, in *amdgpu.Inst) (Move, bool) {
	const otherSwizzleModes = 0xc000
	m := Move{size: t.WaveSize(), reach: t.WaveSize(), rows: -1, banks: -1, readsZero: true}
	switch base := in.Desc().Base(); base {
	case op.V_PERMLANE16_B32_e64, op.V_PERMLANEX16_B32_e64:
		m.pattern, m.Data, m.Old = withinRow, in.Arg(arg.Src0), in.Arg(arg.VDstIn)
		m.Selectors = [2]amdgpu.Operand{in.Arg(arg.Src1), in.Arg(arg.Src2)}
		m.fetchesInactive, m.readsZero = m.Data.Mods&amdgpu.SelectHigh != 0, m.Selectors[0].Mods&amdgpu.SelectHigh != 0
		if base == op.V_PERMLANEX16_B32_e64 {
			m.pattern = otherRow
		}
	case op.V_PERMLANE64_B32:
		m.pattern, m.Data, m.fetchesInactive = otherHalf, in.Arg(arg.Src0), true
	case op.V_PERMLANE16_SWAP_B32_e64:
		m.pattern, m.rows, m.Data, m.Old, m.fetchesInactive = nextRow, 0b1010, in.Arg(arg.Src0), in.Arg(arg.VDstIn), true
	case op.V_PERMLANE32_SWAP_B32_e64:
		m.pattern, m.rows, m.Data, m.Old, m.fetchesInactive = otherHalf, 0b1100, in.Arg(arg.Src0), in.Arg(arg.VDstIn), true
	case op.DS_BPERMUTE_B32, op.DS_PERMUTE_B32:
		m.pattern, m.Data, m.Selectors[0], m.control = byAddress, in.Arg(arg.Data0), in.Arg(arg.Addr), int(in.Arg(arg.Offset).Imm())
		if t.Generation() >= 10 { // each half of a wave keeps to itself
			m.reach = 32
		}
	case op.DS_SWIZZLE_B32:
		m.pattern, m.Data, m.control = bySwizzle, in.Arg(arg.Addr), int(uint16(in.Arg(arg.Offset).Imm()))
		return m, m.control < otherSwizzleModes
	default:
		isKnown := m.decodeDPP(in)
		return m, isKnown
	}
	return m, true
}

func (m *Move) decodeDPP(in *amdgpu.Inst) bool {
	const dpp8FetchInactive = 0xea
	fetch := in.Arg(arg.FetchInactive).Imm()
	m.fetchesInactive = fetch == 1 || fetch == dpp8FetchInactive
	if in.Desc().Has(arg.DPP8) {
		m.pattern, m.control = byDPP8, int(in.Arg(arg.DPP8).Imm())
		return true
	}
	m.control, m.readsZero = int(in.Arg(arg.DPPControl).Imm()), in.Arg(arg.BoundControl).Imm() != 0
	m.rows, m.banks = in.Arg(arg.RowMask).Imm(), in.Arg(arg.BankMask).Imm()
	_, isKnown := m.dppSource(0)
	return isKnown && in.Desc().Has(arg.DPPControl)
}

// Source returns the lane whose value a lane gets, or Keep, or Zero. It takes what the lane holds in the selectors.
func (m *Move) Source(lane int, selectors [2]uint32, exec uint64) int {
	switch from := m.named(lane, selectors); {
	case m.rows>>(lane/rowLanes)&(m.banks>>(lane/4%4))&1 == 0:
		return Keep
	case from >= 0 && from < m.size && (m.fetchesInactive || Has(exec, from)):
		return from
	case m.readsZero:
		return Zero
	}
	return Keep
}

// Counterpart returns, for an instruction that swaps rows of two registers, the move into the second.
func (m Move) Counterpart() Move {
	m.Data, m.Old, m.rows = m.Old, m.Data, ^m.rows
	return m
}

// MayKeep reports whether some active lane may take no part.
func (m *Move) MayKeep() bool {
	const all = 0xf
	return m.rows&m.banks&all != all || !m.readsZero
}

func (m *Move) named(lane int, selectors [2]uint32) int {
	const dpp8Lanes, dpp8Bits, quadMode, swizzleBits, swizzleGroup = 8, 3, 0x8000, 5, 31
	switch m.pattern {
	case byDPP8:
		return lane&^(dpp8Lanes-1) | m.control>>(dpp8Bits*(lane%dpp8Lanes))&(dpp8Lanes-1)
	case withinRow, otherRow:
		both := uint64(selectors[0]) | uint64(selectors[1])<<32
		return lane&^(rowLanes-1) ^ rowLanes*int(m.pattern-withinRow) | int(both>>(4*(lane%rowLanes))%rowLanes)
	case otherHalf:
		return (lane ^ 32) % m.size
	case nextRow:
		return lane ^ rowLanes
	case byAddress:
		return lane&^(m.reach-1) | int((selectors[0]+uint32(m.control))/4)%m.reach
	case bySwizzle:
		if m.control&quadMode != 0 {
			return quadPermutation(m.control, lane)
		}
		return lane&^swizzleGroup | ((lane&m.control|m.control>>swizzleBits)^m.control>>(2*swizzleBits))&swizzleGroup
	}
	from, _ := m.dppSource(lane)
	return from
}

func quadPermutation(pattern, lane int) int { return lane&^3 | pattern>>(2*(lane%4))&3 }

// dppSource may return a lane that does not exist.
func (m *Move) dppSource(lane int) (from int, isKnown bool) {
	const (
		rowShiftLeft, rowShiftRight, rowRotateRight, rowShare, rowXor  = 0x100, 0x110, 0x120, 0x150, 0x160
		waveShiftLeft, waveRotateLeft, waveShiftRight, waveRotateRight = 0x130, 0x134, 0x138, 0x13c
		rowMirror, rowHalfMirror, rowBroadcast15, rowBroadcast31       = 0x140, 0x141, 0x142, 0x143
	)
	row, amount := lane&^(rowLanes-1), m.control%rowLanes
	inRow := func(from int) int {
		if from&^(rowLanes-1) != row {
			return -1
		}
		return from
	}
	switch m.control - amount {
	case rowShiftLeft:
		return inRow(lane + amount), true
	case rowShiftRight:
		return inRow(lane - amount), true
	case rowRotateRight:
		return row | (lane-amount)&(rowLanes-1), true
	case rowShare:
		return row | amount, true
	case rowXor:
		return lane ^ amount, true
	}
	switch m.control {
	case waveShiftLeft:
		return lane + 1, true
	case waveShiftRight:
		return lane - 1, true
	case waveRotateLeft:
		return (lane + 1) % m.size, true
	case waveRotateRight:
		return (lane + m.size - 1) % m.size, true
	case rowMirror:
		return lane ^ (rowLanes - 1), true
	case rowHalfMirror:
		return lane ^ (rowLanes/2 - 1), true
	case rowBroadcast15:
		return row - 1, true
	case rowBroadcast31:
		return lane&^31 - 1, true
	}
	return quadPermutation(m.control, lane), m.control >= 0 && m.control < rowShiftLeft
}

// First returns the lowest lane of a mask, or 0 if it has none.
func First(mask uint64) int { return bits.TrailingZeros64(mask) % 64 }

// Has reports whether a mask has a lane.
func Has(mask uint64, lane int) bool { return mask>>lane&1 != 0 }

// Of yields the lanes of a mask, lowest first.
func Of(mask uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for mask != 0 && yield(First(mask)) {
			mask &= mask - 1
		}
	}
}
