package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/fatih/color"
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

const (
	// fewFindings is as many as can be taken in without a table.
	fewFindings = 5
	// functionsPerRule is how many functions the table names for each rule.
	functionsPerRule = 5
)

type printer struct {
	*bufio.Writer
	colored bool
}

func (p printer) paint(text string, attributes ...color.Attribute) string {
	if !p.colored {
		return text
	}
	style := color.New(attributes...)
	style.EnableColor()
	return style.Sprint(text)
}

func severityColor(s diag.Severity) color.Attribute {
	switch s {
	case diag.SeverityError:
		return color.FgRed
	case diag.SeverityNote:
		return color.FgCyan
	}
	return color.FgYellow
}

// NewText returns a report that prints each finding with the lines that it concerns, and then a summary.
func NewText(w io.Writer, colored bool) *Report {
	r := newReport(w)
	r.format = printer{r.out, colored}
	return r
}

func (p printer) end(r *Report) error {
	if r.Files == 0 {
		return nil // nothing was read, and the reasons are given elsewhere
	}
	if omitted := r.omitted(); omitted > 0 {
		fmt.Fprintf(p, "%s not shown\n\n", Count(omitted, "more finding"))
	}
	if r.total() > fewFindings {
		p.groups(r.groups())
	}
	_, err := fmt.Fprintln(p, r.summary())
	return err
}

func (p printer) finding(f *Finding) {
	fmt.Fprintf(p, "%s %s %s [%s]\n", p.paint(Printable(f.At.String())+":", color.Bold),
		p.paint(f.Severity.String()+":", color.Bold, severityColor(f.Severity)), Printable(f.Message), f.Rule.ID)
	if f.At.InBinary() {
		fmt.Fprintf(p, "  in %s, for %s%s\n", Printable(f.Function), f.Target, sourceLine(f.At.Location))
	}
	labels := append(slices.Clone(f.Related), f.At)
	width := len(margin(slices.MaxFunc(labels, func(a, b Label) int { return len(margin(a)) - len(margin(b)) })))
	for _, l := range f.Related {
		l.Expansions = withoutSharedCalls(l.Expansions, f.At.Expansions)
		p.label(l, f.At.File, width, "-", color.FgBlue)
	}
	p.label(f.At, f.At.File, width, "^", severityColor(f.Severity))
	if f.Cure != "" {
		fmt.Fprintf(p, "  %s %s\n", p.paint("fix:", color.Bold, color.FgGreen), Printable(f.advice()))
	}
	fmt.Fprintln(p)
}

// withoutSharedCalls drops the outer calls that a chain of expansions has in common with another.
func withoutSharedCalls(chain, other []diag.Location) []diag.Location {
	for len(chain) > 0 && len(other) > 0 && chain[len(chain)-1].String() == other[len(other)-1].String() {
		chain, other = chain[:len(chain)-1], other[:len(other)-1]
	}
	return chain
}

// sourceLine names the line that debug information gives for an address.
func sourceLine(l diag.Location) string {
	if l.Line == 0 {
		return ""
	}
	return Printable(fmt.Sprintf(", from %s:%d", l.DebugFile, l.Line))
}

func margin(l Label) string {
	if l.InBinary() {
		return fmt.Sprintf("%#x", l.Address)
	}
	return strconv.Itoa(l.Line)
}

func (p printer) label(l Label, file string, width int, mark string, hue color.Attribute) {
	if l.File != file && !l.InBinary() {
		fmt.Fprintf(p, "  in %s:\n", Printable(l.File))
	}
	if l.Text != "" {
		line, indent, length := underline(l)
		note := strings.Join(lo.Compact([]string{l.Note, lo.Ternary(l.InlineAsm, "in inline assembly", "")}), ", ")
		marks := strings.TrimSpace(strings.Repeat(mark, length) + " " + Printable(note))
		fmt.Fprintf(p, "  %*s | %s\n", width, margin(l), line)
		fmt.Fprintf(p, "  %*s | %*s%s\n", width, "", indent, "", p.paint(marks, hue))
	}
	for _, call := range l.Expansions {
		fmt.Fprintf(p, "  %*s = expanded from %s: %s\n", width, "", Printable(call.String()), Printable(strings.TrimSpace(excerpt(call.Text))))
	}
}

func (p printer) groups(groups []group) {
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, ofRule := range lo.PartitionBy(groups, func(g group) string { return g.Rule }) {
		fmt.Fprintf(table, "%s\t%d\n", ofRule[0].Rule, lo.SumBy(ofRule, func(g group) int { return g.Count }))
		for _, g := range lo.Slice(ofRule, 0, functionsPerRule) {
			fmt.Fprintf(table, "\t%d\tin %s of %s\n", g.Count, Printable(cmp.Or(excerpt(g.Function), "the code")), Printable(g.File))
		}
		if rest := len(ofRule) - functionsPerRule; rest > 0 {
			fmt.Fprintf(table, "\t\tand in %s\n", Count(rest, "more function"))
		}
	}
	_ = table.Flush() // p keeps the error
	fmt.Fprintln(p)
}

func (r *Report) summary() string {
	some := func(n int, text string) string { return lo.Ternary(n > 0, text, "") }
	errors, warnings, notes := r.bySeverity[diag.SeverityError], r.bySeverity[diag.SeverityWarning], r.bySeverity[diag.SeverityNote]
	unchecked := r.bySeverity[diag.SeverityUnchecked]
	outcome := lo.Compact([]string{
		lo.Ternary(errors > 0, Count(errors, "error"), "no errors"),
		some(warnings, Count(warnings, "warning")),
		some(notes, Count(notes, "note")),
		some(unchecked, Count(unchecked, "place")+" not checked"),
		some(len(r.Unreadable), Count(len(r.Unreadable), "input")+" not read"),
		some(r.Suppressed, Count(r.Suppressed, "finding")+" suppressed"),
	})
	return fmt.Sprintf("%s (%s, %s, %s)", strings.Join(outcome, ", "),
		Count(r.Insts, "instruction"), Count(r.Functions, "function"), Count(r.Files, "file"))
}

// Count returns a number with its noun, in the plural where that is needed.
func Count(n int, noun string) string {
	return strconv.Itoa(n) + " " + noun + lo.Ternary(n == 1, "", "s")
}
