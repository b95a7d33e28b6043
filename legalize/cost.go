package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A reach is a rough count of the scalar instructions that depend on one vector input.
type reach uint8

const (
	noReach    reach = iota // less than any input has
	shortReach              // one instruction or none
	mediumReach
	longReach
	farReach // more than is worth counting
)

// reachLimits holds the most instructions of each reach.
var reachLimits = [...]int{shortReach: 1, mediumReach: 3, longReach: 7}

// moves reports whether an instruction goes to the vector ALU.
func (p *plan) moves(id instID) bool { return p.reachOf[id] <= p.chains[p.chainOf[id]].limit }

// isRecomputed reports whether a value comes from the vector ALU once the plan is carried out.
func (p *plan) isRecomputed(v value) bool {
	if v < 0 || p.values[v].chain <= perLaneChain {
		return v >= 0 && p.values[v].chain == perLaneChain
	}
	return p.moves(p.facts[v].writers[0])
}

// measureReach finds the entries of open chains that have few users, which may move while the rest stays.
func (p *plan) measureReach() {
	for _, u := range p.uniformEntries {
		if !p.chains[p.chainOf[u.inst]].isOpen {
			continue
		}
		users, computing := p.usersFrom(u.inst)
		found := farReach
		if i := slices.IndexFunc(reachLimits[shortReach:], func(limit int) bool { return computing <= limit }); i >= 0 {
			found = shortReach + reach(i)
		}
		for _, id := range users {
			p.reachOf[id] = min(p.reachOf[id], found)
		}
	}
}

// usersFrom returns an instruction with the members of its chain that depend on it, and how many of them compute.
// It returns none if there are many, which keeps the search for all entries linear.
func (p *plan) usersFrom(start instID) (users []instID, computing int) {
	const mostUses = 48
	users = []instID{start}
	for next, seen := 0, 0; next < len(users); next++ {
		if !isGeneric(p.insts[users[next]].Op) {
			computing++
		}
		for _, v := range p.outputs(users[next]) {
			if seen += len(p.facts[v].uses); seen > mostUses {
				return nil, 0
			}
			for _, u := range p.facts[v].uses {
				if p.chainOf[u.inst] == p.chainOf[start] && !slices.Contains(users, u.inst) {
					users = append(users, u.inst)
				}
			}
		}
	}
	return users, computing
}

// chooseByCost rewrites the function once for each limit, and gives each open chain the one that left it shortest.
func (p *plan) chooseByCost() {
	var open []chainID
	limits := []reach{noReach}
	for id, c := range p.chains {
		if c.isOpen {
			open = append(open, chainID(id))
			for _, member := range c.members {
				if !slices.Contains(limits, p.reachOf[member]) {
					limits = append(limits, p.reachOf[member])
				}
			}
		}
	}
	if len(open) == 0 {
		return
	}
	slices.Sort(limits)
	best, bestCost := make([]reach, len(open)), make([]int, len(open))
	for _, limit := range limits {
		for _, id := range open {
			p.chains[id].limit = limit
		}
		trial := newMover(p)
		trial.costs = make([]int, len(p.chains))
		trial.rewrite()
		for i, id := range open {
			if limit == noReach || trial.costs[id] < bestCost[i] {
				best[i], bestCost[i] = limit, trial.costs[id]
			}
		}
	}
	for i, id := range open {
		p.chains[id].limit = best[i]
	}
}

// charge notes, in a trial, what an instruction became.
func (m *mover) charge(id instID, became []amdgpu.Inst) {
	if m.costs != nil {
		m.costs[m.plan.payer(id)] += cost(m.f, became)
	}
}

// payer returns the chain on whose choice the cost of an instruction's rewrite depends.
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

// cost estimates the length of some instructions as machine code, given that copies within a bank are coalesced.
func cost(f *amdgpu.Function, insts []amdgpu.Inst) int {
	const scalarCost = 4
	vectorCost, copyCost := scalarCost, scalarCost
	if f.Target.Supports(op.S_DELAY_ALU) {
		// Dependent vector instructions bring delay hints, and copies often issue in pairs.
		vectorCost, copyCost = scalarCost+1, scalarCost-1
	}
	total := 0
	for i := range insts {
		switch in := &insts[i]; {
		case in.Op == op.S_ADD_U64_PSEUDO, in.Op == op.S_SUB_U64_PSEUDO:
			total += 2 * scalarCost
		case in.Desc().IsVALU():
			total += vectorCost
		case !isGeneric(in.Op) && !in.Desc().IsMeta():
			total += scalarCost
		case len(in.Args) > 0 && isVector(f, in.Args[0]):
			for _, o := range in.Args[1:] {
				if isScalar(f, o) && !o.Is(amdgpu.Implicit) {
					total += copyCost * f.Bits(o) / dwordBits
				}
			}
		}
	}
	return total
}
