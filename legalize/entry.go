package legalize

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// entries returns where vector registers meet scalar code.
func (p *plan) entries() []use {
	var entries []use
	for id := range instID(len(p.insts)) {
		for place, o := range p.insts[id].Args {
			if u := (use{id, place}); isVector(p.f, o) && !o.Is(amdgpu.Def|amdgpu.DebugUse) && p.wantsScalar(u) ||
				o.Is(amdgpu.Def) && p.isVectorResultInScalar(u) {
				entries = append(entries, u)
			}
		}
	}
	return entries
}

// isVectorResultInScalar reports whether a vector instruction names a scalar virtual register for its result.
func (p *plan) isVectorResultInScalar(u use) bool {
	in := p.insts[u.inst]
	specs, o := in.Desc().Operands(), in.Args[u.place]
	return u.place < len(specs) && o.Reg().IsVirtual() && isScalar(p.f, o) &&
		specs[u.place].Class(p.f.Target).Banks()&amdgpu.VectorBanks != 0 && faultAt(p.f, in.Inst, u.place) == amdgpu.WrongBank
}

// isUniformEntry reports whether an entry is to be treated as the same in all lanes.
//
// Instruction selection copies per-lane descriptors and callees to scalar registers too, and leaves them to a waterfall
// loop. It also puts per-lane halves together in a scalar REG_SEQUENCE. The promise covers neither, unless scalar code
// reads the result.
func (p *plan) isUniformEntry(u use) bool {
	in, o := p.insts[u.inst], p.operandAt(u)
	_, isConstant := p.constantIn(o)
	switch {
	case o.Is(amdgpu.Def):
		return false
	case p.opts.AssumeUniform && (in.Op == op.COPY && p.needs[u.inst] == notNeeded || p.needs[u.inst] == neededByScalarCode):
		return true
	case isGeneric(in.Op) && hasVirtualResults(in.Inst) && p.needs[u.inst] == notNeeded && !isConstant:
		return false // it would move either way
	}
	return p.uniformity().IsUniform(o)
}

// A scalarNeed says how badly the result of a generic instruction is needed in scalar registers.
type scalarNeed uint8

const (
	notNeeded          scalarNeed = iota
	neededByVectorCode            // as a descriptor or a callee, which a waterfall loop could serve
	neededByScalarCode
)

func (p *plan) findScalarNeeds() {
	p.needs = make([]scalarNeed, len(p.insts))
	var raise func(v value, need scalarNeed)
	raise = func(v value, need scalarNeed) {
		for _, id := range p.facts[v].writers {
			if in := p.insts[id]; isGeneric(in.Op) && !isVector(p.f, in.Args[0]) && p.needs[id] < need {
				p.needs[id] = need
				for _, input := range p.inputs(id) {
					raise(input, need)
				}
			}
		}
	}
	for v := range value(p.f.NumVirtuals()) {
		for _, u := range p.facts[v].uses {
			switch in := p.insts[u.inst]; {
			case isGeneric(in.Op) && hasVirtualResults(in.Inst) && !isPendingMask(p.f, in.Args[0]), !p.wantsScalar(u):
			case in.Op == op.SI_CALL_ISEL, (in.Desc().IsBuffer() || in.Desc().IsImage()) && isLaneLocal(p.f, in.Inst):
				raise(v, neededByVectorCode)
			default:
				raise(v, neededByScalarCode)
			}
		}
	}
}
