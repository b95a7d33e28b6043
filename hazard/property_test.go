package hazard_test

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
	"github.com/siren/siren/hazard/internal/hazardtest"
	"github.com/siren/siren/hazard/internal/waitstate"
)

var waitStates = hazardtest.Engine(waitstate.Pass)

// forRandomPrograms runs a test on programs with branches and loops, whose instructions have distinct positions.
func forRandomPrograms(t *testing.T, count int, test func(*testing.T, *amdgpu.Function, diag.Profile)) {
	for _, processor := range []string{"gfx600", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950:xnack-"} {
		t.Run(processor, func(t *testing.T) {
			g := newGenerator(amdgputest.Target(t, processor), seed())
			for range count {
				f, pos := g.program(2+g.IntN(6), 4), diag.Pos(0)
				for _, b := range f.Blocks {
					for i := range b.Insts {
						pos++
						b.Insts[i].Pos = pos
					}
				}
				test(t, f, pick(g, []diag.Profile{diag.Default, diag.LLVM22, diag.Strict}))
			}
		})
	}
}

// waitStateErrors leaves out the counters, since random programs do not wait for their loads.
func waitStateErrors(f *amdgpu.Function, profile diag.Profile) []diag.Finding {
	return withSeverity(diag.SeverityError, waitStates.Check(f, pass.Options{Profile: profile}))
}

// missingOnEveryPath returns what each instruction lacks, by replaying every short path from every instruction.
func missingOnEveryPath(f *amdgpu.Function, profile diag.Profile) map[diag.Pos]int {
	const longestWait, mostBranches = 20, 7
	missing := map[diag.Pos]int{}
	var walk func(path []*amdgpu.Inst, block, index, branches int)
	walk = func(path []*amdgpu.Inst, block, index, branches int) {
		for len(path) <= longestWait+1 && branches <= mostBranches {
			if index == len(f.Blocks[block].Insts) {
				block, index = block+1, 0
				continue
			}
			in := &f.Blocks[block].Insts[index]
			path, index = append(path, in), index+1
			if target, ok := in.BranchTarget(); ok {
				branches++
				walk(slices.Clip(path), int(target), 0, branches)
			}
			if in.Op == op.S_BRANCH || in.Op == op.S_ENDPGM {
				break
			}
		}
		tracker := waitstate.NewTracker(f.Target, engine.ForCheck(pass.Options{Profile: profile}))
		for _, in := range path {
			if needs := tracker.Needs(in); needs > missing[in.Pos] {
				missing[in.Pos] = needs
			}
			tracker.Emit(in)
		}
	}
	for block, b := range f.Blocks {
		for index := range b.Insts {
			walk(nil, block, index, 0)
		}
	}
	return missing
}

func TestSolverAgreesWithEnumerationOfPaths(t *testing.T) {
	forRandomPrograms(t, 80, func(t *testing.T, f *amdgpu.Function, profile diag.Profile) {
		// The tracker cannot know how far LLVM would look back in a clause.
		if profile == diag.LLVM22 && f.Target.XNACK() == amdgpu.Any {
			profile = diag.Default
		}
		got := map[diag.Pos]int{}
		for _, b := range f.Blocks {
			for _, in := range b.Insts {
				// One cause gives one finding, so ask about each consumer alone.
				others := func(_ *diag.Rule, other *amdgpu.Inst) bool { return other.Pos != in.Pos }
				findings := waitStates.Check(f, pass.Options{Profile: profile, Skip: others})
				for _, finding := range withSeverity(diag.SeverityError, findings) {
					got[in.Pos] = lo.SumBy(finding.Insert, statesOfText)
				}
			}
		}
		require.Equal(t, missingOnEveryPath(f, profile), got, "%s\n%s", profile, dump{f})
		require.Equal(t, len(got) == 0, len(waitStateErrors(f, profile)) == 0)
	})
}

func TestRepairIsCompleteAndMinimal(t *testing.T) {
	forRandomPrograms(t, 500, func(t *testing.T, f *amdgpu.Function, profile diag.Profile) {
		for _, b := range f.Blocks {
			b.Insts = slices.DeleteFunc(b.Insts, isNop)
		}
		opts := pass.Options{Profile: profile, SparesDisputed: true}
		waitStates.Repair(f, opts)
		require.Empty(t, waitStateErrors(f, profile), "%s\n%s", profile, dump{f})
		require.Zero(t, waitStates.Repair(f, opts), "a second repair")
		for at := range nops(f) {
			require.NotEmpty(t, waitStateErrors(shortened(f, at, 1), profile), "%s: %v is too long\n%s", profile, at, dump{f})
		}
	})
}

func TestSurplusNotesCanAllBeFollowed(t *testing.T) {
	forRandomPrograms(t, 300, func(t *testing.T, f *amdgpu.Function, _ diag.Profile) {
		waitStates.Repair(f, pass.Options{Profile: diag.Strict})
		pos := diag.Pos(1000)
		for _, in := range nops(f) {
			pos++
			in.Pos = pos
			in.SetArg(arg.SImm16, amdgpu.Imm(max(int64(statesOf(*in)-1), int64(pos%8))))
		}
		before, opts := dump{f.Clone()}, pass.Options{Profile: diag.Strict}
		notes := waitStates.Surplus(f, opts)
		for _, note := range notes {
			require.Equal(t, diag.SeverityNote, note.Severity)
			for at, in := range nops(f) {
				if in.Pos == note.At.Pos {
					f = shortened(f, at, statesOf(*in)-statesOfText(note.Cure))
					break
				}
			}
		}
		notes = waitStates.Surplus(f, opts)
		require.Empty(t, append(notes, waitStates.Check(f, opts)...), "%s\n%s", before, dump{f})
	})
}
