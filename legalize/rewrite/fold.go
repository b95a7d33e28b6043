package rewrite

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// FoldableCopy returns the source of an instruction that does nothing but copy it, a register or a constant,
// to its first operand. The users of the result could read the source instead.
func FoldableCopy(f *amdgpu.Function, in *amdgpu.Inst) (source amdgpu.Operand, ok bool) {
	switch in.Op {
	case op.COPY, op.S_MOV_B32, op.S_MOV_B64, op.S_MOV_B64_IMM_PSEUDO,
		op.V_MOV_B32_e32, op.V_MOV_B32_e64, op.V_MOV_B64_e32, op.V_MOV_B64_e64, op.V_MOV_B64_PSEUDO,
		op.V_ACCVGPR_WRITE_B32_e64, op.V_ACCVGPR_READ_B32_e64, op.V_ACCVGPR_MOV_B32,
		op.AV_MOV_B32_IMM_PSEUDO, op.AV_MOV_B64_IMM_PSEUDO:
		// An implicit operand of its own makes a move indexed, or part of a wider one.
		if hasAllOperands(in) && !hasOwnImplicitOperands(f.Target, in) {
			return in.Args[1].Value(), true
		}
	}
	return amdgpu.Operand{}, false
}

func hasOwnImplicitOperands(t *amdgpu.Target, in *amdgpu.Inst) bool {
	for _, o := range in.Args[len(in.Desc().Operands()):] {
		if !isImplied(in.Desc(), t, o) && o.Reg() != amdgpu.EXEC {
			return true
		}
	}
	return false
}

// FoldImmediate makes an instruction read a constant wherever it reads a register that is known to hold it.
// The register is virtual or physical, and has 32 or 64 bits.
//
// To make room for the constant it may exchange sources, take a 32-bit encoding, turn a multiply-add into
// v_madmk, v_madak or their fma forms, and turn a COPY into a move.
func FoldImmediate(f *amdgpu.Function, in *amdgpu.Inst, r amdgpu.Reg, value int64) bool {
	bits := f.Bits(r.Operand())
	if !hasAllOperands(in) || bits != 32 && bits != 64 {
		return false
	}
	d := newDraft(f, in)
	if in.Op == op.COPY {
		return d.commitMove(in, r, value)
	}
	if d.Arg(arg.Src2).Reg() == r && d.Desc().Operands()[d.Desc().Index(arg.Src2)].TiedTo() >= 0 {
		d, _ = d.untied()
	}
	return d.substitute(r, value) && (d.commitEitherWay(in) || d.commitShort(in))
}

// substitute replaces each read of a register, and reports whether there were some and all could be replaced.
func (d draft) substitute(r amdgpu.Reg, value int64) (replaced bool) {
	specs := d.Desc().Operands()
	for i := range d.Args {
		o := &d.Args[i]
		if o.Is(amdgpu.Def) || !r.Overlaps(o.Reg()) {
			continue
		}
		part, ok := d.partRead(*o, r, value)
		if !ok || i >= len(specs) || !d.readsAsConstant(&specs[i], *o, part) {
			return false
		}
		if specs[i].Type.Bits() == 16 {
			part = int64(int16(part))
		}
		o.Set(amdgpu.Imm(part))
		replaced = true
	}
	return replaced
}

// partRead returns the bits of a register's value that an operand reads, sign-extended.
func (d draft) partRead(o amdgpu.Operand, r amdgpu.Reg, value int64) (int64, bool) {
	offset, bits := o.Sub.BitOffset(), d.f.Bits(o)
	if r.IsPhysical() {
		whole, _ := r.Units()
		first, _ := o.Reg().Units()
		offset = 16 * (first - whole)
	}
	if !r.Contains(o.Reg()) || offset+bits > d.f.Bits(r.Operand()) {
		return 0, false
	}
	return value >> offset << (64 - bits) >> (64 - bits), true
}

// readsAsConstant reports whether a place makes the same of a constant as of a register with these bits.
func (d draft) readsAsConstant(spec *amdgpu.OperandSpec, o amdgpu.Operand, value int64) bool {
	desc, t := d.Desc(), d.f.Target
	switch spec.Type {
	case amdgpu.Int32, amdgpu.Float32:
		return d.f.Bits(o) == 32 && !desc.IsSDWA()
	case amdgpu.Float64:
		return d.f.Bits(o) == 64
	case amdgpu.Int64:
		return d.f.Bits(o) == 64 && (extendsAlike(t, value) || !t.Encodes(d.Op))
	case amdgpu.Int16, amdgpu.Float16:
		return t.Has(feature.With16BitInsts) && !desc.IsSDWA() && !desc.IsVOP3P() && o.Mods&amdgpu.SelectHigh == 0
	case amdgpu.PackedInt16, amdgpu.PackedFloat16:
		return desc.IsVOP3P() && !desc.IsDOT() && d.f.Bits(o) == 32
	}
	return false
}

// extendsAlike reports whether a 64-bit integer constant means the same to opcodes that extend a literal's sign
// and to those that do not.
func extendsAlike(t *amdgpu.Target, value int64) bool {
	_, isInline := t.InlineCode(value, amdgpu.Int64)
	return isInline || value >= 0 && value <= math.MaxInt32
}

// commitMove turns a COPY of a constant into the move of its result's bank.
func (d draft) commitMove(in *amdgpu.Inst, r amdgpu.Reg, value int64) bool {
	result := d.Args[0]
	part, ok := d.partRead(d.Args[1], r, value)
	if !ok || d.f.Bits(result) != d.f.Bits(d.Args[1]) || hasOwnImplicitOperands(d.f.Target, in) {
		return false
	}
	var code op.Code
	switch banks, bits := d.f.Banks(result), d.f.Bits(result); {
	case banks == amdgpu.ScalarBank && bits == 32:
		code = op.S_MOV_B32
	case banks == amdgpu.ScalarBank && bits == 64 && extendsAlike(d.f.Target, part):
		code = op.S_MOV_B64
	case banks == amdgpu.VGPRBank && bits == 32:
		code = op.V_MOV_B32_e32
	case banks == amdgpu.VGPRBank && bits == 64 && result.Reg().IsVirtual():
		code = op.V_MOV_B64_PSEUDO
	case banks == amdgpu.AGPRBank && bits == 32:
		code = op.V_ACCVGPR_WRITE_B32_e64
	default:
		return false
	}
	d.Args = d.Args[:2]
	d = d.recast(code)
	d.Args[0], d.Args[1] = result, amdgpu.Imm(part)
	return d.commit(in)
}
