package legalize

import (
	"slices"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A chainID names scalar instructions that go to the vector ALU together, or stay together.
type chainID int32

const (
	noChain      chainID = iota // owes nothing to a vector register
	perLaneChain                // depends on a per-lane value, and so must move
	unnumbered                  // depends on uniform vector values only; the numbered chains follow
)

// A plan says which scalar instructions and values depend on vector registers, and whether they must move.
type plan struct {
	*dataflow
	faulty         faultyInsts
	opts           Options
	uniformity     func() *flow.Uniformity // worked out when first asked for
	uniformEntries []use
	needs          []scalarNeed // by instruction

	chainOf []chainID // by instruction
	reachOf []reach   // by instruction: the least of any uniform entry that it depends on
	values  []valuePlan
	chains  []chain // by chainID
	lanes   *laneTree
	needed  []laneSet // by instruction: the lanes that it must compute if it moves
	pending []value
}

type valuePlan struct {
	chain chainID
	// isMask says that the value stays in scalar registers when its chain moves, with one bit for each lane.
	isMask bool
	origin use // where a vector register entered the chain
}

func newPlan(d *dataflow, faulty faultyInsts, opts Options) *plan {
	p := &plan{
		dataflow: d, faulty: faulty, opts: opts,
		chainOf: make([]chainID, len(d.insts)), values: make([]valuePlan, len(d.facts)),
		reachOf: slices.Repeat([]reach{farReach}, len(d.insts)),
		chains:  []chain{perLaneChain: {limit: farReach}, unnumbered: {}},
	}
	entries := p.entries()
	if len(entries) == 0 {
		return p
	}
	p.uniformity = sync.OnceValue(func() *flow.Uniformity { return flow.NewUniformity(d.f, d.graph) })
	p.findScalarNeeds()
	for _, u := range entries {
		if p.isUniformEntry(u) {
			p.uniformEntries = append(p.uniformEntries, u)
		} else {
			p.spread(u, perLaneChain)
		}
	}
	p.spreadUniform()
	p.numberChains()
	p.measureReach()
	return p
}

// spreadUniform follows the uniform entries. Without the promise, what they feed can still come to differ between
// lanes through control flow: where lanes meet again after a per-lane branch, or leave a loop one by one.
func (p *plan) spreadUniform() {
	spreadAll := func() {
		for _, u := range p.uniformEntries {
			p.spread(u, unnumbered)
		}
	}
	if p.opts.AssumeUniform || len(p.uniformEntries) == 0 {
		spreadAll()
		return
	}
	chainOf, values := slices.Clone(p.chainOf), slices.Clone(p.values)
	spreadAll()
	var parted []use
	for id, chain := range p.chainOf {
		if in := p.insts[id]; chain == unnumbered && in.Desc().NumResults() > 0 && !p.uniformity().IsUniform(in.Args[0]) {
			parted = append(parted, use{instID(id), 0})
		}
	}
	p.chainOf, p.values = chainOf, values
	for _, u := range parted {
		p.addInst(u.inst, valuePlan{chain: perLaneChain, origin: u})
		p.drain()
	}
	spreadAll()
}

// isGeneric reports whether an opcode only passes values on, in whatever bank its result has.
func isGeneric(code op.Code) bool {
	switch code {
	case op.COPY, op.PHI, op.REG_SEQUENCE, op.INSERT_SUBREG, op.EXTRACT_SUBREG, op.SUBREG_TO_REG,
		op.WQM, op.SOFT_WQM, op.STRICT_WQM, op.STRICT_WWM:
		return true
	}
	return false
}

func hasVirtualResults(in *amdgpu.Inst) bool {
	results := in.Args[:in.Desc().NumResults()]
	return !slices.ContainsFunc(results, func(o amdgpu.Operand) bool { return !o.Reg().IsVirtual() && !o.Reg().IsNull() })
}

// wantsScalar reports whether a use cannot take a vector register while its instruction stays as it is.
func (p *plan) wantsScalar(u use) bool {
	in := p.insts[u.inst]
	specs := in.Desc().Operands()
	switch {
	case u.place < 0:
		return true
	case in.Op == op.INLINEASM, isGeneric(in.Op) && isPendingMask(p.f, in.Args[0]):
		return isScalar(p.f, in.Args[u.place])
	case in.Args[u.place].Is(amdgpu.Implicit):
		return false
	case isGeneric(in.Op):
		return isScalar(p.f, in.Args[0])
	}
	return u.place < len(specs) && specs[u.place].Class(p.f.Target).Banks() == amdgpu.ScalarBank
}

// spread adds to a chain all that depends on a vector register.
func (p *plan) spread(entry use, chain chainID) {
	if o := p.operandAt(entry); o.Is(amdgpu.Def) {
		p.addValue(value(o.Reg().Number()), valuePlan{chain: chain, origin: entry})
	} else {
		p.reach(entry, valuePlan{chain: chain, origin: entry})
	}
	p.drain()
}

// drain follows the values that have joined a chain.
func (p *plan) drain() {
	for len(p.pending) > 0 {
		v := p.pending[len(p.pending)-1]
		p.pending = p.pending[:len(p.pending)-1]
		for _, u := range p.facts[v].uses {
			p.reach(u, p.values[v])
		}
		for _, id := range p.facts[v].writers {
			if !p.values[v].isMask && len(p.facts[v].writers) > 1 {
				p.addInst(id, p.values[v])
			}
		}
	}
}

// reach follows a value of a chain to one of its uses.
func (p *plan) reach(u use, from valuePlan) {
	in := p.insts[u.inst]
	isCondition := u.place >= 0 && readsAsCondition(in.Inst, u.place)
	switch {
	case from.isMask && !isCondition:
		if passesMaskOn(in.Inst) && isScalar(p.f, in.Args[0]) && in.Args[0].Reg().IsVirtual() {
			p.addValue(value(in.Args[0].Reg().Number()), from)
		}
	case !p.wantsScalar(u), !isCondition && u.place >= 0 && p.f.ReadsAsLaneMask(in.Inst, u.place):
	case in.Op == op.V_READLANE_B32 && from.chain == perLaneChain:
		for _, v := range p.outputs(u.inst) {
			p.addValue(v, from)
		}
	default:
		p.addInst(u.inst, from)
	}
}

// readsAsCondition reports whether a scalar instruction turns a lane mask into one bit.
func readsAsCondition(in *amdgpu.Inst, place int) bool {
	const carryIn = 4
	return in.Op == op.COPY && in.Args[0].Reg() == amdgpu.SCC ||
		(in.Op == op.S_ADD_CO_PSEUDO || in.Op == op.S_SUB_CO_PSEUDO) && place == carryIn
}

func passesMaskOn(in *amdgpu.Inst) bool {
	return in.Op == op.COPY || in.Op == op.PHI || bitwiseRecipe(in.Op) != nil
}

func (p *plan) addInst(id instID, from valuePlan) {
	if p.chainOf[id] != noChain || !p.canMove(id, from.chain) {
		return
	}
	p.chainOf[id] = from.chain
	for place, v := range p.outputs(id) {
		from.isMask = p.isMaskResult(id, place)
		p.addValue(v, from)
	}
}

func (p *plan) addValue(v value, as valuePlan) {
	if old := p.values[v]; old.chain == noChain || old.isMask && !as.isMask {
		p.values[v], p.pending = as, append(p.pending, v)
	}
}

// isMaskResult reports whether a scalar result is a condition spread over a lane mask: a carry, or a copy of SCC.
func (p *plan) isMaskResult(id instID, place int) bool {
	in := p.insts[id]
	if in.Op == op.COPY {
		return place == 0 && in.Args[1].Reg() == amdgpu.SCC && p.f.Bits(in.Args[0]) == p.f.Target.WaveSize()
	}
	return place > 0
}

// canMove reports whether an instruction has a vector form that its results allow.
func (p *plan) canMove(id instID, chain chainID) bool {
	in := p.insts[id]
	switch {
	case isScalarLoad(in.Op):
		return chain == perLaneChain && hasVirtualResults(in.Inst)
	case isGeneric(in.Op) && isPendingMask(p.f, in.Args[0]), !isGeneric(in.Op) && recipeFor(in.Op) == nil:
		return false
	case !hasVirtualResults(in.Inst) && !slices.Contains(followed[:], in.Args[0].Reg()):
		return false
	}
	for place, v := range p.outputs(id) {
		if p.facts[v].isMerged || chain != perLaneChain && !p.uniformResultMayMove(id, place, v) {
			return false
		}
	}
	return true
}

func (p *plan) uniformResultMayMove(id instID, place int, v value) bool {
	if place == m0Place || len(p.facts[v].writers) > 1 {
		return false
	}
	if place == sccPlace { // nothing can bring it back between two branches
		return !slices.ContainsFunc(p.facts[v].uses, func(u use) bool {
			return u.inst > 0 && p.insts[u.inst].Desc().IsTerminator() && p.insts[u.inst-1].Desc().IsTerminator()
		})
	}
	// The vector form leaves the bits of inactive lanes clear, which a reader of numbers could tell, and a scalar
	// carry-in too once no lane is active.
	return !p.isMaskResult(id, place) || !slices.ContainsFunc(p.facts[v].uses, func(u use) bool {
		in := p.insts[u.inst].Inst
		return (in.Op != op.COPY || !readsAsCondition(in, u.place)) && !p.f.ReadsAsLaneMask(in, u.place)
	})
}
