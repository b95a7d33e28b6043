package report

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// examplesPerPattern is as many as it takes to see what they have in common.
const examplesPerPattern = 3

// A patternKey says which findings are alike, and so likely to have one cause.
type patternKey struct {
	Rule     string `json:"rule"`
	Producer string `json:"producer"`
	Consumer string `json:"consumer"`
}

type pattern struct {
	patternKey
	Count int `json:"count"`

	bySeverity severities
	byPlace    map[place]int
	examples   []Finding // the gravest first
}

func (p *pattern) gravest() diag.Severity { return p.examples[0].Severity }

// patterns collects the patterns of a run.
type patterns struct {
	byKey map[patternKey]*pattern
	found []*pattern // in the order of their first findings
}

func (ps *patterns) add(f *Finding) {
	key := patternKey{f.Rule.ID, lo.FirstOrEmpty(f.Related).Mnemonic, f.At.Mnemonic}
	p := ps.byKey[key]
	if p == nil {
		if ps.byKey == nil {
			ps.byKey = map[patternKey]*pattern{}
		}
		p = &pattern{patternKey: key, byPlace: map[place]int{}}
		ps.byKey[key], ps.found = p, append(ps.found, p)
	}
	p.consider(f)
	p.Count++
	p.bySeverity[f.Severity]++
	p.byPlace[f.place()]++
}

// consider keeps a finding as an example if it is graver than one, or as grave and from a function that has none yet.
func (p *pattern) consider(f *Finding) {
	rank := lo.CountBy(p.examples, func(example Finding) bool { return example.Severity >= f.Severity })
	if rank < examplesPerPattern {
		p.examples = lo.Slice(slices.Insert(p.examples, rank, *f), 0, examplesPerPattern)
		return
	}
	for i := rank - 1; i > 0 && p.examples[i].Severity == f.Severity && p.byPlace[f.place()] == 0; i-- {
		if p.examples[i].place() == p.examples[i-1].place() {
			p.examples = append(slices.Delete(p.examples, i, i+1), *f)
			return
		}
	}
}

// sorted returns the gravest patterns first, and of those the commonest.
// What concerns an input as a whole leads, since it may explain the rest.
func (ps *patterns) sorted() []*pattern {
	sorted := append([]*pattern{}, ps.found...)
	slices.SortStableFunc(sorted, func(a, b *pattern) int {
		return cmp.Or(cmp.Compare(b.gravest(), a.gravest()), min(len(a.Consumer), 1)-min(len(b.Consumer), 1),
			b.bySeverity[b.gravest()]-a.bySeverity[a.gravest()])
	})
	return sorted
}

// inTurns reorders sorted patterns so that each rule has its first before any has its second.
// Cutting that list short thus hides no rule behind another that is very common.
func inTurns(sorted []*pattern) []*pattern {
	type standing struct {
		rule     string
		severity diag.Severity
	}
	taken, turn := map[standing]int{}, map[*pattern]int{}
	for _, p := range sorted {
		turn[p] = taken[standing{p.Rule, p.gravest()}]
		taken[standing{p.Rule, p.gravest()}]++
	}
	return slices.SortedStableFunc(slices.Values(sorted), func(a, b *pattern) int { return turn[a] - turn[b] })
}
