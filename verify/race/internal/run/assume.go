package run

import (
	"math"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/verify/race/internal/expr"
)

// assumptions are what a path has taken for true. All waves share them, so that they agree on what they all test.
type assumptions struct {
	*expr.Graph
	ranges    map[uint32][]interval // that each symbol may lie in
	relations map[relation]alu.Outcomes
	numMade   int
	hasLanes  map[expr.Ref]bool // for masks whose lanes are unknown one by one
}

// An interval includes both ends.
type interval struct{ first, last uint32 }

// A relation is a comparison of two unknown values.
type relation struct {
	left, right expr.Value
	isSigned    bool
}

const anyOutcome = alu.Less | alu.Equal | alu.Greater

func newAssumptions(g *expr.Graph) assumptions {
	return assumptions{Graph: g, ranges: map[uint32][]interval{}, relations: map[relation]alu.Outcomes{}, hasLanes: map[expr.Ref]bool{}}
}

func (a *assumptions) reset() {
	clear(a.ranges)
	clear(a.relations)
	clear(a.hasLanes)
}

// learn narrows the range of what a condition compares with a constant. If one number is left, it returns that.
func (a *assumptions) learn(c expr.Condition, holds bool) (number uint32, isPinned bool) {
	a.narrow(c, lo.Ternary(holds, c.Outcomes, anyOutcome&^c.Outcomes), true)
	subject := lo.Ternary(c.Left.IsKnown(), c.Right, c.Left)
	left := a.ranges[subject.Symbol]
	if len(left) != 1 || left[0].first != left[0].last {
		return 0, false
	}
	return left[0].first + subject.Bits, true
}

func (a *assumptions) isEmpty() bool { return len(a.ranges)+len(a.relations)+len(a.hasLanes) == 0 }

// some returns whether a mask has some lane. Where that is open, it assumes what gives the wanted answer.
func (a *assumptions) some(mask expr.Ref, wave int, wanted bool) bool {
	const mostAtoms = 64
	for range mostAtoms {
		var open expr.Ref
		mask = a.Settle(mask, func(atom expr.Ref) expr.Ref {
			value := a.value(atom, wave)
			if value == atom && open == 0 {
				open = atom
			}
			return value
		})
		if known := a.Quick.Mask(mask, wave); known.Sure != 0 || known.May == 0 {
			return known.Sure != 0
		}
		if open == 0 {
			break
		}
		a.assume(open, wave, a.merit(mask, open, expr.Full, wave, wanted) >= a.merit(mask, open, expr.Empty, wave, wanted))
	}
	if _, isAssumed := a.hasLanes[mask]; !isAssumed {
		a.hasLanes[mask] = wanted
		a.numMade++
	}
	return a.hasLanes[mask]
}

// merit is 2 if a value of an atom gives the wanted answer, 1 if it leaves it open, and else 0.
func (a *assumptions) merit(mask, atom, value expr.Ref, wave int, wanted bool) int {
	known := a.Quick.Mask(a.Settle(mask, func(other expr.Ref) expr.Ref {
		if other == atom {
			return value
		}
		return other
	}), wave)
	merit := side(known.Sure != 0) + side(known.May != 0)
	if !wanted {
		return 2 - merit
	}
	return merit
}

// value returns Full or Empty for an atom that is known or assumed, and else the atom.
func (a *assumptions) value(atom expr.Ref, wave int) expr.Ref {
	known := a.Quick.Mask(atom, wave)
	mayHold, mayFail := known.May != 0, known.Sure == 0
	if mayHold && mayFail {
		if c := a.Condition(atom, wave); c.Some != expr.Empty {
			mask := a.Settle(c.Some, func(inner expr.Ref) expr.Ref { return a.value(inner, wave) })
			some, isAssumed := a.hasLanes[mask]
			known = a.Quick.Mask(mask, wave)
			mayHold, mayFail = known.May != 0 && (some || !isAssumed), known.Sure == 0 && !some
		} else {
			mayHold, mayFail = a.narrow(c, c.Outcomes, false), a.narrow(c, anyOutcome&^c.Outcomes, false)
		}
	}
	if mayHold && mayFail {
		return atom
	}
	return expr.Full * expr.Ref(side(mayHold))
}

func (a *assumptions) assume(atom expr.Ref, wave int, holds bool) {
	a.numMade++
	switch c := a.Condition(atom, wave); {
	case c.Some != expr.Empty:
		a.some(c.Some, wave, holds)
	case holds:
		a.narrow(c, c.Outcomes, true)
	default:
		a.narrow(c, anyOutcome&^c.Outcomes, true)
	}
}

// narrow reports whether a comparison may have one of some outcomes, and if told to assumes that it has.
func (a *assumptions) narrow(c expr.Condition, outcomes alu.Outcomes, assumes bool) bool {
	const work = 10
	a.Work -= work
	if c.Left.Symbol < c.Right.Symbol {
		c.Left, c.Right, outcomes = c.Right, c.Left, outcomes&alu.Equal|outcomes&alu.Less/alu.Less*alu.Greater|outcomes&alu.Greater/alu.Greater*alu.Less
	}
	if c.Left == c.Right {
		return outcomes&alu.Equal != 0
	}
	if !c.Right.IsKnown() {
		key := relation{c.Left, c.Right, c.IsSigned}
		if left, isAssumed := a.relations[key]; isAssumed {
			outcomes &= left
		}
		if assumes {
			a.relations[key] = outcomes
		}
		return outcomes != 0
	}
	before, isAssumed := a.ranges[c.Left.Symbol]
	if c.Left.IsKnown() {
		before = []interval{{}}
	} else if !isAssumed {
		before = []interval{{0, math.MaxUint32}}
	}
	if offset := c.Left.Bits; c.IsSigned && offset != 0 && !c.Left.IsKnown() { // no path is to rest on an overflow
		sum := expr.Condition{Left: c.Left, Right: expr.Value{Bits: 1<<31 + offset - uint32(side(int32(offset) < 0))}, IsSigned: true}
		before = intersection(before, solutions(sum, lo.Ternary(int32(offset) < 0, alu.Less, alu.Greater)|alu.Equal))
	}
	after := intersection(before, solutions(c, outcomes))
	if a.Work -= len(before); assumes {
		a.ranges[c.Left.Symbol] = after
	}
	return len(after) > 0
}

func intersection(some, others []interval) (all []interval) {
	for _, a := range some {
		for _, b := range others {
			if both := (interval{max(a.first, b.first), min(a.last, b.last)}); both.first <= both.last {
				all = append(all, both)
			}
		}
	}
	return all
}

// solutions returns the values of the symbol on the left for which a comparison with a number has one of some outcomes.
func solutions(c expr.Condition, outcomes alu.Outcomes) (all []interval) {
	bias := uint32(side(c.IsSigned)) << 31 // makes the order unsigned
	add := func(outcome alu.Outcomes, first, last uint32) {
		first, last = first-bias-c.Left.Bits, last-bias-c.Left.Bits
		switch {
		case outcomes&outcome == 0:
		case first <= last:
			all = append(all, interval{first, last})
		default:
			all = append(all, interval{first, math.MaxUint32}, interval{0, last})
		}
	}
	number := c.Right.Bits + bias
	if add(alu.Equal, number, number); number > 0 {
		add(alu.Less, 0, number-1)
	}
	if number < math.MaxUint32 {
		add(alu.Greater, number+1, math.MaxUint32)
	}
	return all
}

func side(isTaken bool) int {
	if isTaken {
		return 1
	}
	return 0
}
