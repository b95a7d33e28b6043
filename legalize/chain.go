package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A chain is a connected group of scalar instructions whose vector inputs are all uniform. Either all of them move to
// the vector ALU, or their inputs are copied back to scalar registers.
type chain struct {
	moves bool
	// isOpen says that both choices are right, so that cost must decide.
	isOpen bool

	members      []instID
	scalarReads  []use // of its values, by instructions that cannot move
	computes     bool  // whether some member does more than pass values on
	hasConstants bool  // whether a vector input is a constant, which costs nothing to have in a scalar register
}

// numberChains splits what depends on uniform entries into chains, and settles those that have no choice.
func (p *plan) numberChains(entries []use) {
	for _, u := range entries {
		if p.chainOf[u.inst] == unnumbered {
			p.collectChain(u.inst)
		}
		if _, isConstant := p.constantIn(p.operandAt(u)); isConstant {
			p.chains[p.chainOf[u.inst]].hasConstants = true
		}
	}
	isAffected := func(v value) bool { return p.values[v].chain != noChain }
	explicit := newLaneTree(p.dataflow, false)
	p.running, p.needed = explicit.at, explicit.widen(isAffected)
	if !slices.ContainsFunc(p.chains[unnumbered:], func(c chain) bool { return c.computes }) {
		p.settleChains(nil, nil)
		return
	}
	structured := newLaneTree(p.dataflow, true)
	p.settleChains(structured, structured.widen(isAffected))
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
		case slices.ContainsFunc(c.members, func(id instID) bool { return p.needed[id] != p.running[id] }):
		case c.computes && c.losesLanes(structured, needed), !c.computes && len(c.scalarReads) > 0:
		case p.opts.ForceVALU, !c.computes && !c.hasConstants:
			c.moves = true
		default:
			c.isOpen = true
		}
	}
}

// losesLanes reports whether a moved chain would be read in lanes that it did not compute. A scalar reader counts
// wherever EXEC may differ, since it runs even when no lane is active.
func (c *chain) losesLanes(lanes *laneTree, needed []laneSet) bool {
	first := lanes.at[c.members[0]]
	return slices.ContainsFunc(c.members, func(id instID) bool {
		return needed[id] != lanes.at[id] || len(c.scalarReads) > 0 && lanes.at[id] != first
	}) || slices.ContainsFunc(c.scalarReads, func(u use) bool { return lanes.readIn(u) != first })
}

// chooseByCost rewrites the function both ways, and moves each open chain that came out shorter for moving.
func (p *plan) chooseByCost() {
	if !slices.ContainsFunc(p.chains, func(c chain) bool { return c.isOpen }) {
		return
	}
	costsIf := func(moves bool) []int {
		for i := range p.chains {
			if p.chains[i].isOpen {
				p.chains[i].moves = moves
			}
		}
		trial := newMover(p)
		trial.rewrite()
		return trial.costs
	}
	staying, moving := costsIf(false), costsIf(true)
	for i := range p.chains {
		if p.chains[i].isOpen {
			p.chains[i].moves = moving[i] < staying[i]
		}
	}
}

// payer returns the chain on whose choice the length of an instruction's rewrite depends.
func (p *plan) payer(id instID) chainID {
	if p.chainOf[id] > unnumbered {
		return p.chainOf[id]
	}
	for _, v := range p.inputs(id) {
		if chain := p.values[v].chain; p.chains[chain].isOpen {
			return chain
		}
	}
	return noChain
}

// length estimates how many machine instructions some will become, given that copies within a bank are coalesced.
func length(f *amdgpu.Function, insts []amdgpu.Inst) int {
	total := 0
	for i := range insts {
		switch in := &insts[i]; {
		case in.Op == op.S_ADD_U64_PSEUDO, in.Op == op.S_SUB_U64_PSEUDO:
			total += 2
		case !isGeneric(in.Op) && !in.Desc().IsMeta():
			total++
		case len(in.Args) > 0 && isVector(f, in.Args[0]):
			for _, o := range in.Args[1:] {
				if isScalar(f, o) && !o.Is(amdgpu.Implicit) {
					total += f.Bits(o) / dwordBits
				}
			}
		}
	}
	return total
}
