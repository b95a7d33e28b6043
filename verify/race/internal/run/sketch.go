package run

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lds"
)

// A sketch is the part of a kernel that decides where and when it accesses LDS. It leaves out what is done with the data,
// which is most of the code, and which matters only once two accesses meet.
//
// What is left out makes its results unknown, so a sketch that leaves out too much loses knowledge but invents none.
type sketch struct {
	*Program
	matters      []bool   // by block: whether an access, a barrier or a loop may follow
	parts        [][]part // by block and instruction
	hasTransfers bool
	entries      []slotSet // by block: the registers that kept instructions may read
	read         slotSet   // those that any of them reads
}

// A part is how much of an instruction a sketch keeps.
type part uint8

const (
	noPart     part = iota
	timingPart      // it counts, and may access LDS, but its results are not needed
	wholePart
)

type slotSet [amdgpu.NumUnits / 2 / 64]uint64

// scratchSlot, which is no register's, stands for scratch memory.
var scratchSlot = slotOf(amdgpu.VGPR(0, 1)) - 1

func (s *slotSet) has(slot int) bool { return s[slot/64]>>(slot%64)&1 != 0 }

func (s *slotSet) add(slot int) { s[slot/64] |= 1 << (slot % 64) }

// supply takes written registers out of a set of needed ones, and reports whether one was needed. EXEC always is.
func (s *slotSet) supply(written []amdgpu.Reg) (isNeeded bool) {
	for _, r := range written {
		for slot, end := slotsOf(r); slot < end; slot++ {
			if isNeeded = isNeeded || s.has(slot) || amdgpu.EXEC.Overlaps(r); r.Bits() >= 32 {
				s[slot/64] &^= 1 << (slot % 64)
			}
		}
	}
	return isNeeded
}

func slotsOf(r amdgpu.Reg) (first, end int) {
	if r == amdgpu.SrcSCC {
		r = amdgpu.SCC
	}
	first, end = r.Units()
	return first / 2, min(end+1, amdgpu.NumUnits) / 2
}

// newSketch returns nil for a kernel whose operands do not say which registers it reaches.
func (p *Program) newSketch(sites []flow.Site) *sketch {
	count := len(p.Succs)
	var heads []flow.Site // so that a loop that never ends is noticed
	for block, head := range p.loops.innermost {
		if head == block {
			heads = append(heads, flow.Site{Block: int32(block)})
		}
	}
	s := &sketch{Program: p, matters: p.leadingTo(slices.Concat(sites, heads)), parts: make([][]part, count), entries: make([]slotSet, count)}
	parts := make([]part, p.Function.NumInsts())
	for block, b := range p.Function.Blocks {
		s.parts[block], parts = parts[:len(b.Insts)], parts[len(b.Insts):]
	}
	s.hasTransfers = slices.ContainsFunc(sites, func(site flow.Site) bool { return !p.Inst(site).Desc().IsDS() && lds.Touches(p.Inst(site)) })
	for block, b := range p.Function.Blocks {
		for i := 0; i < len(b.Insts) && s.matters[block]; i++ {
			if isIndexing(b.Insts[i].Desc().Base()) {
				return nil
			}
			s.parts[block][i] = s.leastPart(&b.Insts[i])
		}
	}
	backward := flow.Graph{Order: slices.Clone(p.Order)}
	slices.Reverse(backward.Order)
	backward.Solve(func(block int, mark func(int)) {
		if live := s.walk(block); live != s.entries[block] {
			s.entries[block] = live
			for _, e := range p.Preds[block] {
				mark(e.From)
			}
		}
	})
	return s
}

func isIndexing(base op.Code) bool {
	return base == op.S_SET_GPR_IDX_ON || base == op.S_SET_GPR_IDX_MODE || relativeMove(base).mode != 0
}

