package build_test

import (
	"fmt"
	"log"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/encoding/asm"
)

func Example() {
	target, err := amdgpu.ParseTarget("gfx908")
	if err != nil {
		log.Fatal(err)
	}
	f := &amdgpu.Function{Target: target, Kind: amdgpu.Kernel}
	b := build.New(f)
	b.Scratch = []amdgpu.Reg{amdgpu.VGPR(9, 1)}
	b.Constant(amdgpu.SGPR(0, 1).Operand(), 0xff0000)
	b.Copy(amdgpu.VGPR(1, 2).Operand(), amdgpu.VGPR(0, 2).Operand())
	b.Copy(amdgpu.AGPR(0, 1).Operand(), amdgpu.AGPR(1, 1).Operand())
	b.Return()
	if err := b.Err(); err != nil {
		log.Fatal(err)
	}
	for i := range b.Block.Insts {
		fmt.Println(asm.Format(f, &b.Block.Insts[i]))
	}
	// Output:
	// s_bfm_b32 s0, 8, 16
	// v_mov_b32_e32 v2, v1
	// v_mov_b32_e32 v1, v0
	// v_accvgpr_read_b32 v9, a1
	// v_accvgpr_write_b32 a0, v9
	// s_endpgm
}
