package race_test

import (
	"fmt"
	"math/bits"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/verify/race"
)

func prepared(t testing.TB, text string) *flow.Prepared {
	t.Helper()
	var options encoding.Options
	if !strings.Contains(text, ".amdgcn_target") {
		options.Target = amdgpu.TargetChoice{ID: "gfx942"}
	}
	source, err := encoding.ReadSource(strings.NewReader(text), int64(len(text)), options)
	require.NoError(t, err)
	return flow.Prepare(source.Functions[0])
}

// addressesOf sums up the accesses of a wave by its first two lanes.
func addressesOf(t *testing.T, text string, wave int) string {
	t.Helper()
	var all []string
	for a := range race.LDSAccesses(prepared(t, text), pass.Options{}) {
		switch {
		case a.Wave != wave:
		case a.Certainty == race.Unknown:
			all = append(all, "unknown")
		case a.Certainty == race.Relative:
			all = append(all, fmt.Sprint("stride ", a.Addresses[1]-a.Addresses[0]))
		default:
			all = append(all, fmt.Sprintf("%d lanes, %d bytes at %v + %v", bits.OnesCount64(a.Active), a.Bytes, a.Addresses[:2], a.Offsets))
		}
	}
	return strings.Join(all, "; ")
}

func TestLDSAccesses(t *testing.T) {
	const access = "; ds_read_b32 v9, v4"
	for _, c := range [][2]string{
		{"v_add_u32 v4, 12, v1; ds_read_b64 v[8:9], v4 offset:8", "64 lanes, 8 bytes at [268 272] + [8]"},
		{"ds_write2st64_b32 v1, v0, v0 offset0:1 offset1:3", "64 lanes, 4 bytes at [256 260] + [256 768]"},
		{"v_cmpx_gt_u32 vcc, 70, v0; ds_read_b32 v9, v1", "6 lanes, 4 bytes at [256 260] + [0]"},
		{"v_cmpx_gt_u32 vcc, 7, v0; ds_read_b32 v9, v1", ""},
		{"s_mov_b32 m0, 64; global_load_lds_dword v1, s[4:5]", "64 lanes, 4 bytes at [64 68] + [0]"},
		{"v_add_u32 v4, s8, v1" + access, "stride 4"},
		{"v_add_lshl_u32 v4, v0, s8, 7" + access, "stride 128"},
		{"s_lshl_b32 s9, s8, 10; v_or_b32 v4, s9, v1" + access, "stride 4"},
		{"s_cmp_eq_u32 s8, 77; s_cselect_b32 s9, 0, 64; v_add_u32 v4, s9, v1" + access, "stride 4"},
		{"global_load_dword v3, v1, s[4:5]; v_readfirstlane_b32 s9, v3; v_add_u32 v4, s9, v1" + access, "stride 4"},
		{"s_cmp_eq_u32 s8, 77; s_cselect_b32 s9, 2, 3; v_lshlrev_b32 v4, s9, v0" + access, "unknown"},
		{"v_mul_u32_u24 v4, s8, v1" + access, "unknown"},
		{"v_xor_b32 v4, s8, v1" + access, "unknown"},
		{"v_min_u32 v4, s8, v1" + access, "unknown"},
		{"global_load_dword v4, v1, s[4:5]" + access, "unknown"},
	} {
		assert.Equal(t, c[1], addressesOf(t, kernel{code: c[0]}.text(), 1), c[0])
	}
}

func TestLDSAccessesNeedNeitherMetadataNorASecondWave(t *testing.T) {
	const code, want = "v_lshlrev_b32 v1, 2, v0\nds_read_b32 v9, v1\n", "64 lanes, 4 bytes at [0 4] + [0]"
	assert.Equal(t, want, addressesOf(t, code, 0))
	assert.Equal(t, want, addressesOf(t, kernel{code: code, size: "none"}.text(), 0))
	assert.Equal(t, want, addressesOf(t, kernel{code: code, size: ".reqd_workgroup_size: [64, 1, 1]"}.text(), 0))
}

func TestARunEndsWhenNobodyWaits(t *testing.T) {
	done, count := make(chan struct{}), 0
	for range race.LDSAccesses(prepared(t, kernel{code: write + write}.text()), pass.Options{Done: done}) {
		if count++; count == 1 {
			close(done)
		}
	}
	assert.Equal(t, 1, count)
}
