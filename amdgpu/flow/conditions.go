package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/op"
)

const anyOutcome = alu.Less | alu.Equal | alu.Greater

// testedBy returns the register that a conditional branch tests, and whether it jumps if that is 0.
func testedBy(t *amdgpu.Target, in *amdgpu.Inst) (r amdgpu.Reg, jumpsIfZero bool) {
	switch in.Op {
	case op.S_CBRANCH_SCC0, op.S_CBRANCH_SCC1:
		return amdgpu.SCC, in.Op == op.S_CBRANCH_SCC0
	case op.S_CBRANCH_VCCZ, op.S_CBRANCH_VCCNZ:
		return t.VCC(), in.Op == op.S_CBRANCH_VCCZ
	case op.S_CBRANCH_EXECZ, op.S_CBRANCH_EXECNZ:
		return t.EXEC(), in.Op == op.S_CBRANCH_EXECZ
	}
	return amdgpu.NoReg, false
}

// mirrored returns the outcomes with the two numbers exchanged.
func mirrored(o alu.Outcomes) alu.Outcomes { return o&alu.Equal | o&alu.Less<<2 | o&alu.Greater>>2 }

// narrowed returns the numbers of a that can compare with some of b in one of the given ways, and those ways.
func narrowed(a, b words, isSigned bool, outcomes alu.Outcomes) (rest words, possible alu.Outcomes) {
	all, other := allNumbers(isSigned), b.limits(isSigned)
	for i, wanted := range [...]interval{{all.low, other.high - 1}, other, {other.low + 1, all.high}} {
		outcome := alu.Less << i
		if outcomes&outcome == 0 {
			continue
		}
		if part, found := a.within(wanted, isSigned); found && possible == 0 {
			rest, possible = part, outcome
		} else if found {
			rest, possible = rest.union(part, maxComputed), possible|outcome
		}
	}
	if rest.count() > a.count() {
		rest = a
	}
	return rest, possible
}

// numbersOf returns what the cells and the facts say of a term.
func (m *machine) numbersOf(t term, known words) words {
	if t.symbol == noSymbol {
		return word(t.offset)
	}
	for i := range m.values {
		if v := &m.values[i]; v.symbol == t.symbol && v.numbers().count() < known.count() {
			known = v.words.plus(word(t.offset - v.offset))
		}
	}
	for _, fact := range m.facts {
		if fact.a == t && fact.b.symbol == noSymbol {
			if rest, possible := narrowed(known, word(fact.b.offset), fact.isSigned, fact.outcomes); possible != 0 {
				known = rest
			}
		}
	}
	return known
}

// outcomesOf returns the ways in which the two numbers of a test may compare.
func (m *machine) outcomesOf(t test, a, b words) alu.Outcomes {
	if t.a == t.b {
		return alu.Equal
	}
	_, possible := narrowed(m.numbersOf(t.a, a), m.numbersOf(t.b, b), t.isSigned, anyOutcome)
	for _, fact := range m.facts {
		switch {
		case fact.a != t.a || fact.b != t.b:
		case fact.isSigned == t.isSigned, fact.outcomes == alu.Equal:
			possible &= fact.outcomes
		case fact.outcomes&alu.Equal == 0:
			possible &^= alu.Equal
		}
	}
	return possible
}

// flagFor returns the flag that a comparison sets.
func (m *machine) flagFor(a, b Value, isSigned bool, outcomes alu.Outcomes) Value {
	first, hasFirst := a.identity()
	second, hasSecond := b.identity()
	t, flag := test{first, second, isSigned, outcomes}, Value{words: upTo(1)}
	_, possible := narrowed(a.numbers(), b.numbers(), isSigned, anyOutcome)
	if hasFirst && hasSecond {
		if first.symbol < second.symbol { // one order, with a constant last
			t, a, b = test{second, first, isSigned, mirrored(outcomes)}, b, a
		}
		possible, flag.symbol = m.outcomesOf(t, a.numbers(), b.numbers()), m.flagOf(t)
	}
	if holds := possible & t.outcomes; holds == 0 || holds == possible {
		return constant(bit(holds != 0))
	}
	return flag
}

// assume narrows the state to the runs in which a branch jumps, or does not, and reports whether there are any.
func (m *machine) assume(branch *amdgpu.Inst, jumps bool) bool {
	r, jumpsIfZero := testedBy(m.f.Target, branch)
	var dwords []Value
	for _, s := range appendSlots(nil, r) {
		cell := m.cellOf(s)
		if cell < 0 {
			return true
		}
		m.name(cell)
		dwords = append(dwords, m.values[cell])
	}
	wanted := alu.Less | alu.Greater
	if jumps == jumpsIfZero {
		wanted = alu.Equal
	}
	tested := m.anyBit(dwords)
	if r == amdgpu.SCC {
		tested.words = asFlag(tested)
	}
	if w, ok := tested.Constant(); ok {
		return (w == 0) == (wanted == alu.Equal)
	}
	if of := m.infos[tested.symbol].test; of != nil && tested.offset == 0 {
		t := *of
		if wanted == alu.Equal {
			t.outcomes ^= anyOutcome
		}
		m.narrow(tested.term, word(bit(wanted != alu.Equal)))
		return m.learn(t, words{})
	}
	return tested.symbol == noSymbol || m.learn(test{a: tested.term, outcomes: wanted}, tested.numbers())
}

// learn takes it that a test has one of its outcomes, and reports whether it can.
func (m *machine) learn(t test, knownOfA words) bool {
	if t.outcomes &= m.outcomesOf(t, knownOfA, words{}); t.outcomes == 0 {
		return false
	}
	a, b := m.numbersOf(t.a, knownOfA), m.numbersOf(t.b, words{})
	if rest, possible := narrowed(a, b, t.isSigned, t.outcomes); possible != 0 {
		m.narrow(t.a, rest)
	}
	if rest, possible := narrowed(b, a, t.isSigned, mirrored(t.outcomes)); possible != 0 {
		m.narrow(t.b, rest)
	}
	m.facts = slices.DeleteFunc(m.facts, func(old test) bool { return old.a == t.a && old.b == t.b && old.isSigned == t.isSigned })
	m.facts = append(m.facts, t)
	return true
}

// narrow bounds the scalar cells that hold a term's symbol.
func (m *machine) narrow(t term, numbers words) {
	for i := range m.values {
		if v := &m.values[i]; v.symbol == t.symbol && t.symbol != noSymbol && v.origin == data && numbers.count() < v.words.count() {
			v.words = numbers.plus(word(v.offset - t.offset))
		}
	}
}

// fallsThrough goes past the last instruction without a jump, and reports whether some run does.
func (m *machine) fallsThrough() bool {
	if m.branch != nil {
		m.isLive, m.branch = m.assume(m.branch, false), nil
	}
	return m.isLive
}

// leave calls arrive with the state in which the last instruction jumps, or falls through, if some run does that.
func (m *machine) leave(jumps bool, arrive func()) {
	switch {
	case jumps && m.branch != nil:
		m.spare.set(&m.state)
		if m.assume(m.branch, true) {
			arrive()
		}
		m.state, m.spare = m.spare, m.state
	case m.fallsThrough():
		arrive()
	}
}
