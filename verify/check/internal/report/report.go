// Package report prints the findings of many inputs as they come, as text, JSON or SARIF.
package report

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// A Finding is what the formats print of a finding.
type Finding struct {
	Rule     *diag.Rule
	Severity diag.Severity
	Message  string
	Cure     string
	Insert   []string // the cure as lines of assembly, if it can be applied to the file as such
	Function string
	Target   string
	At       Label
	Related  []Label
}

// A Label is a marked place. Package check describes the fields.
type Label struct {
	diag.Location
	InMacro   *diag.Location
	Mnemonic  string
	Operand   string
	Note      string
	InlineAsm bool
}

// instruction returns where the instruction itself is written.
func (l *Label) instruction() diag.Location { return lo.FromPtrOr(l.InMacro, l.Location) }

// A Summary has the counts of a run. Package check describes the fields.
type Summary struct {
	Files        int `json:"files"`
	Functions    int `json:"functions"`
	Instructions int `json:"instructions"`
	Unchecked    int `json:"unchecked"`
	Errors       int `json:"errors"`
	Warnings     int `json:"warnings"`
	Notes        int `json:"notes"`
	Suppressed   int `json:"suppressed"`
	Disputed     int `json:"disputed"`
	LDSAccesses  int `json:"-"`
	LDSDecided   int `json:"-"`
}

// An ending is what is known only when all findings are.
type ending struct {
	Summary
	unreadable []error
	omitted    int // how many findings the limit left out
	patterns   []*pattern
}

// A format prints a report.
type format interface {
	finding(*Finding)
	end(*ending) error
}

// A Report is printed one finding at a time. Its counts are exact even when only some findings are printed.
type Report struct {
	out        *bufio.Writer
	format     format
	limit      int       // the most findings to print; 0 for all
	held       []Finding // the first of each severity, as many as the limit
	bySeverity severities
	patterns   patterns
}

// severities counts findings.
type severities [diag.SeverityError + 1]int

func newReport(w io.Writer, limit int) *Report {
	const bufferSize = 16 << 10
	return &Report{out: bufio.NewWriterSize(w, bufferSize), limit: limit}
}

// Add counts a finding, and prints it. Under a limit, printing waits for Close, so that the gravest are shown.
func (r *Report) Add(f *Finding) {
	r.bySeverity[f.Severity]++
	r.patterns.add(f)
	switch {
	case r.limit == 0:
		r.format.finding(f)
	case r.bySeverity[f.Severity] <= r.limit:
		r.held = append(r.held, *f)
	}
}

// printHeld keeps the order of the findings that it prints, and returns how many findings are left out.
func (r *Report) printHeld() (omitted int) {
	if r.limit == 0 {
		return 0
	}
	var printed severities
	for i := range r.held {
		severity := r.held[i].Severity
		if graver := lo.Sum(r.bySeverity[severity+1:]); graver+printed[severity] < r.limit {
			printed[severity]++
			r.format.finding(&r.held[i])
		}
	}
	return lo.Sum(r.bySeverity[:]) - lo.Sum(printed[:])
}

// Flush shows the findings so far.
func (r *Report) Flush() error { return r.out.Flush() }

// Close prints the summary.
func (r *Report) Close(summary Summary, unreadable []error) error {
	return errors.Join(r.format.end(&ending{summary, unreadable, r.printHeld(), r.patterns.sorted()}), r.out.Flush())
}

// A place is a function in a file.
type place struct{ file, function string }

func (f *Finding) place() place { return place{f.At.File, f.Function} }

// A group counts the findings of one rule in one function.
type group struct {
	Rule     string `json:"rule"`
	File     string `json:"file"`
	Function string `json:"function"`
	Count    int    `json:"count"`
}

// groups returns the counts by rule, and within a rule the commonest first.
func (e *ending) groups() []group {
	counts := map[group]int{}
	for _, p := range e.patterns {
		for at, count := range p.byPlace {
			counts[group{Rule: p.Rule, File: at.file, Function: at.function}] += count
		}
	}
	groups := lo.MapToSlice(counts, func(g group, count int) group { return group{g.Rule, g.File, g.Function, count} })
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), b.Count-a.Count, cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function))
	})
	return groups
}
