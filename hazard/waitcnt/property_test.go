package waitcnt_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/hazardtest"
	"github.com/siren/siren/hazard/waitcnt"
)

// templates returns the instructions of random programs. The basic ones are those that the enumeration knows.
func templates(t *amdgpu.Target, basic bool) []string {
	const address = "$vgpr20, $sgpr20_sgpr21_sgpr22_sgpr23, 0, 0, 0"
	suffix, implicit := "_gfx9", "implicit $exec"
	if t.Generation() < 9 {
		suffix, implicit = "", "implicit $m0, implicit $exec"
	}
	lines := []string{
		"{v} = BUFFER_LOAD_DWORD_OFFEN " + address + ", 0, implicit $exec",
		"{v2} = BUFFER_LOAD_DWORDX2_OFFEN " + address + ", 0, implicit $exec",
		"BUFFER_STORE_DWORD_OFFEN {v}, " + address + ", 0, implicit $exec",
		"{v} = DS_READ_B32" + suffix + " {v}, 0, 0, " + implicit,
		"DS_WRITE_B32" + suffix + " $vgpr20, {v}, 0, 0, " + implicit,
		"{s} = S_LOAD_DWORD_IMM $sgpr20_sgpr21, 0, 0",
		"{v} = V_XOR_B32_e32 {s}, {v}, implicit $exec",
		"$vgpr21 = V_NOT_B32_e32 {v}, implicit $exec",
	}
	if basic {
		return lines
	}
	if t.Has(feature.GFX1250Insts) {
		return append(lines, "$exec_lo = S_MOV_B32 {s}", "{s} = S_MOV_B32 0", "{s} = S_LOAD_DWORD_IMM {s2}, 0, 0",
			"{v} = GLOBAL_LOAD_DWORD_SADDR {s2}, {v}, 0, 0, implicit $exec", "GLOBAL_STORE_DWORD {v2}, {v}, 0, 0, implicit $exec",
			"{v} = FLAT_LOAD_DWORD {v2}, 0, 0, implicit $exec, implicit $flat_scr", "GLOBAL_INV 0, implicit $exec",
			"GLOBAL_PREFETCH_B8 {v2}, 0, 0, implicit $exec", "{v} = V_RCP_F32_e32 {v}, implicit $mode, implicit $exec")
	}
	lines = append(lines,
		"$vgpr1 = BUFFER_ATOMIC_ADD_OFFEN_RTN $vgpr1, $vgpr20, $sgpr20_sgpr21_sgpr22_sgpr23, 0, 0, 1, implicit $exec",
		"$exec_lo = S_MOV_B32 {s}",
		"{v} = V_RCP_F32_e32 {v}, implicit $mode, implicit $exec",
		"EXP 0, {v}, {v}, {v}, {v}, 0, 0, 15, implicit $exec", "EXP 12, {v}, {v}, {v}, {v}, 0, 0, 15, implicit $exec")
	for _, more := range []struct {
		first, last int
		line        string
	}{
		{6, 10, "{s2} = S_MEMTIME"},
		{6, 9, "DS_WRITE_B32 {v}, {v}, 0, 1, implicit $m0, implicit $exec"},
		{7, 12, "{v} = FLAT_LOAD_DWORD {v2}, 0, 0, implicit $exec, implicit $flat_scr"},
		{7, 12, "FLAT_STORE_DWORD {v2}, {v}, 0, 0, implicit $exec, implicit $flat_scr"},
		{9, 12, "$vgpr1 = GLOBAL_LOAD_SHORT_D16 {v2}, 0, 0, $vgpr1, implicit $exec"},
		{9, 12, "$vgpr1 = GLOBAL_LOAD_SHORT_D16_HI {v2}, 0, 0, $vgpr1, implicit $exec"},
		{11, 12, "{s} = S_SENDMSG_RTN_B32 128"},
		{11, 11, "{v} = LDS_PARAM_LOAD 0, 0, 15, implicit $m0, implicit $exec"},
		{11, 11, "{v} = IMAGE_SAMPLE_V1_V1_gfx11 {v}, {s8}, {s4}, 1, 0, 0, 0, 0, 0, 0, 0, 0, implicit $exec :: (load (s32))"},
		{12, 12, "{v} = IMAGE_SAMPLE_V1_V1_gfx12 {v}, {s8}, {s4}, 1, 0, 0, 0, 0, 0, 0, 0, 0, implicit $exec :: (load (s32))"},
		{12, 12, "{v2} = V_FRACT_F64_e32 {v2}, implicit $mode, implicit $exec"},
	} {
		if t.Generation() >= more.first && t.Generation() <= more.last {
			lines = append(lines, more.line)
		}
	}
	return lines
}

