package check_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/check"
)

const laneSelect = `v_readfirstlane_b32 s4, v0
v_readlane_b32 s5, v1, s4
`

func ExamplePaths() {
	report, err := check.Paths(context.Background(), []string{"../../testdata/examples/gemm.s"}, check.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Println(f.At.Line, f.Severity, f.Rule.ID)
	}
	fmt.Println(report.IsClean())
	// Output:
	// 7 error waitcnt/read
	// 11 error hazard/mfma-valu-read
	// false
}

func ExampleBytes() {
	report, err := check.Bytes(context.Background(), "k.s", []byte("v_add_f32 v0, s0, s1"), check.Options{Targets: []string{"gfx900", "gfx1100"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Println(f.At, f.Target, f.Rule.ID)
	}
	// Output: k.s:1:1 gfx900 verify/constant-bus
}

func ExampleRepair() {
	opts := check.RepairOptions{Options: check.Options{Targets: []string{"gfx900"}}}
	repaired, err := check.Repair(context.Background(), "k.s", []byte(laneSelect), opts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", repaired.Data)
	if err := repaired.Write(os.Stdout, check.Style{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// v_readfirstlane_b32 s4, v0
	// s_nop 3
	// v_readlane_b32 s5, v1, s4
	// no errors (3 instructions, 1 function, 1 file)
}

func ExampleFunction() {
	target, err := amdgpu.ParseTarget("gfx900")
	if err != nil {
		log.Fatal(err)
	}
	f := &amdgpu.Function{Name: "pick", Target: target}
	lane, value := amdgpu.SGPR(4, 1).Operand(), amdgpu.VGPR(0, 1).Operand()
	b := build.New(f)
	b.Emit(op.V_READFIRSTLANE_B32, lane, value)
	b.Emit(op.V_READLANE_B32, lane, value, lane)

	report, err := check.Function(context.Background(), f, check.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Findings[0].Inst.Op, report.Findings[0].Cure)

	repaired, err := check.RepairFunction(context.Background(), f, check.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(repaired.Edits, repaired.IsClean())
	// Output:
	// V_READLANE_B32 insert `s_nop 3` before this instruction
	// 1 true
}
