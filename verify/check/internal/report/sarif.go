package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check/internal/baseline"
	"github.com/siren/siren/verify/internal/source"
)

// GitHub's limits. It refuses a whole log that has more results or locations.
const (
	mostResults        = 25_000
	mostRelated        = 100 // it takes 1,000, and shows this many
	longestDescription = 1024
)

const sarifOpening = `{
  "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
  "version": "2.1.0",
  "runs": [
    {
      "results": [`

// NewSARIF returns a report that is printed as a SARIF 2.1.0 log from the given version of siren.
// It lists all the rules, so that the list does not depend on what is found.
func NewSARIF(w io.Writer, limit int, version string, rules []*diag.Rule) *Report {
	r := newReport(w, cmp.Or(limit, mostResults))
	r.format = &sarifFormat{version, rules, jsonArray{out: r.out, opening: sarifOpening, indent: "    "}, map[baseline.Key]int{}}
	return r
}

type sarifFormat struct {
	version string
	rules   []*diag.Rule
	results jsonArray
	seen    map[baseline.Key]int
}

func (s *sarifFormat) finding(f *Finding) {
	result := toSARIFResult(f)
	if i := slices.IndexFunc(s.rules, func(rule *diag.Rule) bool { return rule.ID == f.Rule.ID }); i >= 0 {
		result.RuleIndex = &i
	}
	// A finding is known as in a baseline, so that it stays the same alert when lines move.
	key := baseline.KeyOf(f.Rule.ID, f.Function, f.At.Location)
	s.seen[key]++
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", key))
	result.Fingerprints.LineHash = fmt.Sprintf("%x:%d", digest[:8], s.seen[key])
	appendElement(&s.results, result)
}

func (s *sarifFormat) end(e *ending) error {
	notifications := lo.Map(e.unreadable, toSARIFNotification)
	if e.omitted > 0 {
		text := diag.Counted(e.omitted, "more finding") + " left out, the least grave; the JSON report has all"
		notifications = append(notifications, sarifResult{Level: "warning", Message: message(text)})
	}
	for _, remark := range e.remarks() {
		notifications = append(notifications, sarifResult{Level: "note", Message: message(remark)})
	}
	run := sarifRun{ColumnKind: "unicodeCodePoints", Invocations: []sarifInvocation{{len(e.unreadable) == 0, notifications}}}
	run.Tool.Driver = sarifDriver{"siren", s.version, "https://github.com/siren/siren", lo.Map(s.rules, toSARIFRule)}
	return endObject(&s.results, run, "  ]\n}\n")
}

func toSARIFRule(rule *diag.Rule, _ int) sarifRule {
	description := rule.Why + " Targets: " + rule.Targets + "."
	help := description + " Source: " + rule.Source + ". `siren explain " + rule.ID + "` says more."
	r := sarifRule{
		ID: rule.ID, Name: lo.PascalCase(rule.ID), Help: sarifText{help},
		ShortDescription: sarifText{lo.Ellipsis(rule.Why, longestDescription)},
		FullDescription:  sarifText{lo.Ellipsis(description, longestDescription)},
	}
	group, _, _ := strings.Cut(rule.ID, "/")
	r.Properties.Tags = []string{"correctness", group}
	return r
}

// message escapes what SARIF would take for a link: register tuples are full of brackets.
func message(text string) sarifText {
	for _, special := range [...]string{`\`, "[", "]"} {
		text = strings.ReplaceAll(text, special, `\`+special)
	}
	return sarifText{text}
}

func toSARIFResult(f *Finding) sarifResult {
	result := sarifResult{
		RuleID:    f.Rule.ID,
		Level:     lo.Ternary(f.Severity == diag.SeverityUnchecked, "error", f.Severity.String()),
		Message:   message(strings.Join(lo.Compact([]string{f.Message, f.Cure}), ". Fix: ")),
		Locations: []sarifLocation{toSARIFLocation(f.At.Location)},
		Fixes:     toSARIFFixes(f),
	}
	if f.Function != "" {
		result.Locations[0].Logical = []sarifFunction{{f.Function, "function"}}
	}
	relate := func(l diag.Location, note string) {
		location := toSARIFLocation(l)
		location.ID, location.Message = len(result.Related)+1, message(note)
		result.Related = append(result.Related, location)
	}
	if f.At.DebugFile != "" {
		relate(diag.Location{File: f.At.DebugFile, Line: f.At.Line}, "compiled from here")
	}
	for _, l := range f.Related {
		relate(l.Location, l.Note)
	}
	if f.At.InMacro != nil {
		relate(*f.At.InMacro, "the instruction in the macro")
	}
	for _, call := range f.At.Expansions {
		relate(call, "expanded from here")
	}
	result.Related = lo.Slice(result.Related, 0, mostRelated)
	return result
}

func toSARIFNotification(err error, _ int) sarifResult {
	location, cause := splitError(err)
	notification := sarifResult{Level: "error", Message: message(cause)}
	if location.File != "" {
		notification.Locations = []sarifLocation{toSARIFLocation(location)}
	}
	return notification
}

func toSARIFLocation(l diag.Location) sarifLocation {
	var location sarifLocation
	uri := url.URL{Path: filepath.ToSlash(l.File), Scheme: lo.Ternary(filepath.IsAbs(l.File), "file", "")}
	location.Physical.Artifact.URI = uri.String()
	// GitHub demands a whole region, so a place in a binary stands on its first line.
	location.Physical.Region = sarifRegion{1, 1, 1, 1}
	if l.InBinary() {
		location.Physical.Address = &sarifAddress{l.Address}
	} else if l.Line > 0 {
		column := func(offset int) int { return 1 + utf8.RuneCountInString(l.Text[:offset]) }
		start, end := source.Statement(l)
		location.Physical.Region = sarifRegion{l.Line, column(start), l.Line, column(end)}
	}
	return location
}

// toSARIFFixes offers the edit for a finding whose cure is to put instructions before a line of plain assembly.
func toSARIFFixes(f *Finding) []sarifFix {
	if len(f.Insert) == 0 || f.At.HasAddress || len(f.At.Expansions) > 0 {
		return nil
	}
	place := toSARIFLocation(f.At.Location).Physical
	place.Region.EndColumn = place.Region.StartColumn
	indent := f.At.Text[:len(f.At.Text)-len(strings.TrimLeft(f.At.Text, " \t"))]
	text := strings.Join(f.Insert, "\n"+indent) + "\n" + indent
	return []sarifFix{{message(f.Cure), []sarifChange{{place.Artifact, []sarifReplacement{{place.Region, sarifText{text}}}}}}}
}
