package legalize_test

import (
	"fmt"
	"log"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize"
)

func ExampleFunction() {
	target, err := amdgpu.ParseTarget("gfx900")
	if err != nil {
		log.Fatal(err)
	}
	f, err := mir.ParseBody(target, `
		%0:vgpr_32 = COPY $vgpr0
		%1:sreg_32 = COPY %0
		%2:sreg_32 = S_LSHL_B32 %1, 4, implicit-def dead $scc
		$vgpr0 = COPY %2`)
	if err != nil {
		log.Fatal(err)
	}
	stats, err := legalize.Function(f, legalize.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, in := range f.Blocks[0].Insts {
		fmt.Println(mir.Format(f, &in))
	}
	fmt.Println("moved:", stats.Moved)
	// Output:
	// %0:vgpr_32 = COPY $vgpr0
	// %2:vgpr_32 = V_LSHLREV_B32_e64 4, %0, implicit $exec
	// $vgpr0 = COPY %2
	// moved: 1
}
