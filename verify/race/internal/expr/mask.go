package expr

// A mask is a Ref that has a bit for each lane. Masks that come from others form a reduced, ordered decision diagram over
// atoms, such as comparisons, with the youngest atom on top. So masks that are equal by logic are one Ref, and EXEC
// that is restored after an unknown condition is known again.

// The masks of no lane and of all.
const (
	Empty Ref = 0
	Full  Ref = 1<<32 - 1
)

// IsMask reports whether r is the low 32 bits of a mask that is no constant.
func (r Ref) IsMask() bool { return r.part() == maskPart && r.Offset() == 0 }

// AsMask returns the mask that two registers hold. A wave of 32 lanes ignores the second.
func (g *Graph) AsMask(low, high Ref) Ref {
	if g.size == 32 {
		high = 0
	}
	if (low.IsMask() || low == Empty || low == Full) && (g.size == 32 || high == g.Dword(low, 1)) {
		return low
	}
	return g.make(bitsOf, func(n *node) {
		n.spread, n.isUnknown = n.spread|ByLane, g.of(low).isUnknown && (g.size == 32 || g.of(high).isUnknown)
	}, low, high).Part(maskPart)
}

// Dword returns the low or the high 32 bits of a mask.
func (g *Graph) Dword(mask Ref, i int) Ref {
	switch n := g.of(mask); {
	case mask.IsConst():
		return mask
	case n.kind == bitsOf:
		return g.operandsOf(n)[i]
	}
	return mask.Part(maskPart + i)
}

// OnlyLane returns the mask of one lane.
func (g *Graph) OnlyLane(lane Ref) Ref {
	return g.make(onlyLane, func(n *node) { n.spread |= ByLane }, lane).Part(maskPart)
}

// Any returns a mask that is full if another has some lane, and else empty.
func (g *Graph) Any(mask Ref) Ref {
	if g.of(mask).spread&ByLane == 0 {
		return mask
	}
	return g.make(anyOf, func(n *node) { n.hasCondition = true }, mask).Part(maskPart)
}

// And returns the lanes that two masks share.
func (g *Graph) And(a, b Ref) Ref { return g.If(a, b, Empty) }

// Not returns the lanes that a mask lacks.
func (g *Graph) Not(mask Ref) Ref { return g.If(mask, Empty, Full) }

// Logic combines two masks. Bit 2a+b of the table is the result for the bits a and b.
func (g *Graph) Logic(table uint8, a, b Ref) Ref {
	entry := func(bit int) Ref { return Full * Ref(table>>bit&1) }
	return g.If(a, g.If(b, entry(3), entry(2)), g.If(b, entry(1), entry(0)))
}

// If returns the lanes of one mask where a condition holds, and those of another elsewhere.
func (g *Graph) If(condition, then, otherwise Ref) Ref {
	switch {
	case condition == Full, then == otherwise:
		return then
	case condition == Empty:
		return otherwise
	case (then == Full || then == condition) && otherwise == Empty:
		return condition
	case g.Work < 0:
		return g.Unknown(Unknown{Spread: ByWave | ByLane}).Part(maskPart)
	}
	l := lookup{Mix(Mix(Mix(uint64(condition), 1), uint64(then)), uint64(otherwise)), max(condition, then, otherwise)}
	result, isKnown := g.recall(l)
	if !isKnown {
		atom := max(g.top(condition), g.top(then), g.top(otherwise))
		c1, c0 := g.sides(condition, atom)
		t1, t0 := g.sides(then, atom)
		o1, o0 := g.sides(otherwise, atom)
		result = g.branch(atom, g.If(c1, t1, o1), g.If(c0, t0, o0))
		g.remember(l, result)
		g.Work -= nodeWork
	}
	return result
}

func (g *Graph) top(mask Ref) Ref {
	if n := g.of(mask); n.kind == branching {
		return g.operands[n.first]
	}
	return mask.Base()
}

// sides returns a mask for the cases that an atom, not older than its top one, holds and that it does not.
func (g *Graph) sides(mask, atom Ref) (holds, fails Ref) {
	switch n := g.of(mask); {
	case mask == atom:
		return Full, Empty
	case n.kind == branching && g.operands[n.first] == atom:
		return g.operands[n.first+1], g.operands[n.first+2]
	}
	return mask, mask
}

func (g *Graph) branch(atom, then, otherwise Ref) Ref {
	switch {
	case then == otherwise:
		return then
	case then == Full && otherwise == Empty:
		return atom
	}
	return g.make(branching, func(n *node) {
		for _, r := range g.operandsOf(n) {
			n.spread, n.hasCondition = n.spread|g.of(r).spread, n.hasCondition || g.of(r).hasCondition
		}
	}, atom, then, otherwise).Part(maskPart)
}

// IsUniform reports whether a mask is empty or full in each wave.
func (g *Graph) IsUniform(mask Ref) bool { return g.of(mask).spread&ByLane == 0 }

// IsCondition reports whether a mask is a single atom that is one for the wave, and might be unknown.
func (g *Graph) IsCondition(mask Ref) bool {
	return g.of(mask).hasCondition && g.of(mask).kind != branching
}

// HasConditions reports whether some atom of a mask is one for the wave, and might be unknown.
func (g *Graph) HasConditions(mask Ref) bool { return g.of(mask).hasCondition }

// Settle rebuilds a mask with each of its conditions replaced: by Full, Empty or itself.
func (g *Graph) Settle(mask Ref, replace func(atom Ref) Ref) Ref {
	if n := g.of(mask); !n.hasCondition {
		return mask
	} else if n.kind != branching {
		return replace(mask)
	}
	if g.settling == len(g.settled) {
		g.settled = append(g.settled, new(memoTable))
	}
	done := g.settled[g.settling]
	done.reset(16)
	g.settling++
	mask = g.settle(mask, replace, done)
	g.settling--
	return mask
}

func (g *Graph) settle(mask Ref, replace func(atom Ref) Ref, done *memoTable) Ref {
	n := g.of(mask)
	if !n.hasCondition {
		return mask
	}
	key := Mix(uint64(mask), 0)
	result, isDone := done.get(key)
	if isDone {
		return result
	} else if g.Work < 0 {
		return mask
	}
	g.Work -= nodeWork
	if o := g.operandsOf(n); n.kind != branching {
		result = replace(mask)
	} else if atom := g.settle(o[0], replace, done); atom == Full {
		result = g.settle(o[1], replace, done)
	} else if atom == Empty {
		result = g.settle(o[2], replace, done)
	} else {
		result = g.If(atom, g.settle(o[1], replace, done), g.settle(o[2], replace, done))
	}
	done.put(key, result)
	return result
}
