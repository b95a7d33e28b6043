package check

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// cureShared cures the errors on paths from one function into the code of another, which the repair of neither sees.
// Such a path is checked in a copy, so each cure goes to the instruction with the same position.
func (c *checker) cureShared(functions []subject, withSharedCode func(index int) *amdgpu.Function) (edits int) {
	if ledger := c.ledger; ledger != nil { // whose entries the repair will ask for again
		c.ledger = c.Baseline.entries().Copy()
		defer func() { c.ledger = ledger }()
	}
	faults := map[diag.Pos][]pass.Finding{}
	for i, f := range functions {
		if !hasUnresolved(f.Function) {
			continue
		}
		if whole := withSharedCode(i); whole != nil && whole.NumInsts() > f.NumInsts() {
			f.Function = whole
			for _, fault := range (&sieve{checker: c, subject: f}).curable() {
				faults[fault.At.Pos] = append(faults[fault.At.Pos], fault)
			}
		}
	}
	for _, f := range lo.Ternary(len(faults) > 0, functions, nil) {
		var plan edit.Plan
		for block, b := range f.Blocks {
			for i := range b.Insts {
				for _, fault := range lo.UniqBy(faults[b.Insts[i].Pos], func(f pass.Finding) string { return f.Cure }) {
					plan.Insert(block, i, fault.Remedy(f.Function)...)
				}
			}
		}
		edits += plan.Len()
		plan.Apply(f.Function)
	}
	return edits
}

func hasUnresolved(f *amdgpu.Function) bool {
	for range flow.Unresolved(f) {
		return true
	}
	return false
}

// curable returns the errors that an insertion cures.
func (s *sieve) curable() []pass.Finding {
	prepared, opts := flow.Prepare(s.Function), s.passOptions()
	return lo.FlatMap(s.passes, func(p pass.Pass, _ int) []pass.Finding {
		found, _ := s.run(p, prepared, opts)
		return slices.DeleteFunc(found, func(f pass.Finding) bool { return f.Severity != diag.SeverityError || f.Remedy == nil })
	})
}
