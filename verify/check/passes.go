package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/check/internal/ignore"
	"github.com/siren/siren/verify/kernel"
	"github.com/siren/siren/verify/race"
)

// passes is the one list of all checks. They repair in this order: hazards last, since each added instruction is a wait state.
func passes() []pass.Pass {
	return []pass.Pass{
		verify.Pass(),
		kernel.Pass(),
		race.Pass(),
		hazard.Pass(),
	}
}

// isSpared reports whether a pass need not run, since it is a costly one and all its rules are turned off.
// The others run all the same, so that the summary can say how much is suppressed.
func (c *checker) isSpared(p pass.Pass, _ int) bool {
	return lo.EveryBy(p.Rules(), func(rule *diag.Rule) bool {
		return c.disabled[rule.ID] && (ignore.Pattern("race").Matches(rule) || ignore.Pattern("kernel").Matches(rule))
	})
}

// Rules returns rules, sorted by ID: all of them, or those that the patterns select. A pattern is an ID, a group such as
// waitcnt, or an ID without its group, and may have * for any text. It is an error if one selects nothing.
func Rules(patterns ...string) ([]*diag.Rule, error) {
	rules := allRules()
	if len(patterns) == 0 {
		return rules, nil
	}
	for _, pattern := range patterns {
		if err := checkPattern(ignore.Pattern(pattern), rules); err != nil {
			return nil, err
		}
	}
	return lo.Filter(rules, func(rule *diag.Rule, _ int) bool {
		return lo.SomeBy(patterns, func(pattern string) bool { return ignore.Pattern(pattern).Matches(rule) })
	}), nil
}

// RulesFor returns the rules in which an opcode takes part on a target, sorted by ID.
func RulesFor(t *amdgpu.Target, code op.Code) (rules []*diag.Rule) {
	for _, p := range passes() {
		if p.RulesFor != nil {
			rules = append(rules, p.RulesFor(t, code)...)
		}
	}
	return sortedRules(rules)
}

func allRules() []*diag.Rule {
	rules := append(encoding.Rules(), &unknownIgnoreRule, &unusedIgnoreRule, &targetRule, &unreadCodeRule, &staleDebugInfoRule)
	for _, p := range passes() {
		rules = append(rules, p.Rules()...)
	}
	return sortedRules(rules)
}

func sortedRules(rules []*diag.Rule) []*diag.Rule {
	slices.SortStableFunc(rules, func(a, b *diag.Rule) int { return cmp.Compare(a.ID, b.ID) })
	return lo.UniqBy(rules, func(rule *diag.Rule) string { return rule.ID })
}

func checkPattern(pattern ignore.Pattern, rules []*diag.Rule) error {
	if slices.ContainsFunc(rules, pattern.Matches) {
		return nil
	}
	return fmt.Errorf("unknown rule %q%s", pattern, diag.Suggest(string(pattern), ignore.Names(rules)))
}