// leastPart returns what is kept of an instruction whatever becomes of its results.
func (s *sketch) leastPart(in *amdgpu.Inst) part {
	d, isKept := in.Desc(), false
	switch {
	case d.Access().Is(amdgpu.TensorAccess):
		isKept = true
	case d.IsDS(), d.IsVMEM() && (s.hasTransfers || d.IsFLAT() && !d.IsSegmentSpecificFLAT()):
		return timingPart
	case d.IsVMEM(), d.IsSMEM():
	case d.IsWait():
		isKept = s.hasTransfers || counter.Of(s.target, in).Has(counter.DS)
	default:
		isKept = in.Op == op.Invalid || d.IsInlineAsm() || isControl(d) || givesUp(d.Base()) || d.IsSALU() && namedHandler(d.Base()) != nil
	}
	return wholePart * part(side(isKept))
}

// walk goes backward through a block, keeps what writes a register that is needed, and returns those needed at its start.
func (s *sketch) walk(block int) (live slotSet) {
	if !s.matters[block] {
		return live
	}
	for _, e := range s.Succs[block] {
		for i, word := range &s.entries[e.To] {
			live[i] |= word
		}
	}
	var buffer [16]amdgpu.Reg
	insts := s.Function.Blocks[block].Insts
	for i := len(insts) - 1; i >= 0; i-- {
		in := &insts[i]
		d := in.Desc()
		isNeeded := live.supply(in.AppendDefs(buffer[:0], s.target)) || d.MayStore() && live.has(scratchSlot) && (d.IsScratch() || d.IsSpill() || d.IsMUBUF())
		if isNeeded || s.parts[block][i] == wholePart {
			s.parts[block][i] = wholePart
			s.need(&live, in.AppendUses(buffer[:0], s.target)...)
			if d.MayLoad() && (d.IsScratch() || d.IsSpill() || d.IsMUBUF() && !d.Has(arg.VAddr)) {
				live.add(scratchSlot)
			}
		} else if s.parts[block][i] == timingPart && lds.Touches(in) {
			layout, _ := lds.LayoutOf(in)
			if s.need(&live, layout.Address.Reg()); layout.M0Mask != 0 {
				s.need(&live, amdgpu.M0)
			}
		}
	}
	return live
}

func (s *sketch) need(live *slotSet, regs ...amdgpu.Reg) {
	for _, r := range regs {
		for slot, end := slotsOf(r); slot < end; slot++ {
			live.add(slot)
			s.read.add(slot)
		}
	}
}

// decodeSketch returns the kept steps of a block, with one step for each run of the others.
func (m *Machine) decodeSketch(block int32) []step {
	insts, parts := m.Function.Blocks[block].Insts, m.sketch.parts[block]
	count := 0
	for i, p := range parts {
		count += side(p != noPart || i == 0 || parts[i-1] != noPart)
	}
	steps := m.steps.Take(count)
	for i, next := 0, 0; i < len(insts); next++ {
		s, site, end := &steps[next], flow.Site{Block: block, Index: int32(i)}, i+1
		if parts[i] == noPart {
			for *s = (step{Inst: &insts[i], site: site}); end < len(insts) && parts[end] == noPart; {
				end++
			}
		} else {
			m.decode(s, &insts[i], site)
		}
		if parts[i] != wholePart {
			if s.lost, s.isUnneeded = m.sketch.lost(insts[i:end]), true; !lds.Touches(s.Inst) {
				s.run = (*group).skip
			}
		}
		i = end
	}
	return steps
}

// lost returns the slots that instructions write, as far as some kept instruction reads them.
func (s *sketch) lost(insts []amdgpu.Inst) (slots []int16) {
	var seen slotSet
	var buffer [16]amdgpu.Reg
	for i := range insts {
		for _, r := range insts[i].AppendDefs(buffer[:0], s.target) {
			for slot, end := slotsOf(r); slot < end; slot++ {
				if s.read.has(slot) && !seen.has(slot) {
					seen.add(slot)
					slots = append(slots, int16(slot))
				}
			}
		}
	}
	return slots
}

func (g *group) skip(s *step) {
	for _, slot := range s.lost {
		if slot := int(slot); slot >= firstVectorSlot {
			*g.cell(slot) = g.skipped.vector
		} else if g.registers[slot] = g.skipped.scalar; slot == slotOf(amdgpu.SCC) {
			g.scc = g.skipped.flag
		}
	}
}
