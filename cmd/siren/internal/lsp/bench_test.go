package lsp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

// longKernel has 10,000 lines and one fault.
func longKernel() string {
	var kernel strings.Builder
	kernel.WriteString("k:\n")
	for i := range 1000 {
		fmt.Fprintf(&kernel, `.L%[1]d:
  global_load_dwordx4 v[4:7], v0, s[0:1] offset:%[1]d
  ds_read_b128 v[8:11], v1 offset:%[1]d
  s_add_u32 s4, s4, 1
  s_waitcnt vmcnt(0) lgkmcnt(0)
  v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[8:9], a[0:3]
  v_mfma_f32_16x16x16_f16 a[4:7], v[6:7], v[10:11], a[4:7]
  v_add_u32 v0, 16, v0
  s_cmp_lt_u32 s4, s5
  s_cbranch_scc1 .L%[1]d
`, i)
	}
	return kernel.String() + "  v_rcp_f32 v1, v0\n  v_mul_f32 v2, v1, v3\n  s_endpgm\n"
}

// BenchmarkEdit measures the time from a keystroke to its findings, and to its hints.
// SIREN_EDITED may name another source for gfx942 and gfx950, whose includes lie beside it.
func BenchmarkEdit(b *testing.B) {
	source, options := longKernel(), on()
	if path := os.Getenv("SIREN_EDITED"); path != "" {
		source, options.IncludeDirs = string(lo.Must(os.ReadFile(path))), []string{filepath.Dir(path)}
	}
	middle := strings.Count(source, "\n") / 2
	for _, variant := range []struct {
		name         string
		targets      int
		rest         time.Duration
		asksForHints bool
	}{
		{"findings", 1, 0, false},
		{"two targets", 2, 0, false},
		{"during the race check", 1, pause + pause/10, false},
		{"hints", 1, 0, true},
	} {
		b.Run(variant.name, func(b *testing.B) {
			options.Targets = []string{"gfx942:xnack-", "gfx950:xnack-"}[:variant.targets]
			c := start(b, options)
			c.open("k.s", source)
			findings := (<-c.published).Diagnostics
			require.False(b, lo.SomeBy(findings, func(d diagnostic) bool { return d.Code == "" }), "the source cannot be read: %v", findings)
			var times []time.Duration
			for b.Loop() {
				time.Sleep(variant.rest)
				typed := time.Now()
				c.change("k.s", contentChange{new(within(middle, 0, 0)), " "})
				published := <-c.published
				for *published.Version != c.version {
					published = <-c.published
				}
				require.Len(b, published.Diagnostics, len(findings))
				if variant.asksForHints {
					require.NotEmpty(b, request[[]inlayHint](c, "inlayHint", "k.s", max(2*middle-500, 0), 0))
				}
				times = append(times, time.Since(typed))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*times[len(times)/2].Seconds(), "median-ms")
			b.ReportMetric(1000*times[len(times)-1].Seconds(), "longest-ms")
		})
	}
}
