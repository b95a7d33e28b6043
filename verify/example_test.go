package verify_test

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify"
)

func ExampleCheck() {
	target, _ := amdgpu.ParseTarget("gfx900")
	f := &amdgpu.Function{Target: target}
	v0, s0, s1 := amdgpu.VGPR(0, 1).Operand(), amdgpu.SGPR(0, 1).Operand(), amdgpu.SGPR(1, 1).Operand()
	f.NewBlock().Insts = []amdgpu.Inst{f.Build(op.V_ADD_F32_e64, v0, s0, s1)}

	for _, finding := range verify.Check(f) {
		fmt.Printf("%s [%s]\n%s\n", finding.Message, finding.Rule.ID, finding.Cure)
	}
	// Output:
	// s0 and s1 make 2 reads of the constant bus, and gfx900 allows this instruction 1 [verify/constant-bus]
	// copy s1 to VGPRs with v_mov_b32 first
}
