package baseline

import (
	"maps"

	"github.com/siren/siren/amdgpu/diag"
)

// IsOfFirstRelease reports whether the ledger names findings as the first release did.
func (b *Ledger) IsOfFirstRelease() bool { return b.revision == 0 }

// Knows reports whether a ledger that was read has entries for a function of some file.
func (b *Ledger) Knows(function string) bool { return b.functions[function] }

// AcceptsFormer is like [Ledger.Accepts] for the key that the first release gave a finding, which was in a macro's body.
func (b *Ledger) AcceptsFormer(rule, function, target string, l diag.Location) bool {
	return b.take(rule, function, target, l)
}

// addSuccessors lets the entries of the first release serve the rules that now report some of the same faults.
// Each gets entries of its own, since both rules may report one instruction.
func addSuccessors(counts map[Key]int) {
	successors := map[string]string{"verify/unresolved-flow": "waitcnt/unknown-index", "waitcnt/lds-load": "race/in-flight"}
	for key, count := range maps.Clone(counts) {
		if key.Rule = successors[key.Rule]; key.Rule != "" {
			counts[key] += count
		}
	}
}
