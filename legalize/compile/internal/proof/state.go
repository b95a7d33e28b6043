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

// A state says which places hold which symbols. Each such fact is in two lists: its symbol's and its place's.
type state struct {
	shared  symbol // those below it outlive a block
	defined symbolSet
	links   []link  // the first stands for the end of a list
	holders []int32 // by symbol: the start of its list
	held    []int32 // by place
}

// A link that has been taken out of one of its lists stays in the other, as false.
type link struct {
	fact
	nextHolder, nextHeld int32
	isTrue               bool
}

func newState(shared, symbols symbol, places int) state {
	return state{shared: shared, defined: make(symbolSet, symbols/64+1), links: make([]link, 1), holders: make([]int32, symbols), held: make([]int32, places)}
}

func (s *state) appendHolders(places []place, x symbol) []place {
	for i := &s.holders[x]; *i != 0; {
		if l := &s.links[*i]; l.isTrue {
			places, i = append(places, l.place), &l.nextHolder
		} else {
			*i = l.nextHolder
		}
	}
	return places
}

func (s *state) appendHeld(symbols []symbol, p place) []symbol {
	for i := &s.held[p]; *i != 0; {
		if l := &s.links[*i]; l.isTrue {
			symbols, i = append(symbols, l.symbol), &l.nextHeld
		} else {
			*i = l.nextHeld
		}
	}
	return symbols
}

func (s *state) undefine(x symbol) {
	for i := &s.holders[x]; *i != 0; *i = s.links[*i].nextHolder {
		s.links[*i].isTrue = false
	}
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
	for i := &s.held[p]; *i != 0; *i = s.links[*i].nextHeld {
		s.links[*i].isTrue = false
	}
	for _, x := range symbols {
		s.add(x, p)
	}
}

func (s *state) add(x symbol, p place) {
	s.links = append(s.links, link{fact{x, p}, s.holders[x], s.held[p], true})
	s.holders[x], s.held[p] = int32(len(s.links)-1), int32(len(s.links)-1)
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

func compareFacts(a, b fact) int {
	return cmp.Compare(int64(a.place)<<32|int64(a.symbol), int64(b.place)<<32|int64(b.symbol))
}

func (s *state) snapshot() snapshot {
	shot := snapshot{defined: slices.Clone(s.defined[:s.shared/64+1])}
	shot.defined[s.shared/64] &= 1<<(s.shared%64) - 1
	for i := range s.links {
		if l := &s.links[i]; l.isTrue && l.symbol < s.shared {
			shot.facts = append(shot.facts, l.fact)
		}
	}
	slices.SortFunc(shot.facts, compareFacts)
	return shot
}

func (s *state) restore(shot *snapshot) {
	for _, l := range s.links[1:] {
		s.holders[l.symbol], s.held[l.place] = 0, 0
	}
	s.links = s.links[:1]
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
