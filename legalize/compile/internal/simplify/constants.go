package simplify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/rewrite"
)

// constantOf returns the value of an operand of 32 or 64 bits, if that is known.
func (s *simplifier) constantOf(o amdgpu.Operand) (int64, bool) {
	if o.IsImm() {
		return o.Imm(), true
	}
	d := s.definitionOf(o)
	return amdgpu.Imm(d.constant).Part(o.Sub).Imm(), d.isConstant && s.f.Bits(o) >= dwordBits
}

func (s *simplifier) noteConstant(in *amdgpu.Inst) {
	if len(in.Args) < 2 || s.definitionOf(in.Args[0]).Inst != in {
		return
	}
	d, bits := s.definitionOf(in.Args[0]), s.f.Bits(in.Args[0])
	from, isCopy := rewrite.FoldableCopy(s.f, in)
	switch {
	case bits != dwordBits && bits != qwordBits:
	case isCopy && !in.HasModifiersSet() && (from.IsImm() || s.f.Bits(from) == bits):
		// How a processor extends a literal to 64 bits depends on the opcode.
		_, isInline := s.f.Target.InlineCode(from.Imm(), amdgpu.Int64)
		d.constant, d.isConstant = s.constantOf(from)
		d.isConstant = d.isConstant && (bits == dwordBits || isInline || from.Imm()>>(dwordBits-1) == 0 || !s.f.Target.Encodes(in.Op))
	case in.Op == op.REG_SEQUENCE && len(in.Args) == 5:
		d.constant, d.isConstant = 0, true
		for pair := range slices.Chunk(in.Args[1:], 2) {
			value, isKnown := s.constantOf(pair[0])
			d.constant |= int64(uint32(value)) << pair[1].Sub.BitOffset()
			d.isConstant = d.isConstant && isKnown && pair[1].Sub.Bits() == dwordBits
		}
	}
}

// foldConstants folds the inline constants first, since they leave room for a literal and the reverse is not so.
func (s *simplifier) foldConstants(in *amdgpu.Inst) {
	for _, onlyInline := range [...]bool{true, false} {
		for _, o := range in.Args {
			d := s.definitionOf(o)
			if !d.isConstant || o.Is(amdgpu.Def) || LendsHighHalf(in, o.Reg()) {
				continue
			}
			value, _ := s.constantOf(o)
			if _, isInline := s.f.Target.InlineCode(value, amdgpu.Int32); isInline || !onlyInline {
				rewrite.FoldImmediate(s.f, in, o.Reg(), d.constant)
			}
		}
	}
}

// LendsHighHalf reports whether a register is the tied addend of a multiply-add of 16 bits, whose result may keep the
// rest of it. The untied form would not.
func LendsHighHalf(in *amdgpu.Inst, r amdgpu.Reg) bool {
	d := in.Desc()
	return in.Arg(arg.Src2).Reg() == r && d.Has(arg.Src2) && d.Operands()[d.Index(arg.Src2)].TiedTo() >= 0 &&
		d.Operands()[d.Index(arg.Src0)].Type == amdgpu.Float16
}

// dropIdentity turns a vector operation that gives back one of its sources into a copy. Halves of wider ones often do.
func (s *simplifier) dropIdentity(in *amdgpu.Inst) {
	var neutral int32
	d := in.Desc()
	switch d.Base() {
	case op.V_AND_B32_e64:
		neutral = -1
	case op.V_OR_B32_e64, op.V_XOR_B32_e64, op.V_ADD_U32_e64:
	default:
		return
	}
	if d.IsDPP() || d.IsSDWA() || in.HasModifiersSet() || namesMoreRegisters(in) {
		return
	}
	x, y := in.Arg(arg.Src0), in.Arg(arg.Src1)
	if y.IsImm() {
		x, y = y, x
	}
	switch {
	case !x.IsImm() || !y.Reg().IsVirtual():
	case int32(x.Imm()) == neutral:
		s.becomeCopy(in, y)
	case x.Imm() == 0 && d.Base() == op.V_AND_B32_e64:
		in.Op, in.Args = op.V_MOV_B32_e32, s.f.NewInst(op.V_MOV_B32_e32, in.Args[0], x).Args
	}
}
