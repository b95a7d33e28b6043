package amdgpu_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

func Example() {
	target, _ := amdgpu.ParseTarget("gfx900")
	f := &amdgpu.Function{Target: target}
	v0, s0, s1 := amdgpu.VGPR(0, 1).Operand(), amdgpu.SGPR(0, 1).Operand(), amdgpu.SGPR(1, 1).Operand()

	add := f.Build(op.V_ADD_F32_e64, v0, s0, amdgpu.Float(0.5))
	fmt.Println(add.Desc().IsVALU(), target.Size(&add), f.ConstantBusReads(&add))
	fmt.Println(f.OperandFault(&add, add.Desc().Index(arg.Src1), s1) == amdgpu.ConstantBus)
	// Output:
	// true 8 1
	// true
}

func TestClassification(t *testing.T) {
	type desc = *amdgpu.Desc
	for i, c := range []struct {
		is      func(desc) bool
		yes, no op.Code
	}{
		{desc.IsSALU, op.S_ADD_U32, op.S_LOAD_DWORD_IMM},
		{desc.IsScalarUnit, op.S_LOAD_DWORD_IMM, op.V_READLANE_B32},
		{desc.IsVOP2, op.V_ADD_F32_e32, op.V_ADD_F32_e64},
		{desc.IsVOP3P, op.V_PK_ADD_F16, op.V_ADD_F16_e64},
		{desc.IsSDWA, op.V_ADD_F32_sdwa, op.V_ADD_F32_dpp},
		{desc.IsDPP, op.V_ADD_F32_dpp, op.V_ADD_F32_sdwa},
		{desc.IsTranscendental, op.V_RCP_F32_e32, op.V_FRACT_F32_e32},
		{desc.IsMFMA, op.V_MFMA_F32_4X4X1F32_e64, op.V_ACCVGPR_READ_B32_e64},
		{desc.IsDGEMM, op.V_MFMA_F64_4X4X4F64_e64, op.V_MFMA_F32_4X4X1F32_e64},
		{desc.IsDOT, op.V_DOT2_F32_F16, op.V_PK_FMA_F16},
		{desc.IsVMEM, op.GLOBAL_LOAD_DWORD, op.DS_READ_B32},
		{desc.IsSegmentSpecificFLAT, op.SCRATCH_LOAD_DWORD, op.FLAT_LOAD_DWORD},
		{desc.IsLDSTransfer, op.BUFFER_LOAD_DWORD_LDS_OFFEN, op.BUFFER_LOAD_DWORD_OFFEN},
		{desc.IsAtomic, op.GLOBAL_ATOMIC_ADD, op.GLOBAL_STORE_DWORD},
		{desc.IsAtomicReturn, op.GLOBAL_ATOMIC_ADD_RTN, op.GLOBAL_ATOMIC_ADD},
		{desc.IsScalarBuffer, op.S_BUFFER_LOAD_DWORD_IMM, op.S_LOAD_DWORD_IMM},
		{desc.IsScalarStore, op.S_STORE_DWORD_IMM, op.S_LOAD_DWORD_IMM},
		{desc.IsAlwaysGDS, op.DS_GWS_INIT, op.DS_READ_B32},
		{desc.IsSOPKUnsigned, op.S_CMPK_LT_U32, op.S_CMPK_LT_I32},
		{desc.IsSGPRSpill, op.SI_SPILL_S32_SAVE, op.SI_SPILL_V32_SAVE},
		{desc.IsVGPRSpill, op.SI_SPILL_V32_SAVE, op.SI_SPILL_S32_SAVE},
		{desc.HasFPClamp, op.V_ADD_F32_e64, op.V_ADD_U32_e64},
		{desc.UsesLGKMCount, op.FLAT_LOAD_DWORD, op.GLOBAL_LOAD_DWORD},
		{desc.MayLoad, op.DS_READ_B32, op.DS_WRITE_B32},
		{desc.IsCommutable, op.V_SUB_F32_e32, op.S_LSHL_B32},
		{desc.IsConvergent, op.V_READLANE_B32, op.V_MOV_B32_e32},
		{desc.NeverFallsThrough, op.S_BRANCH, op.S_CBRANCH_SCC0},
	} {
		assert.True(t, c.is(amdgpu.Describe(c.yes)), "row %d: %v", i, c.yes)
		assert.False(t, c.is(amdgpu.Describe(c.no)), "row %d: %v", i, c.no)
	}
}

