package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/verify"
)

// allRules returns every rule, sorted by ID.
func allRules() []*diag.Rule {
	rules := slices.Concat(verify.Rules(), encoding.Rules(), hazard.Rules())
	slices.SortStableFunc(rules, func(a, b *diag.Rule) int { return strings.Compare(a.ID, b.ID) })
	return lo.UniqBy(rules, func(rule *diag.Rule) string { return rule.ID })
}

func ruleIDs() []string {
	return lo.Map(allRules(), func(rule *diag.Rule, _ int) string { return rule.ID })
}

// A rulePattern selects rules: by ID, by the ID without its group, by group, or with * for any text.
type rulePattern string

func (p rulePattern) matches(id string) bool {
	group, name, _ := strings.Cut(id, "/")
	pattern := strings.TrimSuffix(strings.ToLower(string(p)), "/")
	return lo.SomeBy([]string{id, group, name}, func(candidate string) bool {
		matched, _ := path.Match(pattern, candidate)
		return matched
	})
}

func parseRulePatterns(words []string) ([]rulePattern, error) {
	var patterns []rulePattern
	for _, word := range words {
		if ids := ruleIDs(); !slices.ContainsFunc(ids, rulePattern(word).matches) {
			return nil, fmt.Errorf("unknown rule %q%s", word, diag.Suggest(word, slices.Values(ids)))
		}
		patterns = append(patterns, rulePattern(word))
	}
	return patterns, nil
}

func anyMatches(patterns []rulePattern, rule *diag.Rule) bool {
	return slices.ContainsFunc(patterns, func(p rulePattern) bool { return p.matches(rule.ID) })
}
