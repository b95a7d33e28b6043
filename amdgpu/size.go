package amdgpu

import (
	"math"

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
	for i := range min(len(specs), len(in.Args)) {
		if in.Args[i].IsReg() || specs[i].Constants == NoConstants {
			continue
		}
		switch spec, o := &specs[i], in.Args[i]; {
		case spec.Constants == LiteralOnlyConstants && spec.class == 0:
			return size // the opcode's own size counts this literal, which the other operands share
		case t.IsLiteral(o, spec):
			literal = max(literal, t.literalSize(d, o, spec))
		}
	}
	if d.IsFixedSize() && !d.IsSOPC() { // s_set_gpr_idx_on takes a literal all the same
		return size
	}
	return size + literal
}

func (t *Target) literalSize(d *Desc, o Operand, spec *OperandSpec) int {
	if t.IsWideLiteral(d, o, spec) {
		return 2 * wordSize
	}
	return wordSize
}

// IsWideLiteral reports whether an operand that needs a literal gets one of 64 bits.
// In the longer encodings it does so only if it is forced to.
func (t *Target) IsWideLiteral(d *Desc, o Operand, spec *OperandSpec) bool {
	if spec.Type.Bits() != 64 || !t.Has(feature.With64BitLiterals) {
		return false
	}
	_, isExact := LiteralWord(o.Imm(), spec.Type)
	switch {
	case d.IsVOP3(), d.IsVOP3P(), d.IsVOPD():
		return o.Is(WideLiteral)
	case o.Is(WideLiteral), !isExact, d.Has(arg.Imm): // the sources of v_fmaak_f64 share its constant
		return true
	case spec.Type != Int64:
		return false
	}
	// Whether a short literal has its sign extended depends on the opcode, so LLVM avoids the question.
	return o.Kind == KindSymbol || !o.Is(ForcedLiteral) && uint64(o.Imm()) > math.MaxInt32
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
