package rewrite

import (
	"slices"
	"strings"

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

// commitMulAdd gives a multiply-add one of the forms that need no VOP3 encoding.
func (d draft) commitMulAdd(in *amdgpu.Inst) bool {
	family, ok := d.mulAdd()
	if !ok || !d.hasDefaultControls() {
		return false
	}
	c, specs := d.Arg(arg.Src2), d.Desc().Operands()
	isLiteral := func(o amdgpu.Operand) bool {
		return o.IsImm() && d.f.Target.IsLiteral(o, &specs[d.Desc().Index(arg.Src0)])
	}
	for _, factors := range [...][2]arg.Name{{arg.Src0, arg.Src1}, {arg.Src1, arg.Src0}} {
		a, b := named{arg.Src0, d.Arg(factors[0])}, d.Arg(factors[1])
		try := func(code op.Code, operands ...named) bool {
			return d.f.Target.Supports(code) && code != op.Invalid && d.recast(code, operands...).commit(in)
		}
		if isLiteral(c) && try(family.plusConstant, a, named{arg.Src1, b}, named{arg.Imm, c}) ||
			isLiteral(b) && try(family.timesConstant, a, named{arg.Imm, b}, named{arg.Src1, c}) ||
			c.Reg().IsPhysical() && d.Op != family.tiedShort && try(family.tiedShort, a, named{arg.Src1, b}) {
			return true
		}
	}
	return false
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
	return ok && (d.commit(in) || !d.Arg(arg.Src2).Reg().IsPhysical() && d.commitMulAdd(in))
}

func (d draft) untied() (draft, bool) {
	if family, ok := d.mulAdd(); ok {
		return d.recast(family.general), d.Op != family.general
	}
	code, ok := d.Desc().Related(amdgpu.EarlyClobberForm)
	if before, after, isTied := strings.Cut(d.Op.String(), "twoaddr"); isTied {
		code, ok = op.Lookup(before + "threeaddr" + after)
	}
	if !ok || !d.Args[0].Reg().IsVirtual() {
		return d, false
	}
	d.Op = code
	d.Args[0].Flags |= amdgpu.EarlyClobber
	return d, true
}
