// Package report prints the findings of many inputs as they come, as text, JSON or SARIF.
package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// A Finding is a [diag.Finding] with its positions resolved, so that it outlives its input.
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

// A Label is a marked place.
type Label struct {
	diag.Location
	Operand   string
	Note      string
	InlineAsm bool
}

// Resolve looks up the positions of a finding.
func Resolve(f diag.Finding, source diag.Locator) Finding {
	resolve := func(l diag.Label, _ int) Label { return Label{source.Locate(l.Pos), l.Operand, l.Text, l.InlineAsm} }
	return Finding{
		Rule: f.Rule, Severity: f.Severity, Message: f.Message, Cure: f.Cure, Insert: f.Insert,
		At: resolve(f.At, 0), Related: lo.Map(f.Related, resolve),
	}
}

// advice returns the cure with "this instruction" replaced by its place.
func (f *Finding) advice() string {
	lead, rest, found := strings.Cut(f.Cure, " this instruction")
	switch {
	case !found || !strings.HasSuffix(lead, "before") && !strings.HasSuffix(lead, "after"):
		return f.Cure
	case f.At.InBinary():
		return fmt.Sprintf("%s address %#x%s", lead, f.At.Address, rest)
	}
	return fmt.Sprintf("%s line %d%s", lead, f.At.Line, rest)
}

// A format prints a report.
type format interface {
	finding(*Finding)
	end(*Report) error
}

// A Report is the outcome of a run. Its counts are exact even when only some findings are printed.
type Report struct {
	Limit int // the most findings to print; 0 for all

	Unreadable []error
	Files      int
	Functions  int
	Insts      int
	Suppressed int

	out        *bufio.Writer
	format     format
	bySeverity [diag.SeverityError + 1]int
	byGroup    map[groupKey]int
	held       []Finding // the first of each severity, as many as the limit
}

type groupKey struct{ rule, file, function string }

// A group counts the findings of one rule in one function.
type group struct {
	Rule     string `json:"rule"`
	File     string `json:"file"`
	Function string `json:"function"`
	Count    int    `json:"count"`
}

func newReport(w io.Writer) *Report {
	const bufferSize = 16 << 10
	return &Report{out: bufio.NewWriterSize(w, bufferSize), byGroup: map[groupKey]int{}}
}

// Add counts a finding, and prints it. Under a limit, printing waits for Close, so that the gravest are shown.
func (r *Report) Add(f *Finding) {
	r.bySeverity[f.Severity]++
	r.byGroup[groupKey{f.Rule.ID, f.At.File, f.Function}]++
	switch {
	case r.Limit == 0:
		r.format.finding(f)
	case r.bySeverity[f.Severity] <= r.Limit:
		r.held = append(r.held, *f)
	}
}

// printHeld keeps the order of the findings that it prints.
func (r *Report) printHeld() {
	var printed [len(r.bySeverity)]int
	for i := range r.held {
		severity := r.held[i].Severity
		if graver := lo.Sum(r.bySeverity[severity+1:]); graver+printed[severity] < r.Limit {
			printed[severity]++
			r.format.finding(&r.held[i])
		}
	}
}

// Flush shows the findings so far. Close returns any error.
func (r *Report) Flush() { _ = r.out.Flush() }

// Close prints the summary.
func (r *Report) Close() error {
	r.printHeld()
	return errors.Join(r.format.end(r), r.out.Flush())
}

func (r *Report) total() int { return lo.Sum(r.bySeverity[:]) }

// IsClean reports whether nothing is wrong and nothing went unchecked.
func (r *Report) IsClean() bool {
	return r.bySeverity[diag.SeverityError]+r.bySeverity[diag.SeverityUnchecked]+len(r.Unreadable) == 0
}

// omitted returns how many findings the limit left out.
func (r *Report) omitted() int { return lo.Ternary(r.Limit == 0, 0, max(r.total()-r.Limit, 0)) }

// groups returns the counts by rule, and within a rule the commonest first.
func (r *Report) groups() []group {
	groups := lo.MapToSlice(r.byGroup, func(key groupKey, count int) group {
		return group{key.rule, key.file, key.function, count}
	})
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), b.Count-a.Count, cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function))
	})
	return groups
}
