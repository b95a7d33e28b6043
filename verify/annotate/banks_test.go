package annotate_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/verify/annotate"
)

// conflicts annotates an access by some work-items, after code that takes their ID in v0 to an address in v1.
func conflicts(t *testing.T, processor string, items int, address, access string) *annotate.Conflicts {
	t.Helper()
	opts := on(processor)
	opts.Launch.Workgroup = [3]int{items, 1, 1}
	f := annotated(t, address+";"+access+"; s_endpgm", opts)
	return f.Instructions[len(f.Instructions)-2].Banks
}

func stride(bytes int) string { return fmt.Sprintf("v_mul_u32_u24 v1, %d, v0", bytes) }

// The LDS example of ROCm Compute Profiler, on an MI250: every work-item reads bank 0.
func TestEachWorkItemInOneBankAddsACycle(t *testing.T) {
	for items := 1; items <= 20; items++ {
		c := conflicts(t, "gfx90a", items, stride(128), "ds_read_b32 v2, v1")
		assert.Equal(t, []int{items, items + 1, 2}, []int{c.Ways, c.Cycles, c.IdealCycles})
	}
}

// Composable Kernel's page on bank conflicts: a tile of 16-bit values, in rows of 64, read by columns for an MFMA.
func TestTheTileOfComposableKernel(t *testing.T) {
	const rowAndColumn = "v_and_b32 v2, 15, v0; v_lshrrev_b32 v3, 4, v0; "
	const place = "v_lshlrev_b32 v3, 4, v3; v_lshl_add_u32 v1, v2, 7, v3"
	const preshuffle = "v_and_b32 v4, 7, v2; v_xor_b32 v3, v3, v4; "
	assert.Equal(t, 1, conflicts(t, "gfx942", 64, stride(16), "ds_write_b128 v1, v[4:7]").Ways)
	plain := conflicts(t, "gfx942", 64, rowAndColumn+place, "ds_read_b128 v[4:7], v1")
	assert.Equal(t, []int{4, 4 * 8, 8}, []int{plain.Ways, plain.Cycles, plain.IdealCycles})
	assert.Equal(t, 1, conflicts(t, "gfx942", 64, rowAndColumn+preshuffle+place, "ds_read_b128 v[4:7], v1").Ways)
}

// As the measurements of AMD SHARK AI do it: lane 0 and one other go to the same bank, and collide if they share a phase.
func TestTheLanesThatGoWithLaneZero(t *testing.T) {
	upTo := func(first, last int) []int { return lo.RangeFrom(first, last-first+1) }
	crossed := append(upTo(1, 3), upTo(20, 23)...)
	for _, c := range []struct {
		processor, access string
		mates             []int
	}{
		{"gfx942", "ds_read_b32 v4, v1", upTo(1, 31)},
		{"gfx942", "ds_read_b64 v[4:5], v1", upTo(1, 15)},
		{"gfx942", "ds_read2_b64 v[4:7], v1 offset1:32", upTo(1, 15)},
		{"gfx942", "ds_read_b128 v[4:7], v1", crossed},
		{"gfx942", "ds_write_b128 v1, v[4:7]", upTo(1, 7)},
		{"gfx950", "ds_read_b32 v4, v1", upTo(1, 63)},
		{"gfx950", "ds_read_b64 v[4:5], v1", upTo(1, 31)},
		{"gfx950", "ds_read_b128 v[4:7], v1", lo.Flatten([][]int{upTo(1, 3), upTo(12, 15), upTo(20, 27)})},
		{"gfx1100", "ds_load_b64 v[4:5], v1", upTo(1, 15)},
		{"gfx1100", "ds_load_b128 v[4:7], v1", crossed},
		{"gfx1201", "ds_load_b128 v[4:7], v1", upTo(1, 7)},
	} {
		lanes := amdgputest.Target(t, c.processor).WaveSize()
		mates := lo.Filter(upTo(1, lanes-1), func(lane, _ int) bool {
			found := conflicts(t, c.processor, lanes, fmt.Sprintf("v_xor_b32 v1, %d, v0; v_min_u32 v1, 1, v1; v_lshlrev_b32 v1, 8, v1", lane), c.access)
			assert.Empty(t, found.Assumes)
			return found.Ways == 2 && found.Lanes[0] == 0
		})
		assert.Equal(t, c.mates, mates, "%s on %s", c.access, c.processor)
	}
}

func TestWaysOfCommonPatterns(t *testing.T) {
	for _, c := range []struct {
		processor    string
		stride       int
		access       string
		ways, cycles int
		isAssumed    bool
	}{
		{"gfx900", 0, "ds_read_b32 v2, v1", 1, 2, false}, // a broadcast
		{"gfx900", 1, "ds_read_u8 v2, v1", 1, 2, false},
		{"gfx900", 8, "ds_read_b32 v2, v1", 2, 4, false},
		{"gfx900", 8, "ds_read_b64 v[2:3], v1", 1, 4, false},
		{"gfx900", 8, "ds_read2_b32 v[2:3], v1 offset1:1", 2, 8, false},
		{"gfx900", 132, "ds_write_b32 v1, v0", 1, 2, false},
		{"gfx900", 0, "ds_add_u32 v1, v0", 32, 64, true},
		{"gfx950", 128, "ds_read_b32 v2, v1", 32, 32, false},
		{"gfx950", 256, "ds_read_b32 v2, v1", 64, 64, false},
		{"gfx950", 4, "ds_write_b32 v1, v0", 1, 2, true},
		{"gfx1030", 128, "ds_read_b32 v2, v1", 32, 32, true},
	} {
		found := conflicts(t, c.processor, 64, stride(c.stride), c.access)
		assert.Equal(t, []int{c.ways, c.cycles}, []int{found.Ways, found.Cycles}, "%+v", c)
		assert.Equal(t, c.isAssumed, found.Assumes != "", "%+v", c)
	}
}

func TestAnUnknownBaseHidesOnlyTheBank(t *testing.T) {
	c := conflicts(t, "gfx942", 64, stride(8)+"; v_add_u32 v1, s4, v1", "ds_read_b32 v2, v1")
	assert.Equal(t, &annotate.Conflicts{Ways: 2, Cycles: 4, IdealCycles: 2, Lanes: []int{0, 16}}, c)
}

func TestUnknownConflictsHaveNoFigure(t *testing.T) {
	for why, c := range map[string]*annotate.Conflicts{
		"does not know":  conflicts(t, "gfx942", 64, "global_load_dword v1, v0, s[0:1]; s_waitcnt vmcnt(0)", "ds_read_b32 v2, v1"),
		"not documented": conflicts(t, "gfx1250", 64, stride(4), "ds_load_b32 v2, v1"),
		"did not reach":  conflicts(t, "gfx942", 64, "s_mov_b64 exec, 0", "ds_read_b32 v2, v0"),
	} {
		assert.Contains(t, c.Unknown, why)
		assert.Equal(t, &annotate.Conflicts{Unknown: c.Unknown}, c)
	}
}
