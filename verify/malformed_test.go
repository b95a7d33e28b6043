package verify_test

import (
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify"
)

func TestAnyOperandsGetAWellFormedVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, processor := range []string{"gfx803", "gfx950", "gfx1100", "gfx1250"} {
		target := amdgputest.Target(t, processor)
		for code := range op.All() {
			f := &amdgpu.Function{Target: target, IsMIR: code%2 == 0, IsSSA: true, Descriptor: &amdgpu.KernelDescriptor{}}
			virtual := f.NewVirtual(target.ClassFor(amdgpu.VGPRBank, 64)).Operand()
			choices := []amdgpu.Operand{
				{}, amdgpu.Imm(-1), amdgpu.Imm(1 << 40), amdgpu.NoReg.Operand(), amdgpu.VCC.Operand(), amdgpu.AGPR(255, 4).Operand(),
				virtual, virtual.Part(amdgpu.Dwords(5, 1)), amdgpu.Virtual(9).Operand(), virtual.With(amdgpu.Implicit),
				amdgpu.BlockID(7).Operand(), amdgpu.HighHalf.Operand(), amdgpu.StackSlot(0).Operand(), f.NewOpaque("x"),
			}
			b := f.NewBlock()
			for range lo.Ternary(target.Supports(code) && !target.Encodes(code), 4, 1) {
				args := make([]amdgpu.Operand, max(len(amdgpu.Describe(code).Operands())+random.IntN(8)/3-random.IntN(2), 0))
				for i := range args {
					args[i] = choices[random.IntN(len(choices))]
				}
				b.Insts = append(b.Insts, f.NewInst(code, args...))
			}
			for _, finding := range verify.Check(f) {
				require.NotEmpty(t, finding.Cure, "%s: %s", code, finding.Message)
				require.NotContains(t, finding.Message+finding.Cure, "%!", code)
			}
		}
	}
}