func TestRolesNameTheBaseAndEveryOffset(t *testing.T) {
	withRole := func(code op.Code, role amdgpu.Role) []arg.Name {
		return lo.FilterMap(amdgpu.Describe(code).Operands(), func(s amdgpu.OperandSpec, _ int) (arg.Name, bool) {
			return s.Name, s.Role == role
		})
	}
	assert.Equal(t, []arg.Name{arg.SAddr}, withRole(op.GLOBAL_LOAD_DWORD_SADDR, amdgpu.RoleBase))
	assert.Equal(t, []arg.Name{arg.VAddr, arg.Offset}, withRole(op.GLOBAL_LOAD_DWORD_SADDR, amdgpu.RoleOffset))
	assert.Equal(t, []arg.Name{arg.Offset0, arg.Offset1}, withRole(op.DS_WRITE2_B32, amdgpu.RoleOffset))
	assert.Equal(t, []arg.Name{arg.Data0, arg.Data1}, withRole(op.DS_WRITE2_B32, amdgpu.RoleData))
	assert.Equal(t, []arg.Name{arg.SBase}, withRole(op.S_BUFFER_LOAD_DWORD_IMM, amdgpu.RoleDescriptor))
	assert.Equal(t, []arg.Name{arg.Old}, withRole(op.V_MOV_B32_dpp, amdgpu.RolePreserved))
}

func TestOpcodesDependOnTheTarget(t *testing.T) {
	assert.True(t, amdgputest.Target(t, "gfx908").Encodes(op.V_MFMA_F32_4X4X1F32_e64))
	assert.False(t, amdgputest.Target(t, "gfx906").Supports(op.V_MFMA_F32_4X4X1F32_e64))
	assert.True(t, amdgputest.Target(t, "gfx906").Supports(op.SI_IF))
	assert.False(t, amdgputest.Target(t, "gfx906").Encodes(op.SI_IF))

	compare := amdgpu.Describe(op.V_CMP_EQ_F32_e32)
	assert.Equal(t, []amdgpu.Reg{amdgpu.VCC}, compare.ImplicitDefs(amdgputest.Target(t, "gfx1100", 64)))
	assert.Equal(t, []amdgpu.Reg{amdgpu.VCCLo}, compare.ImplicitDefs(amdgputest.Target(t, "gfx1100", 32)))
}

func TestRelations(t *testing.T) {
	subtract := amdgpu.Describe(op.V_SUB_F32_e32)
	for kind, want := range map[amdgpu.Relation]op.Code{
		amdgpu.VOP3Form: op.V_SUB_F32_e64, amdgpu.Reversed: op.V_SUBREV_F32_e32, amdgpu.SDWAForm: op.V_SUB_F32_sdwa,
		amdgpu.Addr64Form: op.Invalid,
	} {
		got, found := subtract.Related(kind)
		assert.Equal(t, want, got)
		assert.Equal(t, want != op.Invalid, found)
	}
	assert.Equal(t, op.V_SUB_F32_e64, amdgpu.Describe(op.V_SUB_F32_dpp).Base())
}

func TestBuildFillsInControlsAndTiedSources(t *testing.T) {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx900")}
	v0, v1 := amdgpu.VGPR(0, 1).Operand(), amdgpu.VGPR(1, 1).Operand()
	move := f.Build(op.V_MOV_B32_dpp, v0, v1)
	assert.Equal(t, "V_MOV_B32_dpp v0, v0, v1, 0, 15, 15, 0", move.String())
	assert.Equal(t, []amdgpu.Reg{v0.Reg()}, move.AppendDefs(nil, f.Target))
	assert.Equal(t, []amdgpu.Reg{v0.Reg(), v1.Reg(), amdgpu.EXEC}, move.AppendUses(nil, f.Target))
}
