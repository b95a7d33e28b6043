package flow

import (
	"iter"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A slot is a place that holds 32 bits: a register, by its number among all; one lane of a vector register, into which
// scalars are spilled; or a part of the indexing mode.
type slot int32

const (
	numRegisterSlots slot = amdgpu.NumUnits / 2
	indexSlot             = numRegisterSlots
	indexModeSlot         = numRegisterSlots + 1
	firstLaneSlot         = numRegisterSlots + 2
	maxLanes              = 64
)

func slotOf(r amdgpu.Reg) slot {
	unit, _ := r.Units()
	return slot(unit / 2)
}

// laneSlot returns the lane that v_readlane or v_writelane names by a constant.
func laneSlot(in *amdgpu.Inst) (slot, bool) {
	if in.Op != op.V_WRITELANE_B32 && in.Op != op.V_READLANE_B32 {
		return 0, false
	}
	r, lane := in.Arg(lo.Ternary(in.Op == op.V_WRITELANE_B32, arg.VDst, arg.Src0)).Reg(), in.Arg(arg.Src1)
	return firstLaneSlot + slotOf(r)*maxLanes + slot(lane.Imm()), r.Bank() == amdgpu.VGPRBank && lane.IsImm() && uint64(lane.Imm()) < maxLanes
}

// maxCells bounds how many slots are followed. Nothing is known of any others.
const maxCells = 256

// cells numbers the slots that an analysis follows.
type cells struct {
	slots   []slot
	byIndex [firstLaneSlot]int16 // one more than the cell
	byLane  map[slot]int
	lanesOf map[slot][]int // the cells that lie in each vector register
	end     slot           // of the registers that hold a cell, so that most vector results need no look
	// hasVectors says that whole vector registers may be followed, and not just lanes.
	hasVectors bool
	// onlyCopies says that nothing is computed, but for adding a constant in place.
	onlyCopies bool
}

// cellOf returns the cell of a slot, or -1.
func (c *cells) cellOf(s slot) int {
	if s < firstLaneSlot {
		return int(c.byIndex[s]) - 1
	}
	return c.byLane[s] - 1
}

// cellAt returns the cell for the start of a register, or -1.
func (c *cells) cellAt(r amdgpu.Reg) int {
	if !r.IsPhysical() || slotOf(r) >= numRegisterSlots {
		return -1
	}
	return c.cellOf(slotOf(r))
}

func (c *cells) add(s slot) {
	if c.cellOf(s) >= 0 || len(c.slots) == maxCells {
		return
	}
	if c.slots = append(c.slots, s); s < firstLaneSlot {
		if c.byIndex[s] = int16(len(c.slots)); s < numRegisterSlots {
			c.end = max(c.end, s+1)
		}
		return
	}
	if c.byLane == nil {
		c.byLane, c.lanesOf = map[slot]int{}, map[slot][]int{}
	}
	register := (s - firstLaneSlot) / maxLanes
	c.end = max(c.end, register+1)
	c.byLane[s], c.lanesOf[register] = len(c.slots), append(c.lanesOf[register], len(c.slots)-1)
}

func (c *cells) addRegister(r amdgpu.Reg) {
	for _, s := range appendSlots(nil, r) {
		c.add(s)
	}
}

func appendSlots(slots []slot, r amdgpu.Reg) []slot {
	for unit, end := r.Units(); unit < min(end, amdgpu.NumUnits) && !r.IsNull(); unit += 2 {
		slots = append(slots, slot(unit/2))
	}
	return slots
}

// appendWritten appends the cells that an instruction may change.
func (c *cells) appendWritten(written []int, t *amdgpu.Target, in *amdgpu.Inst) []int {
	if in.Op == op.V_WRITELANE_B32 {
		if lane, isSpill := laneSlot(in); isSpill {
			return c.appendCell(c.appendCell(written, lane), slotOf(in.Args[0].Reg()))
		}
	}
	for i := range in.Args {
		if in.Args[i].Is(amdgpu.Def) {
			written = c.appendRegister(written, in.Args[i].Reg())
		}
	}
	for _, o := range in.Reach() {
		if o.Is(amdgpu.Def) {
			written = c.appendRegister(written, o.Reg())
		}
	}
	for _, r := range in.Desc().ImplicitDefs(t) {
		written = c.appendRegister(written, r)
	}
	if setsIndexMode(in) {
		return c.appendCell(written, indexModeSlot)
	}
	return written
}

func (c *cells) appendCell(cells []int, s slot) []int {
	if cell := c.cellOf(s); cell >= 0 {
		return append(cells, cell)
	}
	return cells
}

// appendRegister appends the cells that lie in a register.
func (c *cells) appendRegister(cells []int, r amdgpu.Reg) []int {
	unit, end := r.Units()
	for ; unit < min(end, 2*int(c.end)); unit += 2 {
		if cells = c.appendCell(cells, slot(unit/2)); c.lanesOf != nil {
			cells = append(cells, c.lanesOf[slot(unit/2)]...)
		}
	}
	if r == amdgpu.M0 {
		return c.appendCell(cells, indexSlot)
	}
	return cells
}

func (c *cells) setsOnlySCC(written []int) bool {
	return len(written) == 1 && written[0] == c.cellAt(amdgpu.SCC)
}

// isFollowed reports whether the analysis may learn something of an instruction's results from its sources.
func (c *cells) isFollowed(in *amdgpu.Inst) bool {
	switch d := in.Desc(); {
	case d.IsSALU() && c.onlyCopies:
		return isCopy(in) || in.Op == op.S_ADD_U32 && len(in.Args) > 2 && in.Args[0].Reg() == in.Args[1].Reg() && !in.Args[2].IsReg()
	case d.IsSALU():
		return !d.IsCall() && (!d.IsSOPP() || setsIndexing(in))
	case isTableLoad(in), in.Op == op.COPY, in.Op == op.V_READLANE_B32, in.Op == op.V_WRITELANE_B32:
		return true
	default:
		return c.hasVectors && d.IsVALU() && !d.IsVMEM() && !d.IsCompare() && !d.IsMFMA() && !hasFloatSource(d)
	}
}

// appendSources appends the slots from which the analysis may compute what an instruction writes.
func (c *cells) appendSources(sources []slot, t *amdgpu.Target, in *amdgpu.Inst) []slot {
	switch lane, isSpill := laneSlot(in); {
	case isSpill && in.Op == op.V_READLANE_B32:
		return append(sources, lane)
	case isSpill:
		return appendSlots(sources, in.Arg(arg.Src0).Reg())
	case !c.isFollowed(in):
		return sources
	}
	var buffer [8]amdgpu.Reg
	for _, r := range in.AppendUses(buffer[:0], t) {
		if c.onlyCopies && r != amdgpu.SCC {
			sources = appendSlots(sources, r.Resize(1)) // an address goes by its low word
		} else if !c.onlyCopies && r != amdgpu.Mode && r.Dwords() <= 2 && (c.hasVectors || r.Bank() == amdgpu.ScalarBank) {
			sources = appendSlots(sources, r)
		}
	}
	return sources
}

// isCopy reports whether a scalar instruction's result is one of its sources.
func isCopy(in *amdgpu.Inst) bool {
	return in.Op == op.S_MOV_B32 || in.Op == op.S_MOV_B64 || in.Op == op.S_CSELECT_B32 || in.Op == op.S_CSELECT_B64
}

func hasFloatSource(d *amdgpu.Desc) bool {
	i := d.Index(arg.Src0)
	return i >= 0 && d.Operands()[i].Type >= amdgpu.Float16 && d.Operands()[i].Type <= amdgpu.Float64
}

// isTableLoad reports whether an instruction may read one entry of the global offset table.
func isTableLoad(in *amdgpu.Inst) bool {
	return in.Op == op.S_LOAD_DWORDX2_IMM || in.Op == op.S_LOAD_DWORDX2_SGPR && in.Arg(arg.SOffset).Reg().IsNull()
}

// addSources also follows whatever the cells are computed from. Nearly every scalar instruction sets SCC, so that is
// no reason unless conditions are asked for. The instructions had best come last first.
func (c *cells) addSources(t *amdgpu.Target, insts iter.Seq[*amdgpu.Inst], forConditions bool) {
	var written []int
	var sources []slot
	var waiting []*amdgpu.Inst // those that write no cell so far
	isSettled := func(in *amdgpu.Inst) bool {
		if written = c.appendWritten(written[:0], t, in); len(written) == 0 || c.setsOnlySCC(written) && !forConditions {
			return false
		}
		sources = c.appendSources(sources[:0], t, in)
		for _, s := range sources {
			c.add(s)
		}
		return true
	}
	for in := range insts {
		if c.isFollowed(in) && !isSettled(in) {
			waiting = append(waiting, in)
		}
	}
	for known := 0; known < len(c.slots); {
		known = len(c.slots)
		waiting = slices.DeleteFunc(waiting, isSettled)
	}
}

// backward yields a function's instructions, the last one first.
func backward(f *amdgpu.Function) iter.Seq[*amdgpu.Inst] {
	return func(yield func(*amdgpu.Inst) bool) {
		for block := len(f.Blocks) - 1; block >= 0; block-- {
			for i, insts := len(f.Blocks[block].Insts)-1, f.Blocks[block].Insts; i >= 0; i-- {
				if !yield(&insts[i]) {
					return
				}
			}
		}
	}
}
