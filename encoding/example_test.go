package encoding_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/hazard"
)

const tooEarly = `halve:
  v_rcp_f32 v1, v0
  v_mul_f32 v2, 0.5, v1 ; reads v1 at once
  s_endpgm
`

func ExampleRead() {
	input := strings.NewReader(tooEarly) // or an os.File with MIR, a listing, a code object or a library
	for unit, err := range encoding.Read(input, input.Size(), encoding.Options{Target: amdgpu.TargetChoice{ID: "gfx942"}}) {
		if err != nil {
			log.Fatal(err)
		}
		for i := range unit.NumFunctions() {
			f, err := unit.Function(i, nil)
			if err != nil {
				log.Fatal(err)
			}
			for _, finding := range hazard.Check(f, hazard.Options{}) {
				fmt.Println(f.Name, "line", unit.Locator.Locate(finding.At.Pos).Line, finding.Rule.ID)
			}
		}
	}
	// Output: halve line 3 hazard/trans-use
}

func ExampleReadSource() {
	input := strings.NewReader(tooEarly)
	source, err := encoding.ReadSource(input, input.Size(), encoding.Options{Target: amdgpu.TargetChoice{ID: "gfx942"}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := hazard.Repair(source.Functions[0], hazard.Options{}); err != nil {
		log.Fatal(err)
	}
	repaired, err := source.Bytes()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(repaired))
	// Output:
	// halve:
	//   v_rcp_f32 v1, v0
	//   s_nop 0
	//   v_mul_f32 v2, 0.5, v1 ; reads v1 at once
	//   s_endpgm
}
