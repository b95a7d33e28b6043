package run

import (
	"math/bits"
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
	hasIndexing := slices.ContainsFunc(p.Census().Opcodes, isIndexing)
	s.hasTransfers = slices.ContainsFunc(sites, func(site flow.Site) bool { return !p.Inst(site).Desc().IsDS() && lds.Touches(p.Inst(site)) })
	for block, b := range p.Function.Blocks {
		for i := 0; i < len(b.Insts) && s.matters[block]; i++ {
			if hasIndexing && isIndexing(b.Insts[i].Op) {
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

func isIndexing(code op.Code) bool {
	base := amdgpu.Describe(code).Base()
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
	insts, parts := s.Function.Blocks[block].Insts, s.parts[block]
	for i := len(insts) - 1; i >= 0; i-- {
		in := &insts[i]
		d := in.Desc()
		isNeeded := s.supplies(&live, in) || d.MayStore() && live.has(scratchSlot) && (d.IsScratch() || d.IsSpill() || d.IsMUBUF())
		if isNeeded || parts[i] == wholePart {
			parts[i] = wholePart
			s.need(&live, in.AppendUses(buffer[:0], s.target)...)
			if d.MayLoad() && (d.IsScratch() || d.IsSpill() || d.IsMUBUF() && !d.Has(arg.VAddr)) {
				live.add(scratchSlot)
			}
		} else if parts[i] == timingPart && lds.Touches(in) {
			layout, _ := lds.LayoutOf(in)
			if s.need(&live, layout.Address.Reg()); layout.M0Mask != 0 {
				s.need(&live, amdgpu.M0)
			}
		}
	}
	return live
}

// supplies takes the results of an instruction out of the needed registers, and reports whether one was among them.
func (s *sketch) supplies(live *slotSet, in *amdgpu.Inst) (isNeeded bool) {
	for i := range in.Args {
		if o := &in.Args[i]; o.Flags&(amdgpu.Def|amdgpu.DebugUse) == amdgpu.Def {
			isNeeded = live.supply(o.Reg()) || isNeeded
		}
	}
	for _, r := range in.Desc().ImplicitDefs(s.target) {
		isNeeded = live.supply(r) || isNeeded
	}
	return isNeeded
}

func (s *sketch) need(live *slotSet, regs ...amdgpu.Reg) {
	for _, r := range regs {
		live.addAll(r)
		s.read.addAll(r)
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
			if s.lost, s.isUnneeded = m.lost(insts[i:end]), true; !lds.Touches(s.Inst) {
				s.run = (*group).skip
			}
		}
		i = end
	}
	return steps
}

// lost returns the slots that instructions write, as far as some kept instruction reads them.
func (m *Machine) lost(insts []amdgpu.Inst) []int16 {
	var buffer [64]int16
	slots, unseen := buffer[:0], m.sketch.read
	note := func(r amdgpu.Reg) {
		word, own, next := slotsOf(r)
		for i, written := range [...]uint64{own, next} {
			at := int(word) + i
			for written &= unseen[at]; written != 0; written &= written - 1 {
				slots = append(slots, int16(64*at+bits.TrailingZeros64(written)))
				unseen[at] &^= written & -written
			}
		}
	}
	for i := range insts {
		for _, o := range insts[i].Args {
			if o.Flags&(amdgpu.Def|amdgpu.DebugUse) == amdgpu.Def {
				note(o.Reg())
			}
		}
		for _, r := range insts[i].Desc().ImplicitDefs(m.target) {
			note(r)
		}
	}
	return append(m.slots.Take(len(slots))[:0], slots...)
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
