package hazard_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/hazard/internal/hazardtest"
	"github.com/siren/siren/hazard/waitcnt"
)

func TestLadders(t *testing.T) {
	const (
		load1, load2 = "global_load_dword v1, v0, s[0:1] | ", "global_load_dword v2, v0, s[0:1] | "
		read1, read2 = "ds_read_b32 v1, v0 | ", "ds_read_b32 v2, v0 | "
		vm0, lgkm0   = "s_waitcnt vmcnt(0) | ", "s_waitcnt lgkmcnt(0) | "
		work         = "v_not_b32 v8, v9 | v_not_b32 v8, v9 | "
		use1, use2   = "v_not_b32 v3, v1 | ", "v_not_b32 v3, v2 | "
	)
	type example struct{ target, code, want string } // in want, a number is the line that a rung precedes
	examples := map[string]example{
		"down":            {"gfx942", load1 + vm0 + work + use1, "5 vmcnt(0)"},
		"a ladder":        {"gfx942", load1 + load2 + vm0 + use1 + work + use2, "4 vmcnt(1), 7 vmcnt(0)"},
		"an overwrite":    {"gfx942", load1 + vm0 + work + "v_mov_b32 v1, 0", "5 vmcnt(0)"},
		"too little gain": {"gfx942", load1 + vm0 + "v_not_b32 v8, v9 | s_nop 0 | s_setprio 1 | " + use1, ""},
		"a surplus wait":  {"gfx942", load1 + vm0 + work, ""},
		"two counters":    {"gfx942", load1 + read2 + "s_waitcnt 0 | " + use2 + work + use1, "4 lgkmcnt(0), 7 vmcnt(0)"},
		"split counters": {
			"gfx1201", "global_load_b32 v1, v0, s[0:1] | ds_load_b32 v2, v0 | s_wait_loadcnt_dscnt 0 | " + use2 + work + use1,
			"4 s_wait_dscnt 0x0, 7 s_wait_loadcnt 0x0",
		},
		"scalar loads keep no order": {
			"gfx942", "s_load_dword s4, s[0:1], 0 | s_load_dword s5, s[0:1], 4 | " + lgkm0 + "s_not_b32 s6, s4 | " + work + "s_not_b32 s6, s5", "",
		},
		"a younger load adds to the count": {"gfx942", read1 + lgkm0 + read2 + work + use1, "6 lgkmcnt(1)"},
		"but not one that keeps no order":  {"gfx942", read1 + lgkm0 + work + "s_load_dword s4, s[0:1], 0 | " + use1, "5 lgkmcnt(0)"},
		"arguments guard nothing":          {"gfx942", "s_load_dword s4, s[0:1], 0 | " + lgkm0 + load1 + work + "s_not_b32 s6, s4", "6 lgkmcnt(0)"},
		"a flag in LDS may":                {"gfx942", read1 + lgkm0 + work + load2 + use1, "5 lgkmcnt(0)"},
		"and a coherent load":              {"gfx942", "global_load_dword v1, v0, s[0:1] sc1 | " + vm0 + work + load2 + use1, "5 vmcnt(0)"},
		"a store, before it is read":       {"gfx942", "ds_write_b32 v0, v4 | " + lgkm0 + work + read1, "5 lgkmcnt(0)"},
		"the older of two loads into LDS": {
			"gfx942", strings.Repeat("buffer_load_dword v0, s[0:3], 0 offen lds | ", 2) + "s_waitcnt vmcnt(1) | " + work + "s_barrier", "6 vmcnt(1)",
		},
		"a store counter stays": {"gfx1201", "global_store_b32 v0, v1, s[0:1] | s_wait_storecnt 0 | " + work + "s_barrier_signal -1", ""},
		"a clock":               {"gfx942", "s_memtime s[4:5] | " + lgkm0 + work + "s_not_b32 s6, s4", ""},
		"a label":               {"gfx942", load1 + vm0 + work + work + ".L: | " + use1 + "s_cbranch_scc0 .L", "6 vmcnt(0)"},
		"a clause":              {"gfx1030", load1 + vm0 + work + "s_clause 1 | " + load2 + "global_load_dword v3, v1, s[0:1]", "5 vmcnt(0)"},
		"a hint":                {"gfx1100", load1 + vm0 + work + "s_delay_alu instid0(VALU_DEP_1) | v_or_b32 v3, v1, v8", "5 vmcnt(0)"},
		"a wait state": {
			"gfx900", load1 + "v_not_b32 v4, v5 | " + vm0 + "s_nop 0 | v_mov_b32_dpp v6, v4 row_shr:1 row_mask:0xf bank_mask:0xf | " + work + use1, "",
		},
		"the work of a surplus wait": {"gfx942", load1 + vm0 + load2 + vm0 + use1 + work + use2, "5 vmcnt(1), 8 vmcnt(0)"},
	}
	for _, stop := range []string{
		"s_barrier", "global_store_dword v0, v9, s[0:1]", "ds_write_b32 v0, v9", "global_atomic_add v0, v9, s[0:1]", "buffer_inv sc1",
		"buffer_wbl2 sc1", "s_dcache_inv", "s_sendmsg sendmsg(MSG_INTERRUPT)", "buffer_load_dword v0, s[0:3], 0 offen lds", "ds_read_b32 v2, v0",
		"global_load_dword v2, v0, s[0:1] sc0", "flat_load_dword v2, v[10:11]", "s_swappc_b64 s[30:31], s[4:5]", "s_cbranch_scc0 .L",
		"s_sleep 1", "s_getreg_b32 s4, hwreg(HW_REG_MODE)", "s_getpc_b64 s[4:5]",
	} {
		examples[stop] = example{"gfx942", load1 + vm0 + work + stop + " | " + work + ".L: | " + use1, "5 vmcnt(0)"}
	}
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			s := assemble(t, e.target, program(e.code))
			f := s.Functions[0]
			got := lo.Map(lo.Flatten(lo.Values(hazard.Ladders(flow.Prepare(f), diag.Default))), func(r waitcnt.Rung, _ int) string {
				return fmt.Sprint(s.Locator.Locate(r.Before.Pos).Line, " ", strings.TrimPrefix(r.Wait.Assembly(f.Target)[0], "s_waitcnt "))
			})
			assert.Equal(t, e.want, strings.Join(got, ", "))
		})
	}
}

