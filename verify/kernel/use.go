package kernel

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A use is what an instruction does with a value. The later ones do more harm with garbage.
type use uint8

const (
	moved    use = iota // copied, or not looked at
	picked              // the instruction may ignore it, so the result counts as sound
	computed            // it spoils the result
	stored
	masking // it decides EXEC
	branching
	addressing
	describing
)

// isFatal reports whether garbage decides where a wave goes or what it accesses.
func (u use) isFatal() bool { return u > stored }

// implicit stands for the position of an operand that an instruction does not name.
const implicit = -1

func isBundle(in *amdgpu.Inst) bool { return in.Op == op.BUNDLE }

// useOf says what an instruction does with one dword of its operand r, and which of its results depend on that.
func (c *checker) useOf(in *amdgpu.Inst, operand int, r amdgpu.Reg, dword int) (use, amdgpu.Reg) {
	d := in.Desc()
	switch {
	case d.IsMeta():
		return moved, amdgpu.NoReg
	case r == amdgpu.SCC && (in.Op == op.S_BARRIER_SIGNAL_ISFIRST_IMM || in.Op == op.S_BARRIER_SIGNAL_ISFIRST_M0):
		return moved, amdgpu.NoReg // it is kept only where the barrier does nothing
	case d.IsBranch() || d.IsCall() || d.IsReturn():
		return branching, amdgpu.NoReg
	case operand == implicit && r == amdgpu.M0:
		return lo.Ternary(c.addressesByM0(d) || hiddenBanks(in) != 0, addressing, moved), amdgpu.NoReg
	case operand == implicit && amdgpu.FlatScratch.Contains(r):
		return lo.Ternary(d.IsScratch(), addressing, moved), amdgpu.NoReg
	case operand != implicit && d.Operands()[operand].Role == amdgpu.RolePreserved:
		return moved, amdgpu.NoReg
	case operand != implicit && (d.IsVMEM() || d.IsSMEM() || d.IsDS() || d.IsExport()):
		return c.useInAccess(in, operand, dword), amdgpu.NoReg
	case d.IsVOPD():
		return useInPair(in, operand)
	case d.IsDPP() && d.Base() == op.V_MOV_B32_e64 && (operand != d.Index(arg.Src0) || resultOf(in) == r):
		return moved, amdgpu.NoReg
	}
	return c.useInALU(in, operand, r, dword)
}

// addressesByM0 reports whether M0 is part of where an access goes. Up to GFX8 it limits every address in LDS.
func (c *checker) addressesByM0(d *amdgpu.Desc) bool {
	if !d.IsDS() {
		return d.IsLDSTransfer()
	}
	return d.Access().Is(amdgpu.ByLaneNumber) || c.t.Generation() <= 8 && d.Access().Kind != amdgpu.NoAccess
}

func (c *checker) useInAccess(in *amdgpu.Inst, operand, dword int) use {
	d := in.Desc()
	switch role := d.Operands()[operand].Role; {
	case d.IsDS() && d.Access().Kind == amdgpu.NoAccess: // permutes lanes
		return lo.Ternary(role == amdgpu.RoleBase, computed, picked)
	case role == amdgpu.RoleDescriptor || role == amdgpu.RoleSampler:
		return describing
	case role == amdgpu.RoleBase && d.IsImage() && dword > 0: // the coordinates are padded to a size that exists
		return picked
	case role == amdgpu.RoleBase || role == amdgpu.RoleOffset:
		return addressing
	case d.IsExport():
		return picked
	case d.IsScratch() || d.IsBuffer() && c.input(privateBuffer) != amdgpu.NoReg && d.Access().Buffer == amdgpu.NoVectorAddress:
		return moved // perhaps a spill
	}
	return stored
}

func useInPair(in *amdgpu.Inst, operand int) (use, amdgpu.Reg) {
	d := in.Desc()
	if operand == implicit {
		return picked, amdgpu.NoReg
	}
	half, result := amdgpu.DualX, arg.VDstX
	if operand >= d.Index(arg.Src0Y) {
		half, result = amdgpu.DualY, arg.VDstY
	}
	code, _ := d.Related(half)
	if how := useIn(amdgpu.Describe(code)); how != picked {
		return how, in.Arg(result).Reg()
	}
	return picked, amdgpu.NoReg
}

