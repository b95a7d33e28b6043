package amdgpu

import (
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

const wordSize = 4

// Size returns the number of bytes that an instruction takes. For a pseudo-instruction it is an upper estimate,
// or 0 where none is known. A bundle's header takes none.
func (t *Target) Size(in *Inst) int {
	d := in.Desc()
	size := wordSize * int(t.support(d)&supportWords)
	specs := d.Operands()
	literal := 0
	for i, o := range in.Args[:min(len(specs), len(in.Args))] {
		switch spec := &specs[i]; {
		case spec.Constants == LiteralOnlyConstants && spec.class == 0:
			return size // the opcode's own size counts this literal, which the other operands share
		case t.IsLiteral(o, spec):
			literal = max(literal, t.literalSize(o, spec))
		}
	}
	if d.IsFixedSize() && !d.IsSOPC() { // s_set_gpr_idx_on takes a literal all the same
		return size
	}
	return size + literal
}

func (t *Target) literalSize(o Operand, spec *OperandSpec) int {
	_, exact := LiteralWord(o.Imm(), spec.Type)
	if (!exact || o.Is(WideLiteral)) && spec.Type.Bits() == 64 && t.Has(feature.With64BitLiterals) {
		return 2 * wordSize
	}
	return wordSize
}

// Passes returns how many passes of four cycles an MFMA takes, and 0 for any other instruction.
func (t *Target) Passes(in *Inst) int {
	d := in.Desc()
	if !d.IsMFMA() {
		return 0
	}
	if passes := valuesByISA[d.passes][t.isa]; passes != 0 {
		return int(passes)
	}
	// In the f8f6f4 forms, cbsz and blgp give the input formats, and 8-bit inputs take twice as long.
	const firstNarrowFormat, smallResultBits = 2, 128
	passes := 8
	if d.Operands()[0].Class(t).Bits() == smallResultBits {
		passes = 4
	}
	if min(in.Arg(arg.CBSZ).Imm(), in.Arg(arg.BLGP).Imm()) < firstNarrowFormat {
		passes *= 2
	}
	return passes
}
