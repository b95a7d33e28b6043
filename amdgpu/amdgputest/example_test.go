package amdgputest_test

import (
	"fmt"
	"log"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/emu"
)

func ExampleGenerator_Program() {
	target, err := amdgpu.ParseTarget("gfx942")
	if err != nil {
		log.Fatal(err)
	}
	f := amdgputest.NewGenerator(target, emu.Supports).Program(amdgputest.ScalarCode, 1)
	fmt.Println("legal as generated:", len(verify.Check(f)) == 0)
	if _, err := legalize.Function(f, legalize.Options{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("legal afterwards:", len(verify.Check(f)) == 0)
	// Output:
	// legal as generated: false
	// legal afterwards: true
}
