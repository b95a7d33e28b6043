package simplify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/rewrite"
)

// farthest bounds the search along copies. Copies are forwarded too, so their chains are short.
const farthest = 8

// forward makes an instruction read each source as far back along its copies as it may.
func (s *simplifier) forward(in *amdgpu.Inst) {
	if !s.f.IsSSA || namesMoreRegisters(in) {
		return
	}
	for i := 0; i < len(in.Args); i++ {
		o := in.Args[i]
		if !o.Reg().IsVirtual() || o.Is(amdgpu.Def|amdgpu.Undef) {
			continue
		}
		if in.Op == op.PHI {
			s.block = s.g.Position(in.Args[i+1].Block())
		}
		origins := s.originsOf(o.Value())
		if last := s.definitionOf(origins[len(origins)-1]); last.Inst != nil && last.Op == op.IMPLICIT_DEF {
			in.Args[i].Flags |= amdgpu.Undef
			continue
		}
		for _, origin := range slices.Backward(origins[1:]) {
			if s.substitute(in, o.Value(), origin, i) {
				break
			}
		}
	}
}

// originsOf returns an operand, and the others that hold its value here, nearest first. They last until the next call.
// Lanes leave a loop at different times, so a vector copy in there says nothing about its scalar source outside.
func (s *simplifier) originsOf(o amdgpu.Operand) []amdgpu.Operand {
	origins := append(s.origins[:0], o)
	for len(origins) < farthest {
		d := s.definitionOf(o)
		next, exists := s.sourceOf(o)
		if !exists || !next.Reg().IsVirtual() || s.isScalar(next) && !s.isScalar(o) && s.nest.Leaves(int(d.block), s.block) {
			break
		}
		origins, o = append(origins, next), next
	}
	return origins
}

// sourceOf returns what the copy or the REG_SEQUENCE that wrote an operand took its bits from.
func (s *simplifier) sourceOf(o amdgpu.Operand) (amdgpu.Operand, bool) {
	d := s.definitionOf(o)
	if d.Inst == nil {
		return o, false
	}
	if d.Op == op.REG_SEQUENCE {
		return s.partOfSequence(d.Inst, o)
	}
	from, isCopy := rewrite.FoldableCopy(s.f, d.Inst)
	if !isCopy || d.HasModifiersSet() || !from.IsReg() || s.f.Bits(from) != s.f.Bits(d.Args[0]) {
		return o, false
	}
	return s.part(from, o.Sub.BitOffset(), s.f.Bits(o)), true
}

func (s *simplifier) part(o amdgpu.Operand, offset, bits int) amdgpu.Operand {
	part := amdgpu.Dwords(offset/dwordBits, bits/dwordBits)
	switch {
	case bits == s.f.Bits(o):
		return o.Value()
	case bits < dwordBits:
		part = amdgpu.Dwords(offset/dwordBits, 1).Sub([...]amdgpu.SubReg{amdgpu.LowHalf, amdgpu.HighHalf}[offset%dwordBits/bits])
	}
	return o.Value().Part(part)
}

// partOfSequence finds an operand's bits in one input, or in several that are neighbours in one register.
func (s *simplifier) partOfSequence(in *amdgpu.Inst, o amdgpu.Operand) (amdgpu.Operand, bool) {
	start, end := o.Sub.BitOffset(), o.Sub.BitOffset()+s.f.Bits(o)
	var whole amdgpu.Reg
	shift, covered := 0, 0
	for pair := range slices.Chunk(in.Args[1:], 2) {
		input, place := pair[0], pair[1].Sub
		overlap := min(end, place.BitOffset()+place.Bits()) - max(start, place.BitOffset())
		if overlap <= 0 {
			continue
		}
		distance := input.Sub.BitOffset() - place.BitOffset()
		if !input.Reg().IsVirtual() || s.f.Bits(input) != place.Bits() || covered > 0 && (input.Reg() != whole || distance != shift) {
			return o, false
		}
		whole, shift, covered = input.Reg(), distance, covered+overlap
	}
	if covered != end-start || covered >= dwordBits && (start+shift)%dwordBits != 0 {
		return o, false
	}
	return s.part(whole.Operand(), start+shift, covered), true
}

// substitute replaces every read of an operand, since some opcodes want two sources to be the same, if that is legal.
func (s *simplifier) substitute(in *amdgpu.Inst, old, origin amdgpu.Operand, place int) bool {
	if isGeneric(in.Op) {
		isScalarResult := s.isScalar(in.Args[0])
		if isScalarResult && !s.isScalar(origin) || in.Op == op.PHI && isScalarResult != s.isScalar(origin) {
			return false
		}
		in.Args[place].Set(origin)
		return true
	}
	if !s.f.Target.Encodes(in.Op) && origin.Sub.BitOffset()%dwordBits != 0 {
		return false // it has a form only for a low half
	}
	trial := *in
	trial.Args = s.f.NewOperands(len(in.Args))
	copy(trial.Args, in.Args)
	specs := in.Desc().Operands()
	for i, o := range trial.Args {
		if o.Value() == old && !o.Is(amdgpu.Def) {
			if i >= len(specs) {
				return false
			}
			trial.Args[i].Set(origin)
		}
	}
	if !s.isLegal(&trial) && (!rewrite.Commute(s.f, &trial) || !s.isLegal(&trial)) {
		return false
	}
	*in = trial
	return true
}

func (s *simplifier) isLegal(in *amdgpu.Inst) bool {
	for i := range in.Desc().Operands() {
		if s.f.OperandFault(in, i, in.Args[i]) != amdgpu.Legal {
			return false
		}
	}
	return s.f.UnreadScalarHalf(in) < 0
}
