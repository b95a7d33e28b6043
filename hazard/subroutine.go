package hazard

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard/internal/trace"
)

// A breach is a rule that an instruction breaks, for whichever caller.
type breach struct {
	rule *diag.Rule
	pos  diag.Pos
}

// checkUnfolded checks a function that has subroutines, through the view that gives each call its own copy.
func checkUnfolded(f, view *amdgpu.Function, opts Options) []diag.Finding {
	findings := checkPaths(view, Options{Profile: opts.Profile, Skip: opts.Skip})
	slices.SortStableFunc(findings, func(a, b diag.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	findings = lo.UniqBy(findings, func(f diag.Finding) breach { return breach{f.Rule, f.At.Pos} })
	if opts.Surplus { // a wait is surplus only if it is so for all callers together
		notes := lo.Filter(checkPaths(f, opts), func(f diag.Finding, _ int) bool { return f.Severity == diag.SeverityNote })
		findings = append(findings, notes...)
	}
	return findings
}

// sparingFalsePaths keeps a repair from the instructions that are at fault only on paths that enter a subroutine by
// one call and return to another.
func (o Options) sparingFalsePaths(f *amdgpu.Function) Options {
	view := trace.Unfold(f)
	if view == f {
		return o
	}
	faulty := lo.SliceToMap(checkUnfolded(f, view, o), func(f diag.Finding) (diag.Pos, bool) { return f.At.Pos, true })
	sparing := o
	sparing.Skip = func(rule *diag.Rule, pos diag.Pos) bool { return !faulty[pos] || o.skips(rule, pos) }
	return sparing
}
