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

// worstOfEach keeps one finding for each breach.
func worstOfEach(findings []diag.Finding) []diag.Finding {
	slices.SortStableFunc(findings, func(a, b diag.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return lo.UniqBy(findings, func(f diag.Finding) breach { return breach{f.Rule, f.At.Pos} })
}

// checkCalls checks a function through the view that gives each call of a subroutine its own copy.
func checkCalls(f *amdgpu.Function, opts Options) []diag.Finding {
	if view := trace.Unfold(f); view != f {
		return worstOfEach(checkPaths(view, opts))
	}
	return checkPaths(f, opts)
}

// sparingFalsePaths keeps a repair from the instructions that are at fault only on paths that enter a subroutine by
// one call and return to another.
func (o Options) sparingFalsePaths(f *amdgpu.Function) Options {
	view := trace.Unfold(f)
	if view == f {
		return o
	}
	faulty := lo.SliceToMap(checkPaths(view, o), func(f diag.Finding) (diag.Pos, bool) { return f.At.Pos, true })
	sparing := o
	sparing.Skip = func(rule *diag.Rule, pos diag.Pos) bool { return !faulty[pos] || o.skips(rule, pos) }
	return sparing
}
