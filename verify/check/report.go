package check

import (
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check/internal/report"
	"github.com/siren/siren/verify/internal/escape"
)

// A Report is the outcome of a check.
type Report struct {
	Summary
	// Findings are in the order of the inputs, and of the code in each. What could not be checked is among them.
	Findings []Finding
	// Unreadable says which inputs, or parts of them, could not be read. Most are of type [*diag.Error].
	Unreadable []error
	// Baseline is what [Options.RecordBaseline] asks for. It is nil if some input was unreadable.
	Baseline *Baseline
}

// A Summary has the counts of a check.
type Summary struct {
	Files        int
	Functions    int
	Instructions int
	Unchecked    int // places whose code is not known to be right or wrong
	Errors       int
	Warnings     int
	Notes        int
	Suppressed   int // findings that an ignore, a disabled rule or the baseline turned off
	Disputed     int // findings that the profile only counts, since production code breaks the rule in that way
	LDSAccesses  int // instructions that access LDS
	LDSDecided   int // those that the race check reached with known addresses
}

func (s *Summary) add(more Summary) {
	*s = Summary{
		s.Files + more.Files, s.Functions + more.Functions, s.Instructions + more.Instructions,
		s.Unchecked + more.Unchecked, s.Errors + more.Errors, s.Warnings + more.Warnings, s.Notes + more.Notes,
		s.Suppressed + more.Suppressed, s.Disputed + more.Disputed, s.LDSAccesses + more.LDSAccesses, s.LDSDecided + more.LDSDecided,
	}
}

func (s *Summary) count(severity diag.Severity, change int) {
	switch severity {
	case diag.SeverityError:
		s.Errors += change
	case diag.SeverityUnchecked:
		s.Unchecked += change
	case diag.SeverityWarning:
		s.Warnings += change
	default:
		s.Notes += change
	}
}

// IsClean reports whether everything was read and checked, and no error was found. Warnings do not count.
func (r *Report) IsClean() bool { return r.Errors+r.Unchecked+len(r.Unreadable) == 0 }

// A Format is a way to print a report.
type Format string

// The formats.
const (
	Text  Format = "text"
	JSON  Format = "json"
	SARIF Format = "sarif"
)

// A Style says how to print a report. The zero value is plain text, with a few findings of each pattern.
type Style struct {
	Format Format
	// All prints every finding in text too.
	All bool
	// MaxFindings, if above 0, prints only that many findings, the gravest. The counts stay exact.
	MaxFindings int
	// Color paints text for a terminal.
	Color bool
	// Version is that of the tool, which SARIF names.
	Version string
}

func (s Style) newPrinter(w io.Writer) (*report.Report, error) {
	switch limit := max(s.MaxFindings, 0); s.Format {
	case Text, "":
		return report.NewText(w, limit, s.All, s.Color), nil
	case JSON:
		return report.NewJSON(w, limit), nil
	case SARIF:
		return report.NewSARIF(w, limit, s.Version, allRules()), nil
	}
	return nil, fmt.Errorf("unknown format %q: want %s, %s or %s", s.Format, Text, JSON, SARIF)
}

// Write prints the report. Text only counts the unreadable inputs, so that the caller can give their reasons elsewhere.
func (r *Report) Write(w io.Writer, style Style) error {
	printer, err := style.newPrinter(w)
	if err != nil {
		return err
	}
	printAll(printer, r.Findings)
	return r.conclude(printer)
}

func (r *Report) conclude(printer *report.Report) error {
	return printer.Close(report.Summary(r.Summary), r.Unreadable)
}

func printAll(printer *report.Report, findings []Finding) {
	for _, f := range findings {
		printer.Add(&report.Finding{
			Rule: f.Rule, Severity: f.Severity, Message: f.Message, Cure: f.Cure, Insert: f.Insert, Function: f.Function, Target: f.Target,
			At: report.Label(f.At), Related: lo.Map(f.Related, func(l Label, _ int) report.Label { return report.Label(l) }),
		})
	}
}

// Printable escapes the control characters in lines of text, so that a name from an input cannot steer a terminal.
// Reports do that by themselves, and errors do not.
func Printable(text string) string {
	return strings.Join(lo.Map(strings.Split(text, "\n"), func(line string, _ int) string { return escape.Text(line) }), "\n")
}
