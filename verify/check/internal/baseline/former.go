package baseline

import (
	"slices"

	"github.com/siren/siren/amdgpu/diag"
)

// IsOfFirstRelease reports whether the ledger names findings as the first release did.
func (b *Ledger) IsOfFirstRelease() bool { return b.revision == 0 }

// Knows reports whether a ledger that was read has entries for a function of some file.
func (b *Ledger) Knows(function string) bool { return b.functions[function] }

// AcceptsFormer is like [Ledger.Accepts] for the key that the first release gave a finding:
// that was in the body of a macro, and had the rule of that time.
func (b *Ledger) AcceptsFormer(rule, function string, l diag.Location) bool {
	return slices.ContainsFunc(append([]string{rule}, formerRules(rule)...), func(id string) bool { return b.take(KeyOf(id, function, l)) })
}

// formerRules returns the other rules under which the first release reported what a rule reports now.
func formerRules(rule string) []string {
	switch rule {
	case "waitcnt/unknown-index":
		return []string{"verify/unresolved-flow"}
	}
	return nil
}
