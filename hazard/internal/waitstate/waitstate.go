// Package waitstate finds and repairs the hazards that distance cures: a consumer must follow its producer
// by some number of wait states, on every path.
//
// The rules are tables in rules_*.go, written in the terms of class.go (kinds of instruction) and step.go (kinds of
// register and of access). A rulebook indexes them for one target, a window applies them at one point of the code,
// and a solver carries windows through a function.
package waitstate

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// Pass returns the rules as a pass.
func Pass() pass.Pass {
	return pass.Pass{Rules: publicRules, RulesFor: rulesFor, Check: check, Repair: repair, Surplus: surplus}
}

func publicRules() []*diag.Rule {
	return append(lo.Map(rules().waits(), func(r *rule, _ int) *diag.Rule { return r.public }), rules().surplus)
}

func check(p *flow.Prepared, opts pass.Options) []pass.Finding {
	if familyOf(p.Function.Target) == newer {
		return nil
	}
	s := flow.Kept[solver](p)
	s.renew(p, engine.ForCheck(opts))
	return s.report(s.keep(append(s.solve(), s.clauseShortfalls(false)...), diag.SeverityNote))
}

// keep drops the shortfalls that are skipped or less than severe.
func (s *solver) keep(found []shortfall, least diag.Severity) []shortfall {
	return slices.DeleteFunc(found, func(short shortfall) bool {
		return s.severity(&short) < least || s.judge.Skips(short.row.rule.public, s.Inst(short.consumer.at))
	})
}
