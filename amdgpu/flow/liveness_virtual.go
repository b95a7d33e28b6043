package flow

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A place is the moment before an instruction, or the end of a block.
type place struct{ block, index int }

// A mention is a read of a virtual register, or a write of all of it.
type mention struct {
	place
	isWrite bool
}

// virtualLiveness traces a register's life when asked, since all lives together can be quadratic in size.
type virtualLiveness struct {
	g        *Graph
	mentions [][]mention    // by register
	liveOut  []map[int]bool // by register, then block; nil until traced
}

func newVirtualLiveness(f *amdgpu.Function, g *Graph) *virtualLiveness {
	v := &virtualLiveness{g, make([][]mention, f.NumVirtuals()), make([]map[int]bool, f.NumVirtuals())}
	for block, b := range f.Blocks {
		for index := range b.Insts {
			v.record(f, &b.Insts[index], place{block, index})
		}
	}
	return v
}

func (v *virtualLiveness) record(f *amdgpu.Function, in *amdgpu.Inst, at place) {
	// Backward, so that an instruction's reads come before its writes.
	for i, o := range slices.Backward(in.Args) {
		r, m := o.Reg(), mention{at, o.Is(amdgpu.Def)}
		isPartial := o.Sub != amdgpu.Whole && !o.Is(amdgpu.Undef)
		if f.Class(r) == amdgpu.NoClass || m.isWrite && isPartial || !m.isWrite && o.Is(amdgpu.Undef|amdgpu.DebugUse) {
			continue
		}
		if in.Op == op.PHI && !m.isWrite && i+1 < len(in.Args) {
			from := v.g.Position(in.Args[i+1].Block())
			if from < 0 {
				continue
			}
			m.place = place{from, len(f.Blocks[from].Insts)}
		}
		v.mentions[r.Number()] = append(v.mentions[r.Number()], m)
	}
}

func (v *virtualLiveness) isLive(r amdgpu.Reg, at place) bool {
	if r.Number() >= len(v.mentions) {
		return false
	}
	if v.liveOut[r.Number()] == nil {
		v.liveOut[r.Number()] = v.trace(v.mentions[r.Number()])
	}
	if m, found := nextMention(v.mentions[r.Number()], at); found {
		return !m.isWrite
	}
	return v.liveOut[r.Number()][at.block]
}

// trace sorts a register's mentions, and returns the blocks at whose end it is live.
func (v *virtualLiveness) trace(mentions []mention) map[int]bool {
	slices.SortStableFunc(mentions, func(a, b mention) int { return a.compare(b.place) })
	var liveIn []int
	for i, m := range mentions {
		if !m.isWrite && (i == 0 || mentions[i-1].block != m.block) {
			liveIn = append(liveIn, m.block)
		}
	}
	liveOut := map[int]bool{}
	for i := 0; i < len(liveIn); i++ {
		for _, e := range v.g.Preds[liveIn[i]] {
			if _, mentioned := nextMention(mentions, place{e.From, 0}); !mentioned && !liveOut[e.From] {
				liveIn = append(liveIn, e.From)
			}
			liveOut[e.From] = true
		}
	}
	return liveOut
}

func (p place) compare(other place) int { return cmp.Or(p.block-other.block, p.index-other.index) }

// nextMention returns the first mention from a place to the end of its block.
func nextMention(sorted []mention, from place) (mention, bool) {
	i, _ := slices.BinarySearchFunc(sorted, from, mention.compare)
	if i == len(sorted) || sorted[i].block != from.block {
		return mention{}, false
	}
	return sorted[i], true
}
