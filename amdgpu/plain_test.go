package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
)

func TestPlainVGPRsAreInTheClassOfTheirPlace(t *testing.T) {
	taken := 0
	for _, processor := range []string{"gfx600", "gfx900", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"} {
		target := amdgputest.Target(t, processor, 0)
		for code := range op.All() {
			if !target.Supports(code) {
				continue
			}
			for _, spec := range amdgpu.Describe(code).Operands() {
				dwords := max(spec.PlainVGPRs(), 1)
				for _, r := range [...]amdgpu.Reg{
					amdgpu.VGPR(0, dwords), amdgpu.VGPR(1, dwords), amdgpu.VGPR(254-dwords, dwords), amdgpu.VGPR(256, dwords),
					amdgpu.VGPR(0, dwords+1), amdgpu.VGPR(0, 1).Sub(amdgpu.HighHalf), amdgpu.AGPR(0, dwords), amdgpu.SGPR(0, dwords),
					amdgpu.NoReg, amdgpu.Virtual(int(amdgpu.VGPR(0, dwords))),
				} {
					if !spec.TakesPlainVGPR(r) {
						continue
					}
					if taken++; !spec.Class(target).Contains(r) || !target.HasReg(r) || r.Dwords() > 1 && r.Number()%2 != 0 {
						require.Failf(t, "taken for plain", "%s as the %s of %s on %s", r, spec.Name, code, processor)
					}
				}
			}
		}
	}
	require.Greater(t, taken, 100_000)
}
