package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// An execChange is what an instruction may do to the set of active lanes.
type execChange uint8

const (
	keepsLanes execChange = iota
	dropsLanes
	addsLanes // and may drop others
)

func changeOfExec(in *amdgpu.Inst, t *amdgpu.Target) execChange {
	isExec := func(o amdgpu.Operand) bool { return o.Is(amdgpu.Def) && amdgpu.EXEC.Overlaps(o.Reg()) }
	d := in.Desc()
	if !slices.ContainsFunc(in.Args, isExec) && !slices.ContainsFunc(d.ImplicitDefs(t), amdgpu.EXEC.Overlaps) {
		return keepsLanes
	}
	fromExec := func(name arg.Name) bool { return in.Arg(name).Reg() == t.EXEC() }
	switch base := d.Base(); {
	case d.IsCompare() && d.IsVALU(), base == op.SI_IF, base == op.SI_LOOP,
		base == op.S_AND_SAVEEXEC_B32, base == op.S_AND_SAVEEXEC_B64,
		(base == op.S_AND_B32 || base == op.S_AND_B64) && (fromExec(arg.Src0) || fromExec(arg.Src1)),
		(base == op.S_ANDN2_B32 || base == op.S_ANDN2_B64) && fromExec(arg.Src0):
		return dropsLanes
	}
	return addsLanes
}

// crossesLanes reports whether a lane's result may depend on the vector registers of other lanes, active or not.
func crossesLanes(d *amdgpu.Desc) bool {
	return d.IsDPP() || d.IsMFMA() || d.IsWMMA() || d.IsSWMMAC() || d.NeedsWQM() || d.IsVINTERP() ||
		d.IsConvergent() && !d.IsCompare() || d.Base() == op.V_MOV_B64_DPP_PSEUDO
}

// mayKeepBits reports whether some bits of a result may survive in an active lane, whether or not an operand says so.
func mayKeepBits(in *amdgpu.Inst) bool {
	d := in.Desc()
	switch d.Base() {
	case op.S_CMOV_B32, op.S_CMOV_B64, op.S_CMOVK_I32, op.V_WRITELANE_B32, // may write nothing
		op.V_INTERP_P2_F32_e64,                                           // adds to its result
		op.V_CVT_PKACCUM_U8_F32_e64, op.V_CVT_SCALEF32_SR_PK_FP4_F32_e64, // write one byte
		op.V_ASHR_PK_I8_I32_e64, op.V_ASHR_PK_U8_I32_e64, op.V_SAT_PK4_I4_I8_e64, op.V_SAT_PK4_U4_U8_e64, // write one half
		op.GLOBAL_LOAD_BLOCK, op.SCRATCH_LOAD_BLOCK, // M0 says which registers
		op.DS_ADD_GS_REG_RTN, op.DS_SUB_GS_REG_RTN, // the offset says how many
		op.DS_ORDERED_COUNT: // promises a result in one lane only
		return true
	}
	if d.IsVALU() && !d.IsCompare() {
		return d.IsSDWA() || d.IsDPP() || d.MayUseHalves()
	}
	return d.MayLoad() && (d.IsImage() || d.IgnoresTiedSource() || d.Access().Half != amdgpu.Whole || d.Access().Is(amdgpu.WithStatus|amdgpu.FormattedAccess))
}

// indexedBanks returns the banks in which an opcode lets M0, not the operands, say which registers are used.
func indexedBanks(code op.Code) amdgpu.Bank {
	switch amdgpu.Describe(code).Base() {
	case op.S_MOVRELS_B32, op.S_MOVRELS_B64, op.S_MOVRELD_B32, op.S_MOVRELD_B64, op.S_MOVRELSD_2_B32:
		return amdgpu.ScalarBank
	case op.V_MOVRELS_B32_e64, op.V_MOVRELD_B32_e64, op.V_MOVRELSD_B32_e64, op.V_MOVRELSD_2_B32_e64, op.V_SWAPREL_B32,
		op.S_SET_GPR_IDX_ON:
		return amdgpu.VectorBanks
	}
	return 0
}
