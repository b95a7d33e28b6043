package run

import (
	"math/bits"

	"github.com/siren/siren/amdgpu"
)

// A slot is a 32-bit register. The scalar ones come first.
func slotOf(r amdgpu.Reg) int {
	first, _ := r.Units()
	return first / 2
}

var (
	firstVectorSlot = slotOf(amdgpu.AGPR(0, 1))
	usualSlots      = slotOf(amdgpu.VGPR(256, 1))
	// scratchSlot, which is no register's, stands for scratch memory.
	scratchSlot = slotOf(amdgpu.VGPR(0, 1)) - 1
)

// A slotSet has a word to spare, for a tuple that starts in the last.
type slotSet [amdgpu.NumUnits/2/64 + 1]uint64

func (s *slotSet) has(slot int) bool { return s[slot/64]>>(slot%64)&1 != 0 }

func (s *slotSet) add(slot int) { s[slot/64] |= 1 << (slot % 64) }

// slotsOf returns the word of a set in which a register starts, and its bits there and in the next.
func slotsOf(r amdgpu.Reg) (word uint, own, next uint64) {
	if r == amdgpu.SrcSCC {
		r = amdgpu.SCC
	}
	first, end := r.Units()
	if end > amdgpu.NumUnits {
		return 0, 0, 0
	}
	next, own = bits.Mul64(1<<uint((end+1)>>1-first>>1)-1, 1<<(uint(first)/2%64))
	return uint(first) / 128, own, next
}

func (s *slotSet) addAll(r amdgpu.Reg) {
	word, own, next := slotsOf(r)
	s[word] |= own
	s[word+1] |= next
}

// supply takes a written register out of a set of needed ones, and reports whether it was needed. EXEC always is.
func (s *slotSet) supply(r amdgpu.Reg) (isNeeded bool) {
	word, own, next := slotsOf(r)
	if s[word]&own|s[word+1]&next == 0 {
		return amdgpu.EXEC.Overlaps(r)
	}
	if r.Bits() >= 32 {
		s[word] &^= own
		s[word+1] &^= next
	}
	return true
}