func forTargets(t *testing.T, test func(*testing.T, *amdgpu.Target)) {
	for _, processor := range []string{"gfx600", "gfx803", "gfx900", "gfx1030", "gfx1100", "gfx1201", "gfx1250"} {
		t.Run(processor, func(t *testing.T) { test(t, amdgputest.Target(t, processor)) })
	}
}

func errorsOf(f *amdgpu.Function, profile diag.Profile) []diag.Finding {
	return hazardtest.Errors(waitcnt.Check(f, waitcnt.Options{Profile: profile}))
}

// someWaits are templates for waits of random strictness.
func someWaits(t *amdgpu.Target) []string {
	if t.Generation() >= 12 {
		return []string{"S_WAIT_LOADCNT {n}", "S_WAIT_DSCNT {n}", "S_WAIT_KMCNT {n}", "S_WAIT_LOADCNT_DSCNT {n}"}
	}
	var lines []string
	fields := t.Waitcnt()
	for n := range 3 {
		lines = append(lines, fmt.Sprint("S_WAITCNT ", fields.VM.Set(fields.None(), n)), fmt.Sprint("S_WAITCNT ", fields.LGKM.Set(fields.None(), n)))
	}
	return lines
}

// A flight is a load on one path, as the manuals describe it.
type flight struct {
	result  amdgpu.Reg
	unit    byte // the first letter of its opcode
	younger int
}

// enumerate follows every path that passes no block more than thrice, and notes where a load is first disregarded.
func enumerate(f *amdgpu.Function, block int, flights []flight, visits []int, faults map[diag.Pos]bool) {
	if visits[block] == 3 {
		return
	}
	visits[block]++
	defer func() { visits[block]-- }()
	flights = slices.Clone(flights)
	for _, in := range f.Blocks[block].Insts {
		flights = fly(f.Target, &in, flights, faults)
		if target, ok := in.BranchTarget(); ok {
			enumerate(f, int(target), flights, visits, faults)
		}
	}
	if block+1 < len(f.Blocks) {
		enumerate(f, block+1, flights, visits, faults)
	}
}

func fly(t *amdgpu.Target, in *amdgpu.Inst, flights []flight, faults map[diag.Pos]bool) []flight {
	unit, wait := in.Op.String()[0], counter.Of(t, in)
	counters := map[byte]counter.Counter{'B': counter.Load, 'D': counter.DS, 'S': counter.Scalar.On(t)}
	flights = slices.DeleteFunc(flights, func(l flight) bool {
		inOrder := l.unit == unit && (unit == 'D' || unit == 'B' && t.Generation() < 12)
		if slices.ContainsFunc(in.AppendUses(nil, t), l.result.Overlaps) ||
			!inOrder && slices.ContainsFunc(in.AppendDefs(nil, t), l.result.Overlaps) {
			faults[in.Pos] = true
			return true
		}
		return wait.Get(counters[l.unit]) <= l.younger
	})
	for i := range flights {
		if flights[i].unit == unit && (unit == 'D' || unit == 'B' && (in.Desc().MayLoad() || t.Generation() < 10)) {
			flights[i].younger++
		}
	}
	if in.Desc().MayLoad() {
		flights = append(flights, flight{result: in.Args[0].Reg(), unit: unit})
	}
	return flights
}

func TestSolverAgreesWithEnumerationOfPaths(t *testing.T) {
	forTargets(t, func(t *testing.T, target *amdgpu.Target) {
		if target.Generation() == 6 || target.Has(feature.WaitXcnt) {
			t.Skip("the enumeration does not know that stores hold their data")
		}
		text := hazardtest.Programs(target, append(templates(target, true), someWaits(target)...), 300, 6)
		for _, f := range hazardtest.Read(t, target, text) {
			faults, reported := map[diag.Pos]bool{}, map[diag.Pos]bool{}
			enumerate(f, 0, nil, make([]int, len(f.Blocks)), faults)
			for _, finding := range errorsOf(f, diag.Default) {
				require.True(t, faults[finding.At.Pos], "false alarm at %d in %s", finding.At.Pos, hazardtest.Text{Function: f})
				reported[finding.At.Pos] = true
			}
			// One error stands for those that its cure covers, so ask about each instruction alone.
			require.Equal(t, len(faults) > 0, len(reported) > 0, "%s", hazardtest.Text{Function: f})
			for pos := range faults {
				others := func(_ *diag.Rule, other diag.Pos) bool { return other != pos }
				require.NotEmpty(t, waitcnt.Check(f, waitcnt.Options{Skip: others}), "missed %d in %s", pos, hazardtest.Text{Function: f})
			}
		}
	})
}

