package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

type cellSet [maxCells / 64]uint64

func (s *cellSet) has(cell int) bool { return s[cell/64]>>(cell%64)&1 != 0 }

func (s *cellSet) add(cell int) {
	if cell >= 0 {
		s[cell/64] |= 1 << (cell % 64)
	}
}

func (s *cellSet) addAll(other *cellSet) {
	for word := range s {
		s[word] |= other[word]
	}
}

// An effect is an instruction that changes cells, or tests one.
type effect struct {
	index                  int32
	isNeeded               bool
	writes, replaces, uses cellSet
}

// needs says where a cell can still matter. A register serves many ends in turn, and few of them are asked about.
type needs struct {
	atStart []cellSet  // by block
	effects [][]effect // by block
}

// findNeeds works back from the cells that always matter, and from those that some branches test.
func (m *machine) findNeeds(p *Prepared, always cellSet, isAsked func(branch *amdgpu.Inst) bool) needs {
	n := needs{make([]cellSet, len(p.Succs)), make([][]effect, len(p.Succs))}
	for block, b := range m.f.Blocks {
		n.effects[block] = m.effectsIn(b, isAsked)
	}
	order := slices.Clone(p.Order)
	slices.Reverse(order)
	(&Graph{Order: order}).Solve(func(block int, mark func(int)) {
		if needed := n.carryBack(p, block, always); needed != n.atStart[block] {
			n.atStart[block] = needed
			for _, e := range p.Preds[block] {
				mark(e.From)
			}
		}
	})
	return n
}

func (m *machine) effectsIn(b *amdgpu.Block, isAsked func(*amdgpu.Inst) bool) (effects []effect) {
	var sources []slot
	for i := range b.Insts {
		in, e := &b.Insts[i], effect{index: int32(i)}
		if m.ignores(in) {
			continue
		}
		if r, _ := testedBy(m.f.Target, in); r != amdgpu.NoReg {
			sources, m.written, e.isNeeded = appendSlots(sources[:0], r), m.written[:0], isAsked(in)
		} else if m.findWritten(in); len(m.written) > 0 {
			sources = m.appendSources(sources[:0], m.f.Target, in)
		} else {
			continue
		}
		mayKeep := in.Op == op.S_CMOV_B32 || in.Op == op.S_CMOV_B64 || in.Op == op.S_CMOVK_I32
		for _, cell := range m.written {
			if e.writes.add(cell); !mayKeep && registerAt(m.slots[cell]).Bank()&amdgpu.VectorBanks == 0 {
				e.replaces.add(cell)
			}
		}
		for _, s := range sources {
			e.uses.add(m.cellOf(s))
		}
		effects = append(effects, e)
	}
	return effects
}

// carryBack returns what is needed at the start of a block, and marks the effects on which that depends.
func (n *needs) carryBack(p *Prepared, block int, always cellSet) cellSet {
	needed, edges := always, p.Succs[block]
	takeExits := func(after int32) {
		for ; len(edges) > 0 && edges[len(edges)-1].Exit > int(after); edges = edges[:len(edges)-1] {
			needed.addAll(&n.atStart[edges[len(edges)-1].To])
		}
	}
	for i := len(n.effects[block]) - 1; i >= 0; i-- {
		e := &n.effects[block][i]
		takeExits(e.index)
		for word := range needed {
			e.isNeeded = e.isNeeded || needed[word]&e.writes[word] != 0
			needed[word] = needed[word]&^e.replaces[word] | always[word]
		}
		if e.isNeeded {
			needed.addAll(&e.uses)
		}
	}
	takeExits(-1)
	return needed
}

// transferNeeded is like transfer, but leaves out what is not needed. Cells that are not needed go stale.
func (m *machine) transferNeeded(n *needs, from Site, end int) {
	effects, insts := n.effects[from.Block], m.f.Blocks[from.Block].Insts
	first, _ := slices.BinarySearchFunc(effects, from.Index, func(e effect, index int32) int { return int(e.index - index) })
	for i := first; i < len(effects) && int(effects[i].index) < end; i++ {
		if m.at.Index = effects[i].index; effects[i].isNeeded {
			m.step(&insts[m.at.Index])
		}
	}
	if m.at.Index = int32(end); int(from.Index) < end && m.branch != &insts[end-1] {
		m.fallsThrough()
	}
}
