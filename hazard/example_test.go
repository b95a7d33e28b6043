package hazard_test

import (
	"fmt"
	"log"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard"
)

func squareRootThenAdd() *amdgpu.Function {
	target, err := amdgpu.ParseTarget("gfx942")
	if err != nil {
		log.Fatal(err)
	}
	v := func(number int) amdgpu.Operand { return amdgpu.VGPR(number, 1).Operand() }
	f := &amdgpu.Function{Name: "k", Target: target, Kind: amdgpu.Kernel}
	f.NewBlock().Insts = []amdgpu.Inst{
		f.Build(op.V_SQRT_F32_e32, v(1), v(0)),
		f.Build(op.V_ADD_F32_e32, v(2), v(1), v(3)),
	}
	return f
}

func Example() {
	f := squareRootThenAdd()
	for _, finding := range hazard.Check(f, hazard.Options{}) {
		fmt.Printf("%s: %s [%s]\n", finding.Severity, finding.Message, finding.Rule.ID)
	}
	if _, err := hazard.Repair(f, hazard.Options{}); err != nil {
		log.Fatal(err)
	}
	for _, in := range f.Blocks[0].Insts {
		fmt.Println(in.String())
	}
	// Output:
	// error: result of a transcendental read after 0 wait states; gfx942 needs 1 [hazard/trans-use]
	// V_SQRT_F32_e32 v1, v0
	// S_NOP 0
	// V_ADD_F32_e32 v2, v1, v3
}

func ExampleTracker() {
	f := squareRootThenAdd()
	root, add := &f.Blocks[0].Insts[0], &f.Blocks[0].Insts[1]
	tracker := hazard.NewTracker(f.Target, diag.Default)
	tracker.Emit(root)
	fmt.Println(tracker.Needs(add))
	tracker.Wait(1)
	fmt.Println(tracker.Needs(add))
	// Output:
	// 1
	// 0
}