func TestRepairIsCompleteAndMinimal(t *testing.T) {
	forTargets(t, func(t *testing.T, target *amdgpu.Target) {
		lines := append(templates(target, false), someWaits(target)...)
		if target.Generation() == 12 {
			lines = append(lines, "S_SETREG_IMM32_B32 2, 2074, implicit-def $mode, implicit $mode")
		}
		for i, f := range hazardtest.Read(t, target, hazardtest.Programs(target, lines, 300, 7)) {
			opts := waitcnt.Options{Profile: diag.Profile(i % 3), SparesDisputed: true}
			if i%5 == 0 {
				f.Kind, f.IsSSA = amdgpu.Callable, false
				last := f.Blocks[len(f.Blocks)-1].Insts
				last[len(last)-1].Op, last[len(last)-1].Args = op.SI_RETURN, nil
			}
			waitcnt.Repair(f, opts)
			require.Empty(t, errorsOf(f, opts.Profile), "%s", hazardtest.Text{Function: f})
			require.Zero(t, waitcnt.Repair(f, opts))
			for _, weaker := range hazardtest.Weakenings(f) {
				require.NotEmpty(t, errorsOf(weaker, opts.Profile), "%s\n\nwould do for%s", hazardtest.Text{Function: weaker}, hazardtest.Text{Function: f})
			}
		}
	})
}

func TestLLCsWaitsAreEnoughAndNoFewer(t *testing.T) {
	forTargets(t, func(t *testing.T, target *amdgpu.Target) {
		text := hazardtest.Programs(target, templates(target, false), 300, 6)
		theirs := hazardtest.AfterLLC(t, target, text, "-run-pass=si-insert-waitcnts")
		ours := hazardtest.Read(t, target, text)
		for i, f := range theirs {
			require.Empty(t, errorsOf(f, diag.LLVM22), "%s", hazardtest.Text{Function: f})
			waitcnt.Repair(ours[i], waitcnt.Options{Profile: diag.LLVM22})
		}
		t.Logf("%d waits, against llc's %d", hazardtest.CountWaits(ours...), hazardtest.CountWaits(theirs...))
		require.LessOrEqual(t, hazardtest.CountWaits(ours...), hazardtest.CountWaits(theirs...))
	})
}

func TestLLCsExpertModeWaitsAreEnough(t *testing.T) {
	target := amdgputest.Target(t, "gfx1201")
	// Memory operations of one kind at a time: llc takes a wait for one counter to cover the sources of all others.
	for _, kind := range []string{"DS_", "= BUFFER_"} {
		lines := slices.DeleteFunc(templates(target, false), func(line string) bool {
			return !strings.Contains(line, kind) && !strings.Contains(line, "= V_")
		})
		text := hazardtest.Programs(target, lines, 150, 6)
		for _, f := range hazardtest.AfterLLC(t, target, text, "-run-pass=si-insert-waitcnts", "-amdgpu-expert-scheduling-mode") {
			require.Empty(t, errorsOf(f, diag.LLVM22), "%s", hazardtest.Text{Function: f})
		}
	}
}

func TestSurplusNotesCanAllBeFollowed(t *testing.T) {
	forTargets(t, func(t *testing.T, target *amdgpu.Target) {
		notes := 0
		text := hazardtest.Programs(target, append(templates(target, false), someWaits(target)...), 200, 6)
		for _, f := range hazardtest.Read(t, target, text) {
			waitcnt.Repair(f, waitcnt.Options{Profile: diag.Strict})
			_, surplus := waitcnt.Surplus(numbered(f), waitcnt.Options{})
			for _, note := range surplus {
				follow(t, f, note)
				notes++
			}
			require.Empty(t, errorsOf(f, diag.Strict), "%s", hazardtest.Text{Function: f})
		}
		require.Greater(t, notes, 100)
	})
}

// numbered gives each instruction a position of its own.
func numbered(f *amdgpu.Function) *amdgpu.Function {
	var pos diag.Pos
	for _, b := range f.Blocks {
		for i := range b.Insts {
			pos++
			b.Insts[i].Pos = pos
		}
	}
	return f
}

// follow edits a function as a note's cure says.
func follow(t *testing.T, f *amdgpu.Function, note diag.Finding) {
	var replacement []amdgpu.Inst
	if _, quoted, found := strings.Cut(note.Cure, "`"); found {
		replacement = read(t, f.Target.String(), strings.TrimSuffix(quoted, "`")).Functions[0].Blocks[0].Insts
		replacement[0].Pos = 0
	}
	for _, b := range f.Blocks {
		if i := slices.IndexFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Pos == note.At.Pos }); i >= 0 {
			b.Insts = slices.Replace(b.Insts, i, i+1, replacement...)
		}
	}
}