// useIn says what an operation of the ALU does with its sources in general.
func useIn(d *amdgpu.Desc) use {
	switch d.Base() {
	case op.COPY, op.S_MOV_B32, op.S_MOV_B64, op.V_MOV_B32_e64, op.V_MOV_B64_e64, op.V_MOV_B64_PSEUDO, op.V_PK_MOV_B32,
		op.V_ACCVGPR_MOV_B32, op.V_ACCVGPR_READ_B32_e64, op.V_ACCVGPR_WRITE_B32_e64, op.V_SWAP_B32,
		op.V_READFIRSTLANE_B32, op.V_READLANE_B32, op.SI_RESTORE_S32_FROM_VGPR:
		return moved
	case op.S_CSELECT_B32, op.S_CSELECT_B64, op.S_CMOV_B32, op.S_CMOV_B64, op.S_CMOVK_I32, op.V_CNDMASK_B32_e64,
		op.V_CNDMASK_B16_t16_e64, op.V_CNDMASK_B16_fake16_e64, op.V_PERM_B32_e64, op.V_BFI_B32_e64, op.V_BITOP3_B32_e64,
		op.V_ALIGNBIT_B32_e64, op.V_ALIGNBIT_B32_opsel_e64, op.V_ALIGNBYTE_B32_e64, op.V_ALIGNBYTE_B32_opsel_e64,
		op.V_CVT_PK_U8_F32_e64, op.V_PACK_B32_F16_e64, op.S_PACK_LL_B32_B16, op.S_PACK_LH_B32_B16, op.S_PACK_HL_B32_B16, op.S_PACK_HH_B32_B16,
		op.V_PERMLANE16_SWAP_B32_e64, op.V_PERMLANE32_SWAP_B32_e64:
		return picked
	}
	if d.IsTrue16() || d.IsSDWA() {
		return picked
	}
	return computed
}

func (c *checker) useInALU(in *amdgpu.Inst, operand int, r amdgpu.Reg, dword int) (use, amdgpu.Reg) {
	d, result := in.Desc(), resultOf(in)
	how := useIn(d)
	switch {
	case d.Base() == op.V_WRITELANE_B32 || d.Base() == op.SI_SPILL_S32_TO_VGPR || d.IsSpill() || hiddenBanks(in) != 0:
		return moved, amdgpu.NoReg
	case how == picked && (operand == implicit || c.Function.ReadsAsLaneMask(in, operand)):
		return computed, result // what picks is not picked
	case how == picked, c.mergesMasks(in), cancels(in, operand):
		return picked, amdgpu.NoReg
	case operand == implicit || c.Function.ReadsAsLaneMask(in, operand):
		return how, result
	case d.Base() == op.V_SWAP_B32:
		return moved, in.Args[d.Operands()[operand].TiedTo()^1].Reg()
	case d.IsVOP3P() && r.Dwords() == 2 && result.Dwords() == 2 && d.Matrix().Rows == 0:
		return useInPackedPair(in, operand, dword, how)
	case r.Dwords() == 1 || how == moved && r.Dwords() != result.Dwords():
		return how, result
	case r.Dwords() == result.Dwords() && (how == moved || isBitwise(d)):
		return how, result.Slice(dword, 1)
	}
	return useOfWide(in, operand, dword, how)
}

// isBitwise reports whether each half of a 64-bit result depends on only the same half of the sources.
func isBitwise(d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.S_AND_B64, op.S_ANDN2_B64, op.S_OR_B64, op.S_ORN2_B64, op.S_XOR_B64, op.S_NOT_B64:
		return true
	}
	return false
}

