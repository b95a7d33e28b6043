package flow

import (
	"iter"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Liveness says which registers hold a value that may still be read. It holds until the function is edited, and is
// not safe for concurrent use.
//
// A vector register is free at a place if an instruction there may overwrite it in the lanes that are then active.
// A write that EXEC may keep from some of those lanes, or that leaves some bits alone, does not end a value's life.
//
// In a function with virtual registers, calls and returns read the registers that they list. In any other they may
// read every register, as may whatever follows the end of a fragment. Nothing is live after s_endpgm.
type Liveness struct {
	f        *amdgpu.Function
	g        *Graph
	entry    []liveState // by block
	always   RegSet
	isWhole  map[*amdgpu.Inst]bool // whether every lane is on; nil unless that was worked out
	regs     []amdgpu.Reg
	virtuals *virtualLiveness // made when first asked for
}

// A liveState is what is live at one place.
type liveState struct {
	active RegSet // live in some lane that is active here
	narrow RegSet // read later, in no lanes but those active here: one write here satisfies these reads
	wide   RegSet // read later, perhaps in other lanes: no write under EXEC satisfies these
}

// NewLiveness works out the liveness of a function whose control flow is g.
func NewLiveness(f *amdgpu.Function, g *Graph) *Liveness { return newLiveness(f, g, nil) }

func newLiveness(f *amdgpu.Function, g *Graph, isWhole map[*amdgpu.Inst]bool) *Liveness {
	l := &Liveness{f: f, g: g, isWhole: isWhole, entry: make([]liveState, len(f.Blocks))}
	l.always.Add(amdgpu.EXEC)
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if banks := indexedBanks(b.Insts[i].Op); banks != 0 {
				l.always.fill(banks)
			} else if b.Insts[i].Op == op.S_SETVSKIP { // any vector write may be skipped
				l.always.fill(amdgpu.VectorBanks)
			}
		}
	}
	backward := Graph{Order: slices.Clone(g.Order)}
	slices.Reverse(backward.Order)
	backward.Solve(func(block int, mark func(int)) {
		var state liveState
		l.walk(block, &state, func(int) bool { return true })
		if state != l.entry[block] {
			l.entry[block] = state
			for _, e := range g.Preds[block] {
				mark(e.From)
			}
		}
	})
	return l
}

// Backward yields the physical registers that are live before each instruction of a block, last first. It starts
// with the block's end, whose index is the number of instructions. The set is valid until the next one is yielded.
func (l *Liveness) Backward(block int) iter.Seq2[int, *RegSet] {
	return func(yield func(int, *RegSet) bool) {
		var state liveState
		var live RegSet
		l.walk(block, &state, func(index int) bool {
			live = state.active
			live.AddAll(&l.always)
			return yield(index, &live)
		})
	}
}

// Before returns the physical registers that are live before an instruction. It takes time in proportion to the rest
// of the block: use [Liveness.Backward] to ask about many.
func (l *Liveness) Before(block, index int) RegSet {
	for i, live := range l.Backward(block) {
		if i <= index {
			return *live
		}
	}
	return l.always
}

// IsLive reports whether any part of a register, physical or virtual, is live before an instruction.
func (l *Liveness) IsLive(r amdgpu.Reg, block, index int) bool {
	if !r.IsVirtual() {
		live := l.Before(block, index)
		return live.Overlaps(r)
	}
	if l.virtuals == nil {
		l.virtuals = newVirtualLiveness(l.f, l.g)
	}
	return l.virtuals.isLive(r, place{block, index})
}

// walk takes an empty state from a block's end to its start, for as long as visit returns true.
func (l *Liveness) walk(block int, state *liveState, visit func(index int) bool) {
	insts, exits := l.f.Blocks[block].Insts, l.g.Succs[block]
	if l.runsOffTheEnd(block) {
		l.readUnknown(state)
	}
	for index := len(insts); ; index-- {
		for ; len(exits) > 0 && exits[len(exits)-1].Exit >= index; exits = exits[:len(exits)-1] {
			state.join(&l.entry[exits[len(exits)-1].To])
		}
		if !visit(index) || index == 0 {
			return
		}
		l.stepBack(state, &insts[index-1])
	}
}

func (l *Liveness) runsOffTheEnd(block int) bool {
	b := l.f.Blocks[block]
	return block == len(l.f.Blocks)-1 && b.Succs == nil && !slices.ContainsFunc(b.Insts, func(in amdgpu.Inst) bool {
		return in.Desc().NeverFallsThrough() || in.Desc().IsReturn()
	})
}

func (l *Liveness) stepBack(state *liveState, in *amdgpu.Inst) {
	d, t := in.Desc(), l.f.Target
	switch changeOfExec(in, t) {
	case addsLanes:
		state.wide.AddAll(&state.narrow)
		fallthrough
	case dropsLanes:
		state.active.AddAll(&state.wide)
	}
	if l.regs = in.AppendDefs(l.regs[:0], t); len(l.regs) > 0 && in.Op != op.BUNDLE && !mayKeepBits(in) {
		for _, r := range l.regs {
			if state.write(r); l.isWhole[in] {
				state.wide.remove(r)
			}
		}
	}
	if d.IsCall() && l.f.NumVirtuals() > 0 {
		state.write(amdgpu.SCC)
		state.write(amdgpu.VCC)
	}
	l.regs = in.AppendUses(l.regs[:0], t)
	for _, r := range l.regs {
		state.read(r, crossesLanes(d))
	}
	if in.Op == op.Invalid || in.Op == op.INLINEASM || d.IsCall() || d.IsIndirectBranch() || d.IsReturn() && !endsProgram(d) {
		l.readUnknown(state)
	}
}

func endsProgram(d *amdgpu.Desc) bool {
	return d.Code() == op.S_ENDPGM || d.Code() == op.S_ENDPGM_SAVED || d.Code() == op.S_ENDPGM_ORDERED_PS_DONE
}

// readUnknown accounts for code that siren cannot see. Before register allocation, operands list all that it reads.
func (l *Liveness) readUnknown(state *liveState) {
	if l.f.NumVirtuals() == 0 {
		state.active.fill(amdgpu.ScalarBank | amdgpu.VectorBanks)
		state.wide = state.active
	}
}

func (s *liveState) join(other *liveState) {
	s.active.AddAll(&other.active)
	s.narrow.AddAll(&other.narrow)
	s.wide.AddAll(&other.wide)
}

func (s *liveState) write(r amdgpu.Reg) {
	s.active.remove(r)
	s.narrow.remove(r)
	if r.Bank() == amdgpu.ScalarBank {
		s.wide.remove(r)
	}
}

func (s *liveState) read(r amdgpu.Reg, inAnyLane bool) {
	switch r {
	case amdgpu.SrcSCC:
		r = amdgpu.SCC
	case amdgpu.SrcVCCZ:
		r = amdgpu.VCC
	}
	s.active.Add(r)
	if inAnyLane {
		s.wide.Add(r)
	} else {
		s.narrow.Add(r)
	}
}
