package flow

import (
	"math"
	"math/bits"
	"slices"
)

// words is a set of 32-bit numbers, never empty: an evenly spaced run, which may wrap around, or some of its members.
// The zero value holds every number.
type words struct {
	first, span, step uint32 // the step is 0 only for a single number
	isBounded         bool
	list              []uint32 // sorted; nil if the set is the whole run
}

// These bound the lists of numbers: those that arithmetic works on one by one, and those of a jump's targets.
const maxComputed, maxTargets = 64, 1024

func word(w uint32) words { return words{first: w, isBounded: true} }

// run returns the numbers from first on, or all numbers if they would go round more than once.
func run(first uint32, span uint64, step uint32) words {
	switch {
	case span > math.MaxUint32 || span == math.MaxUint32 && step == 1:
		return words{}
	case span < uint64(step) || step == 0:
		return word(first)
	}
	return words{first: first, span: uint32(span) / step * step, step: step, isBounded: true}
}

func upTo(last uint32) words { return run(0, uint64(last), 1) }

// listed returns the members of a list that is not empty, which it reorders.
func listed(list []uint32) words {
	slices.Sort(list)
	list = slices.Compact(list)
	var step uint32
	for _, w := range list {
		step = gcd(step, w-list[0])
	}
	s := words{first: list[0], span: list[len(list)-1] - list[0], step: step, isBounded: true}
	if s.count() > int64(len(list)) {
		s.list = slices.Clone(list)
	}
	return s
}

func gcd(a, b uint32) uint32 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (s words) single() (uint32, bool) { return s.first, s.isBounded && s.span == 0 }

func (s words) is(w uint32) bool { return s.isBounded && s.span == 0 && s.first == w }

func (s words) count() int64 {
	switch {
	case !s.isBounded:
		return 1 << 32
	case s.list != nil:
		return int64(len(s.list))
	}
	return int64(s.span/max(s.step, 1)) + 1
}

// at returns a member of a bounded set.
func (s words) at(i int64) uint32 {
	if s.list != nil {
		return s.list[i]
	}
	return s.first + uint32(i)*s.step
}

func (s words) appendTo(list []uint32) []uint32 {
	for i := range s.count() {
		list = append(list, s.at(i))
	}
	return list
}

func (s words) equals(other words) bool {
	return s.isBounded == other.isBounded && s.first == other.first && s.span == other.span && s.step == other.step &&
		slices.Equal(s.list, other.list)
}

// union is exact up to a number of members, and beyond that the shortest run that holds both sets.
func (s words) union(other words, exactly int64) words {
	switch {
	case s.equals(other):
		return s
	case !s.isBounded || !other.isBounded:
		return words{}
	case max(s.count(), other.count()) <= exactly:
		if both := listed(other.appendTo(s.appendTo(nil))); both.count() <= exactly {
			return both
		}
	}
	reach := func(a, b words) uint64 { return max(uint64(a.span), uint64(b.first-a.first)+uint64(b.span)) }
	if reach(other, s) < reach(s, other) {
		s, other = other, s
	}
	return run(s.first, reach(s, other), gcd(gcd(s.step, other.step), other.first-s.first))
}

// An interval is the integers from low to high.
type interval struct{ low, high int64 }

func numberOf(w uint32, isSigned bool) int64 {
	if isSigned {
		return int64(int32(w))
	}
	return int64(w)
}

func allNumbers(isSigned bool) interval {
	if isSigned {
		return interval{math.MinInt32, math.MaxInt32}
	}
	return interval{0, math.MaxUint32}
}

// limits returns an interval that holds the set.
func (s words) limits(isSigned bool) interval {
	low, all := numberOf(s.first, isSigned), allNumbers(isSigned)
	if high := low + int64(s.span); s.isBounded && high <= all.high {
		return interval{low, high}
	}
	return all
}

// within returns at least the members that lie in an interval, and false if none does.
func (s words) within(wanted interval, isSigned bool) (part words, found bool) {
	if s.list != nil {
		list := slices.DeleteFunc(slices.Clone(s.list), func(w uint32) bool {
			return numberOf(w, isSigned) < wanted.low || numberOf(w, isSigned) > wanted.high
		})
		if len(list) == 0 {
			return s, false
		}
		return listed(list), true
	}
	all := allNumbers(isSigned)
	if !s.isBounded {
		s.first, s.span, s.step = uint32(all.low), math.MaxUint32, 1
	}
	step := int64(max(s.step, 1))
	// What wraps around lies one turn further back.
	for _, first := range [...]int64{numberOf(s.first, isSigned), numberOf(s.first, isSigned) - 1<<32} {
		low := first + (max(wanted.low, all.low, first)-first+step-1)/step*step
		high := min(wanted.high, all.high, first+int64(s.span))
		switch piece := run(uint32(low), uint64(high-low), uint32(step)); {
		case low > high:
		case found:
			part = part.union(piece, 0)
		default:
			part, found = piece, true
		}
	}
	return part, found
}

func (s words) plus(other words) words {
	if !s.isBounded || !other.isBounded {
		return words{}
	}
	if offset, ok := other.single(); ok && s.list != nil {
		moved := make([]uint32, len(s.list))
		for i, w := range s.list {
			moved[i] = w + offset
		}
		return listed(moved)
	}
	return run(s.first+other.first, uint64(s.span)+uint64(other.span), gcd(s.step, other.step))
}

func (s words) negated() words {
	if !s.isBounded {
		return s
	}
	return run(-s.first-s.span, uint64(s.span), s.step)
}

func (s words) times(factor uint32) words {
	if !s.isBounded {
		return words{}
	}
	return run(s.first*factor, uint64(s.span)*uint64(factor), s.step*factor)
}

// shiftedRight takes the numbers for unsigned.
func (s words) shiftedRight(by uint32) words {
	l := s.limits(false)
	return run(uint32(l.low>>by), uint64(l.high>>by-l.low>>by), 1)
}

// possibleBits returns the bits that some member may have set.
func (s words) possibleBits() uint32 {
	if w, ok := s.single(); ok {
		return w
	}
	below := uint32(1)<<bits.Len32(uint32(s.limits(false).high)) - 1
	if s.isBounded {
		below &^= 1<<bits.TrailingZeros32(s.first|s.step) - 1
	}
	return below
}

// withinBits returns the numbers up to a limit that have no bits set but some.
func withinBits(mask, limit uint32) words {
	if mask == 0 {
		return word(0)
	}
	return run(0, uint64(min(mask, limit)), 1<<bits.TrailingZeros32(mask))
}
