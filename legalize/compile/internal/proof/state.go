package proof

import (
	"cmp"
	"slices"
)

type (
	symbol int32
	place  int32
)

type symbolSet []uint64

func (s symbolSet) has(x symbol) bool { return s[x/64]>>(x%64)&1 != 0 }

// A state says which places hold which symbols, in both directions.
type state struct {
	shared  symbol // those below it outlive a block
	defined symbolSet
	holders [][]place
	held    [][]symbol
	touched []place // those that may hold something
}

func newState(shared, symbols symbol, places int) state {
	return state{shared: shared, defined: make(symbolSet, symbols/64+1), holders: make([][]place, symbols), held: make([][]symbol, places)}
}

func (s *state) undefine(x symbol) {
	for _, p := range s.holders[x] {
		s.held[p] = slices.DeleteFunc(s.held[p], func(other symbol) bool { return other == x })
	}
	s.holders[x] = s.holders[x][:0]
	s.defined[x/64] &^= 1 << (x % 64)
}

// define gives a symbol a new value, which only these places hold.
func (s *state) define(x symbol, holders ...place) {
	s.undefine(x)
	s.defined[x/64] |= 1 << (x % 64)
	for _, p := range holders {
		s.add(x, p)
	}
}

// fill overwrites a place with bits that are the value of some symbols.
func (s *state) fill(p place, symbols []symbol) {
	for _, x := range s.held[p] {
		s.holders[x] = slices.DeleteFunc(s.holders[x], func(other place) bool { return other == p })
	}
	s.held[p] = s.held[p][:0]
	for _, x := range symbols {
		s.add(x, p)
	}
}

func (s *state) add(x symbol, p place) {
	if len(s.held[p]) == 0 {
		s.touched = append(s.touched, p)
	}
	s.held[p], s.holders[x] = append(s.held[p], x), append(s.holders[x], p)
}

// A snapshot is a state between blocks. The zero value is that of a block which nothing has reached yet.
type snapshot struct {
	defined symbolSet
	facts   []fact // sorted
}

type fact struct {
	symbol symbol
	place  place
}

func compareFacts(a, b fact) int { return cmp.Or(int(a.place-b.place), int(a.symbol-b.symbol)) }

func (s *state) snapshot() snapshot {
	slices.Sort(s.touched)
	s.touched = slices.Compact(s.touched)
	shot := snapshot{defined: slices.Clone(s.defined[:s.shared/64+1])}
	shot.defined[s.shared/64] &= 1<<(s.shared%64) - 1
	for _, p := range s.touched {
		for _, x := range s.held[p] {
			if x < s.shared {
				shot.facts = append(shot.facts, fact{x, p})
			}
		}
	}
	slices.SortFunc(shot.facts, compareFacts)
	return shot
}

func (s *state) restore(shot *snapshot) {
	for _, p := range s.touched {
		for _, x := range s.held[p] {
			s.holders[x] = s.holders[x][:0]
		}
		s.held[p] = s.held[p][:0]
	}
	s.touched = s.touched[:0]
	clear(s.defined[:s.shared/64+1]) // a block writes each of the others before it reads it
	copy(s.defined, shot.defined)
	for _, f := range shot.facts {
		s.add(f.symbol, f.place)
	}
}

// meet keeps what holds on one more path too, and reports whether that changed anything.
// A path on which a symbol is undefined agrees with any place for it.
func (s *snapshot) meet(other snapshot) (changed bool) {
	if s.defined == nil {
		*s = other
		return true
	}
	facts := slices.DeleteFunc(slices.Clone(s.facts), func(f fact) bool {
		_, agrees := slices.BinarySearchFunc(other.facts, f, compareFacts)
		return !agrees && other.defined.has(f.symbol)
	})
	changed = len(facts) != len(s.facts)
	for _, f := range other.facts {
		if !s.defined.has(f.symbol) {
			facts = append(facts, f)
		}
	}
	for i, word := range other.defined {
		changed = changed || word&^s.defined[i] != 0
		s.defined[i] |= word
	}
	slices.SortFunc(facts, compareFacts)
	s.facts = facts
	return changed
}
