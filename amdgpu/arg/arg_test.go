package arg_test

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

func Example() {
	add := amdgpu.Describe(op.V_ADD_F32_e64)
	fmt.Println(arg.Src1, add.Index(arg.Src1), add.Has(arg.Src2))
	// Output: src1 2 false
}
