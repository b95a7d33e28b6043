package verify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

func (c *checker) appendVectorRules(rules []ownRule) []ownRule {
	d := c.d
	if c.t.Has(feature.With1024AddressableVGPRs) {
		rules = append(rules, (*checker).checkSharedSlots)
	}
	if c.t.Has(feature.With64BitLiterals) && (d.IsVOP3() || d.IsVOP3P()) {
		rules = append(rules, (*checker).checkWideLiterals)
	}
	switch {
	case d.IsVOPD():
		rules = append(rules, (*checker).checkDualIssue)
	case d.IsMFMA():
		rules = append(rules, (*checker).checkMFMA)
	case d.IsWMMA():
		rules = append(rules, (*checker).checkWMMA)
	case d.IsSDWA():
		rules = append(rules, (*checker).checkSDWA)
	case d.IsDPP():
		rules = append(rules, (*checker).checkDPP)
	}
	if !c.t.Has(feature.IntClampInsts) && d.HasIntClamp() {
		rules = append(rules, (*checker).checkIntegerClamp)
	}
	if d.IsDOT() {
		rules = append(rules, (*checker).checkDotSelects)
	}
	if d.NumResults() > 0 && d.Operands()[0].EarlyClobber && !d.IsMFMA() {
		rules = append(rules, (*checker).checkEarlyClobber)
	}
	switch d.Base() {
	case op.V_DIV_SCALE_F32_e64, op.V_DIV_SCALE_F64_e64:
		return append(rules, (*checker).checkDivScale)
	case op.V_MOVRELS_B32_e64, op.V_MOVRELD_B32_e64:
		return append(rules, (*checker).checkIndexedMove)
	case op.V_PERMLANE16_B32_e64, op.V_PERMLANEX16_B32_e64, op.V_PERMLANE16_VAR_B32_e64, op.V_PERMLANEX16_VAR_B32_e64:
		return append(rules, (*checker).checkPermlaneSelects)
	case op.V_PK_ADD_F32, op.V_PK_MUL_F32, op.V_PK_FMA_F32:
		return append(rules, (*checker).checkPackedScalars)
	case op.V_CVT_F32_FP8_e64, op.V_CVT_F32_BF8_e64, op.V_CVT_PK_F32_FP8_e64, op.V_CVT_PK_F32_BF8_e64:
		return append(rules, (*checker).checkNarrowConversion)
	}
	return rules
}

func (c *checker) checkWideLiterals() {
	if slices.ContainsFunc(c.in.Args, func(o amdgpu.Operand) bool { return o.Is(amdgpu.WideLiteral) }) {
		c.errorf(&literalRule, "only the 32-bit encodings have room for a 64-bit literal: LLVM 22 assembles this, and LLVM 23 refuses it").
			as(diag.SeverityWarning).cure("move the constant into registers first")
	}
}

func (c *checker) checkIntegerClamp() {
	if c.in.Arg(arg.Clamp).Imm() != 0 {
		c.errorf(&modifierRule, "%s cannot clamp an integer result", c.t.Processor()).cure("saturate with a compare and a select")
	}
}

func (c *checker) checkNarrowConversion() {
	if o := c.in.Arg(arg.Src0); c.d.IsSDWA() && o.Mods != 0 {
		c.errorf(&sdwaRule, "a conversion from 8-bit floats takes no sext, abs or neg").on(o).cure("apply it to the result")
	}
}

func (c *checker) checkSDWA() {
	const wholeDword, preserve = 6, 2
	in, cpu := c.in, c.t.Processor()
	if in.Arg(arg.OMod).Imm() != 0 && !c.t.Has(feature.SDWAOmod) {
		c.errorf(&sdwaRule, "SDWA has no output modifier on %s", cpu).cure("scale the result with an instruction of its own")
	}
	if mask := in.Arg(arg.SDst); mask.IsReg() && mask.Reg() != amdgpu.VCC && !c.t.Has(feature.SDWASdst) {
		c.errorf(&sdwaRule, "an SDWA compare can only write vcc on %s, not %s", cpu, mask).on(mask).cure("write vcc, and copy it")
	}
	if !c.d.Has(arg.VDst) && in.Arg(arg.Clamp).Imm() != 0 && !c.t.Has(feature.SDWAOutModsVOPC) {
		c.errorf(&sdwaRule, "an SDWA compare has no clamp on %s", cpu).cure("remove clamp")
	}
	if c.d.Has(arg.Src2) && c.d.Has(arg.DstSel) && in.Arg(arg.DstSel).Imm() != wholeDword {
		c.errorf(&sdwaRule, "an SDWA instruction that accumulates must write its whole result").cure("use dst_sel:DWORD")
	}
	if result := in.Arg(arg.VDst); c.f.IsMIR && in.Arg(arg.DstUnused).Imm() == preserve && !c.readsImplicitly(result.Reg()) {
		c.errorf(&sdwaRule, "UNUSED_PRESERVE keeps bits of the result, but no implicit operand supplies them").on(result).
			cure("add the old value as an implicit operand that is tied to the result")
	}
}

