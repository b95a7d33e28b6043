package report

import (
	"errors"
	"fmt"
	"io"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// jsonVersion changes only when a field is removed or changes its meaning.
const jsonVersion = 1

// jsonEnd is what follows the version and the findings.
type jsonEnd struct {
	Unreadable []jsonProblem `json:"unreadable,omitempty"`
	Summary    jsonSummary   `json:"summary"`
}

type jsonFinding struct {
	Rule     string `json:"rule"`
	Severity string `json:"severity"`
	jsonLabel
	Function string      `json:"function"`
	Target   string      `json:"target,omitempty"`
	Message  string      `json:"message"`
	Fix      string      `json:"fix,omitempty"`
	Related  []jsonLabel `json:"related,omitempty"`
}

type jsonLabel struct {
	jsonPlace
	Note       string      `json:"note,omitempty"`
	InlineAsm  bool        `json:"inline_asm,omitempty"`
	Expansions []jsonPlace `json:"expansions,omitempty"`
}

type jsonPlace struct {
	File      string  `json:"file"`
	Line      int     `json:"line,omitempty"`
	Column    int     `json:"column,omitempty"`
	Address   *uint64 `json:"address,omitempty"`
	DebugFile string  `json:"debug_file,omitempty"`
	Text      string  `json:"text,omitempty"`
}

type jsonProblem struct {
	jsonPlace
	Message string `json:"message"`
}

type jsonSummary struct {
	Files        int     `json:"files"`
	Functions    int     `json:"functions"`
	Instructions int     `json:"instructions"`
	Unchecked    int     `json:"unchecked"`
	Errors       int     `json:"errors"`
	Warnings     int     `json:"warnings"`
	Notes        int     `json:"notes"`
	Suppressed   int     `json:"suppressed"`
	Omitted      int     `json:"omitted"`
	Groups       []group `json:"groups"`
}

// NewJSON returns a report that is printed as one object.
func NewJSON(w io.Writer) *Report {
	r := newReport(w)
	r.format = &jsonFormat{jsonArray{out: r.out, opening: fmt.Sprintf("{\n  \"version\": %d,\n  \"findings\": [", jsonVersion)}}
	return r
}

type jsonFormat struct{ findings jsonArray }

func (j *jsonFormat) finding(f *Finding) {
	appendElement(&j.findings, jsonFinding{
		Rule: f.Rule.ID, Severity: f.Severity.String(), jsonLabel: toJSONLabel(f.At, 0), Function: f.Function,
		Target: f.Target, Message: f.Message, Fix: f.advice(), Related: lo.Map(f.Related, toJSONLabel),
	})
}

func (j *jsonFormat) end(r *Report) error {
	return endObject(&j.findings, jsonEnd{
		Unreadable: lo.Map(r.Unreadable, func(err error, _ int) jsonProblem {
			location, cause := splitError(err)
			return jsonProblem{toJSONPlace(location, 0), cause}
		}),
		Summary: jsonSummary{
			Files: r.Files, Functions: r.Functions, Instructions: r.Insts,
			Unchecked: r.bySeverity[diag.SeverityUnchecked], Errors: r.bySeverity[diag.SeverityError],
			Warnings: r.bySeverity[diag.SeverityWarning], Notes: r.bySeverity[diag.SeverityNote],
			Suppressed: r.Suppressed, Omitted: r.omitted(), Groups: r.groups(),
		},
	}, "")
}

func toJSONLabel(l Label, _ int) jsonLabel {
	return jsonLabel{toJSONPlace(l.Location, 0), l.Note, l.InlineAsm, lo.Map(l.Expansions, toJSONPlace)}
}

func toJSONPlace(l diag.Location, _ int) jsonPlace {
	return jsonPlace{l.File, l.Line, l.Column, lo.Ternary(l.HasAddress, &l.Address, nil), l.DebugFile, excerpt(l.Text)}
}

func splitError(err error) (location diag.Location, cause string) {
	if located, ok := errors.AsType[*diag.Error](err); ok {
		return located.Location, located.Cause
	}
	return diag.Location{}, err.Error()
}
