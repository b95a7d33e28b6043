package legalize

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// An incoming is a PHI input in the wrong bank, and the register that the PHI reads instead.
type incoming struct {
	use
	from, to amdgpu.Operand
}

// preparePHIs gives each PHI inputs of its own bank, which the predecessors will fill in.
func (m *mover) preparePHIs(block int, b *amdgpu.Block) {
	for i := 0; i < len(b.Insts) && b.Insts[i].Op == op.PHI; i++ {
		phi, id := &b.Insts[i], m.plan.first[block]+instID(i)
		if m.at = phi.Pos; m.plan.moves(id) && m.plan.needsMoreLanes(id) {
			m.failOn(m.plan.values[phi.Args[0].Reg().Number()].origin,
				"%s is read under a wider EXEC than that of its PHI, which would leave the other lanes unset, "+
					"and it holds a per-lane value", m.name(phi.Args[0]))
		}
		for place := 1; place+1 < len(phi.Args); place += 2 {
			if from := phi.Args[place]; crossesBanks(m.f, phi.Args[0], from) || m.isMoved(m.plan.valueAt(use{id, place})) &&
				isPendingMask(m.f, phi.Args[0]) {
				to, pred := m.temp(m.f.Class(phi.Args[0].Reg())), phi.Args[place+1].Block()
				m.incoming[pred] = append(m.incoming[pred], incoming{use{id, place}, source(from), to})
				phi.Args[place], phi.Flags = to, phi.Flags|amdgpu.Rewritten
			}
		}
	}
}

// crossesBanks reports whether a PHI would have to copy an input between scalar and vector registers.
func crossesBanks(f *amdgpu.Function, result, input amdgpu.Operand) bool {
	return isScalar(f, result) && isVector(f, input) || !isScalar(f, result) && isScalar(f, input)
}

// convertIncoming emits the copies for the PHIs of a block's successors.
func (m *mover) convertIncoming(pred amdgpu.BlockID) {
	for _, input := range m.incoming[pred] {
		start := len(m.out)
		m.at = m.plan.insts[input.inst].Pos
		switch {
		case input.from.Is(amdgpu.Undef):
			m.put(m.f.NewInst(op.IMPLICIT_DEF, input.to))
		case isPendingMask(m.f, input.to) && isVector(m.f, input.from):
			m.put(m.f.NewInst(op.COPY, input.to, m.ownBit(input.from)))
		case isScalar(m.f, input.to):
			m.define(input.to, m.scalarCopy(input.use, input.from, m.f.Class(input.to.Reg())))
		default:
			m.stats.CopiesInserted++
			m.put(m.f.NewInst(op.COPY, input.to, input.from))
		}
		m.charge(input.inst, m.out[start:])
	}
}
