package lsp

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check"
)

// mostShown keeps an editor usable when the target is wrong.
const mostShown = 1000

// A shown is a diagnostic, with the finding behind it if there is one.
type shown struct {
	diagnostic
	finding *check.Finding
	isOwn   bool // the finding's own place is in the document, so that is where its cure goes
}

func (o *outcome) diagnostics() []diagnostic {
	return lo.Map(o.shown, func(s shown, _ int) diagnostic { return s.diagnostic })
}

// remark returns an outcome that only says something about the document as a whole.
func (a *analysis) remark(level severity, message string) *outcome {
	return &outcome{source: a.text.path, shown: []shown{a.showAtTop(level, message)}}
}

func (a *analysis) showAtTop(level severity, message string) shown {
	return shown{diagnostic: diagnostic{Range: extent(a.text.line(0), diag.Location{}, ""), Severity: level, Source: "siren", Message: message}}
}

func (a *analysis) isHere(l diag.Location) bool {
	return l.Line > 0 && a.files.resolve(l.File) == a.text.path
}

// isFault tells an unreadable line from a file that has no code yet.
func isFault(err error) bool { return !errors.Is(err, amdgpu.ErrNoCode) }

func (a *analysis) showReport(report *check.Report, source string) (all []shown) {
	if strings.Trim(a.text.content, " \t\r\n"+byteOrderMark) == "" {
		return nil
	}
	unread := map[string]string{} // the rules of the findings that repeat an error, by its cause
	for _, err := range report.Unreadable {
		if located, ok := errors.AsType[*diag.Error](err); ok {
			unread[located.Cause] = ""
		}
	}
	for i := range report.Findings {
		f := &report.Findings[i]
		if _, cause, _ := strings.Cut(withoutTarget(f.Message, f.Target), ": "); f.Severity == diag.SeverityUnchecked && lo.HasKey(unread, cause) {
			unread[cause] = f.Rule.ID
		} else if s, isHere := a.showFinding(f); isHere {
			all = append(all, s)
		} else if source == a.text.path {
			s.Range = a.showAtTop(0, "").Range
			all = append(all, s)
		}
	}
	for _, err := range report.Unreadable {
		if s, isHere := a.showError(err, unread); isFault(err) && (isHere || source == a.text.path) {
			all = append(all, s)
		}
	}
	if all = merged(all); len(all) > mostShown {
		slices.SortStableFunc(all, func(x, y shown) int { return cmp.Compare(x.Severity, y.Severity) })
		all = append(all[:mostShown], a.showAtTop(severityWarning, fmt.Sprintf("%d more findings are not shown", len(all)-mostShown)))
	}
	return all
}

// merged says once what several targets, or several calls of a macro, say of one place.
func merged(all []shown) []shown {
	ownTarget := func(s shown) string { return lo.FromPtr(s.finding).Target }
	alike := lo.PartitionBy(all, func(s shown) string { return fmt.Sprint(s.Range, withoutTarget(s.Message, ownTarget(s))) })
	return lo.Map(alike, func(same []shown, _ int) shown {
		first, targets := same[0], lo.Uniq(lo.Map(same, func(s shown, _ int) string { return ownTarget(s) }))
		first.Message = strings.Replace(first.Message, forTarget(targets[0]), forTarget(strings.Join(targets, ", ")), 1)
		return first
	})
}

// forTarget is what a check of several targets adds to a message.
func forTarget(target string) string { return " (for " + target + ")" }

func withoutTarget(message string, target string) string {
	return strings.Replace(message, forTarget(target), "", 1)
}

// showFinding puts a finding at its place. If that is in another file, it takes the .include, or the line of the macro.
func (a *analysis) showFinding(f *check.Finding) (_ shown, isHere bool) {
	s := shown{finding: f, isOwn: a.isHere(f.At.Location)}
	s.diagnostic = diagnostic{Severity: severityOf(f.Severity), Code: f.Rule.ID, Source: "siren", Message: f.Message}
	if f.Cure != "" {
		s.Message += "\nfix: " + f.Cure
	}
	places := append([]diag.Location{f.At.Location}, f.At.Expansions...)
	if body := f.At.InMacro; body != nil {
		places = slices.Concat(places, []diag.Location{*body}, body.Expansions)
		s.Related = append(s.Related, relatedInformation{a.files.locate(*body, f.At.Operand), "in this line of the macro"})
	}
	for _, l := range f.Related {
		s.Related = append(s.Related, relatedInformation{a.files.locate(l.Location, l.Operand), cmp.Or(l.Note, "related")})
	}
	return s, a.place(&s.diagnostic, places, lo.Ternary(s.isOwn && f.At.InMacro == nil, f.At.Operand, ""))
}

// place puts a diagnostic at the first of some places that is in the document, and tells of the first if that is another.
func (a *analysis) place(d *diagnostic, places []diag.Location, operand string) (isHere bool) {
	at, index, isHere := lo.FindIndexOf(places, a.isHere)
	if isHere {
		d.Range = a.files.locate(at, operand).Range
	}
	if origin := places[0]; index != 0 && origin.Line > 0 {
		d.Message = fmt.Sprintf("%s:%d: %s", filepath.Base(origin.File), origin.Line, d.Message)
		d.Related = slices.Insert(d.Related, 0, relatedInformation{a.files.locate(origin, ""), "reported here"})
	}
	return isHere
}

func severityOf(level diag.Severity) severity {
	switch level {
	case diag.SeverityError:
		return severityError
	case diag.SeverityNote:
		return severityInformation
	}
	return severityWarning
}

func (a *analysis) showError(err error, rules map[string]string) (_ shown, isHere bool) {
	s := a.showAtTop(severityError, err.Error())
	if errors.Is(err, amdgpu.ErrNoTarget) {
		return a.showAtTop(severityWarning, "not checked: no target is known; give this file an mcpu in siren.toml, or start `siren lsp` with --mcpu"), false
	}
	located, ok := errors.AsType[*diag.Error](err)
	if !ok || located.Location.Line == 0 && a.files.resolve(located.Location.File) != a.text.path {
		return s, false
	}
	s.Message, s.Code = located.Cause, rules[located.Cause]
	return s, a.place(&s.diagnostic, append([]diag.Location{located.Location}, located.Location.Expansions...), "")
}

// showErrors shows each of the errors that one joins.
func (a *analysis) showErrors(err error) []shown {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return lo.FlatMap(joined.Unwrap(), func(err error, _ int) []shown { return a.showErrors(err) })
	}
	if err == nil {
		return nil
	}
	s, _ := a.showError(err, nil)
	return []shown{s}
}
