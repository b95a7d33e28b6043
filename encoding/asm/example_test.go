package asm_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
)

func Example() {
	source := `sum = 4
  s_cbranch_scc0 1       ; skips one word
  v_add_f32 v[sum], v1, v2
  s_endpgm
`
	file, err := asm.Read([]byte(source), asm.Options{Name: "k.s", Target: amdgpu.TargetChoice{ID: "gfx900"}})
	if err != nil {
		log.Fatal(err)
	}
	f := file.Functions[0]
	skipped := f.Blocks[1]
	fmt.Println(file.Locate(skipped.Insts[0].Pos), asm.Format(f, &skipped.Insts[0]))

	skipped.Insts = slices.Insert(skipped.Insts, 0, f.Build(op.S_NOP, amdgpu.Imm(1)))
	edited, err := file.Bytes()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(edited))
	// Output:
	// k.s:3:3 v_add_f32_e32 v4, v1, v2
	// sum = 4
	//   s_cbranch_scc0 2       ; skips one word
	//   s_nop 1
	//   v_add_f32 v[sum], v1, v2
	//   s_endpgm
}
