package main

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// A sieve decides which findings of one function the user has turned off.
type sieve struct {
	*checker
	function string
	source   diag.Locator
	accepted map[breach]bool // what the baseline has answered, since asking uses an entry up
}

type breach struct {
	rule *diag.Rule
	pos  diag.Pos
}

func (c *checker) newSieve(f *amdgpu.Function, source diag.Locator) *sieve {
	return &sieve{checker: c, function: f.Name, source: source}
}

// sift returns the findings that remain, and how many it dropped.
func (s *sieve) sift(findings []diag.Finding) (kept []diag.Finding, dropped int) {
	kept = slices.DeleteFunc(findings, func(f diag.Finding) bool { return s.drops(f.Rule, f.At.Pos) })
	return kept, len(findings) - len(kept)
}

func (s *sieve) drops(rule *diag.Rule, pos diag.Pos) bool {
	if anyMatches(s.disabled, rule) {
		return true
	}
	accepted, isKnown := s.accepted[breach{rule, pos}]
	if isKnown {
		return accepted
	}
	location := s.source.Locate(pos)
	if isIgnored(rule, location) {
		return true
	}
	if s.baseline == nil {
		return false
	}
	if s.accepted == nil {
		s.accepted = map[breach]bool{}
	}
	accepted = s.baseline.Accepts(rule, s.function, location)
	s.accepted[breach{rule, pos}] = accepted
	return accepted
}

const ignoreComment = "siren:ignore"

// ignoredBy returns the rules that a line's comment turns off: `; siren:ignore RULE, RULE -- the reason`.
func ignoredBy(line string) []rulePattern {
	_, list, found := strings.Cut(line, ignoreComment)
	if !found {
		return nil
	}
	list, _, _ = strings.Cut(list, " --")
	words := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
	return lo.Map(words, func(word string, _ int) rulePattern { return rulePattern(word) })
}

// isIgnored reports whether a comment turns a rule off at a place, or at a macro call that led there.
// The comment stands on that line, or alone on a line above.
func isIgnored(rule *diag.Rule, l diag.Location) bool {
	for line := range strings.Lines(l.TextAbove) {
		if isComment := strings.IndexAny(strings.TrimSpace(line), ";/#") == 0; isComment && anyMatches(ignoredBy(line), rule) {
			return true
		}
	}
	return anyMatches(ignoredBy(l.Text), rule) ||
		slices.ContainsFunc(l.Expansions, func(call diag.Location) bool { return isIgnored(rule, call) })
}
