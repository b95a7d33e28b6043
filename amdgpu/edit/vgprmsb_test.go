package edit_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
)

func readGFX1250(t *testing.T, text string) *amdgpu.Function {
	t.Helper()
	file, err := asm.Read(text, asm.Options{Target: amdgpu.TargetChoice{ID: "gfx1250"}})
	require.NoError(t, err)
	return file.Functions[0]
}

func spelled(f *amdgpu.Function, keep func(*amdgpu.Inst) bool) (lines []string) {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if keep(&b.Insts[i]) {
				lines = append(lines, asm.Format(f, &b.Insts[i]))
			}
		}
	}
	return lines
}

func TestInsertionReachesItsOwnVGPRs(t *testing.T) {
	f := readGFX1250(t, `
		s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), 0x1000
		v_mov_b32 v1, v1
		s_endpgm`)
	v := amdgpu.VGPR(600, 1).Operand()
	var plan edit.Plan
	plan.Insert(0, 1, f.NewInst(op.V_MOV_B32_e32, v, v))
	plan.Apply(f)
	assert.Equal(t, []string{
		"s_nop 0", "s_set_vgpr_msb 0x4082", "v_mov_b32_e32 v88 /*v600*/, v88 /*v600*/",
		"s_set_vgpr_msb 0x8240", "v_mov_b32_e32 v1 /*v257*/, v1", "s_endpgm",
	}, spelled(f, func(in *amdgpu.Inst) bool { return in.Op != op.S_SETREG_IMM32_B32 }))
}

func TestHighVGPRsSurviveWritingAndReading(t *testing.T) {
	f := readGFX1250(t, `
	top:
		v_fma_f32 v0, v2, v4, v6
		v_fmamk_f32 v0, v2, 0x1234, v4
		v_fmac_f32 v0, v2, v4
		s_cbranch_scc1 skip
		ds_store_2addr_b64 v0, v[2:3], v[4:5]
		global_atomic_add_u32 v0, v[2:3], v4, off th:TH_ATOMIC_RETURN
	skip:
		buffer_store_b32 v0, v2, s[0:3], null offen
		s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
		v_swap_b32 v0, v2
		s_cbranch_scc0 top
		s_endpgm`)
	for seed := range uint64(50) {
		random, moved := rand.New(rand.NewPCG(seed, 0)), f.Clone()
		for _, b := range moved.Blocks {
			for _, in := range b.Insts {
				high := random.Uint32()
				for i, o := range in.Args {
					if r := o.Reg(); r.Bank() == amdgpu.VGPRBank {
						in.Args[i].Set(amdgpu.VGPR(r.Number()+256*int(high>>r.Number()&3), r.Dwords()).Operand())
					}
				}
			}
		}
		_, err := machine.Encode(moved)
		require.ErrorContains(t, err, "s_set_vgpr_msb")
		namesVGPRs := func(in *amdgpu.Inst) bool { return !in.Desc().IsSALU() }
		want := spelled(moved, namesVGPRs)
		edit.SetVGPRMSBs(moved)
		var text bytes.Buffer
		require.NoError(t, asm.Write(&text, moved))
		assert.Equal(t, want, spelled(readGFX1250(t, text.String()), namesVGPRs))
	}
}
