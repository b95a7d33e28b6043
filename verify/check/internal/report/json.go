package report

import (
	"errors"
	"fmt"
	"io"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/internal/source"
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
	InMacro    *jsonPlace  `json:"in_macro,omitempty"`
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
	Summary
	LDS      jsonLDS    `json:"lds"`
	Omitted  int        `json:"omitted"`
	Patterns []*pattern `json:"patterns"`
	Groups   []group    `json:"groups"`
}

type jsonLDS struct {
	Accesses int `json:"accesses"`
	Decided  int `json:"decided"`
}

// NewJSON returns a report that is printed as one object.
func NewJSON(w io.Writer, limit int) *Report {
	r := newReport(w, limit)
	r.format = &jsonFormat{jsonArray{out: r.out, opening: fmt.Sprintf("{\n  \"version\": %d,\n  \"findings\": [", jsonVersion)}}
	return r
}

type jsonFormat struct{ findings jsonArray }

func (j *jsonFormat) finding(f *Finding) {
	appendElement(&j.findings, jsonFinding{
		Rule: f.Rule.ID, Severity: f.Severity.String(), jsonLabel: toJSONLabel(f.At, 0), Function: f.Function,
		Target: f.Target, Message: f.Message, Fix: f.Cure, Related: lo.Map(f.Related, toJSONLabel),
	})
}

func (j *jsonFormat) end(e *ending) error {
	return endObject(&j.findings, jsonEnd{
		Unreadable: lo.Map(e.unreadable, func(err error, _ int) jsonProblem {
			location, cause := splitError(err)
			return jsonProblem{toJSONPlace(location, 0), cause}
		}),
		Summary: jsonSummary{e.Summary, jsonLDS{e.LDSAccesses, e.LDSDecided}, e.omitted, e.patterns, e.groups()},
	}, "")
}

func toJSONLabel(l Label, _ int) jsonLabel {
	label := jsonLabel{toJSONPlace(l.Location, 0), l.Note, l.InlineAsm, nil, lo.Map(l.instruction().Expansions, toJSONPlace)}
	if l.InMacro != nil {
		label.InMacro = new(toJSONPlace(*l.InMacro, 0))
	}
	return label
}

func toJSONPlace(l diag.Location, _ int) jsonPlace {
	return jsonPlace{l.File, l.Line, l.Column, lo.Ternary(l.HasAddress, &l.Address, nil), l.DebugFile, source.Excerpt(l.Text)}
}

func splitError(err error) (location diag.Location, cause string) {
	if located, ok := errors.AsType[*diag.Error](err); ok {
		return located.Location, located.Cause
	}
	return diag.Location{}, err.Error()
}
