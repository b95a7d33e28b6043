package report

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// The parts of SARIF 2.1.0 that siren fills in.
type (
	// sarifRun is what follows the results.
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		ColumnKind  string            `json:"columnKind"`
	}
	sarifDriver struct {
		Name           string      `json:"name"`
		Version        string      `json:"version"`
		InformationURI string      `json:"informationUri"`
		Rules          []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
		Help             sarifText `json:"help"`
	}
	sarifInvocation struct {
		Successful    bool          `json:"executionSuccessful"`
		Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
	}
	sarifResult struct {
		RuleID    string          `json:"ruleId,omitempty"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations,omitempty"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
		Fixes     []sarifFix      `json:"fixes,omitempty"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		ID       int `json:"id,omitzero"`
		Physical struct {
			Artifact sarifArtifact `json:"artifactLocation"`
			Region   sarifRegion   `json:"region,omitzero"`
			Address  *sarifAddress `json:"address,omitempty"`
		} `json:"physicalLocation"`
		Logical []sarifFunction `json:"logicalLocations,omitempty"`
		Message sarifText       `json:"message,omitzero"`
	}
	sarifArtifact struct {
		URI string `json:"uri"`
	}
	sarifRegion struct {
		StartLine   int `json:"startLine"`
		StartColumn int `json:"startColumn,omitzero"`
		EndColumn   int `json:"endColumn,omitzero"`
	}
	sarifAddress struct {
		Absolute uint64 `json:"absoluteAddress"`
	}
	sarifFunction struct {
		Name string `json:"name"`
		Kind string `json:"kind"`
	}
	sarifFix struct {
		Description sarifText     `json:"description"`
		Changes     []sarifChange `json:"artifactChanges"`
	}
	sarifChange struct {
		Artifact     sarifArtifact      `json:"artifactLocation"`
		Replacements []sarifReplacement `json:"replacements"`
	}
	sarifReplacement struct {
		Deleted  sarifRegion `json:"deletedRegion"`
		Inserted sarifText   `json:"insertedContent"`
	}
)

const sarifOpening = `{
  "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
  "version": "2.1.0",
  "runs": [
    {
      "results": [`

// NewSARIF returns a report that is printed as a SARIF 2.1.0 log from the given version of siren.
func NewSARIF(w io.Writer, version string) *Report {
	r := newReport(w)
	r.format = &sarifFormat{version: version, results: jsonArray{out: r.out, opening: sarifOpening, indent: "    "}}
	return r
}

type sarifFormat struct {
	version string
	results jsonArray
	rules   []*diag.Rule // of the results
}

func (s *sarifFormat) finding(f *Finding) {
	if !slices.ContainsFunc(s.rules, func(r *diag.Rule) bool { return r.ID == f.Rule.ID }) {
		s.rules = append(s.rules, f.Rule)
	}
	appendElement(&s.results, toSARIFResult(f))
}

func (s *sarifFormat) end(r *Report) error {
	run := sarifRun{
		ColumnKind: "unicodeCodePoints",
		Invocations: []sarifInvocation{{
			Successful:    len(r.Unreadable) == 0,
			Notifications: lo.Map(r.Unreadable, toSARIFNotification),
		}},
	}
	run.Tool.Driver = sarifDriver{
		Name: "siren", Version: s.version, InformationURI: "https://github.com/siren/siren",
		Rules: lo.Map(s.rules, func(rule *diag.Rule, _ int) sarifRule {
			return sarifRule{rule.ID, sarifText{rule.Why}, sarifText{"Targets: " + rule.Targets + ". Source: " + rule.Source}}
		}),
	}
	return endObject(&s.results, run, "  ]\n}\n")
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
		Message:   message(strings.Join(lo.Compact([]string{f.Message, f.advice()}), ". Fix: ")),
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
	for _, call := range f.At.Expansions {
		relate(call, "expanded from here")
	}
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
	if l.InBinary() {
		location.Physical.Address = &sarifAddress{l.Address}
		return location
	}
	location.Physical.Region.StartLine = l.Line
	if l.Column > 0 {
		location.Physical.Region.StartColumn = 1 + utf8.RuneCountInString(l.Text[:min(l.Column-1, len(l.Text))])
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
	return []sarifFix{{message(f.advice()), []sarifChange{{place.Artifact, []sarifReplacement{{place.Region, sarifText{text}}}}}}}
}
