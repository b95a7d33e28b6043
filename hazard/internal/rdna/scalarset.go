package rdna

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// A scalarSet is a set of SGPRs, halves of VCC and trap-handler registers.
type scalarSet struct{ low, high uint64 }

const vccNumber, firstTTMP = 106, 108

var (
	allScalars = scalarSet{^uint64(0), ^uint64(0)}
	vcc        = scalarSet{high: 0b11 << (vccNumber - 64)}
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
	run := uint64(1)<<r.Dwords() - 1
	if first >= 64 {
		return scalarSet{high: run << (first - 64)}
	}
	return scalarSet{run << first, run >> (64 - first)}
}

func (s scalarSet) union(other scalarSet) scalarSet {
	return scalarSet{s.low | other.low, s.high | other.high}
}

func (s scalarSet) without(other scalarSet) scalarSet {
	return scalarSet{s.low &^ other.low, s.high &^ other.high}
}

func (s scalarSet) meets(other scalarSet) bool { return s.low&other.low|s.high&other.high != 0 }

// pairs widens the set to aligned pairs.
func (s scalarSet) pairs() scalarSet {
	const even = 0x5555555555555555
	widen := func(bits uint64) uint64 { return bits | bits&even<<1 | bits>>1&even }
	return scalarSet{widen(s.low), widen(s.high)}
}

// A scalarUse is the scalar registers that an instruction touches.
type scalarUse struct {
	read, written scalarSet
	leading       scalarSet // the first register of each operand that is read
}

// touchesScalars reports whether the instruction at the machine's site may touch a register that a scalarSet can hold.
func (m *machine) touchesScalars() bool {
	var scalars flow.RegMask
	_, end := amdgpu.VCC.Units()
	first, _ := amdgpu.TTMP(0, 1).Units()
	scalars.AddUnits(0, first)
	scalars.AddUnits(first, end)
	return m.code.Footprints(int(m.site.Block))[m.site.Index].Touched.Meets(&scalars)
}

func (s *step) scalarUse() *scalarUse {
	if s.knowsScalars {
		return &s.scalars
	}
	u := &s.scalars
	*u, s.knowsScalars = scalarUse{}, true
	for _, o := range s.named() {
		if r := o.Reg(); r.Bank() == amdgpu.ScalarBank {
			u.note(r, o.Is(amdgpu.Def))
		}
	}
	for _, r := range s.desc.ImplicitUses(s.target) {
		if r != amdgpu.Mode && r != amdgpu.EXEC && r != amdgpu.EXECLo { // which nearly all vector operations read, and no set holds
			u.note(r, false)
		}
	}
	for _, r := range s.desc.ImplicitDefs(s.target) {
		u.note(r, true)
	}
	return u
}

func (u *scalarUse) note(r amdgpu.Reg, isWritten bool) {
	if isWritten {
		u.written = u.written.union(scalarsOf(r))
	} else {
		u.read, u.leading = u.read.union(scalarsOf(r)), u.leading.union(scalarsOf(r.Resize(1)))
	}
}
