// Package waitstate finds and repairs the hazards that distance cures: a consumer must follow its producer
// by some number of wait states, on every path.
//
// The rules are tables in rules_*.go, written in the terms of class.go (kinds of instruction) and step.go (kinds of
// register and of access). A rulebook indexes them for one target, a window applies them at one point of the code,
// and a solver carries windows through a function.
package waitstate

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard/internal/trace"
)

// Options are those of package hazard.
type Options struct {
	Profile diag.Profile
	Skip    func(*diag.Rule, diag.Pos) bool
}

func (o Options) skips(r *diag.Rule, pos diag.Pos) bool { return o.Skip != nil && o.Skip(r, pos) }

// Rules returns the rules that this package checks.
func Rules() []*diag.Rule {
	var all []*diag.Rule
	for _, r := range rules().waits() {
		all = append(all, r.public)
	}
	return append(all, rules().surplus)
}

// Check returns the function's findings, in no particular order.
func Check(f *amdgpu.Function, opts Options) []diag.Finding {
	if familyOf(f.Target) == newer {
		return nil
	}
	s := newSolver(f, trace.NewGraph(f), newWindow(f.Target, opts.Profile))
	found := s.keep(append(s.solve(), s.clauseShortfalls(false)...), diag.SeverityWarning, opts)
	return s.report(found)
}

// keep drops the shortfalls that are skipped or less than severe.
func (s *solver) keep(found []shortfall, least diag.Severity, opts Options) []shortfall {
	return slices.DeleteFunc(found, func(short shortfall) bool {
		return s.severity(&short) < least || opts.skips(short.row.rule.public, s.inst(short.consumer.at).Pos)
	})
}
