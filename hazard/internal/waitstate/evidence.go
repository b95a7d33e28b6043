package waitstate

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// The usual sources.
const (
	fromLLVM     = "LLVM 22's hazard recognizer, measured with llc"
	fromGuides   = "AMD's ISA guides"
	fromBoth     = fromGuides + "; " + fromLLVM
	fromMesa     = "Mesa's ACO"
	fromLaterFix = "LLVM after 22"
)

// evidence is what users are told about a row that differs from the rest of its rule.
type evidence struct {
	basis                    diag.Basis
	about, supports, against string
}

// documented is for what LLVM 22 does not pad, but a guide or a later LLVM asks for.
func (r row) documented(about, supports string) row {
	r.evidence = evidence{diag.Documented, about, supports, "LLVM 22 does not pad it"}
	return r
}

// llvmOnly is for what LLVM 22 pads, perhaps only by the way in which it matches operands.
func (r row) llvmOnly(about string) row {
	r.evidence = evidence{diag.LLVMOnly, about, fromLLVM, "the guides that were consulted do not ask for it"}
	return r
}

// suspected is for what has one weak source.
func (r row) suspected(about, supports string) row {
	r.evidence = evidence{diag.Suspected, about, supports, "LLVM 22 does not pad it, and no guide clearly asks for it"}
	return r
}

// disputed is for what LLVM 22 pads, and production code breaks.
func (r row) disputed(about, against string) row {
	r.evidence = evidence{diag.Disputed, about, fromLLVM, against}
	return r
}

// despite makes a suspicion disputed.
func (r row) despite(against string) row {
	r.basis, r.against = diag.DisputedSuspicion, against
	return r
}

// publicRows returns one row for all that share their evidence.
func (r *rule) publicRows() []diag.Row {
	groups := lo.PartitionBy(r.rows, func(r row) evidence { return r.evidence })
	return lo.Map(groups, func(rows []row, _ int) diag.Row {
		e, targets := rows[0].evidence, lo.Reduce(rows, func(all family, r row, _ int) family { return all | r.on }, 0)
		return diag.Row{
			Case: cmp.Or(e.about, lo.Ternary(len(groups) == 1, "every case", "every case that has no row of its own")), Targets: targets.String(),
			Basis: e.basis, For: cmp.Or(e.supports, r.source), Against: e.against,
		}
	})
}
