package flow

import "github.com/siren/siren/amdgpu"

// Uniformity says which values of a function in SSA form are the same in all active lanes, wherever they are read.
//
// A scalar register that is copied from a per-lane vector register is per-lane, and so is all that is computed from
// it, SCC included. A scalar that owes nothing to such a copy is one value for the wave, even where it is merged or
// leaves a loop under SI_IF or SI_LOOP. The answers describe the function as it was when they were worked out.
type Uniformity struct {
	numVirtuals int
	origins     []int32 // by claim: one more than an index into sources, or 0 if the claim is false
	sources     []Origin
	branches    []claim // by block: that lanes part at its end
}

// An Origin is where the lanes of a value first come to differ.
type Origin struct {
	Inst  amdgpu.Inst
	Cause string // completes "it comes from ..."
}

// A value is a virtual register, or one write or merge of a physical scalar register.
type value int32

// A claim is a statement about a value, which is false unless something implies it.
type claim int32

const (
	perLane    claim = iota // active lanes may hold different numbers
	uneven                  // read as a lane mask, it may have different bits for active lanes
	fromVector              // it is in a vector register, or is computed from a copy of one
	claimsPerValue
)

// unstated is the origin of claims that no one instruction is to blame for.
const unstated = 1

func (v value) is(c claim) claim { return claim(v)*claimsPerValue + c }

// NewUniformity works out the uniformity of a function whose control flow is g.
func NewUniformity(f *amdgpu.Function, g *Graph) *Uniformity {
	a := newDivergence(f, g)
	a.followData()
	a.followControl()
	return a.Uniformity
}

// IsUniform reports whether an operand is the same number in all active lanes. Constants and physical scalar registers
// are, and so is the result of a vector compare. Physical vector registers, and registers made since, are not.
func (u *Uniformity) IsUniform(o amdgpu.Operand) bool {
	if r := o.Reg(); r.IsVirtual() {
		return r.Number() < u.numVirtuals && !u.holds(value(r.Number()).is(perLane))
	}
	return o.Reg().Bank()&amdgpu.VectorBanks == 0
}

// IsUniformMask reports whether an operand, read as a lane mask, has the same bit for all active lanes.
func (u *Uniformity) IsUniformMask(o amdgpu.Operand) bool {
	if r := o.Reg(); r.IsVirtual() {
		return r.Number() < u.numVirtuals && !u.holds(value(r.Number()).is(uneven))
	}
	return isEvenMask(o)
}

// Origin returns where a per-lane virtual register's lanes first come to differ.
func (u *Uniformity) Origin(r amdgpu.Reg) (Origin, bool) {
	if !r.IsVirtual() || r.Number() >= u.numVirtuals {
		return Origin{}, false
	}
	return u.originOf(value(r.Number()).is(perLane))
}

func (u *Uniformity) holds(c claim) bool { return u.origins[c] != 0 }

func (u *Uniformity) originOf(c claim) (Origin, bool) {
	if !u.holds(c) {
		return Origin{}, false
	}
	return u.sources[u.origins[c]-1], true
}

// A divergence is the analysis at work: a graph of which claim implies which.
type divergence struct {
	*Uniformity
	f *amdgpu.Function
	g *Graph

	firstImplied []int32 // by claim: the head of a list in implied, from 1
	implied      []implication
	stack        []claim
	firstBranch  claim // the claims of the blocks' branches are consecutive values
	parted       []int // blocks whose branch has been found divergent, and not yet followed

	written  map[blockReg]value // the last write in each block
	entering map[blockReg]value // what each block starts with, if that is read
	unmerged []blockReg
	virtuals []virtualFacts
	reads    []virtualRead
}

type implication struct {
	then claim
	next int32
}

func newDivergence(f *amdgpu.Function, g *Graph) *divergence {
	values := value(f.NumVirtuals() + len(f.Blocks))
	a := &divergence{
		Uniformity: &Uniformity{numVirtuals: f.NumVirtuals(), origins: make([]int32, values.is(0))},
		f:          f, g: g,
		firstImplied: make([]int32, values.is(0)),
		implied:      make([]implication, 1, 2*f.NumInsts()+1),
		firstBranch:  value(f.NumVirtuals()).is(perLane),
		written:      map[blockReg]value{}, entering: map[blockReg]value{},
		virtuals: make([]virtualFacts, f.NumVirtuals()),
	}
	for block := range f.Blocks {
		a.branches = append(a.branches, a.branch(block).is(perLane))
	}
	a.sources = []Origin{unstated - 1: {Cause: "a lane mask"}}
	return a
}

// branch returns the value that decides which way a lane leaves a block.
func (a *divergence) branch(block int) value { return value(a.numVirtuals + block) }

func (a *divergence) newValue() value {
	var none [claimsPerValue]int32
	a.origins, a.firstImplied = append(a.origins, none[:]...), append(a.firstImplied, none[:]...)
	return value(len(a.origins)/len(none) - 1)
}

// imply records that one claim follows from another.
func (a *divergence) imply(given, then claim) {
	if a.holds(given) {
		a.spread(then, a.origins[given])
		return
	}
	a.implied = append(a.implied, implication{then, a.firstImplied[given]})
	a.firstImplied[given] = int32(len(a.implied) - 1)
}

// assert makes a claim true because of an instruction.
func (a *divergence) assert(c claim, in *amdgpu.Inst, cause string) {
	if !a.holds(c) {
		a.sources = append(a.sources, Origin{*in, cause})
		a.spread(c, int32(len(a.sources)))
	}
}

func (a *divergence) spread(c claim, origin int32) {
	for a.stack = append(a.stack, c); len(a.stack) > 0; {
		c, a.stack = a.stack[len(a.stack)-1], a.stack[:len(a.stack)-1]
		if a.holds(c) {
			continue
		}
		a.origins[c] = origin
		if c%claimsPerValue == perLane {
			a.stack = append(a.stack, c+uneven)
			if block := int((c - a.firstBranch) / claimsPerValue); c >= a.firstBranch && block < len(a.branches) {
				a.parted = append(a.parted, block)
			}
		}
		for i := a.firstImplied[c]; i != 0; i = a.implied[i].next {
			a.stack = append(a.stack, a.implied[i].then)
		}
	}
}
