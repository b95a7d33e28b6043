package proof_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/compile/internal/proof"
	"github.com/siren/siren/legalize/compile/internal/regalloc"
)

// In this loop every register matters, and five vector values are alive at once.
const body = `
bb.0:
	%0:vgpr_32 = V_NOT_B32_e32 $vgpr0
	%1.sub0:vreg_64 = V_NOT_B32_e32 %0
	%1.sub1 = V_BFREV_B32_e32 %0
	%2:sreg_32 = S_MOV_B32 3
bb.1:
	%3:vreg_64 = V_LSHLREV_B64_e64 %0, %1
	%4:vgpr_32 = V_XOR_B32_e64 %3.sub0, %1.sub1
	%1.sub0 = V_XOR_B32_e64 %3.sub1, %1.sub0
	%1.sub1 = COPY %4
	%2 = S_SUB_I32 %2, 1
	S_CBRANCH_SCC1 %bb.1
bb.2:
	$vgpr0 = V_XOR_B32_e64 %1.sub0, %0
	S_ENDPGM 0, implicit $vgpr0`

func allocate(t *testing.T, vgprs int) (*amdgpu.Function, *regalloc.Allocation, func(amdgpu.Reg) bool) {
	t.Helper()
	f, err := mir.ParseBody(amdgputest.Target(t, "gfx900"), body)
	require.NoError(t, err)
	isUsable := func(r amdgpu.Reg) bool { return r.Number() < vgprs }
	allocation, err := regalloc.Allocate(f, regalloc.Options{IsUsable: isUsable})
	require.NoError(t, err)
	require.NoError(t, proof.Check(f, allocation, isUsable))
	return f, allocation, isUsable
}

func TestAnyOtherRegisterIsCaught(t *testing.T) {
	f, allocation, isUsable := allocate(t, 6)
	require.Zero(t, allocation.VectorSlots)
	tried := 0
	for _, b := range allocation.Function.Blocks {
		for _, in := range b.Insts {
			for i, o := range in.Args {
				for number := 0; number < 7 && o.Reg().Bank() == amdgpu.VGPRBank; number++ {
					if other := amdgpu.VGPR(number, o.Reg().Dwords()); other != o.Reg() {
						in.Args[i].Set(other.Operand())
						assert.Error(t, proof.Check(f, allocation, isUsable), "%s", &in)
						tried++
					}
				}
				in.Args[i] = o
			}
		}
	}
	assert.Greater(t, tried, 100)
}

func TestAnyLostOrMisdirectedTransferIsCaught(t *testing.T) {
	f, allocation, isUsable := allocate(t, 4)
	transfers := allocation.Transfers
	require.NotEmpty(t, transfers)
	allocation.VectorSlots++
	for i, transfer := range transfers {
		allocation.Transfers = slices.Delete(slices.Clone(transfers), i, i+1)
		if lost := proof.Check(f, allocation, isUsable); lost == nil {
			assert.False(t, transfer.IsStore, "only a reload can be needless, of what its register still holds")
		}
		allocation.Transfers = slices.Clone(transfers)
		allocation.Transfers[i].Slot = allocation.VectorSlots - 1
		assert.Error(t, proof.Check(f, allocation, isUsable), "%+v", transfer)
	}
}
