package hazard

import (
	"cmp"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// mostRetrials bounds the search for notes that do no harm. Past it, a function gets none.
const mostRetrials = 8

// surplus notes the waits that are longer than any rule needs. Each engine knows only its own rules, while a wait of one
// kind often serves another. So the notes are followed on trial, and those that cause a finding are withdrawn.
func surplus(p *flow.Prepared, opts pass.Options) (*amdgpu.Function, []pass.Finding) {
	numbered, originals := withNumbers(p)
	trial := opts
	trial.Skip = func(rule *diag.Rule, in *amdgpu.Inst) bool { return opts.Skips(rule, originals[in.Pos]) }
	trimmed, notes := harmlessNotes(numbered, trial)
	for i := range notes {
		notes[i].Inst = originals[notes[i].At.Pos]
		notes[i].At.Pos = notes[i].Inst.Pos
	}
	for _, b := range trimmed.Blocks {
		for i := range b.Insts {
			b.Insts[i].Pos = originals[b.Insts[i].Pos].Pos
		}
	}
	return trimmed, notes
}

// withNumbers returns a copy whose instructions carry their number in the layout as their position, and by that number
// the originals. Each trial makes new instructions, which can be known only so.
func withNumbers(p *flow.Prepared) (*flow.Prepared, []*amdgpu.Inst) {
	numbered, originals := p.Function.Clone(), []*amdgpu.Inst{nil}
	for block, b := range numbered.Blocks {
		for i := range b.Insts {
			b.Insts[i].Pos, originals = diag.Pos(len(originals)), append(originals, &p.Function.Blocks[block].Insts[i])
		}
	}
	return &flow.Prepared{Graph: p.Graph, Function: numbered}, originals
}

// harmlessNotes does the work of surplus on a function whose positions are distinct and in order.
func harmlessNotes(p *flow.Prepared, opts pass.Options) (*amdgpu.Function, []pass.Finding) {
	withdrawn, trial := map[diag.Pos]bool{}, opts
	trial.Skip = func(rule *diag.Rule, in *amdgpu.Inst) bool { return withdrawn[in.Pos] || opts.Skips(rule, in) }
	everyRule := pass.Options{Profile: opts.Profile}
	known := sync.OnceValue(func() map[complaint]pass.Finding { return complaints(p, everyRule) })
	for range mostRetrials {
		trimmed, notes := trim(p, trial)
		if len(notes) == 0 {
			break
		}
		caused := newComplaints(complaints(trimmed, everyRule), known())
		if len(caused) == 0 {
			return trimmed.Function, notes
		}
		for _, finding := range caused {
			for _, note := range suspects(notes, func(note pass.Finding) diag.Pos { return note.At.Pos }, finding) {
				withdrawn[note.At.Pos] = true
			}
		}
	}
	return p.Function, nil
}

// trim returns the notes of all engines, sorted, and the function with them followed.
func trim(p *flow.Prepared, opts pass.Options) (trimmed *flow.Prepared, notes []pass.Finding) {
	for _, e := range engines() {
		if e.Surplus == nil {
			continue
		}
		if f, more := e.Surplus(p, opts); len(more) > 0 {
			p, notes = flow.Prepare(f), append(notes, more...)
		}
	}
	slices.SortStableFunc(notes, func(a, b pass.Finding) int { return cmp.Compare(a.At.Pos, b.At.Pos) })
	return p, notes
}

// A complaint tells findings apart by their cures too, so that a hazard which has grown counts as another.
type complaint struct {
	rule *diag.Rule
	pos  diag.Pos
	cure string
}

// complaints asks the user's profile as well as the strictest, where one finding can stand for those that follow.
func complaints(p *flow.Prepared, opts pass.Options) map[complaint]pass.Finding {
	findings := lo.FlatMap(lo.Uniq([]diag.Profile{diag.Strict, opts.Profile}), func(profile diag.Profile, _ int) []pass.Finding {
		return checkMembers(p, pass.Options{Profile: profile, Skip: opts.Skip})
	})
	return lo.KeyBy(findings, func(f pass.Finding) complaint { return complaint{f.Rule, f.At.Pos, f.Cure} })
}

func newComplaints(now, known map[complaint]pass.Finding) map[complaint]pass.Finding {
	return lo.OmitBy(now, func(c complaint, _ pass.Finding) bool { return lo.HasKey(known, c) })
}

// suspects returns those of some sorted notes that lie between the places of a finding or, failing that, next to them.
func suspects[Note any](notes []Note, place func(Note) diag.Pos, finding pass.Finding) []Note {
	first, last := finding.At.Pos, finding.At.Pos
	for _, label := range finding.Related {
		first, last = min(first, label.Pos), max(last, label.Pos)
	}
	index := func(pos diag.Pos) int {
		i, _ := slices.BinarySearchFunc(notes, pos, func(note Note, pos diag.Pos) int { return cmp.Compare(place(note), pos) })
		return i
	}
	start, end := index(first), index(last+1)
	if start == end {
		return lo.Slice(notes, start-1, end+1)
	}
	return notes[start:end]
}
