package expr

import "github.com/siren/siren/verify/race/internal/slab"

// A Use is a value that has an effect in the lanes of a mask: it is stored, or it steers the code.
type Use struct {
	Value, Mask Ref
	Waves       uint32
}

// A Demand says, for one wave, which values reach a use.
type Demand []need

// A need holds for each of its parts in each of its lanes, and so may say too much.
type need struct{ lanes, parts uint64 }

// Of returns the lanes in which a value may reach a use.
func (d Demand) Of(r Ref) uint64 {
	if r.node() >= len(d) || d[r.node()].parts>>r.part()&1 == 0 {
		return 0
	}
	return d[r.node()].lanes
}

func (d Demand) add(r Ref, lanes uint64) {
	if lanes != 0 {
		d[r.node()].lanes |= lanes
		d[r.node()].parts |= 1 << r.part()
	}
}

// Demand follows the uses of a wave back to all that they were made of.
// It reuses the memory of an old demand, which may be nil.
func (g *Graph) Demand(uses []Use, wave int, old Demand) Demand {
	d := Demand(slab.Zeros(old, g.numNodes))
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
	return d
}
