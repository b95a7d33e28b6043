package legalize

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// liveRegs says which physical registers are live before the instruction being rewritten.
// Most rewrites never ask, so it works that out only for the blocks in which one does.
type liveRegs struct {
	f        *amdgpu.Function // as it was before any rewrite
	graph    *flow.Graph
	liveness *flow.Liveness
	// mayAsk picks the instructions whose rewrite may ask, since a set for each would take much memory.
	mayAsk func(block, index int) bool

	block, index int
	before       map[int]*flow.RegSet // by index in the block; nil until asked for
	// noSCC says that SCC holds nothing here, whatever it held before its writer moved to the vector ALU.
	noSCC bool
}

func (l *liveRegs) seek(block, index int) {
	if block != l.block {
		l.before = nil
	}
	l.block, l.index = block, index
}

func (l *liveRegs) has(r amdgpu.Reg) bool {
	return (r != amdgpu.SCC || !l.noSCC) && l.set().Overlaps(r)
}

func (l *liveRegs) set() *flow.RegSet {
	if l.liveness == nil {
		l.liveness = flow.NewLiveness(l.f, l.graph)
	}
	if l.before == nil {
		l.before = map[int]*flow.RegSet{}
		var last *flow.RegSet
		for index, live := range l.liveness.Backward(l.block) {
			if index == len(l.f.Blocks[l.block].Insts) || l.mayAsk(l.block, index) {
				if last == nil || *last != *live {
					last = new(*live)
				}
				l.before[index] = last
			}
		}
	}
	return l.before[l.index]
}
