package regalloc

import (
	"iter"
	"math/bits"

	"github.com/siren/siren/amdgpu"
)

// A cell is a 32-bit register that can be handed out. The cells of a tuple are consecutive.
type cell int32

const (
	noCell   cell = -1
	vccCell  cell = 126
	vgprCell cell = 128
	agprCell cell = vgprCell + 1024
	numCells      = int(agprCell) + 256
)

// cellOf returns the cell in which a physical register starts, or noCell.
func cellOf(r amdgpu.Reg) cell {
	number := cell(r.Number())
	switch {
	case r.IsSGPR() && number < vccCell:
		return number
	case r.Bank() == amdgpu.VGPRBank && vgprCell+number < agprCell:
		return vgprCell + number
	case r.Bank() == amdgpu.AGPRBank && int(agprCell+number) < numCells:
		return agprCell + number
	case amdgpu.VCCHi.Contains(r):
		return vccCell + 1
	case amdgpu.VCC.Contains(r):
		return vccCell
	}
	return noCell
}

func (c cell) bank() amdgpu.Bank {
	switch {
	case c >= agprCell:
		return amdgpu.AGPRBank
	case c >= vgprCell:
		return amdgpu.VGPRBank
	}
	return amdgpu.ScalarBank
}

func (c cell) reg(dwords int) amdgpu.Reg {
	switch {
	case c >= agprCell:
		return amdgpu.AGPR(int(c-agprCell), dwords)
	case c >= vgprCell:
		return amdgpu.VGPR(int(c-vgprCell), dwords)
	case c >= vccCell:
		return amdgpu.VCC.Slice(int(c-vccCell), dwords)
	}
	return amdgpu.SGPR(int(c), dwords)
}

type cellSet [numCells / 64]uint64

func (s *cellSet) add(c cell)    { s[c/64] |= 1 << (c % 64) }
func (s *cellSet) remove(c cell) { s[c/64] &^= 1 << (c % 64) }

func (s *cellSet) has(c cell) bool { return c >= 0 && int(c) < numCells && s[c/64]>>(c%64)&1 != 0 }

// highest returns how many cells of a range there are up to the last member. The range is whole words.
func (s *cellSet) highest(first, end cell) int {
	for end > first && s[end/64-1] == 0 {
		end -= 64
	}
	if end == first {
		return 0
	}
	return int(end-first) - bits.LeadingZeros64(s[end/64-1])
}

// followedBy returns the members that lie some cells, fewer than 64, below a member of another set.
func (s *cellSet) followedBy(other *cellSet, distance int) (members cellSet) {
	for i := range s {
		word := other[i] >> distance
		if i+1 < len(s) {
			word |= other[i+1] << (64 - distance)
		}
		members[i] = s[i] & word
	}
	return members
}

func (s *cellSet) all() iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(cell(64*i + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// A pointSet holds the points at which a register or a slot is taken. With a word for 64 points, a test costs little
// more than finding the first conflict, and all the additions together no more than the size of the set.
type pointSet []uint64

// wordMask returns the points of a segment that lie in one word.
func wordMask(seg segment, word point) uint64 {
	return ^uint64(0) << max(seg.start-64*word, 0) & (^uint64(0) >> max(64*(word+1)-seg.end, 0))
}

// overlaps first looks in the word of the last conflict, and sets it to that of this one. Registers tend to run out
// at one place, which a long life may reach only late.
func (s pointSet) overlaps(life []segment, crowded *point) bool {
	if i := firstEndingAfter(life, 64**crowded); i < len(life) && int(*crowded) < len(s) && s[*crowded]&wordMask(life[i], *crowded) != 0 {
		return true
	}
	for _, seg := range life {
		for word := seg.start / 64; 64*word < seg.end && int(word) < len(s); word++ {
			if s[word] != 0 && s[word]&wordMask(seg, word) != 0 {
				*crowded = word
				return true
			}
		}
	}
	return false
}

func (s *pointSet) add(life []segment) {
	for _, seg := range life {
		if missing := int(seg.end+63)/64 - len(*s); missing > 0 {
			*s = append(*s, make([]uint64, missing)...)
		}
		for word := seg.start / 64; 64*word < seg.end; word++ {
			(*s)[word] |= wordMask(seg, word)
		}
	}
}
