package flow

import (
	"math/bits"

	"github.com/siren/siren/amdgpu"
)

// Count returns how many of count 32-bit registers, from first on, have a unit in the set.
func (s *RegSet) Count(first amdgpu.Reg, count int) (members int) {
	const lowHalves = 0x5555555555555555
	unit, _ := first.Units()
	for end := min(unit+2*count, amdgpu.NumUnits); unit < end; unit += 64 - unit%64 {
		word := s.words[unit/64] >> (unit % 64)
		if left := end - unit; left < 64 {
			word &= 1<<left - 1
		}
		members += bits.OnesCount64((word | word>>1) & lowHalves)
	}
	return members
}
