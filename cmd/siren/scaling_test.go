//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// A shape writes a program of about n lines that is hard in one way.
type shape struct {
	name  string
	write func(w *strings.Builder, n int)
}

var shapes = []shape{
	{"straight", func(w *strings.Builder, n int) {
		for i := range n / 4 {
			fmt.Fprintf(w, "ds_read_b32 v%d, v0\ns_waitcnt lgkmcnt(0)\nv_add_f32 v1, v%[1]d, v1\nv_mul_f32 v2, v1, v2\n", 8+i%200)
		}
	}},
	{"blocks", func(w *strings.Builder, n int) {
		for i := range n / 5 {
			fmt.Fprintf(w, "ds_read_b32 v%d, v0\ns_cbranch_scc1 .L%d\ns_waitcnt lgkmcnt(0)\nv_add_f32 v1, v%[1]d, v1\n.L%d:\n", 8+i%200, i)
		}
	}},
	{"nested", func(w *strings.Builder, n int) {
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
	{"faults", func(w *strings.Builder, n int) {
		for range n / 3 {
			w.WriteString("ds_read_b32 v1, v2\nv_rcp_f32 v3, v1\nv_add_f32 v2, v3, v3\n")
		}
	}},
}

// BenchmarkScaling reports what ten times the input costs, in time and in memory.
func BenchmarkScaling(b *testing.B) {
	const lines = 30_000
	siren := buildSiren(b)
	for _, s := range shapes {
		program := func(n int) string {
			var w strings.Builder
			s.write(&w, n)
			return save(b, "k.s", []byte(w.String()+"s_endpgm\n"))
		}
		small, large := program(lines), program(10*lines)
		for _, name := range []string{"check/gfx942", "check/gfx1100", "fix/gfx942", "fix/gfx1100"} {
			command, processor, _ := strings.Cut(name, "/")
			b.Run(s.name+"/"+name, func(b *testing.B) {
				var before, after []time.Duration
				var memory float64
				for b.Loop() {
					x := measure(b, []string{siren, command, "--mcpu", processor, small})
					y := measure(b, []string{siren, command, "--mcpu", processor, large})
					before, after, memory = append(before, x.time), append(after, y.time), float64(y.kilobytes)/float64(x.kilobytes)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(medianMilliseconds(after), "large-ms")
				b.ReportMetric(medianMilliseconds(after)/medianMilliseconds(before), "times-the-time")
				b.ReportMetric(memory, "times-the-memory")
			})
		}
	}
}