// readsImplicitly reports whether an implicit vector operand holds a register, or may once both are allocated.
func (c *checker) readsImplicitly(r amdgpu.Reg) bool {
	return slices.ContainsFunc(c.in.Args, func(o amdgpu.Operand) bool {
		return o.Flags&(amdgpu.Implicit|amdgpu.Def) == amdgpu.Implicit && c.f.Banks(o)&amdgpu.VectorBanks != 0 &&
			(r.IsVirtual() || o.Reg().Contains(r))
	})
}

// A dppPattern is a run of dpp_ctrl values that move data between lanes in one way.
type dppPattern struct {
	name        string
	first, last int64
	existsOn    func(*amdgpu.Target) bool // nil for every target
}

const firstRowBroadcast, lastRowBroadcast = 0x150, 0x15f

var dppPatterns = [...]dppPattern{
	{"quad_perm", 0, 0xff, nil},
	{"row_shl", 0x101, 0x10f, nil},
	{"row_shr", 0x111, 0x11f, nil},
	{"row_ror", 0x121, 0x12f, nil},
	{"wave_shl", 0x130, 0x130, isGCN},
	{"wave_rol", 0x134, 0x134, isGCN},
	{"wave_shr", 0x138, 0x138, isGCN},
	{"wave_ror", 0x13c, 0x13c, isGCN},
	{"row_mirror", 0x140, 0x141, nil},
	{"row_bcast", 0x142, 0x143, isGCN},
	{"row_share or row_newbcast", firstRowBroadcast, lastRowBroadcast, hasRowBroadcast},
	{"row_xmask", 0x160, 0x16f, isRDNA},
}

func isGCN(t *amdgpu.Target) bool           { return t.Generation() < 10 }
func isRDNA(t *amdgpu.Target) bool          { return t.Generation() >= 10 }
func hasRowBroadcast(t *amdgpu.Target) bool { return isRDNA(t) || t.Has(feature.GFX90AInsts) }

func (c *checker) checkDPP() {
	if !c.d.Has(arg.DPPControl) {
		return
	}
	control := c.in.Arg(arg.DPPControl).Imm()
	i := slices.IndexFunc(dppPatterns[:], func(p dppPattern) bool { return p.first <= control && control <= p.last })
	switch {
	case i < 0:
		c.errorf(&dppRule, "dpp_ctrl %#x is reserved", control).cure("use a pattern such as quad_perm or row_shr")
	case dppPatterns[i].existsOn != nil && !dppPatterns[i].existsOn(c.t):
		c.errorf(&dppRule, "%s has no %s", c.t.Processor(), dppPatterns[i].name).
			cure("use another pattern, or move the data with ds_bpermute_b32")
	case !c.t.Encodes(c.in.Op) || !c.runsOnWideALU():
	case !c.t.Has(feature.DPP64bit):
		c.errorf(&dppRule, "%s has no DPP for 64-bit operands", c.t.Processor()).
			as(diag.SeverityWarning).cure("move each half with v_mov_b32_dpp first")
	case dppPatterns[i].first != firstRowBroadcast:
		c.errorf(&dppRule, "a 64-bit operation cannot use %s, only a broadcast within rows", dppPatterns[i].name).
			cure("use row_newbcast, or move each half with v_mov_b32_dpp first")
	}
}

func (c *checker) runsOnWideALU() bool {
	switch c.d.Base() {
	case op.V_MUL_LO_U32_e64, op.V_MUL_HI_U32_e64, op.V_MUL_HI_I32_e64, op.V_MAD_U32_e64:
		return c.t.Has(feature.DPP64bit)
	}
	return slices.ContainsFunc(c.in.Args[:len(c.d.Operands())], func(o amdgpu.Operand) bool {
		return c.f.Banks(o) == amdgpu.VGPRBank && c.f.Bits(o) > 32
	})
}

