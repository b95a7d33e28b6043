package compile_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/legalize/compile"
)

// BenchmarkCompile reports the time for each instruction, which should not grow with the kernel.
func BenchmarkCompile(b *testing.B) {
	for _, size := range []int{200, 2000, 20000} {
		branchy, err := newCrowd(amdgputest.Target(b, "gfx942"), 1, size/2)
		require.NoError(b, err)
		benchmark(b, "branches", branchy, compile.Options{})
		benchmark(b, "branches-spilled", branchy, compile.Options{VGPRs: 14, SGPRs: 16})
		benchmark(b, "all-alive", newPressure(b, "gfx1100", size), compile.Options{})
	}
}

func benchmark(b *testing.B, name string, f *amdgpu.Function, opts compile.Options) {
	b.Run(fmt.Sprint(name, "/", f.NumInsts()), func(b *testing.B) {
		for b.Loop() {
			compiled := *f
			_, err := compile.Function(&compiled, opts)
			require.NoError(b, err)
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*f.NumInsts()), "ns/inst")
	})
}
