package compile_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/legalize/compile"
)

// BenchmarkCompile reports the time for each instruction, which should not grow with the kernel.
func BenchmarkCompile(b *testing.B) {
	for _, statements := range []int{100, 1000, 10000} {
		f, err := newCrowd(amdgputest.Target(b, "gfx942"), 1, statements)
		require.NoError(b, err)
		for name, opts := range map[string]compile.Options{"free": {}, "spilling": {VGPRs: 10, SGPRs: 16}} {
			b.Run(fmt.Sprint(name, "/", f.NumInsts()), func(b *testing.B) {
				for b.Loop() {
					compiled := *f
					_, err := compile.Function(&compiled, opts)
					require.NoError(b, err)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*f.NumInsts()), "ns/inst")
			})
		}
	}
}
