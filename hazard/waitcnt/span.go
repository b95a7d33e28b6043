package waitcnt

import "github.com/siren/siren/amdgpu"

// A span is a half-open range of register units.
type span struct{ first, end uint16 }

func spanOf(r amdgpu.Reg) span {
	first, end := r.Units()
	return span{uint16(first), uint16(end)}
}

func (s span) overlaps(other span) bool { return s.first < other.end && other.first < s.end }

// whole widens the span to 32-bit registers.
func (s span) whole() span { return span{s.first &^ 1, (s.end + 1) &^ 1} }

// half narrows a 32-bit register to a part.
func (s span) half(part amdgpu.SubReg) span {
	switch part {
	case amdgpu.LowHalf:
		s.end--
	case amdgpu.HighHalf:
		s.first++
	}
	return s
}

// within returns a bit for each unit that the span shares with another, counted from the start of that.
func (s span) within(other span) uint64 {
	return span{max(s.first, other.first) - other.first, min(s.end, other.end) - other.first}.bitsIn(0)
}

// A unitSet is a set of register units.
type unitSet [numWords]uint64

const numWords = (amdgpu.NumUnits + 63) / 64

// words returns the range of a unitSet's words that the span reaches into.
func (s span) words() (first, end int) {
	return int(s.first / 64), min(int(s.end+63)/64, numWords)
}

// bitsIn returns the part of one of those words that the span covers.
func (s span) bitsIn(word int) uint64 {
	below, upTo := max(int(s.first)-64*word, 0), uint(int(s.end)-64*word)
	return (1<<upTo - 1) >> below << below
}

func (u *unitSet) add(s span) {
	for word, end := s.words(); word < end; word++ {
		u[word] |= s.bitsIn(word)
	}
}

func (u *unitSet) overlaps(s span) bool {
	for word, end := s.words(); word < end; word++ {
		if u[word] != 0 && u[word]&s.bitsIn(word) != 0 {
			return true
		}
	}
	return false
}
