package flow_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
)

func readFunction(t *testing.T, processor, text string) *amdgpu.Function {
	t.Helper()
	file, err := asm.Read(text, asm.Options{Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(t, err)
	return file.Functions[0]
}

func TestMasksOfRegistersThatOverlapMeet(t *testing.T) {
	regs := []amdgpu.Reg{amdgpu.VCC, amdgpu.VCCHi, amdgpu.EXEC, amdgpu.M0, amdgpu.SCC, amdgpu.TTMP(12, 4), amdgpu.VGPR(64, 1).Sub(amdgpu.HighHalf)}
	for _, file := range []func(first, count int) amdgpu.Reg{amdgpu.SGPR, amdgpu.VGPR, amdgpu.AGPR} {
		for _, first := range []int{0, 33, 62, 63, 64, 65, 96} {
			regs = append(regs, file(first, 1), file(first, 2), file(first, 32))
		}
	}
	for _, a := range regs {
		for _, b := range regs {
			first, second := flow.MaskOf(a), flow.MaskOf(b)
			isExact := a.IsSpecial() || b.IsSpecial() || (a.Bank() == amdgpu.ScalarBank) != (b.Bank() == amdgpu.ScalarBank)
			if assert.Equal(t, first.Meets(&second), first.MayHold(b)); a.Overlaps(b) || isExact {
				assert.Equal(t, a.Overlaps(b), first.Meets(&second), "%s and %s", a, b)
			}
		}
	}
}

func TestFootprints(t *testing.T) {
	footprints := flow.Prepare(readFunction(t, "gfx900", `
		v_add_co_u32 v1, vcc, s2, v3
		global_load_dword v4, v[6:7], off
		s_movrels_b32 s0, s1
		s_swappc_b64 s[30:31], s[4:5]`)).Footprints(0)
	held := func(m flow.RegMask) []amdgpu.Reg {
		asked := []amdgpu.Reg{amdgpu.VGPR(1, 1), amdgpu.VGPR(2, 1), amdgpu.VGPR(3, 1), amdgpu.SGPR(2, 1), amdgpu.VCC, amdgpu.EXEC, amdgpu.SCC}
		return slices.DeleteFunc(asked, func(r amdgpu.Reg) bool { return !m.MayHold(r) })
	}
	assert.Equal(t, []amdgpu.Reg{amdgpu.VGPR(1, 1), amdgpu.VGPR(3, 1), amdgpu.SGPR(2, 1), amdgpu.VCC, amdgpu.EXEC}, held(footprints[0].Touched))
	assert.Equal(t, []amdgpu.Reg{amdgpu.VGPR(1, 1), amdgpu.VCC}, held(footprints[0].Written))
	assert.True(t, footprints[0].OnlyComputes)
	assert.Equal(t, []amdgpu.Reg{amdgpu.EXEC}, held(footprints[1].Touched))
	assert.False(t, footprints[1].OnlyComputes)
	for _, unknown := range footprints[2:] {
		assert.Len(t, held(unknown.Written), 7)
		assert.False(t, unknown.OnlyComputes)
	}
}

func TestAResultIsWrittenWithoutItsFlag(t *testing.T) {
	f := readFunction(t, "gfx942", "v_mov_b32 v1, v0")
	f.Blocks[0].Insts[0].Args[0] = amdgpu.VGPR(2, 1).Operand()
	assert.Equal(t, flow.MaskOf(amdgpu.VGPR(2, 1)), flow.Prepare(f).Footprints(0)[0].Written)
}

func TestAKnownIndexReachesAllRegistersToo(t *testing.T) {
	footprints := flow.Prepare(readFunction(t, "gfx900", "s_mov_b32 m0, 1\ns_movrels_b32 s10, s8")).Footprints(0)
	assert.False(t, footprints[0].Touched.MayHold(amdgpu.SGPR(20, 2)))
	assert.True(t, footprints[1].Touched.MayHold(amdgpu.SGPR(20, 2)))
}

func TestOnlySpecialRegistersAreImplicit(t *testing.T) {
	for _, target := range []*amdgpu.Target{amdgputest.Target(t, "gfx1100", 32), amdgputest.Target(t, "gfx1100", 64)} {
		for code := range op.All() {
			for _, r := range slices.Concat(amdgpu.Describe(code).ImplicitDefs(target), amdgpu.Describe(code).ImplicitUses(target)) {
				require.True(t, r.IsSpecial(), code)
			}
		}
	}
}

func TestRenewLeavesNothingOfTheLastFunction(t *testing.T) {
	loop := "v_cmp_eq_u32 vcc, v0, v1\ntop:\ns_sub_u32 s0, s0, 1\ns_cbranch_scc1 top\ns_mov_b32 m0, s9\ns_endpgm"
	var renewed flow.Prepared
	for _, f := range []*amdgpu.Function{
		readFunction(t, "gfx900", loop), readFunction(t, "gfx900", "s_sub_u32 s2, s0, 1\ns_mov_b32 exec_lo, 0"),
		readFunction(t, "gfx1030", "v_cmp_eq_u32 vcc_lo, v0, v1\ns_mov_b32 m0, 0"), readFunction(t, "gfx900", loop),
	} {
		fresh := flow.Prepare(f)
		renewed.Renew(f)
		assert.Equal(t, fresh.Census(), renewed.Census())
		assert.Equal(t, fresh.Order, renewed.Order)
		assert.Equal(t, fresh.NumReachable, renewed.NumReachable)
		for block := range f.Blocks {
			assert.ElementsMatch(t, fresh.Succs[block], renewed.Succs[block])
			assert.ElementsMatch(t, fresh.Preds[block], renewed.Preds[block])
			assert.Equal(t, fresh.Footprints(block), renewed.Footprints(block))
		}
	}
}
