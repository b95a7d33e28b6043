package mir

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// A liveInSolver finds the registers that blocks must declare as live-in. To llc, any write ends a value's life,
// whatever EXEC is, so this is less than [flow.Liveness] finds.
type liveInSolver struct {
	blocks  []liveInState
	pending []liveIn
}

type liveInState struct {
	written, known flow.RegSet
	regs           []amdgpu.Reg
}

type liveIn struct {
	block int
	reg   amdgpu.Reg
}

// completeLiveIns returns the live-ins of each block, by position. Those of the open blocks are completed.
func completeLiveIns(f *amdgpu.Function, isOpen func(*amdgpu.Block) bool) [][]amdgpu.Reg {
	liveIns := make([][]amdgpu.Reg, len(f.Blocks))
	for i, b := range f.Blocks {
		liveIns[i] = b.LiveIns
	}
	if !slices.ContainsFunc(f.Blocks, isOpen) {
		return liveIns
	}
	s := liveInSolver{blocks: make([]liveInState, len(f.Blocks))}
	for i, b := range f.Blocks {
		for _, reg := range b.LiveIns {
			s.read(i, reg)
		}
		s.blocks[i].regs = nil // these are declared already
		if isOpen(b) {
			s.scan(i, b, f.Target)
		}
	}
	g := flow.NewGraph(f)
	for next := 0; next < len(s.pending); next++ {
		for _, edge := range g.Preds[s.pending[next].block] {
			if isOpen(f.Blocks[edge.From]) {
				s.read(edge.From, s.pending[next].reg)
			}
		}
	}
	for i := range liveIns {
		liveIns[i] = slices.Concat(liveIns[i], slices.Sorted(slices.Values(s.blocks[i].regs)))
	}
	return liveIns
}

func (s *liveInSolver) scan(block int, b *amdgpu.Block, t *amdgpu.Target) {
	var defs []amdgpu.Reg
	for i := range b.Insts {
		in := &b.Insts[i]
		for _, o := range in.Args {
			if !o.Is(amdgpu.Def | amdgpu.Undef | amdgpu.DebugUse) {
				s.read(block, o.Reg())
			}
		}
		for _, reg := range in.Desc().ImplicitUses(t) {
			if findImplicit(in.Args, reg, 0) < 0 {
				s.read(block, reg)
			}
		}
		defs = in.AppendDefs(defs[:0], t)
		for _, reg := range defs {
			s.blocks[block].written.Add(reg)
		}
	}
}

// read notes that a register is wanted after what the block is so far known to write.
func (s *liveInSolver) read(block int, reg amdgpu.Reg) {
	if reg.IsSpecial() && reg != amdgpu.SCC && !amdgpu.VCC.Contains(reg) {
		return // reserved registers are always live
	}
	state := &s.blocks[block]
	for i := range reg.Dwords() {
		if part := reg.Resize(reg.Dwords()).Slice(i, 1); !state.written.Overlaps(part) && !state.known.Overlaps(part) {
			state.known.Add(part)
			state.regs, s.pending = append(state.regs, part), append(s.pending, liveIn{block, part})
		}
	}
}
