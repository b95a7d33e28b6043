package expr

import (
	"sort"

	"github.com/siren/siren/verify/race/internal/slab"
)

// A Use is a value that has an effect in the lanes of a mask: it is stored, or it steers the code.
type Use struct {
	Value, Mask Ref
	Waves       uint32
}

// A Demand says, for one wave, which of the values from [Graph.Unknown] reach a use. The youngest comes first.
type Demand []demanded

type demanded struct {
	node int
	need
}

// A need holds for each of its parts in each of its lanes, and so may say too much.
type need struct{ lanes, parts uint64 }

// Of returns the lanes in which a value may reach a use.
func (d Demand) Of(r Ref) uint64 {
	i := sort.Search(len(d), func(i int) bool { return d[i].node <= r.node() })
	if i == len(d) || d[i].node != r.node() || d[i].parts>>r.part()&1 == 0 {
		return 0
	}
	return d[i].lanes
}

// needs has a need for each node.
type needs []need

func (d needs) add(r Ref, lanes uint64) {
	if lanes != 0 {
		d[r.node()].lanes |= lanes
		d[r.node()].parts |= 1 << r.part()
	}
}

// Demand follows the uses of a wave back to all that they were made of.
// It reuses the memory of an old demand, which may be nil.
func (g *Graph) Demand(uses []Use, wave int, old Demand) Demand {
	g.needs = slab.Zeros(g.needs, g.numNodes)
	d, demand := g.needs, old[:0]
	g.Work -= len(d)/4 + len(uses)
	for _, u := range uses {
		if u.Waves>>wave&1 != 0 {
			d.add(u.Value, g.Quick.Mask(u.Mask, wave).May)
			d.add(u.Mask, g.all)
		}
	}
	for i := len(d) - 1; i > 0; i-- { // a node comes after its operands
		wanted := d[i].lanes
		if wanted == 0 {
			continue
		}
		n := g.at(i)
		if n.kind >= opaque && n.kind <= private {
			demand = append(demand, demanded{i, d[i]})
		}
		operands := g.operandsOf(n)
		switch n.kind {
		case choice:
			mask := g.Quick.Mask(operands[0], wave)
			d.add(operands[0], wanted)
			d.add(operands[1], wanted&mask.May)
			d.add(operands[2], wanted&^mask.Sure)
			continue
		case laneOf, firstLaneOf:
			wanted = g.Quick.candidates(n, wave)
		case opaqueWave, moved, anyOf, bitsOf:
			wanted = g.all
		}
		for _, r := range operands {
			if r.part() >= maskPart && n.kind != branching {
				d.add(r, g.all)
			}
			d.add(r, wanted)
		}
	}
	return demand
}
