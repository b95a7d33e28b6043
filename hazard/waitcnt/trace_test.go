package waitcnt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/waitcnt"
)

// spellSteps returns a timeline as text, in which instructions go by their number from 1.
func spellSteps(f *amdgpu.Function) string {
	timeline := waitcnt.Trace(flow.Prepare(numbered(f)))
	return strings.Join(lo.Map(lo.Flatten(timeline.Steps), func(s waitcnt.Step, _ int) string {
		words := lo.FilterMap(timeline.Counters, func(c counter.Counter, _ int) (string, bool) {
			return c.Spell(f.Target, int(s.InFlight[c])), s.InFlight[c] > 0
		})
		for i, list := range [][]*amdgpu.Inst{s.WaitsFor, s.Waits, s.Uses} {
			if len(list) > 0 {
				words = append(words, fmt.Sprint([]string{"for", "waits", "uses"}[i], lo.Map(list, func(in *amdgpu.Inst, _ int) int { return int(in.Pos) })))
			}
		}
		return strings.Join(words, " ")
	}), "; ")
}

func TestTrace(t *testing.T) {
	const store = "global_store_dword v[8:9], v0, off; "
	for _, c := range []struct{ name, processor, code, want string }{
		{
			"a ladder", "gfx942", loadV1 + loadV2 + "s_waitcnt vmcnt(1); v_not_b32 v3, v1; s_waitcnt vmcnt(0); v_xor_b32 v3, v1, v2",
			"waits[3] uses[4]; vmcnt(1) waits[5] uses[6]; vmcnt(2) for[1]; vmcnt(1); vmcnt(1) for[2]; ",
		},
		{"a store on vmcnt", "gfx942", store + "s_waitcnt vmcnt(0)", "waits[2]; vmcnt(1) for[1]"},
		{"a store on its own counter", "gfx1030", store + "s_waitcnt vmcnt(0); s_endpgm", "; vscnt(1); vscnt(1)"},
		{"split counters", "gfx1201", "s_load_b32 s0, s[2:3], 0; ds_store_b32 v0, v1; s_wait_dscnt 0", "; kmcnt(1) waits[3]; dscnt(1) kmcnt(1) for[2]"},
		{
			"a scalar load keeps no order", "gfx942", "s_load_dword s0, s[2:3], 0; ds_write_b32 v0, v1; s_waitcnt lgkmcnt(1); s_waitcnt lgkmcnt(0)",
			"waits[4]; lgkmcnt(1) waits[4]; lgkmcnt(2); lgkmcnt(1) for[1 2]",
		},
		{
			"two loads of one register", "gfx942", loadV1 + ".L:; s_waitcnt vmcnt(0); v_not_b32 v3, v1; " + loadV1 + "s_cbranch_scc0 .L",
			"waits[2] uses[3]; vmcnt(1) for[1 4]; ; waits[2] uses[3]; vmcnt(1)",
		},
		{"a wait two trips later", "gfx942", ".L:; " + store + "s_waitcnt vmcnt(2); s_cbranch_scc0 .L", "vmcnt(2) waits[2]; vmcnt(3) for[1]; vmcnt(2)"},
		{"a loop fills the counter", "gfx942", ".L:; " + store + "s_cbranch_scc0 .L; s_waitcnt vmcnt(62)", "vmcnt(63) waits[3]; vmcnt(63); vmcnt(63) for[1]"},
		{"the longer arm counts", "gfx942", "s_cbranch_scc0 .L; " + store + ".L:; s_endpgm", "; ; vmcnt(1)"},
		{
			"an overwritten part has no use", "gfx942", "ds_read_b64 v[2:3], v0; v_mov_b32 v2, 0; v_not_b32 v4, v2; v_not_b32 v4, v3",
			"uses[4]; lgkmcnt(1); lgkmcnt(1); lgkmcnt(1)",
		},
		{"a call ends everything", "gfx942", store + "s_swappc_b64 s[30:31], s[4:5]; s_waitcnt vmcnt(0)", "; vmcnt(1); "},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.want, spellSteps(read(t, c.processor, lines(c.code)).Functions[0]))
		})
	}
}

func TestTraceNamesTheTargetsCounters(t *testing.T) {
	for processor, want := range map[string]string{
		"gfx942":  "vmcnt expcnt lgkmcnt",
		"gfx1100": "vmcnt vscnt expcnt lgkmcnt",
		"gfx1201": "loadcnt storecnt samplecnt bvhcnt expcnt dscnt kmcnt",
	} {
		f := read(t, processor, "s_endpgm").Functions[0]
		names := lo.Map(waitcnt.Trace(flow.Prepare(f)).Counters, func(c counter.Counter, _ int) string { return c.Name(f.Target) })
		assert.Equal(t, want, strings.Join(names, " "))
	}
}

func TestTraceKeepsTheNearestLinks(t *testing.T) {
	skipped := lo.Times(40, func(i int) string {
		return fmt.Sprintf("s_cbranch_scc0 .L%d; s_waitcnt vmcnt(0); v_not_b32 v3, v1; .L%[1]d:; ", i)
	})
	f := numbered(read(t, "gfx942", lines(loadV1+strings.Join(skipped, "")+"s_endpgm")).Functions[0])
	load := waitcnt.Trace(flow.Prepare(f)).Steps[0][0]
	positions := func(insts []*amdgpu.Inst) []int {
		return lo.Map(insts, func(in *amdgpu.Inst, _ int) int { return int(in.Pos) })
	}
	assert.Equal(t, lo.RangeWithSteps(3, 3+3*16, 3), positions(load.Waits))
	assert.Equal(t, lo.RangeWithSteps(4, 4+3*16, 3), positions(load.Uses))
}
