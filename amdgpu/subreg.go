package amdgpu

import (
	"strconv"
	"strings"
)

// A SubReg selects a part of a register: an offset and a width, in 16-bit units.
type SubReg uint16

// The commonest parts.
const (
	Whole    SubReg = 0
	LowHalf  SubReg = 1
	HighHalf SubReg = 1<<8 | 1
)

// Dwords selects count 32-bit registers, starting at the given one.
func Dwords(first, count int) SubReg { return subReg(2*first, 2*count) }

func subReg(offset, units int) SubReg { return SubReg(uint8(offset))<<8 | SubReg(uint8(units)) }

func (s SubReg) offset() int { return int(s >> 8) }
func (s SubReg) units() int  { return int(s & 0xff) }

// BitOffset returns where the part starts.
func (s SubReg) BitOffset() int { return 16 * s.offset() }

// Bits returns the part's width, or 0 for Whole.
func (s SubReg) Bits() int { return 16 * s.units() }

// Sub returns the given part of this part.
func (s SubReg) Sub(part SubReg) SubReg {
	if part == Whole {
		return s
	}
	return subReg(s.offset()+part.offset(), part.units())
}

// String returns the index as MIR spells it: sub2_sub3, lo16, sub1_hi16.
func (s SubReg) String() string {
	first := s.offset() / 2
	if s.units() != 1 {
		return joinNumbered("sub", first, s.units()/2)
	}
	half := [...]string{"lo16", "hi16"}[s.offset()%2]
	if first == 0 {
		return half
	}
	return "sub" + strconv.Itoa(first) + "_" + half
}

// LookupSubReg reads an index as MIR spells it.
func LookupSubReg(name string) (SubReg, bool) {
	dwords, half := cutHalf("_" + name)
	if dwords == "" {
		return half, half != Whole
	}
	first, count, ok := splitNumbered(dwords[1:], "sub")
	if !ok || first+count > maxTupleDwords || half != Whole && count > 1 {
		return Whole, false
	}
	return Dwords(first, count).Sub(half), true
}

// NumberedSubReg returns the index that LLVM 22 knows by a number, which MIR may give instead of its name.
func NumberedSubReg(number int64) (SubReg, bool) {
	parts := []SubReg{HighHalf, LowHalf}
	for first := 0; first < maxTupleDwords && int64(len(parts)) < number; first++ {
		dword := Dwords(first, 1)
		if parts = append(parts, dword); first > 0 {
			parts = append(parts, dword.Sub(HighHalf), dword.Sub(LowHalf))
		}
		for _, count := range [...]int{2, 3, 4, 5, 6, 8, 16} {
			if first+count <= maxTupleDwords {
				parts = append(parts, Dwords(first, count))
			}
		}
	}
	if number < 1 || number > int64(len(parts)) {
		return Whole, false
	}
	return parts[number-1], true
}

func cutHalf(name string) (rest string, half SubReg) {
	if rest, ok := strings.CutSuffix(name, "_lo16"); ok {
		return rest, LowHalf
	}
	if rest, ok := strings.CutSuffix(name, "_hi16"); ok {
		return rest, HighHalf
	}
	return name, Whole
}

// joinNumbered spells a run as MIR does: vgpr4_vgpr5.
func joinNumbered(prefix string, first, count int) string {
	text := make([]byte, 0, 64)
	for number := first; number < first+count; number++ {
		if number > first {
			text = append(text, '_')
		}
		text = strconv.AppendInt(append(text, prefix...), int64(number), 10)
	}
	return string(text)
}

func splitNumbered(name, prefix string) (first, count int, ok bool) {
	for part := range strings.SplitSeq(name, "_") {
		digits, hasPrefix := strings.CutPrefix(part, prefix)
		number, err := strconv.ParseUint(digits, 10, 16)
		if count == 0 {
			first = int(number)
		}
		if !hasPrefix || err != nil || int(number) != first+count {
			return 0, 0, false
		}
		count++
	}
	return first, count, true
}
