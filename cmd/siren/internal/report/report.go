// Package report collects findings from many inputs, and prints them as text, JSON or SARIF.
package report

import (
	"cmp"
	"fmt"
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
	place := fmt.Sprint("line ", f.At.Line)
	if f.At.InBinary() {
		place = fmt.Sprintf("address %#x", f.At.Address)
	}
	return strings.NewReplacer("before this instruction", "before "+place, "after this instruction", "after "+place).Replace(f.Cure)
}

// A Report is the outcome of a run. Its counts are exact even when Findings is capped.
type Report struct {
	Limit int // the most findings to keep; 0 for all

	Findings   []Finding
	Unreadable []error
	Files      int
	Functions  int
	Insts      int
	Suppressed int

	bySeverity [diag.SeverityError + 1]int
	byGroup    map[groupKey]int
}

type groupKey struct{ rule, file, function string }

// A group counts the findings of one rule in one function.
type group struct {
	Rule     string `json:"rule"`
	File     string `json:"file"`
	Function string `json:"function"`
	Count    int    `json:"count"`
}

// Add counts a finding, and keeps it if there is room.
func (r *Report) Add(f Finding) {
	if r.byGroup == nil {
		r.byGroup = map[groupKey]int{}
	}
	r.bySeverity[f.Severity]++
	r.byGroup[groupKey{f.Rule.ID, f.At.File, f.Function}]++
	if r.Limit == 0 || len(r.Findings) < r.Limit {
		r.Findings = append(r.Findings, f)
	}
}

// IsClean reports whether nothing is wrong and nothing went unchecked.
func (r *Report) IsClean() bool {
	return r.bySeverity[diag.SeverityError]+r.bySeverity[diag.SeverityUnchecked]+len(r.Unreadable) == 0
}

// omitted returns how many findings the limit left out.
func (r *Report) omitted() int { return lo.Sum(r.bySeverity[:]) - len(r.Findings) }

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
