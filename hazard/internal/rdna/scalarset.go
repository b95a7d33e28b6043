package rdna

import "github.com/siren/siren/amdgpu"

// A scalarSet is a set of SGPRs, halves of VCC and trap-handler registers.
type scalarSet [2]uint64

const vccNumber, firstTTMP, numScalars = 106, 108, 128

var (
	allScalars = scalarSet{^uint64(0), ^uint64(0)}
	vcc        = scalarSet{1: 0b11 << (vccNumber - 64)}
)

func scalarsOf(r amdgpu.Reg) (set scalarSet) {
	first := 0
	switch {
	case r.IsSGPR():
		first = r.Number()
	case r == amdgpu.VCC, r == amdgpu.VCCLo:
		first = vccNumber
	case r == amdgpu.VCCHi:
		first = vccNumber + 1
	case r.IsTTMP():
		first = firstTTMP + r.Number()
	default:
		return set
	}
	for i := first; i < min(first+r.Dwords(), numScalars); i++ {
		set[i/64] |= 1 << (i % 64)
	}
	return set
}

func (s scalarSet) union(other scalarSet) scalarSet {
	return scalarSet{s[0] | other[0], s[1] | other[1]}
}

func (s scalarSet) without(other scalarSet) scalarSet {
	return scalarSet{s[0] &^ other[0], s[1] &^ other[1]}
}

func (s scalarSet) meets(other scalarSet) bool { return s[0]&other[0]|s[1]&other[1] != 0 }

// pairs widens the set to aligned pairs.
func (s scalarSet) pairs() scalarSet {
	const even = 0x5555555555555555
	for i, bits := range s {
		s[i] = bits | bits&even<<1 | bits>>1&even
	}
	return s
}

// A scalarUse is the scalar registers that an instruction touches.
type scalarUse struct {
	read, written scalarSet
	leading       scalarSet // the first register of each operand that is read
}

func (s *step) scalarUse() *scalarUse {
	if s.knowsScalars {
		return &s.scalars
	}
	u := &s.scalars
	*u, s.knowsScalars = scalarUse{}, true
	for r := range s.uses() {
		if r.Bank() == amdgpu.ScalarBank && !amdgpu.EXEC.Contains(r) && r != amdgpu.Mode {
			u.read, u.leading = u.read.union(scalarsOf(r)), u.leading.union(scalarsOf(r.Resize(1)))
		}
	}
	for r := range s.defs() {
		if r.Bank() == amdgpu.ScalarBank {
			u.written = u.written.union(scalarsOf(r))
		}
	}
	return u
}
