// Package ignore reads the comments that turn rules off: `; siren:ignore RULE, RULE -- the reason`.
package ignore

import (
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// Marker starts such a comment.
const Marker = "siren:ignore"

// A Pattern selects rules: by ID, by the ID without its group, by group, or with * for any text.
type Pattern string

// Matches reports whether the pattern selects a rule.
func (p Pattern) Matches(rule *diag.Rule) bool {
	group, name, _ := strings.Cut(rule.ID, "/")
	pattern := strings.TrimSuffix(strings.ToLower(string(p)), "/")
	return lo.SomeBy([]string{rule.ID, group, name}, func(candidate string) bool {
		matched, _ := path.Match(pattern, candidate)
		return matched
	})
}

// A Mention is one pattern in one comment.
type Mention struct {
	File    string
	Line    int
	Pattern Pattern
}

// Patterns returns what a line's comment turns off.
func Patterns(line string) []Pattern {
	_, list, _ := strings.Cut(line, Marker)
	for _, end := range []string{" --", "\t--", " */"} {
		list, _, _ = strings.Cut(list, end)
	}
	words := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
	return lo.Map(words, func(word string, _ int) Pattern { return Pattern(word) })
}

// Covering returns the mentions that turn a rule off at a place, or at a macro call that led there.
// Their comment stands on that line, or alone on a line above.
func Covering(rule *diag.Rule, l diag.Location) (mentions []Mention) {
	add := func(line string, number int) {
		for _, pattern := range Patterns(line) {
			if pattern.Matches(rule) {
				mentions = append(mentions, Mention{l.File, number, pattern})
			}
		}
	}
	if strings.Contains(l.TextAbove, Marker) {
		above := slices.Collect(strings.Lines(l.TextAbove))
		for i, line := range above {
			if isComment := strings.IndexAny(strings.TrimSpace(line), ";/#") == 0; isComment {
				add(line, l.Line-len(above)+i)
			}
		}
	}
	add(l.Text, l.Line)
	for _, call := range l.Expansions {
		mentions = append(mentions, Covering(rule, call)...)
	}
	return mentions
}

// Comments yields the comments of a text that have the marker, or what looks like a slip for it, with that as it is spelt.
func Comments(file, text string) iter.Seq2[diag.Location, string] {
	return func(yield func(diag.Location, string) bool) {
		if !strings.Contains(text, "iren") && !strings.Contains(text, "IREN") {
			return
		}
		marker := regexp.MustCompile(`(?i)[;/#].*?\b(siren(?::\w+|\s*[:_-]\s*(?:i[gn]\w*|disable)|\s*ignore\b))`)
		number := 0
		for line := range strings.Lines(text) {
			if number++; !strings.Contains(strings.ToLower(line), "siren") {
				continue
			}
			found := marker.FindStringSubmatchIndex(line)
			if exact := strings.Index(line, Marker+" "); exact >= 0 {
				found = []int{2: exact, exact + len(Marker)}
			}
			if found != nil &&
				!yield(diag.Location{File: file, Line: number, Column: found[2] + 1, Text: strings.TrimRight(line, "\r\n")}, line[found[2]:found[3]]) {
				return
			}
		}
	}
}

// Names yields the patterns without * that select some of the rules.
func Names(rules []*diag.Rule) iter.Seq[string] {
	return slices.Values(lo.FlatMap(rules, func(rule *diag.Rule, _ int) []string { return append(strings.Split(rule.ID, "/"), rule.ID) }))
}