// ladderTemplates are mostly arithmetic, so that waits have somewhere to go.
func ladderTemplates(t *amdgpu.Target) []string {
	const address = "$vgpr20, {s4}, 0, 0, 0, 0, implicit $exec"
	suffix := lo.Ternary(t.Generation() < 9, "", "_gfx9")
	lines := slices.Concat(
		slices.Repeat([]string{"$vgpr21 = V_NOT_B32_e32 $vgpr22, implicit $exec", "$vgpr22 = V_NOT_B32_e32 {v}, implicit $exec"}, 4),
		slices.Repeat([]string{"{v} = BUFFER_LOAD_DWORD_OFFEN " + address, "{v} = DS_READ_B32" + suffix + " $vgpr20, 0, 0, implicit $m0, implicit $exec"}, 3),
		[]string{
			"BUFFER_STORE_DWORD_OFFEN {v}, " + address, "DS_WRITE_B32" + suffix + " $vgpr20, {v}, 0, 0, implicit $m0, implicit $exec",
			"{s} = S_LOAD_DWORD_IMM {s2}, 0, 0", "{s} = S_MOV_B32 {s}", "{v} = V_RCP_F32_e32 $vgpr21, implicit $mode, implicit $exec",
			"{s} = V_READFIRSTLANE_B32 $vgpr21, implicit $exec", "$vgpr23 = V_XOR_B32_e32 {s}, $vgpr21, implicit $exec",
		})
	if t.Generation() >= 8 {
		lines = append(lines, "$vgpr23 = V_MOV_B32_dpp $vgpr23, $vgpr21, 273, 15, 15, 0, implicit $exec",
			"{v} = FLAT_LOAD_DWORD {v2}, 0, 0, implicit $exec, implicit $flat_scr")
	}
	if t.Generation() >= 12 {
		return append(lines, "S_WAIT_LOADCNT {n}", "S_WAIT_DSCNT {n}", "S_WAIT_KMCNT 0", "S_WAIT_LOADCNT_DSCNT 0", "S_WAIT_STORECNT_DSCNT 0")
	}
	fields := t.Waitcnt()
	return append(lines, "S_WAITCNT 0", "S_WAITCNT 0", "S_WAITCNT 0", fmt.Sprint("S_WAITCNT ", fields.VM.Set(fields.None(), 1)), fmt.Sprint("S_WAITCNT ", fields.LGKM.Set(fields.None(), 1)))
}