// cancels recognizes the ways to get a constant from anything: x - x, x ^ x, x | -1, and the 0 * x or 0 & x that macros leave.
func cancels(in *amdgpu.Inst, operand int) bool {
	d, a, b := in.Desc(), in.Arg(arg.Src0), in.Arg(arg.Src1)
	if operand != d.Index(arg.Src0) && operand != d.Index(arg.Src1) {
		return false
	}
	switch d.Base() {
	case op.S_XOR_B32, op.S_XOR_B64, op.S_XNOR_B32, op.S_XNOR_B64, op.S_SUB_U32, op.S_SUB_I32, op.S_CMP_EQ_U32, op.S_CMP_LG_U32,
		op.S_ANDN2_B32, op.S_ANDN2_B64, op.S_ORN2_B32, op.S_ORN2_B64, op.S_CMP_EQ_I32, op.S_CMP_LG_I32,
		op.V_XOR_B32_e64, op.V_SUB_U32_e64, op.V_SUB_CO_U32_e64, op.V_SUBREV_U32_e64, op.V_SUBREV_CO_U32_e64,
		op.V_CMP_EQ_U32_e64, op.V_CMP_NE_U32_e64, op.V_CMP_EQ_I32_e64, op.V_CMP_NE_I32_e64:
		return a.Value() == b.Value() && !d.IsDPP()
	case op.S_OR_B32, op.S_OR_B64, op.V_OR_B32_e64:
		return a.Value() == amdgpu.Imm(-1) || b.Value() == amdgpu.Imm(-1)
	case op.S_AND_B32, op.S_AND_B64, op.S_MUL_I32, op.S_MUL_HI_U32, op.V_AND_B32_e64, op.V_MUL_LO_U32_e64, op.V_MUL_HI_U32_e64,
		op.V_MUL_U32_U24_e64, op.V_MUL_I32_I24_e64, op.V_MAD_U32_U24_e64, op.V_MAD_I32_I24_e64:
		return a.Value() == amdgpu.Imm(0) || b.Value() == amdgpu.Imm(0)
	}
	return false
}

// mergesMasks recognizes how a compiler replaces the active lanes of a mask, whose other lanes may not be set yet.
func (c *checker) mergesMasks(in *amdgpu.Inst) bool {
	switch in.Desc().Base() {
	case op.S_ANDN2_B32, op.S_ANDN2_B64, op.S_OR_B32, op.S_OR_B64:
		return resultOf(in) != c.t.EXEC() && (in.Arg(arg.Src0).Reg() == c.t.EXEC() || in.Arg(arg.Src1).Reg() == c.t.EXEC())
	}
	return false
}

// useInPackedPair follows the selectors of an operation on two 32-bit values. A compiler may need only one result.
func useInPackedPair(in *amdgpu.Inst, operand, dword int, how use) (use, amdgpu.Reg) {
	mods, result := in.Args[operand].Mods, resultOf(in)
	isSelected := func(high amdgpu.Modifiers) bool { return (mods&high != 0) == (dword == 1) }
	low, high := isSelected(amdgpu.SelectHigh), isSelected(amdgpu.SelectHighForHigh)
	if how == moved { // each source gives one half
		isFirst := operand == in.Desc().Index(arg.Src0)
		low, high = low && isFirst, low && !isFirst
	}
	switch {
	case low && high:
		return how, result
	case low:
		return moved, result.Slice(0, 1)
	case high:
		return moved, result.Slice(1, 1)
	}
	return moved, amdgpu.NoReg
}

// useOfWide knows that compilers leave half of a 64-bit integer unset where they need only half of the result.
func useOfWide(in *amdgpu.Inst, operand, dword int, how use) (use, amdgpu.Reg) {
	d, result := in.Desc(), resultOf(in)
	amount := in.Arg(arg.Src0)
	switch d.Base() {
	case op.S_LSHL_B64, op.V_LSHL_B64_e64:
		amount = in.Arg(arg.Src1)
		fallthrough
	case op.V_LSHLREV_B64_e64, op.V_LSHLREV_B64_pseudo_e64:
		if dword == 1 && (!amount.IsImm() || amount.Imm() >= 32) {
			return picked, amdgpu.NoReg
		}
	case op.S_LSHR_B64, op.S_ASHR_I64, op.S_BFE_U64, op.S_BFE_I64,
		op.V_LSHR_B64_e64, op.V_ASHR_I64_e64, op.V_LSHRREV_B64_e64, op.V_ASHRREV_I64_e64:
		return picked, amdgpu.NoReg
	default:
		if d.Operands()[operand].Type != amdgpu.Int64 || result.Dwords() != 2 || isCompare(d) || d.SavesEXEC() {
			return how, result
		}
	}
	if dword == 1 {
		return moved, result.Slice(1, 1)
	}
	return how, result
}
