package rewrite_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/rewrite"
	"github.com/siren/siren/verify/emu"
)

func TestCommute(t *testing.T) {
	for _, c := range []struct{ processor, before, after string }{
		{"gfx900", "$vgpr0 = V_SUB_F32_e64 1, $vgpr1, 2, $sgpr0, 0, 0", "$vgpr0 = V_SUBREV_F32_e64 2, $sgpr0, 1, $vgpr1, 0, 0"},
		{"gfx900", "$vgpr0 = V_OR_B32_sdwa 0, $vgpr1, 0, $vgpr2, 0, 6, 0, 1, 5", "$vgpr0 = V_OR_B32_sdwa 0, $vgpr2, 0, $vgpr1, 0, 6, 0, 5, 1"},
		{"gfx700", "$vgpr0 = V_LSHLREV_B32_e32 $vgpr1, $vgpr2", "$vgpr0 = V_LSHL_B32_e32 $vgpr2, $vgpr1"},
		{"gfx900", "$vgpr0 = V_LSHLREV_B32_e32 $vgpr1, $vgpr2", ""},
		{"gfx900", "$vgpr0 = V_AND_B32_e32 $sgpr0, $vgpr2", ""},
		{"gfx900", "$vgpr0 = V_AND_B32_dpp $vgpr0, $vgpr1, $vgpr2, 27, 15, 15, 0", ""},
	} {
		f, err := mir.ParseBody(amdgputest.Target(t, c.processor), c.before)
		require.NoError(t, err)
		in := &f.Blocks[0].Insts[0]
		untouched := in.Clone()
		if assert.Equal(t, c.after != "", rewrite.Commute(f, in), c.before) && c.after == "" {
			assert.Equal(t, untouched, *in)
		} else {
			assert.Contains(t, mir.Format(f, in), c.after)
		}
	}
}

func TestEveryCommutedOpcodeComputesTheSame(t *testing.T) {
	for _, processor := range []string{"gfx600", "gfx942", "gfx1100", "gfx1201"} {
		target, commuted := amdgputest.Target(t, processor), 0
		for code := range op.All() {
			if _, ok := rewrite.CommutedOpcode(target, code); !ok || !target.Encodes(code) || !emu.Supports(code) {
				continue
			}
			before := withDistinctRegisters(target, code)
			after := before.Clone()
			if !rewrite.Commute(after, &after.Blocks[0].Insts[0]) {
				continue
			}
			commuted++
			report, err := emu.Compare(before, after, emu.Options{Trials: 2})
			require.NoError(t, err, code)
			assert.Nil(t, report.Difference, "%s on %s", code, processor)
		}
		assert.Greater(t, commuted, 300, processor)
	}
}

// withDistinctRegisters returns a function of one instruction, each of whose operands has a register of its own.
func withDistinctRegisters(target *amdgpu.Target, code op.Code) *amdgpu.Function {
	const spacing = 4
	var operands []amdgpu.Operand
	for i, spec := range amdgpu.Describe(code).Operands() {
		class := spec.Class(target)
		o := amdgpu.SGPR(spacing*i, class.Bits()/32).Operand()
		switch {
		case class == amdgpu.NoClass:
			o = amdgpu.Imm(spec.Default())
		case spec.TiedTo() >= 0:
			o = operands[spec.TiedTo()]
		case class.Bits() == 16:
			o = amdgpu.VGPR(spacing*i, 1).Sub(amdgpu.LowHalf).Operand()
		case class.Banks() != amdgpu.ScalarBank:
			o = amdgpu.VGPR(spacing*i, class.Bits()/32).Operand()
		}
		operands = append(operands, o)
	}
	f := &amdgpu.Function{Target: target}
	f.NewBlock().Insts = []amdgpu.Inst{f.Build(code, operands...)}
	return f
}
