package rewrite

import (
	"math"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// ShortOpcode returns the 32-bit encoding of a VOP3 opcode. It reports false if the target has none.
func ShortOpcode(t *amdgpu.Target, code op.Code) (op.Code, bool) {
	short, ok := amdgpu.Describe(code).Related(amdgpu.ShortForm)
	if !ok || !t.Encodes(short) {
		return op.Invalid, false
	}
	return short, true
}

// CanShrink reports whether [Shrink] would succeed.
func CanShrink(f *amdgpu.Function, in *amdgpu.Inst) bool {
	trial := *in
	return Shrink(f, &trial)
}

// Shrink gives an instruction a shorter encoding, exchanging its sources if that helps.
//
// A VOP3 instruction takes its 32-bit encoding if it uses no modifier and its lane masks are VCC. A multiply-add takes
// the form that holds its literal, or that accumulates in its result. A scalar instruction takes its SOPK form.
func Shrink(f *amdgpu.Function, in *amdgpu.Inst) bool {
	switch d := in.Desc(); {
	case !hasAllOperands(in):
		return false
	case d.IsVOP3():
		return newDraft(f, in).commitShort(in)
	case d.IsSALU():
		return newDraft(f, in).commitSOPK(in)
	}
	return false
}

func (d draft) commitShort(in *amdgpu.Inst) bool {
	if code, ok := ShortOpcode(d.f.Target, d.Op); ok && d.hasDefaultControls() && d.masksAreVCC(amdgpu.Describe(code)) {
		if d.recast(code).commitEitherWay(in) {
			return true
		}
	}
	return d.commitWithLiteral(in) || d.commitAccumulating(in)
}

// masksAreVCC reports whether each register that the short encoding has no field for is the one that it implies.
func (d draft) masksAreVCC(short *amdgpu.Desc) bool {
	for i, spec := range d.Desc().Operands() {
		if spec.Role != amdgpu.RoleControl && !short.Has(spec.Name) && d.Args[i].Reg() != d.f.Target.VCC() {
			return false
		}
	}
	return true
}

// commitEitherWay commits the draft as it is, or else with its sources exchanged.
func (d draft) commitEitherWay(in *amdgpu.Inst) bool {
	return d.commit(in) || Commute(d.f, &d.Inst) && d.commit(in)
}

// commitSOPK moves a literal of 16 bits into the instruction's own word.
func (d draft) commitSOPK(in *amdgpu.Inst) bool {
	if d.Arg(arg.Src0).IsImm() && d.Arg(arg.Src1).IsReg() && !Commute(d.f, &d.Inst) {
		return false
	}
	source, constant := d.Arg(arg.Src0), d.Arg(arg.Src1)
	if d.Op == op.S_MOV_B32 {
		constant = source
	}
	if _, isInline := d.f.Target.InlineCode(constant.Imm(), amdgpu.Int32); isInline {
		return false
	}
	value := int64(int32(constant.Imm()))
	code := d.sopkOpcode(value)
	switch short := amdgpu.Describe(code); {
	case code == op.Invalid,
		short.IsSOPKUnsigned() && (value < 0 || value > math.MaxUint16),
		!short.IsSOPKUnsigned() && (value < math.MinInt16 || value > math.MaxInt16):
		return false
	case d.Desc().IsSOPC():
		return d.recast(code, named{arg.SImm16, amdgpu.Imm(value)}, named{arg.SDst, source}).commit(in)
	}
	// Before allocation, a plain move stays open to folding, and a tie would cost a copy.
	return d.Arg(arg.SDst).Reg().IsPhysical() && d.recast(code, named{arg.SImm16, amdgpu.Imm(value)}).commit(in)
}

func (d draft) sopkOpcode(value int64) op.Code {
	switch d.Op {
	case op.S_MOV_B32:
		return op.S_MOVK_I32
	case op.S_ADD_I32:
		return op.S_ADDK_I32
	case op.S_MUL_I32:
		return op.S_MULK_I32
	case op.S_CMP_EQ_I32, op.S_CMP_EQ_U32: // equality has no sign, so the constant chooses
		return lo.Ternary(value < 0, op.S_CMPK_EQ_I32, op.S_CMPK_EQ_U32)
	case op.S_CMP_LG_I32, op.S_CMP_LG_U32:
		return lo.Ternary(value < 0, op.S_CMPK_LG_I32, op.S_CMPK_LG_U32)
	}
	code, _ := d.Desc().Related(amdgpu.SOPKForm)
	return code
}
