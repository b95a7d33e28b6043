package proof

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// needs say which symbols a block's state must know of, so that the states stay small.
// A symbol that is missing there is in no place, so a mistake can only make a proof fail.
type needs struct {
	atEntry   [][]symbol // by block, sorted
	isDefined []bool     // by symbol: whether it is physical, or written somewhere
}

// A use is a block's first write of a symbol, or a read that comes before that.
type use struct {
	symbol  symbol
	at      flow.Site
	isWrite bool
}

func (c *checker) findNeeds(g *flow.Graph, count symbol) needs {
	n := needs{make([][]symbol, len(c.original.Blocks)), make([]bool, count)}
	uses, writes := c.listUses(count), make([]use, len(c.original.Blocks))
	var blocks []int
	for i, u := range uses {
		x := u.symbol
		if n.isDefined[x] = n.isDefined[x] || u.isWrite || x < numPhysical; u.isWrite {
			writes[u.at.Block] = u
		} else {
			blocks = append(blocks, int(u.at.Block))
		}
		if i+1 < len(uses) && uses[i+1].symbol == x {
			continue
		}
		for next := 0; n.isDefined[x] && next < len(blocks); next++ {
			known := &n.atEntry[blocks[next]]
			if len(*known) > 0 && (*known)[len(*known)-1] == x {
				continue
			}
			*known = append(*known, x)
			for _, e := range g.Preds[blocks[next]] {
				if write := writes[e.From]; write.symbol != x || int(write.at.Index) >= e.Exit {
					blocks = append(blocks, e.From)
				}
			}
		}
		blocks = blocks[:0]
	}
	return n
}

// listUses returns the uses in the order of their symbols.
func (c *checker) listUses(count symbol) (uses []use) {
	f, latest := c.original, make([]use, count)
	note := func(o amdgpu.Operand, at flow.Site, isWrite bool) {
		for i := range dwords(f, o) {
			u := use{c.symbolOf(o, i), at, isWrite}
			if last := &latest[u.symbol]; last.symbol != u.symbol || last.at.Block != at.Block || isWrite && !last.isWrite {
				*last, uses = u, append(uses, u)
			}
		}
	}
	for block, b := range f.Blocks {
		for index := range b.Insts {
			in, at := &b.Insts[index], flow.Site{Block: int32(block), Index: int32(index)}
			for _, r := range in.Desc().ImplicitUses(f.Target) {
				note(r.Operand(), at, false)
			}
			for _, o := range in.Args {
				if c.isRead(o) {
					note(o, at, false)
				}
			}
			for _, o := range in.Args {
				if o.Is(amdgpu.Def) {
					note(o, at, true)
				}
			}
			for _, r := range in.Desc().ImplicitDefs(f.Target) {
				note(r.Operand(), at, true)
			}
		}
	}
	slices.SortFunc(uses, func(a, b use) int { return cmp.Compare(a.symbol, b.symbol) })
	return uses
}
