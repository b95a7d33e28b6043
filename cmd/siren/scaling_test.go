package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

// A shape writes a program of about n lines that is hard in one way.
type shape struct {
	name  string
	isMIR bool
	write func(w *strings.Builder, n int)
}

var shapes = []shape{
	{"straight", false, func(w *strings.Builder, n int) {
		for i := range n / 4 {
			fmt.Fprintf(w, "ds_read_b32 v%d, v0\ns_waitcnt lgkmcnt(0)\nv_add_f32 v1, v%[1]d, v1\nv_mul_f32 v2, v1, v2\n", 8+i%200)
		}
	}},
	{"blocks", false, func(w *strings.Builder, n int) {
		for i := range n / 5 {
			fmt.Fprintf(w, "ds_read_b32 v%d, v0\ns_cbranch_scc1 .L%d\ns_waitcnt lgkmcnt(0)\nv_add_f32 v1, v%[1]d, v1\n.L%d:\n", 8+i%200, i)
		}
	}},
	{"nested", false, func(w *strings.Builder, n int) {
		const depth = 1000 // of the loops that one branch can still span
		for nest := range n / (5 * depth) {
			for i := range depth {
				fmt.Fprintf(w, ".L%d_%d:\nv_add_f32 v1, v%d, v1\n", nest, i, 8+i%200)
			}
			for i := depth - 1; i >= 0; i-- {
				fmt.Fprintf(w, "v_mul_f32 v2, v1, v2\nds_read_b32 v%d, v0\ns_cbranch_scc1 .L%d_%d\n", 8+i%200, nest, i)
			}
		}
	}},
	{"faults", false, func(w *strings.Builder, n int) {
		for range n / 3 {
			w.WriteString("ds_read_b32 v1, v2\nv_rcp_f32 v3, v1\nv_add_f32 v2, v3, v3\n")
		}
	}},
	{"deep", false, func(w *strings.Builder, n int) {
		depth := n / 30 // a branch reaches no further
		for i := range depth {
			fmt.Fprintf(w, ".L%d:\nv_add_f32 v1, v%d, v1\n", i, 8+i%200)
		}
		for i := depth - 1; i >= 0; i-- {
			fmt.Fprintf(w, "v_rcp_f32 v%d, v0\ns_cbranch_scc1 .L%d\n", 8+i%200, i)
		}
	}},
	{"chain", true, func(w *strings.Builder, n int) {
		for i := 1; i < n; i++ {
			fmt.Fprintf(w, "    %%%d:sreg_32 = S_ADD_I32 %%%d, 77, implicit-def dead $scc\n", i+1, i)
		}
		fmt.Fprintf(w, "    $vgpr0 = COPY %%%d\n", n)
	}},
	{"loops", true, func(w *strings.Builder, n int) {
		depth := n / 6
		for i := 1; i <= depth; i++ {
			fmt.Fprintf(w, "  bb.%d:\n    %%%d:sreg_32 = PHI %%%d, %%bb.%d, %%%d, %%bb.%d\n", i, i+1, i, i-1, 2*depth+2-i, 2*depth+1-i)
		}
		for i := depth + 1; i <= 2*depth; i++ {
			fmt.Fprintf(w, "  bb.%d:\n    %%%d:sreg_32 = S_ADD_I32 %%%d, 1, implicit-def dead $scc\n", i, i+1, i)
			fmt.Fprintf(w, "    S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc\n    S_CBRANCH_SCC1 %%bb.%d, implicit $scc\n", 2*depth+1-i)
		}
		fmt.Fprintf(w, "  bb.%d:\n    $vgpr0 = COPY %%%d\n", 2*depth+1, 2*depth+1)
	}},
}

const mirOpening = `name: k
body: |
  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = COPY %0
`

func (s shape) save(b *testing.B, lines int) string {
	b.Helper()
	var w strings.Builder
	w.WriteString(lo.Ternary(s.isMIR, mirOpening, ""))
	s.write(&w, lines)
	w.WriteString(lo.Ternary(s.isMIR, "    S_ENDPGM 0, implicit $vgpr0\n", "s_endpgm\n"))
	return save(b, "input", []byte(w.String()))
}

// BenchmarkScaling reports what ten times the input costs, in time and in memory. It needs GNU time.
func BenchmarkScaling(b *testing.B) {
	const lines = 30_000
	siren, usage := buildSiren(b), save(b, "usage", nil)
	for _, s := range shapes {
		inputs := [2]string{s.save(b, lines), s.save(b, 10*lines)}
		for _, command := range []string{"check", lo.Ternary(s.isMIR, "legalize", "fix")} {
			for _, processor := range []string{"gfx942", "gfx1100"} {
				b.Run(s.name+"/"+command+"/"+processor, func(b *testing.B) {
					var times [2][]time.Duration
					var kilobytes [2]float64
					for b.Loop() {
						for i, input := range inputs {
							times[i] = append(times[i], timed(b, []string{"time", "-qf%M", "-o", usage, siren, command, "--mcpu", processor, input}))
							_, err := fmt.Sscan(string(lo.Must(os.ReadFile(usage))), &kilobytes[i])
							require.NoError(b, err)
						}
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(medianMilliseconds(times[1]), "large-ms")
					b.ReportMetric(medianMilliseconds(times[1])/medianMilliseconds(times[0]), "times-the-time")
					b.ReportMetric(kilobytes[1]/kilobytes[0], "times-the-memory")
				})
			}
		}
	}
}