func (c *checker) checkDotSelects() {
	const selects = amdgpu.SelectHigh | amdgpu.SelectHighForHigh
	isFixed := c.t.Has(feature.GFX940Insts) && c.d.Has(arg.OpSelHi)
	isScalarResult := c.t.Generation() >= 11 && c.d.IsVOP3() && !c.d.IsVOP3P()
	for _, name := range [...]arg.Name{arg.Src0, arg.Src1, arg.Src2} {
		o := c.in.Arg(name)
		if isFixed && o.Mods&selects != amdgpu.SelectHighForHigh && !c.f.IsMIR ||
			isScalarResult && name != arg.Src2 && o.Mods&amdgpu.SelectHigh != 0 {
			c.errorf(&modifierRule, "a dot product cannot select halves of %s on %s", name, c.t.Processor()).on(o).
				cure("remove op_sel and op_sel_hi, and arrange the halves first")
			return
		}
	}
}

// checkPackedScalars warns only once for machine code, since kernels that AMD ships rely on what the hardware does.
func (c *checker) checkPackedScalars() {
	if i := c.f.UnreadScalarHalf(c.in); i >= 0 && (c.f.IsMIR || !c.hasWarnedOfPacked) {
		o := c.in.Args[i]
		c.hasWarnedOfPacked = true
		c.compilerErrorf(&modifierRule, "on %s a packed operation reads only the first SGPR of %s, for both halves", c.t.Processor(), c.spell(o)).
			on(o).cure("clear op_sel and op_sel_hi for %s, or copy it to VGPRs", c.place(i))
	}
}

func (c *checker) checkPermlaneSelects() {
	if c.in.Arg(arg.Src2).Mods&amdgpu.SelectHigh != 0 || c.in.Arg(arg.Src0).Mods&amdgpu.ResultHigh != 0 {
		c.errorf(&modifierRule, "op_sel of a lane permutation has two bits, for fi and bound_ctrl").cure("clear the other bits")
	}
}

func (c *checker) checkEarlyClobber() {
	result := c.in.Args[0]
	for i, spec := range c.d.Operands() {
		// An accumulator may be the result itself.
		isAccumulator := spec.TiedTo() == 0 || spec.Name == arg.VDstIn || spec.Name == arg.Src2 && c.d.IsWMMA()
		o := c.in.Args[i]
		if spec.Role != amdgpu.RoleSource || isAccumulator && o.Reg() == result.Reg() {
			continue
		}
		if result.Reg().IsPhysical() && result.Reg().Overlaps(o.Reg()) && c.clobbersEarly(spec.Name) {
			c.errorf(&earlyClobberRule, "the result %s overlaps %s (%s), and is partly written before that is read", result, c.place(i), o).
				as(diag.SeverityWarning).on(o).cure("give the result registers of its own")
			return
		}
	}
}

// clobbersEarly reports whether the target needs what the descriptor says of an opcode that several targets share.
func (c *checker) clobbersEarly(source arg.Name) bool {
	switch c.d.Base() {
	case op.V_MAD_U64_U32_e64, op.V_MAD_I64_I32_e64:
		// A compiler may leave half of the addend undefined, and then overlaps that half freely.
		return c.t.Has(feature.MadIntraFwdBug) && source != arg.Src2
	case op.V_INTERP_P1_F32_16bank:
		return c.t.Has(feature.Ldsbankcount16)
	}
	return true
}

func (c *checker) checkDivScale() {
	scaled, denominator, numerator := c.in.Arg(arg.Src0), c.in.Arg(arg.Src1), c.in.Arg(arg.Src2)
	if (scaled.Mods|denominator.Mods|numerator.Mods)&amdgpu.Abs != 0 {
		c.errorf(&divScaleRule, "v_div_scale cannot take an absolute value: its scalar result is encoded in those bits").
			cure("take the absolute value first")
	}
	if scaled.IsReg() && denominator.IsReg() && numerator.IsReg() &&
		scaled.Value() != denominator.Value() && scaled.Value() != numerator.Value() {
		c.compilerErrorf(&divScaleRule, "v_div_scale scales its denominator (%s) or its numerator (%s), but src0 is %s",
			denominator, numerator, scaled).on(scaled).cure("repeat src1 or src2 as src0")
	}
}

// checkIndexedMove wants MIR to name the tuple that M0 indexes, since nothing else keeps its registers alive.
func (c *checker) checkIndexedMove() {
	first := c.in.Arg(arg.Src0)
	if c.d.Base() == op.V_MOVRELD_B32_e64 {
		first = c.in.Arg(arg.VDst)
	}
	if c.f.IsMIR && !c.readsImplicitly(first.Reg()) {
		c.errorf(&movrelRule, "m0 indexes a tuple that starts from %s, but no implicit operand holds that register", first).on(first).
			cure("add the whole tuple as an implicit operand")
	}
}
