package waitstate

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
)

func TestOneClassHoldsForAllOperands(t *testing.T) {
	withModifiers := amdgpu.VGPR(0, 4).Operand()
	withModifiers.Mods = amdgpu.SelectHigh | amdgpu.ResultHigh
	compared := 0
	for _, processor := range []string{"gfx700", "gfx908", "gfx950", "gfx1010"} {
		target := amdgputest.Target(t, processor)
		for code := range op.All() {
			d := amdgpu.Describe(code)
			if !target.Supports(code) || !hasOneClass(target, d) {
				continue
			}
			want := classify(target, &amdgpu.Inst{Op: code})
			for _, o := range []amdgpu.Operand{withModifiers, amdgpu.EXEC.Operand(), amdgpu.Imm(1), amdgpu.Imm(7)} {
				in := amdgpu.Inst{Op: code, Flags: amdgpu.Local, Args: lo.RepeatBy(len(d.Operands()), func(int) amdgpu.Operand { return o })}
				if compared++; classify(target, &in) != want {
					require.Failf(t, "the class varies", "%s on %s", &in, processor)
				}
			}
		}
	}
	require.Greater(t, compared, 10_000)
}
