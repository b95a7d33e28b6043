package waitstate

import (
	"math/bits"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A class is a set of the kinds of instruction that rules tell apart. One instruction is of several.
// A row that is about a few opcodes needs no class: see [side.of].
type class uint64

const (
	anything class = 1 << iota
	salu
	valu // MFMA included
	smem
	vmem
	ds
	export
	silent    // emits no code
	inlineAsm // a MIR statement of which only the operands are known, and which may be empty

	stops  // never runs on into the next instruction
	opaque // is, or goes on into, code that the function does not show
	counterWait
	setsEXEC // all of it, by name
	setReg
	getReg
	scalarBuffer
	scalarStore

	message     // s_sendmsg, s_ttracedata and GDS
	indexedByM0 // s_movrel and ds_addtid
	ldsTransfer
	interpolation
	interpolationVOP3

	wideStore // of more than 64 bits
	wideStoreScalarOffset
	wideImageStore // with a 128-bit descriptor
	longNSA
	unalignedBuffer
	floatAtomic

	dpp
	compare
	divFMAS
	readsMask // a select, or an addition with carry
	laneAccess
	permlaneSwap
	transcendental
	dot
	shiftedResult // lands elsewhere than at bit 0 of its register
	mixResult     // v_fma_mixlo and v_fma_mixhi
	packedHigh    // op_sel_hi on src0, which LLVM 22 takes for a shifted result
	narrowResult  // a conversion to 8 or 4 bits, into any byte
	keepsRest     // writes part of a register and keeps the rest

	accRead
	accWrite
	xdlShort // of two passes
	xdlLong
	sgemmShort
	sgemmLong
	dgemm4x4
	dgemm16x16

	memory = vmem | ds | export
	xdl    = xdlShort | xdlLong
	sgemm  = sgemmShort | sgemmLong
	dgemm  = dgemm4x4 | dgemm16x16
	mfma   = xdl | sgemm | dgemm
)

func (c class) when(holds bool) class {
	if holds {
		return c
	}
	return 0
}

func choosesPlaceOfResult(d *amdgpu.Desc) bool { return d.IsSDWA() || d.HasVOP3OpSel() || d.IsVOP3P() }

// hasOneClass reports whether classify is sure to ignore the operands and the flags of an opcode's instructions.
func hasOneClass(t *amdgpu.Target, d *amdgpu.Desc) bool {
	switch {
	case d.IsVMEM():
		return !d.MayStore() && t.Generation() != 10
	case d.IsVALU():
		return !d.IsMFMA() && !choosesPlaceOfResult(d)
	case d.IsSALU():
		return d.NumResults() == 0 && !d.IsCall() && !d.IsReturn() && !d.IsIndirectBranch()
	}
	return d.IsSMEM()
}

func classify(t *amdgpu.Target, in *amdgpu.Inst) class {
	switch d := in.Desc(); {
	case in.Op == op.BUNDLE:
		return silent
	case d.IsMeta():
		return anything | silent
	case in.Desc().IsInlineAsm():
		return anything | inlineAsm | opaque
	case in.Op == op.Invalid:
		return anything | opaque
	default:
		return anything | classifyByUnit(t, in, d)
	}
}

func classifyByUnit(t *amdgpu.Target, in *amdgpu.Inst, d *amdgpu.Desc) class {
	switch {
	case d.IsVALU() && !d.IsVMEM():
		return valu | classifyVALU(t, in, d)
	case d.IsSALU():
		return salu | classifySALU(in, d)
	case d.IsVMEM():
		return vmem | classifyVMEM(t, in, d)
	case d.IsDS():
		return ds | message.when(d.IsAlwaysGDS() || in.Arg(arg.GDS).Imm() != 0) |
			indexedByM0.when(d.Access().Is(amdgpu.ByLaneNumber))
	case d.IsSMEM():
		return smem | scalarBuffer.when(d.IsScalarBuffer()) | scalarStore.when(d.MayStore())
	}
	return export.when(d.IsExport())
}

func classifySALU(in *amdgpu.Inst, d *amdgpu.Desc) class {
	switch in.Op {
	case op.S_SETREG_B32, op.S_SETREG_B32_mode, op.S_SETREG_IMM32_B32, op.S_SETREG_IMM32_B32_mode:
		return setReg
	case op.S_GETREG_B32, op.S_GETREG_B32_const:
		return getReg
	case op.S_RFE_B64, op.S_RFE_RESTORE_B64:
		return opaque
	case op.S_SENDMSG, op.S_SENDMSGHALT, op.S_TTRACEDATA:
		return message
	case op.S_MOVRELS_B32, op.S_MOVRELS_B64, op.S_MOVRELD_B32, op.S_MOVRELD_B64:
		return indexedByM0
	case op.S_WAITCNT, op.S_WAITCNT_VSCNT, op.S_WAITCNT_VMCNT, op.S_WAITCNT_EXPCNT, op.S_WAITCNT_LGKMCNT, op.S_WAIT_IDLE:
		return counterWait
	case op.S_ENDPGM, op.S_ENDPGM_SAVED, op.S_ENDPGM_ORDERED_PS_DONE:
		return stops
	}
	if d.NumResults() > 0 && len(in.Args) > 0 && in.Args[0].Reg() == amdgpu.EXEC {
		return setsEXEC
	}
	transfers := d.IsCall() || d.IsReturn() || d.IsIndirectBranch()
	return stops.when(d.NeverFallsThrough()) | opaque.when(transfers && !in.Is(amdgpu.Local))
}

func classifyVMEM(t *amdgpu.Target, in *amdgpu.Inst, d *amdgpu.Desc) class {
	c := ldsTransfer.when(d.IsLDSTransfer()) | floatAtomic.when(d.IsFPAtomic())
	if t.Generation() == 10 {
		const longNSABytes, unalignedBits = 16, 0b110
		return c | longNSA.when(d.IsMIMG() && t.Size(in) >= longNSABytes) |
			unalignedBuffer.when(d.IsBuffer() && in.Arg(arg.Offset).Imm()&unalignedBits != 0)
	}
	switch {
	case !d.MayStore() || in.Arg(arg.VData).Reg().Bits() <= 64:
		return c
	case d.IsImage():
		// From GFX9 on, the r128 bit asks for 16-bit addresses instead.
		short := in.Arg(arg.SRsrc).Reg().Bits() == 128 || t.Generation() < 9 && in.Arg(arg.R128).Imm() != 0
		return c | wideImageStore.when(short && bits.OnesCount64(uint64(in.Arg(arg.DMask).Imm())) > 2)
	case in.Arg(arg.SOffset).IsReg():
		return c | wideStoreScalarOffset
	}
	return c | wideStore
}

func classifyVALU(t *amdgpu.Target, in *amdgpu.Inst, d *amdgpu.Desc) class {
	if d.IsMFMA() {
		return classifyMFMA(t, in, d)
	}
	isDOT := d.IsDOT() || d.IsDPP() && amdgpu.Describe(d.Base()).IsDOT() // LLVM's tables omit some DPP forms
	c := dpp.when(d.IsDPP()) | compare.when(d.IsCompare()) | transcendental.when(d.IsTranscendental()) |
		dot.when(isDOT) | interpolation.when(d.IsVINTRP()) | classifyOperation(d.Base())
	if choosesPlaceOfResult(d) {
		c |= classifyResult(in, d)
	}
	if c&interpolation != 0 {
		c &^= interpolationVOP3
	}
	return c
}

func classifyOperation(base op.Code) class {
	switch base {
	case op.V_DIV_FMAS_F32_e64, op.V_DIV_FMAS_F64_e64:
		return divFMAS
	case op.V_ADDC_U32_e64, op.V_SUBB_U32_e64, op.V_SUBBREV_U32_e64, op.V_CNDMASK_B32_e64:
		return readsMask
	case op.V_READLANE_B32, op.V_READFIRSTLANE_B32, op.V_WRITELANE_B32:
		return laneAccess
	case op.V_PERMLANE16_SWAP_B32_e64, op.V_PERMLANE32_SWAP_B32_e64:
		return permlaneSwap
	case op.V_ACCVGPR_READ_B32_e64:
		return accRead
	case op.V_ACCVGPR_WRITE_B32_e64:
		return accWrite
	case op.V_INTERP_P1_F32_e64, op.V_INTERP_P2_F32_e64, op.V_INTERP_MOV_F32_e64,
		op.V_INTERP_P1LL_F16, op.V_INTERP_P1LV_F16, op.V_INTERP_P2_F16, op.V_INTERP_P2_F16_opsel:
		return interpolationVOP3
	}
	return 0
}

func classifyMFMA(t *amdgpu.Target, in *amdgpu.Inst, d *amdgpu.Desc) class {
	switch short := t.Passes(in) == 2; {
	case d.Base() == op.V_MFMA_F64_4X4X4F64_e64:
		return dgemm4x4
	case d.IsDGEMM():
		return dgemm16x16
	case d.IsXDL(t):
		return xdlShort.when(short) | xdlLong.when(!short)
	default:
		return sgemmShort.when(short) | sgemmLong.when(!short)
	}
}

// classifyResult says where in its register the result lands.
func classifyResult(in *amdgpu.Inst, d *amdgpu.Desc) class {
	const wholeDword, preserveUnused = 6, 2
	if d.IsSDWA() {
		partial := d.Has(arg.DstSel) && in.Arg(arg.DstSel).Imm() != wholeDword
		return shiftedResult.when(partial) | keepsRest.when(partial && in.Arg(arg.DstUnused).Imm() == preserveUnused)
	}
	high := in.Arg(arg.Src0).Mods&amdgpu.ResultHigh != 0
	switch d.Base() {
	case op.V_FMA_MIXLO_F16, op.V_FMA_MIXHI_F16:
		return mixResult | shiftedResult.when(high)
	case op.V_CVT_SCALEF32_SR_PK_FP4_F32_e64, op.V_CVT_SCALEF32_SR_PK_FP4_F16_e64, op.V_CVT_SCALEF32_SR_PK_FP4_BF16_e64:
		return shiftedResult | keepsRest
	case op.V_CVT_SR_FP8_F32_e64, op.V_CVT_SR_BF8_F32_e64,
		op.V_CVT_SCALEF32_PK_FP4_F32_e64, op.V_CVT_SCALEF32_PK_FP4_F16_e64, op.V_CVT_SCALEF32_PK_FP4_BF16_e64,
		op.V_CVT_SCALEF32_SR_FP8_F32_e64, op.V_CVT_SCALEF32_SR_FP8_F16_e64, op.V_CVT_SCALEF32_SR_FP8_BF16_e64,
		op.V_CVT_SCALEF32_SR_BF8_F32_e64, op.V_CVT_SCALEF32_SR_BF8_F16_e64, op.V_CVT_SCALEF32_SR_BF8_BF16_e64:
		// The third source's op_sel is the low bit of the result's byte number.
		return narrowResult | keepsRest | shiftedResult.when(high || in.Arg(arg.Src2).Mods&amdgpu.SelectHigh != 0)
	case op.V_CVT_SCALEF32_PK_FP8_F32_e64, op.V_CVT_SCALEF32_PK_FP8_F16_e64, op.V_CVT_SCALEF32_PK_FP8_BF16_e64,
		op.V_CVT_SCALEF32_PK_BF8_F32_e64, op.V_CVT_SCALEF32_PK_BF8_F16_e64, op.V_CVT_SCALEF32_PK_BF8_BF16_e64:
		return narrowResult | keepsRest | shiftedResult.when(high)
	}
	if d.IsVOP3P() {
		return packedHigh.when(high && d.Has(arg.OpSel))
	}
	return shiftedResult.when(high) | keepsRest.when(hasHalfResult(d.Base()))
}

// hasHalfResult reports whether an operation with op_sel writes 16 bits only.
func hasHalfResult(base op.Code) bool {
	switch base {
	case op.V_ADD_I16_e64, op.V_SUB_I16_e64, op.V_BITOP3_B16_e64, op.V_ASHR_PK_I8_I32_e64, op.V_ASHR_PK_U8_I32_e64,
		op.V_MAD_F16_e64, op.V_MAD_I16_e64, op.V_MAD_U16_e64, op.V_FMA_F16_e64, op.V_DIV_FIXUP_F16_e64,
		op.V_MAX3_F16_e64, op.V_MAX3_I16_e64, op.V_MAX3_U16_e64, op.V_MED3_F16_e64, op.V_MED3_I16_e64,
		op.V_MED3_U16_e64, op.V_MIN3_F16_e64, op.V_MIN3_I16_e64, op.V_MIN3_U16_e64:
		return true
	}
	return false
}
