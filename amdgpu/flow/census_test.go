package flow_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
)

func TestCensus(t *testing.T) {
	file, err := asm.Read(`
		s_mov_b32 m0, s17
		s_load_dwordx16 s[12:27], s[0:1], 0
		s_mov_b32 ttmp3, m0
		v_accvgpr_write_b32 a4, v15
		global_load_dwordx4 v[14:17], v[0:1], off
		s_mov_b32 m0, -1`, asm.Options{Target: amdgpu.TargetChoice{ID: "gfx90a"}})
	require.NoError(t, err)
	require.Equal(t, &flow.Census{
		Opcodes:  []op.Code{op.S_MOV_B32, op.S_LOAD_DWORDX16_IMM, op.V_ACCVGPR_WRITE_B32_e64, op.GLOBAL_LOAD_DWORDX4},
		Implicit: flow.MaskOf(amdgpu.EXEC),
		SGPRs:    28, VGPRs: 18, AGPRs: 5,
		Specials: []amdgpu.Operand{amdgpu.M0.Operand().With(amdgpu.Def), amdgpu.M0.Operand()},
	}, flow.Prepare(file.Functions[0]).Census())
}
