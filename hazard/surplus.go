package hazard

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard/internal/rdna"
	"github.com/siren/siren/hazard/internal/waitstate"
	"github.com/siren/siren/hazard/waitcnt"
)

// mostRetrials bounds the search for notes that do no harm. Past it, a function gets none.
const mostRetrials = 8

// surplus notes the waits that are longer than any rule needs. Each pass knows only its own rules, while a wait of one
// kind often serves another. So the notes are followed on trial, and those that cause a finding are withdrawn.
func surplus(f *amdgpu.Function, opts Options) []diag.Finding {
	withdrawn := map[diag.Pos]bool{}
	trial := opts.forPass()
	trial.Skip = func(rule *diag.Rule, pos diag.Pos) bool { return withdrawn[pos] || opts.skips(rule, pos) }
	var known map[complaint]diag.Finding
	for range mostRetrials {
		trimmed, notes := trim(f, trial)
		if len(notes) == 0 {
			break
		}
		if known == nil {
			known = complaints(f, opts.Profile)
		}
		caused := lo.OmitBy(complaints(trimmed, opts.Profile), func(c complaint, _ diag.Finding) bool { return lo.HasKey(known, c) })
		if len(caused) == 0 {
			return notes
		}
		for _, finding := range caused {
			for _, note := range suspects(notes, finding) {
				withdrawn[note.At.Pos] = true
			}
		}
	}
	return nil
}

// trim returns the notes of all passes, sorted, and the function with them followed.
func trim(f *amdgpu.Function, opts waitcnt.Options) (*amdgpu.Function, []diag.Finding) {
	f, counts := waitcnt.Surplus(f, opts)
	f, fields := rdna.Surplus(f, rdna.Options(opts))
	f, nops := waitstate.Surplus(f, waitstate.Options(opts))
	notes := slices.Concat(counts, fields, nops)
	slices.SortStableFunc(notes, func(a, b diag.Finding) int { return cmp.Compare(a.At.Pos, b.At.Pos) })
	return f, notes
}

// A complaint tells findings apart by their words too, so that a hazard which has grown counts as another.
type complaint struct {
	breach
	message string
}

// complaints asks the user's profile as well as the strictest, where one finding can stand for those that follow.
func complaints(f *amdgpu.Function, profile diag.Profile) map[complaint]diag.Finding {
	findings := lo.FlatMap(lo.Uniq([]diag.Profile{diag.Strict, profile}), func(p diag.Profile, _ int) []diag.Finding {
		return checkMembers(f, Options{Profile: p})
	})
	return lo.KeyBy(findings, func(f diag.Finding) complaint { return complaint{breach{f.Rule, f.At.Pos}, f.Message} })
}

// suspects returns the notes that lie between the places of a finding or, failing that, next to them.
func suspects(notes []diag.Finding, finding diag.Finding) []diag.Finding {
	first, last := finding.At.Pos, finding.At.Pos
	for _, label := range finding.Related {
		first, last = min(first, label.Pos), max(last, label.Pos)
	}
	index := func(pos diag.Pos) int {
		i, _ := slices.BinarySearchFunc(notes, pos, func(note diag.Finding, pos diag.Pos) int { return cmp.Compare(note.At.Pos, pos) })
		return i
	}
	start, end := index(first), index(last+1)
	if start == end {
		return lo.Slice(notes, start-1, end+1)
	}
	return notes[start:end]
}
