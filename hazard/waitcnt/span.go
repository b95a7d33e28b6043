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
type unitSet [numWords + 1]uint64 // with a spare word for holdsPartOf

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

// holdsPartOf is overlaps for a register, which lies in two words at most.
func (u *unitSet) holdsPartOf(r amdgpu.Reg) bool {
	first, end := r.Units()
	word, bit := min(uint(first)/64, numWords-1), uint(first)%64
	return (u[word]>>bit|u[word+1]<<1<<(63-bit))<<(uint(first-end)%64) != 0
}

// mayHoldSpecial looks at the words between the SGPRs and the vector registers.
func (u *unitSet) mayHoldSpecial() bool {
	first, _ := amdgpu.TTMP(0, 1).Units()
	end, _ := amdgpu.AGPR(0, 1).Units()
	var held uint64
	for _, word := range u[first/64 : (end+63)/64] {
		held |= word
	}
	return held != 0
}

func (u *unitSet) overlaps(s span) bool {
	for word, end := s.words(); word < end; word++ {
		if u[word] != 0 && u[word]&s.bitsIn(word) != 0 {
			return true
		}
	}
	return false
}