// climbed returns a copy of a function with some ladders in place of their waits. Instructions go by their positions.
func climbed(f *amdgpu.Function, ladders map[*amdgpu.Inst][]waitcnt.Rung) *amdgpu.Function {
	f = f.Clone()
	for _, b := range f.Blocks {
		for _, rung := range lo.Flatten(lo.Values(ladders)) {
			if i := slices.IndexFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Pos == rung.Before.Pos }); i >= 0 {
				b.Insts = slices.Insert(slices.Clip(b.Insts), i, rung.Wait.Insts(f)...)
			}
		}
		for wait := range ladders {
			b.Insts = slices.DeleteFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Pos == wait.Pos })
		}
	}
	return f
}

// inFlightAtStops returns what is in flight before each store, branch and end, apart from translations.
func inFlightAtStops(f *amdgpu.Function) (tallies []waitcnt.Tally) {
	for block, steps := range waitcnt.Trace(flow.Prepare(f)).Steps {
		for i, step := range steps {
			if d := f.Blocks[block].Insts[i].Desc(); d.MayStore() && !d.IsSALU() || d.IsTerminator() {
				step.InFlight[counter.Translation] = 0
				tallies = append(tallies, step.InFlight)
			}
		}
	}
	return tallies
}

func TestAnyLaddersCanBeTaken(t *testing.T) {
	strict := hazard.Options{Profile: diag.Strict}
	for _, processor := range []string{"gfx600", "gfx803", "gfx900", "gfx942", "gfx1010", "gfx1100", "gfx1201", "gfx1250"} {
		t.Run(processor, func(t *testing.T) {
			target, random, count := amdgputest.Target(t, processor), rand.New(rand.NewPCG(seed(), 0)), 0
			for _, f := range hazardtest.Read(t, target, hazardtest.Programs(target, ladderTemplates(target), 300, 3)) {
				result, err := hazard.Repair(f, strict)
				require.NoError(t, err)
				require.Empty(t, result.Remaining)
				var pos diag.Pos
				for _, b := range f.Blocks {
					for i := range b.Insts {
						pos++
						b.Insts[i].Pos = pos
					}
				}
				all := hazard.Ladders(flow.Prepare(f), diag.Default)
				count += len(all)
				trimmed, _ := hazard.Pass().Surplus(flow.Prepare(f), pass.Options{})
				require.Equal(t, inFlightAtStops(trimmed), inFlightAtStops(climbed(trimmed, all)), "%s", dump{f})
				chosen := random.Uint64()
				some := lo.PickBy(all, func(wait *amdgpu.Inst, _ []waitcnt.Rung) bool { return chosen>>(wait.Pos%64)&1 == 0 })
				for _, changed := range []*amdgpu.Function{climbed(f, all), climbed(f, some), climbed(trimmed, all), climbed(trimmed, some)} {
					require.Empty(t, hazard.Check(changed, strict), "%s\nfrom\n%s", dump{changed}, dump{f})
				}
			}
			require.Greater(t, count, 10)
		})
	}
}
