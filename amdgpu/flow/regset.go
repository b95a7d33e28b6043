package flow

import (
	"math/bits"

	"github.com/siren/siren/amdgpu"
)

// A RegSet is a set of physical register units. The zero value is empty.
type RegSet struct{ words [amdgpu.NumUnits / 64]uint64 }

// masks returns the bits of a register in the word where it starts, and in the next. No register is longer than a word.
func masks(r amdgpu.Reg) (word int, own, next uint64) {
	first, end := r.Units()
	next, own = bits.Mul64(1<<uint(end-first)-1, 1<<(uint(first)%64))
	return first / 64, own, next
}

// Add puts every unit of a physical register into the set.
func (s *RegSet) Add(r amdgpu.Reg) {
	word, own, next := masks(r)
	if word < len(s.words) {
		s.words[word] |= own
	}
	if next != 0 && word+1 < len(s.words) {
		s.words[word+1] |= next
	}
}

func (s *RegSet) remove(r amdgpu.Reg) {
	word, own, next := masks(r)
	if word < len(s.words) {
		s.words[word] &^= own
	}
	if next != 0 && word+1 < len(s.words) {
		s.words[word+1] &^= next
	}
}

// Overlaps reports whether any unit of a physical register is in the set.
func (s *RegSet) Overlaps(r amdgpu.Reg) bool {
	word, own, next := masks(r)
	return word < len(s.words) && s.words[word]&own != 0 || next != 0 && word+1 < len(s.words) && s.words[word+1]&next != 0
}

// Free returns the lowest member of a class that lies outside the set, among the numbered registers below limit.
// It returns NoReg if there is none.
func (s *RegSet) Free(class amdgpu.RegClass, limit int) amdgpu.Reg {
	dwords := class.Bits() / 32
	for _, file := range []func(first, count int) amdgpu.Reg{amdgpu.SGPR, amdgpu.VGPR, amdgpu.AGPR} {
		for first := 0; first+dwords <= limit && file(first, dwords) != amdgpu.NoReg; first++ {
			if r := file(first, dwords); class.Contains(r) && !s.Overlaps(r) {
				return r
			}
		}
	}
	return amdgpu.NoReg
}

// AddAll puts every unit of another set into this one.
func (s *RegSet) AddAll(other *RegSet) {
	for i := range s.words {
		s.words[i] |= other.words[i]
	}
}

// fill adds every register of some banks.
func (s *RegSet) fill(banks amdgpu.Bank) {
	firstVector, _ := amdgpu.AGPR(0, 1).Units()
	for i := range s.words {
		if i < firstVector/64 && banks&amdgpu.ScalarBank != 0 || i >= firstVector/64 && banks&amdgpu.VectorBanks != 0 {
			s.words[i] = ^uint64(0)
		}
	}
}
