package legalize

import (
	"slices"
)

// A chain is a connected group of scalar instructions whose vector inputs are all uniform.
// For each input, either its users move to the vector ALU, or it is copied back to scalar registers.
type chain struct {
	// limit is the choice: the inputs with at most this many users have them moved.
	limit reach
	// isOpen says that every choice is right, so that cost must decide.
	isOpen bool

	members      []instID
	scalarReads  []use // of its values, by instructions that cannot move
	computes     bool  // whether some member does more than pass values on
	readsEarly   bool  // whether some input has an earlyReader
	hasConstants bool  // whether a vector input is a constant, which costs nothing to have in a scalar register
}

// numberChains splits what depends on uniform entries into chains, and settles those that have no choice.
func (p *plan) numberChains() {
	isAffected := func(v value) bool { return p.values[v].chain != noChain }
	p.lanes = newLaneTree(p.dataflow, false)
	p.needed = p.lanes.widen(isAffected)
	for _, u := range p.uniformEntries {
		if p.chainOf[u.inst] == unnumbered {
			p.collectChain(u.inst)
		}
		c := &p.chains[p.chainOf[u.inst]]
		_, isConstant := p.constantIn(p.operandAt(u))
		_, isEarly := p.earlyReader(u)
		c.hasConstants, c.readsEarly = c.hasConstants || isConstant, c.readsEarly || isEarly
	}
	if !slices.ContainsFunc(p.chains[unnumbered:], func(c chain) bool { return c.computes }) {
		p.settleChains(nil, nil)
		return
	}
	structured := newLaneTree(p.dataflow, true)
	p.settleChains(structured, structured.widen(isAffected))
}

// earlyReader returns the instruction right after which a uniform entry must read its first lane, if it cannot wait:
// EXEC changes before the entry, perhaps to no lanes at all.
func (p *plan) earlyReader(entry use) (instID, bool) {
	v, o := p.valueAt(entry), p.operandAt(entry)
	if _, isConstant := p.constantIn(o); isConstant || p.writerOf(o) == nil {
		return 0, false
	}
	writer := p.facts[v].writers[0]
	return writer, p.lanes.at[writer] != p.lanes.readIn(entry) && p.uniformity().IsUniform(o)
}

func (p *plan) collectChain(start instID) {
	id := chainID(len(p.chains))
	var c chain
	var values []value
	addInst := func(inst instID) {
		if p.chainOf[inst] == unnumbered {
			p.chainOf[inst], c.members = id, append(c.members, inst)
			c.computes = c.computes || !isGeneric(p.insts[inst].Op)
		}
	}
	addValues := func(inst instID) {
		for _, all := range [...]func(func(int, value) bool){p.inputs(inst), p.outputs(inst)} {
			for _, v := range all {
				if p.values[v].chain == unnumbered {
					p.values[v].chain, values = id, append(values, v)
				}
			}
		}
	}
	addInst(start)
	for next := 0; next < len(c.members); next++ {
		for addValues(c.members[next]); len(values) > 0; {
			v := values[len(values)-1]
			values = values[:len(values)-1]
			for _, inst := range p.facts[v].writers {
				addInst(inst)
			}
			for _, u := range p.facts[v].uses {
				addInst(u.inst)
				if p.chainOf[u.inst] == noChain && !p.values[v].isMask && p.wantsScalar(u) {
					c.scalarReads = append(c.scalarReads, u)
				}
			}
		}
	}
	p.chains = append(p.chains, c)
}

// settleChains keeps a chain scalar where moving it would lose lanes, and moves it where that is free or asked for.
func (p *plan) settleChains(structured *laneTree, needed []laneSet) {
	for i := unnumbered + 1; int(i) < len(p.chains); i++ {
		c := &p.chains[i]
		switch {
		case slices.ContainsFunc(c.members, p.needsMoreLanes):
		case c.computes && c.losesLanes(structured, needed), (!c.computes || c.readsEarly) && len(c.scalarReads) > 0:
		case p.opts.ForceVALU, !c.computes && !c.hasConstants:
			c.limit = farReach
		default:
			c.isOpen = true
		}
	}
}

// needsMoreLanes reports whether an instruction's result is read in lanes that are inactive when it runs.
func (p *plan) needsMoreLanes(id instID) bool { return p.needed[id] != p.lanes.at[id] }

// losesLanes reports whether a moved chain would be read in lanes that it did not compute. A scalar reader counts
// wherever EXEC may differ, since it runs even when no lane is active.
func (c *chain) losesLanes(lanes *laneTree, needed []laneSet) bool {
	first := lanes.at[c.members[0]]
	return slices.ContainsFunc(c.members, func(id instID) bool {
		return needed[id] != lanes.at[id] || len(c.scalarReads) > 0 && lanes.at[id] != first
	}) || slices.ContainsFunc(c.scalarReads, func(u use) bool { return lanes.readIn(u) != first })
}
