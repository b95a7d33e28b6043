package flow

import (
	"iter"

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
	r, lane := in.Arg(arg.Src0).Reg(), in.Arg(arg.Src1)
	switch in.Op {
	case op.V_WRITELANE_B32:
		r = in.Arg(arg.VDst).Reg()
	case op.V_READLANE_B32:
	default:
		return 0, false
	}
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
	// hasVectors says that whole vector registers may be followed, and not just lanes.
	hasVectors bool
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
		c.byIndex[s] = int16(len(c.slots))
		return
	}
	if c.byLane == nil {
		c.byLane, c.lanesOf = map[slot]int{}, map[slot][]int{}
	}
	register := (s - firstLaneSlot) / maxLanes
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
	add := func(s slot) {
		if cell := c.cellOf(s); cell >= 0 {
			written = append(written, cell)
		}
	}
	lane, isSpill := laneSlot(in)
	if isSpill = isSpill && in.Op == op.V_WRITELANE_B32; isSpill {
		add(lane)
	}
	addRegister := func(r amdgpu.Reg) {
		for unit, end := r.Units(); unit < min(end, amdgpu.NumUnits); unit += 2 {
			if add(slot(unit / 2)); c.lanesOf != nil && !isSpill {
				written = append(written, c.lanesOf[slot(unit/2)]...)
			}
		}
		if r == amdgpu.M0 {
			add(indexSlot)
		}
	}
	for _, operands := range [...][]amdgpu.Operand{in.Args, in.Reach()} {
		for i := range operands {
			if operands[i].Is(amdgpu.Def) {
				addRegister(operands[i].Reg())
			}
		}
	}
	for _, r := range in.Desc().ImplicitDefs(t) {
		addRegister(r)
	}
	if setsIndexMode(in) {
		add(indexModeSlot)
	}
	return written
}

func (c *cells) setsOnlySCC(written []int) bool {
	return len(written) == 1 && written[0] == c.cellAt(amdgpu.SCC)
}

// appendSources appends the slots from which the analysis may compute what an instruction writes.
func (c *cells) appendSources(sources []slot, t *amdgpu.Target, in *amdgpu.Inst) []slot {
	d := in.Desc()
	switch lane, isSpill := laneSlot(in); {
	case isSpill && in.Op == op.V_READLANE_B32:
		return append(sources, lane)
	case isSpill:
		return appendSlots(sources, in.Arg(arg.Src0).Reg())
	case d.IsSALU() && !d.IsCall(), isTableLoad(in), in.Op == op.COPY:
	case !c.hasVectors || !d.IsVALU() || d.IsVMEM() || d.IsCompare() || d.IsMFMA() || hasFloatSource(d):
		return sources
	}
	var buffer [8]amdgpu.Reg
	for _, r := range in.AppendUses(buffer[:0], t) {
		if r != amdgpu.Mode && r.Dwords() <= 2 && (c.hasVectors || r.Bank() == amdgpu.ScalarBank) {
			sources = appendSlots(sources, r)
		}
	}
	return sources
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
	for known := 0; known < len(c.slots); {
		known = len(c.slots)
		for in := range insts {
			written = c.appendWritten(written[:0], t, in)
			if len(written) == 0 || c.setsOnlySCC(written) && !forConditions {
				continue
			}
			sources = c.appendSources(sources[:0], t, in)
			for _, s := range sources {
				c.add(s)
			}
		}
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
