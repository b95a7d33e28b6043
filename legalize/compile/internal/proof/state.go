package proof

import (
	"cmp"
	"slices"
)

type (
	symbol int32
	place  int32
)

// anywhere holds the symbols that no path has defined. They agree with any place.
const anywhere place = 0

// A state says which places hold which symbols. Each such fact is in two lists: its symbol's and its place's.
type state struct {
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

func newState(symbols symbol, places int) state {
	return state{links: make([]link, 1), holders: make([]int32, symbols), held: make([]int32, places)}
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

// define gives a symbol a new value, which only these places hold.
func (s *state) define(x symbol, holders ...place) {
	for i := &s.holders[x]; *i != 0; *i = s.links[*i].nextHolder {
		s.links[*i].isTrue = false
	}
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

// A snapshot is a state between blocks, as sorted facts. A symbol that it leaves out is in no place.
type snapshot []fact

type fact struct {
	symbol symbol
	place  place
}

func compareFacts(a, b fact) int {
	return cmp.Compare(int64(a.symbol)<<32|int64(a.place), int64(b.symbol)<<32|int64(b.place))
}

// appendFacts adds to a snapshot what the state says of some sorted symbols.
func (s *state) appendFacts(shot snapshot, symbols []symbol) snapshot {
	var buffer [8]place
	for _, x := range symbols {
		places := s.appendHolders(buffer[:0], x)
		slices.Sort(places)
		for _, p := range slices.Compact(places) {
			shot = append(shot, fact{x, p})
		}
	}
	return shot
}

func (s *state) restore(shot snapshot) {
	for _, l := range s.links[1:] {
		s.holders[l.symbol], s.held[l.place] = 0, 0
	}
	s.links = s.links[:1]
	for _, f := range shot {
		s.add(f.symbol, f.place)
	}
}

func (s snapshot) has(f fact) bool {
	_, found := slices.BinarySearchFunc(s, f, compareFacts)
	return found
}

func (s snapshot) allows(f fact) bool { return s.has(f) || s.has(fact{f.symbol, anywhere}) }

// meet keeps what holds on one more path too, and reports whether that changed anything.
func (s *snapshot) meet(other snapshot) (changed bool) {
	if !slices.ContainsFunc(*s, func(f fact) bool { return !other.allows(f) }) {
		return false
	}
	both := slices.DeleteFunc(slices.Concat(*s, other), func(f fact) bool { return !s.allows(f) || !other.allows(f) })
	slices.SortFunc(both, compareFacts)
	*s = append((*s)[:0], slices.Compact(both)...)
	return true
}
