package check

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// A lineage is a function and those before it in its unit. Only a baseline of the first release needs that:
// it went by symbols alone, so that what is one function now may have been several, or the end of another.
type lineage struct {
	previous *lineage
	done     chan struct{} // closed when the function has used its entries of the baseline
	name     string
	isEntry  bool // launched, and so a function in every release
}

func newLineages(count int) []lineage {
	lineages := make([]lineage, count)
	for i := range lineages {
		if lineages[i].done = make(chan struct{}); i > 0 {
			lineages[i].previous = &lineages[i-1]
		}
	}
	return lineages
}

// isKnown asks the baseline, which uses an entry up.
func (s *sieve) isKnown(rule *diag.Rule, l diag.Location) bool {
	var target string // the code objects of a binary are different code, and share their entries
	if s.isText {
		target = s.Target.String()
	}
	if !s.ledger.IsOfFirstRelease() {
		return s.ledger.Accepts(rule.ID, s.Name, target, l)
	}
	accepts := func(function string) bool { return s.ledger.AcceptsFormer(rule.ID, function, target, l) }
	return accepts(s.Name) || lo.SomeBy(s.findFormerNames(), accepts)
}

// findFormerNames returns the labels that the function has absorbed, and the functions that it may have been the end of.
// It waits for those, so that only the entries that they have left are taken.
func (s *sieve) findFormerNames() []string {
	const mostSplits = 16
	if s.formerNames != nil {
		return s.formerNames
	}
	names := lo.FilterMap(s.Blocks, func(b *amdgpu.Block, _ int) (string, bool) { return b.Label, b.Label != "" })
	for l, steps := s.lineage, 0; l != nil && !l.isEntry && l.previous != nil && steps < mostSplits; steps++ {
		l = l.previous
		<-l.done
		names = append(names, l.name)
	}
	s.formerNames = lo.Filter(names, func(name string, _ int) bool { return s.ledger.Knows(name) })
	return s.formerNames
}
