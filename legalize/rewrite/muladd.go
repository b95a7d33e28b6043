package rewrite

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A mulAdd lists the opcodes that compute a*b + c with the same rounding. One that does not exist is op.Invalid.
type mulAdd struct {
	general                     op.Code // any three sources
	tied, tiedShort             op.Code // c is the result
	timesConstant, plusConstant op.Code // b is a literal; c is a literal
}

var mulAdds = [...]mulAdd{
	{op.V_MAD_F32_e64, op.V_MAC_F32_e64, op.V_MAC_F32_e32, op.V_MADMK_F32, op.V_MADAK_F32},
	{op.V_FMA_F32_e64, op.V_FMAC_F32_e64, op.V_FMAC_F32_e32, op.V_FMAMK_F32, op.V_FMAAK_F32},
	{op.V_FMA_F64_e64, op.V_FMAC_F64_e64, op.V_FMAC_F64_e32, op.V_FMAMK_F64, op.V_FMAAK_F64},
	{op.V_MAD_F16_e64, op.V_MAC_F16_e64, op.V_MAC_F16_e32, op.V_MADMK_F16, op.V_MADAK_F16},
	{op.V_FMA_F16_gfx9_e64, op.V_FMAC_F16_e64, op.V_FMAC_F16_e32, op.V_FMAMK_F16, op.V_FMAAK_F16},
	{op.V_FMA_F16_gfx9_t16_e64, op.V_FMAC_F16_t16_e64, op.V_FMAC_F16_t16_e32, op.V_FMAMK_F16_t16, op.V_FMAAK_F16_t16},
	{
		op.V_FMA_F16_gfx9_fake16_e64, op.V_FMAC_F16_fake16_e64, op.V_FMAC_F16_fake16_e32,
		op.V_FMAMK_F16_fake16, op.V_FMAAK_F16_fake16,
	},
	{general: op.V_MAD_LEGACY_F32_e64, tied: op.V_MAC_LEGACY_F32_e64, tiedShort: op.V_MAC_LEGACY_F32_e32},
	{general: op.V_FMA_LEGACY_F32_e64, tied: op.V_FMAC_LEGACY_F32_e64, tiedShort: op.V_FMAC_LEGACY_F32_e32},
}

// mulAdd returns the family of a multiply-add whose three sources are all operands.
func (d draft) mulAdd() (mulAdd, bool) {
	i := slices.IndexFunc(mulAdds[:], func(m mulAdd) bool { return d.Op == m.general || d.Op == m.tied || d.Op == m.tiedShort })
	if i < 0 {
		return mulAdd{}, false
	}
	// On GFX9 the 16-bit forms differ in what they leave in the high half, which only a compiler does not read.
	differ := d.Op == op.V_MAD_F16_e64 || d.Op == op.V_MAC_F16_e64 || d.Op == op.V_MAC_F16_e32
	return mulAdds[i], !differ || d.f.Target.Generation() != 9 || d.Arg(arg.VDst).Reg().IsVirtual()
}

// commitWithLiteral gives a multiply-add the form that holds its literal in place of a source.
func (d draft) commitWithLiteral(in *amdgpu.Inst) bool {
	family, ok := d.mulAdd()
	if !ok || family.plusConstant == op.Invalid || !d.hasDefaultControls() {
		return false
	}
	isLiteral := func(o amdgpu.Operand) bool {
		return o.IsImm() && d.f.Target.IsLiteral(o, &d.Desc().Operands()[d.Desc().Index(arg.Src0)])
	}
	a, b, c := d.Arg(arg.Src0), d.Arg(arg.Src1), d.Arg(arg.Src2)
	try := func(code op.Code, src0, src1, literal amdgpu.Operand) bool {
		return isLiteral(literal) && d.recast(code, named{arg.Src0, src0}, named{arg.Src1, src1}, named{arg.Imm, literal}).commit(in)
	}
	return try(family.plusConstant, a, b, c) || try(family.plusConstant, b, a, c) ||
		try(family.timesConstant, a, c, b) || try(family.timesConstant, b, c, a)
}

// commitAccumulating gives a multiply-add whose addend is its result the 32-bit form that ties the two.
func (d draft) commitAccumulating(in *amdgpu.Inst) bool {
	family, ok := d.mulAdd()
	return ok && d.hasDefaultControls() && d.Arg(arg.Src2).Reg().IsPhysical() && d.recast(family.tiedShort).commitEitherWay(in)
}

// ToThreeAddress frees an instruction's result from the source that it is tied to: v_mac and v_fmac become v_mad and
// v_fma, or the forms with a literal where VOP3 has no room for one, and a matrix operation takes its untied opcode.
//
// The result of an untied matrix operation must not overlap its sources, so that needs a virtual result.
func ToThreeAddress(f *amdgpu.Function, in *amdgpu.Inst) bool {
	if !hasAllOperands(in) {
		return false
	}
	d, ok := newDraft(f, in).untied()
	return ok && (d.commit(in) || d.commitWithLiteral(in))
}

func (d draft) untied() (draft, bool) {
	if family, ok := d.mulAdd(); ok {
		return d.recast(family.general), d.Op != family.general
	}
	code, ok := d.Desc().Related(amdgpu.EarlyClobberForm)
	if !ok {
		code, ok = d.Desc().Related(amdgpu.ThreeAddressForm)
	}
	if !ok || !d.Args[0].Reg().IsVirtual() {
		return d, false
	}
	d.Op = code
	d.Args[0].Flags |= amdgpu.EarlyClobber
	return d, true
}
