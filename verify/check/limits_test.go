package check_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/verify/check"
)

// sparse returns a file of zeros that takes no room.
func sparse(t *testing.T, name string, size int64) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, size))
	return path
}

func withProject(text string) check.Options {
	return check.Options{Overlay: func(path string) (string, bool) { return text, filepath.Base(path) == "siren.toml" }}
}

func TestSettingsPastALimitAreRefused(t *testing.T) {
	_, err := check.ReadBaseline(sparse(t, "baseline.json", 512<<20+1))
	require.ErrorContains(t, err, "limit of 512 MiB")
	_, err = check.Options{}.For(filepath.Join(filepath.Dir(sparse(t, "siren.toml", 256<<10+1)), "k.s"))
	require.ErrorContains(t, err, "limit of 256 KiB")

	excluding := func(group string, count int) string { return `exclude = "` + strings.Repeat(group, count) + `"` }
	for project, want := range map[string]string{
		strings.Repeat(" ", 256<<10+1): "limit of 256 KiB",
		excluding("{a,b}", 9):          "at most 8",
		excluding("{a,b,c,d}", 7):      "limit of 4096 alternatives",
	} {
		_, err = withProject(project).For("k.s")
		require.ErrorContains(t, err, want)
	}
	for _, project := range []string{strings.Repeat(" ", 256<<10), excluding("{a,b}", 8), excluding("{a,b,c,d}", 6)} {
		_, err = withProject(project).For("k.s")
		require.NoError(t, err)
	}
}

// FuzzCheck checks any input with any siren.toml and any baseline. A baseline that it records must accept all findings.
func FuzzCheck(f *testing.F) {
	const project = `exclude = ["third_party"]
[[files]]
match = ["**/*.{s,o}"]
mcpu = ["gfx90a", "gfx942"]
define = { TILE = 64 }
workgroup = [16, 16]
lds = 0x100
wave = 64
profile = "strict"
disable = "hazard/dpp-*"
`
	const entry = `"findings": [{"file": "k.s", "function": "k", "rule": "waitcnt/lds-load", "instruction": "s_endpgm", "count": 1}]}`
	const kernel = `k: ds_read_b32 v1, v0
v_rcp_f32 v2, v1 ; siren:ignore hazard/*, read -- why
ds_write_b32 v0, v2
s_endpgm
.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 4
.amdhsa_next_free_sgpr 4
.amdhsa_accum_offset 4
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.kernels: [{.symbol: k.kd, .max_flat_workgroup_size: 128, .args: [{.offset: 0, .size: 8}]}]
.end_amdgpu_metadata
`
	f.Add(project, `{"siren_baseline": 1, `+entry, []byte(kernel))
	f.Add(project, `{"siren_baseline": 1, "revision": 2, `+entry, []byte(laneSelect))
	f.Add("", `{"siren_baseline": 1, "revision": 3, `+entry, lo.Must(os.ReadFile("../../encoding/codeobject/testdata/scale.o")))
	namesAFile := regexp.MustCompile(`(?i)\.inc|!<thin>`)
	f.Fuzz(func(t *testing.T, project, baseline string, input []byte) {
		if namesAFile.Match(input) {
			t.Skip("it would read files")
		}
		opts := withProject(project)
		opts.Baseline = lo.CoalesceOrEmpty(lo.T2(check.ParseBaseline([]byte(baseline))).A, &check.Baseline{})
		report, err := check.Bytes(t.Context(), "k.s", input, opts)
		if err != nil {
			return
		}
		if require.NoError(t, report.Write(io.Discard, check.Style{})); len(report.Unreadable) > 0 {
			return
		}
		opts.Baseline, opts.RecordBaseline = nil, true
		recorded := lo.Must(check.Bytes(t.Context(), "k.s", input, opts)).Baseline
		opts.Baseline, opts.RecordBaseline = lo.Must(check.ParseBaseline(lo.Must(recorded.Bytes()))), false
		require.Empty(t, places(lo.Must(check.Bytes(t.Context(), "k.s", input, opts))))
	})
}
