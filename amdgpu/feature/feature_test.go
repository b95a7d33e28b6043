package feature_test

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

func Example() {
	target, _ := amdgpu.ParseTarget("gfx1030")
	fmt.Println(feature.VOP3Literal, target.Has(feature.VOP3Literal))
	// Output: vop3-literal true
}
