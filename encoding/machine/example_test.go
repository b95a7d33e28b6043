package machine_test

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/encoding/machine"
)

func Example() {
	target, _ := amdgpu.ParseTarget("gfx942")
	f := &amdgpu.Function{Target: target}

	in, size := machine.Decode(f, []byte{0x02, 0x07, 0x02, 0x02})
	fmt.Println(in.String(), "in", size, "bytes")

	in.SetArg(arg.Src0, amdgpu.Float(1.5))
	code, _ := machine.Append(nil, target, &in)
	fmt.Printf("%x\n", code)
	// Output:
	// V_ADD_F32_e32 v1, v2, v3 in 4 bytes
	// ff0602020000c03f
}
