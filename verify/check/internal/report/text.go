package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/internal/escape"
	"github.com/siren/siren/verify/internal/source"
)

const (
	// fewFindings is as many as can be taken in without a table.
	fewFindings = 5
	// mostExampleLines and mostRows keep the text of any run short enough to be read, and to be shown whole in a log.
	mostExampleLines = 1800
	mostRows         = 400
)

// NewText returns a report that prints findings with the lines that they concern, and then a summary.
// Unless all are wanted, or as many as a limit, it prints a few of each pattern.
func NewText(w io.Writer, limit int, all, colored bool) *Report {
	r := newReport(w, limit)
	r.format = &textFormat{r.out, painter(colored), !all && limit == 0}
	return r
}

type textFormat struct {
	*bufio.Writer
	painter
	isGrouped bool
}

func (t *textFormat) finding(f *Finding) {
	if !t.isGrouped {
		_, _ = t.WriteString(t.describe(f)) // the writer keeps the error
	}
}

func (t *textFormat) end(e *ending) error {
	total := lo.SumBy(e.patterns, func(p *pattern) int { return p.Count })
	if e.Files+e.Functions+total == 0 {
		return nil // nothing was read, and the reasons are given elsewhere
	}
	if t.isGrouped {
		e.omitted = total - t.examples(e.patterns)
	}
	if total > fewFindings {
		t.table(e.patterns)
	}
	if e.omitted > 0 {
		fmt.Fprintf(t, "%s not shown%s\n", diag.Counted(e.omitted, "more finding"), lo.Ternary(t.isGrouped, "; --all prints every one", ""))
	}
	for _, remark := range e.remarks() {
		fmt.Fprintln(t, remark)
	}
	_, err := fmt.Fprintln(t, e.verdict())
	return err
}

// examples prints some findings of each pattern, and returns how many.
func (t *textFormat) examples(patterns []*pattern) (printed int) {
	chosen, room, turns := map[*pattern][]string{}, mostExampleLines, inTurns(patterns)
	const linesOfCount, leastLines = 2, 2
	for i := range examplesPerPattern {
		next := lo.Slice(lo.Filter(turns, func(p *pattern, _ int) bool { return i < len(p.examples) }), 0, (room+leastLines-1)/leastLines)
		for j, text := range iter.Map(next, func(p **pattern) string { return t.describe(&(*p).examples[i]) }) {
			if room > 0 {
				chosen[next[j]] = append(chosen[next[j]], text)
				room -= strings.Count(text, "\n") + lo.Ternary(i == 0, linesOfCount, 0)
			}
		}
	}
	for _, p := range patterns {
		printed += len(chosen[p])
		fmt.Fprint(t, strings.Join(chosen[p], ""))
		if shown := len(chosen[p]); shown > 0 && shown < p.Count {
			fmt.Fprintf(t, "and %d more like this, %d in all: %s\n\n", p.Count-shown, p.Count, strings.TrimSpace(p.Rule+" "+p.opcodes()))
		}
	}
	return printed
}

func (t *textFormat) table(patterns []*pattern) {
	listed := lo.Keyify(lo.Slice(inTurns(patterns), 0, lo.Ternary(t.isGrouped, mostRows, len(patterns))))
	rows, rest := lo.FilterReject(patterns, func(p *pattern, _ int) bool { return lo.HasKey(listed, p) })
	table := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FINDINGS\tRULE\tPATTERN\tWHERE")
	for _, p := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", strings.Join(p.bySeverity.words(), ", "), p.Rule, p.opcodes(), p.where())
	}
	for _, ofRule := range lo.PartitionBy(rest, func(p *pattern) string { return p.Rule }) {
		var sum severities
		for _, p := range ofRule {
			for severity, n := range p.bySeverity {
				sum[severity] += n
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", strings.Join(sum.words(), ", "), ofRule[0].Rule, diag.Counted(len(ofRule), "more pattern"))
	}
	_ = table.Flush() // the writer keeps the error
	fmt.Fprintln(t)
}

func (p *pattern) opcodes() string {
	return escape.Text(strings.Join(lo.Compact([]string{p.Producer, p.Consumer}), " -> "))
}

// where names the place of a pattern's first example, and counts the other places.
func (p *pattern) where() string {
	text := escape.Text(p.examples[0].At.String())
	switch files := len(lo.UniqBy(lo.Keys(p.byPlace), func(at place) string { return at.file })); {
	case files > 1:
		return text + " and " + diag.Counted(files-1, "more file")
	case len(p.byPlace) > 1:
		return text + " and " + diag.Counted(len(p.byPlace)-1, "more function")
	}
	return text
}

func (s severities) words() []string {
	return lo.Compact([]string{
		ifAny(s[diag.SeverityError], "error", ""), ifAny(s[diag.SeverityWarning], "warning", ""),
		ifAny(s[diag.SeverityNote], "note", ""), ifAny(s[diag.SeverityUnchecked], "place", " not checked"),
	})
}

// remarks say what is only counted.
func (e *ending) remarks() (lines []string) {
	if e.Disputed > 0 {
		lines = append(lines, diag.Counted(e.Disputed, "disputed finding")+" not shown: the evidence conflicts, and --profile strict reports them")
	}
	if undecided := e.LDSAccesses - e.LDSDecided; e.LDSAccesses > 0 {
		lines = append(lines, fmt.Sprintf("race check: %d of %d LDS accesses decided%s", e.LDSDecided, e.LDSAccesses,
			lo.Ternary(undecided > 0, fmt.Sprintf("; %d undecided, which may race", undecided), "")))
	}
	return lines
}

func (e *ending) verdict() string {
	found := severities{diag.SeverityError: e.Errors, diag.SeverityUnchecked: e.Unchecked, diag.SeverityWarning: e.Warnings, diag.SeverityNote: e.Notes}
	parts := append([]string{lo.Ternary(e.Errors == 0, "no errors", "")}, found.words()...)
	inputs := lo.UniqBy(e.unreadable, func(err error) string { return source.Root(lo.T2(splitError(err)).A).File })
	parts = append(parts, ifAny(len(inputs), "input", " not read"), ifAny(e.Suppressed, "finding", " suppressed"))
	return fmt.Sprintf("%s (%s, %s, %s)", strings.Join(lo.Compact(parts), ", "),
		diag.Counted(e.Instructions, "instruction"), diag.Counted(e.Functions, "function"), diag.Counted(e.Files, "file"))
}

func ifAny(n int, noun, rest string) string { return lo.Ternary(n > 0, diag.Counted(n, noun)+rest, "") }
