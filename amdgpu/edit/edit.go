// Package edit inserts instructions into finished code, and mends what depends on their positions:
// MIR bundles, s_clause, s_delay_alu and the distances of PC-relative symbols.
package edit

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A Plan is a list of insertions. Its positions refer to the function as it is before [Plan.Apply].
// The zero value is an empty plan.
type Plan struct{ insertions []insertion }

type insertion struct {
	block, index int
	inst         amdgpu.Inst
}

// Insert plans instructions before the given one of a block, which goes by its position in the layout.
// An index equal to the block's length appends. Insertions at one place keep their order.
func (p *Plan) Insert(block, index int, insts ...amdgpu.Inst) {
	for _, in := range insts {
		p.insertions = append(p.insertions, insertion{block, index, in})
	}
}

// Len returns the number of planned instructions.
func (p *Plan) Len() int { return len(p.insertions) }

// Apply carries out the plan, in one pass over each block that it touches, and empties it.
// The positions index the function's slices, and must be within them.
func (p *Plan) Apply(f *amdgpu.Function) {
	for i := range p.insertions {
		at := &p.insertions[i]
		at.index = beforePrefixes(f.Blocks[at.block].Insts, at.index)
	}
	slices.SortStableFunc(p.insertions, func(a, b insertion) int {
		return cmp.Or(a.block-b.block, a.index-b.index)
	})
	for rest := p.insertions; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].block == rest[0].block {
			count++
		}
		b := f.Blocks[rest[0].block]
		r := merge(f, b.Insts, rest[:count])
		r.keepSymbolDistances()
		r.keepDelays()
		b.Insts, rest = r.splitClauses(), rest[count:]
	}
	namesVGPRs := slices.ContainsFunc(p.insertions, func(at insertion) bool {
		needed, _ := at.inst.NeededVGPRMSBs()
		return needed.Mask != 0
	})
	if p.insertions = nil; namesVGPRs && flow.ObeysVGPRMSBs(f) {
		SetVGPRMSBs(f)
	}
}

// beforePrefixes moves a position back over the instructions that only announce the next one.
func beforePrefixes(insts []amdgpu.Inst, index int) int {
	for index > 0 && slices.Contains([]op.Code{op.BUNDLE, op.S_CLAUSE, op.S_DELAY_ALU}, insts[index-1].Op) {
		index--
	}
	return index
}

// A revision is a block's instructions with the new ones among them.
type revision struct {
	f     *amdgpu.Function
	insts []amdgpu.Inst
	added []bool
}

func merge(f *amdgpu.Function, old []amdgpu.Inst, insertions []insertion) revision {
	size := len(old) + len(insertions)
	r := revision{f, make([]amdgpu.Inst, 0, size), make([]bool, size)}
	next := 0
	for _, at := range insertions {
		r.insts, next = append(r.insts, old[next:at.index]...), at.index
		if next < len(old) {
			at.inst.Flags |= old[next].Flags & amdgpu.Bundled
		}
		r.added[len(r.insts)] = true
		r.insts = append(r.insts, at.inst)
	}
	r.insts = append(r.insts, old[next:]...)
	return r
}

// follow returns the position of the count-th original instruction after start, and how many new ones come before it.
func (r revision) follow(start, count int) (position, added int) {
	for position = start + 1; position < len(r.insts); position++ {
		switch {
		case r.added[position]:
			added++
		case EmitsCode(&r.insts[position]):
			if count--; count == 0 {
				return position, added
			}
		}
	}
	return len(r.insts) - 1, added
}

// EmitsCode reports whether the hardware will see an instruction, unlike a bundle's header or a debug value.
func EmitsCode(in *amdgpu.Inst) bool { return in.Op != op.BUNDLE && !in.Desc().IsMeta() }
