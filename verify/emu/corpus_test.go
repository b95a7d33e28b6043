package emu_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify/emu"
)

func corpusFunctions(t *testing.T, processor string, stage amdgputest.Stage) (functions []*amdgpu.Function) {
	t.Helper()
	for _, source := range amdgputest.Corpus(t, processor, stage) {
		file, err := mir.Read(source.Data, mir.Options{Name: source.Name})
		require.NoError(t, err)
		functions = append(functions, file.Functions...)
	}
	return functions
}

func TestSelectedCodeIsSupportedButForCallsAndMatrices(t *testing.T) {
	supported, total := 0, 0
	for _, processor := range slices.Concat(amdgputest.GCN(), amdgputest.RDNA()) {
		for _, f := range corpusFunctions(t, processor, amdgputest.Selected) {
			isLacking := func(in amdgpu.Inst) bool { return !emu.Supports(in.Op) }
			if total++; !has(f, isLacking) {
				supported++
				continue
			}
			assert.False(t, has(f, func(in amdgpu.Inst) bool {
				return isLacking(in) && !in.Desc().IsCall() && !in.Desc().IsMFMA() && !in.Desc().IsWMMA()
			}), "%s %s", processor, f.Name)
		}
	}
	t.Logf("every opcode is supported in %d of %d functions", supported, total)
}

// Folding, shrinking, SDWA, dual issue and register allocation change how a function is written, but not its value.
func TestLibraryFunctionsGiveTheSameValuesBeforeAndAfterLLVMsPasses(t *testing.T) {
	for _, processor := range []string{"gfx700", "gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201"} {
		t.Run(processor, func(t *testing.T) {
			selected, final := corpusFunctions(t, processor, amdgputest.Selected), corpusFunctions(t, processor, amdgputest.Final)
			require.Len(t, final, len(selected))
			compared := 0
			for i, f := range selected {
				// Where a table lies depends on where the code does, which is not modelled.
				readsTable := has(f, func(in amdgpu.Inst) bool { return in.Op == op.SI_PC_ADD_REL_OFFSET })
				if result := amdgpu.VGPR(0, 1); returns(f, result) && !readsTable {
					compared += sameResults(t, f, final[i], result.Sub(amdgpu.LowHalf))
				}
			}
			t.Logf("compared %d of %d functions", compared, len(selected))
			assert.Greater(t, compared, len(selected)*2/3)
		})
	}
}

func has(f *amdgpu.Function, isWanted func(amdgpu.Inst) bool) bool {
	return slices.ContainsFunc(f.Blocks, func(b *amdgpu.Block) bool { return slices.ContainsFunc(b.Insts, isWanted) })
}

func returns(f *amdgpu.Function, r amdgpu.Reg) bool {
	return has(f, func(in amdgpu.Inst) bool {
		return in.Op == op.SI_RETURN && slices.Contains(in.AppendUses(nil, f.Target), r)
	})
}

// sameResults returns 1 if both functions ran to their end.
func sameResults(t *testing.T, f, g *amdgpu.Function, result amdgpu.Reg) int {
	t.Helper()
	before, after := emu.NewWave(f, 1), emu.NewWave(g, 1)
	if err := errors.Join(before.Run(), after.Run()); err != nil {
		require.ErrorIs(t, err, emu.ErrStepLimit, f.Name)
		return 0
	}
	for lane := range f.Target.WaveSize() {
		if !assert.Equal(t, before.Get(result, lane), after.Get(result, lane), "%s, lane %d", f.Name, lane) {
			break
		}
	}
	return 1
}
