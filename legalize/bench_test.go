package legalize_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/legalize"
)

func BenchmarkCorpus(b *testing.B) {
	file := readMIR(b, amdgputest.Target(b, "gfx900"), amdgputest.Corpus(b, "gfx900", amdgputest.Selected)[1].Data)
	for b.Loop() {
		for _, f := range file.Functions {
			shallow := *f // Function replaces the blocks, and leaves the old ones as they are
			_, err := legalize.Function(&shallow, legalize.Options{AssumeUniform: true})
			require.NoError(b, err)
		}
	}
}

// BenchmarkGrowth shows that ten times the input costs about ten times as much, in shapes that invite worse.
// Each step is a format whose arguments are its number and the next.
func BenchmarkGrowth(b *testing.B) {
	const virtual = "bb.0:\n%10:sreg_32 = COPY $vgpr0\n%20:vreg_128 = COPY $vgpr0_vgpr1_vgpr2_vgpr3\n"
	shapes := []struct {
		name, start, step string
		opts              legalize.Options
	}{
		{name: "chain", start: virtual, step: "%%1%[2]d:sreg_32 = S_NOT_B32 %%1%[1]d, implicit-def $scc\n"},
		{name: "uniform", start: virtual, opts: legalize.Options{AssumeUniform: true},
			step: "%%2%[2]d:sreg_32 = COPY %%20.sub1\n%%1%[2]d:sreg_32 = S_MUL_I32 %%1%[1]d, %%2%[2]d\n"},
		{name: "blocks", start: virtual, step: "bb.%[2]d:\n%%1%[2]d:sreg_32 = PHI %%1%[1]d, %%bb.%[1]d\n"},
		{name: "waterfalls", start: virtual, step: "%%1%[2]d:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET %%20, 0, 0, 0, 0 ; %[1]d\n"},
		{name: "exec", start: virtual, step: "%%2%[2]d:sreg_64 = S_AND_SAVEEXEC_B64 $sgpr0_sgpr1\n%%1%[2]d:sreg_32 = S_BREV_B32 %%1%[1]d\n"},
		{name: "physical", step: "$vgpr0 = V_MUL_LO_U32_e64 $sgpr0, $sgpr1 ; %d %d\n"},
	}
	for _, shape := range shapes {
		for _, size := range []int{2_000, 20_000} {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				var body strings.Builder
				body.WriteString(shape.start)
				for i := range size {
					fmt.Fprintf(&body, shape.step, i, i+1)
				}
				f := parse(b, amdgputest.Target(b, "gfx900"), body.String())
				for b.Loop() {
					shallow := *f
					_, err := legalize.Function(&shallow, shape.opts)
					require.NoError(b, err)
				}
			})
		}
	}
}
