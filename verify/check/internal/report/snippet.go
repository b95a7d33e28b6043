package report

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fatih/color"
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/internal/escape"
	"github.com/siren/siren/verify/internal/source"
)

// A painter colours text if it is true.
type painter bool

func (p painter) paint(text string, attributes ...color.Attribute) string {
	if !p {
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

// A snippet shows the lines of one finding.
type snippet struct {
	strings.Builder
	painter
	width    int           // of the margin
	file     string        // of the line shown last
	lastCall diag.Location // the macro call shown last
}

// describe returns a finding with the lines that it concerns, and an empty line.
func (p painter) describe(f *Finding) string {
	s := snippet{painter: p, file: f.At.File}
	fmt.Fprintf(&s, "%s %s %s [%s]\n", p.paint(escape.Text(f.At.String())+":", color.Bold),
		p.paint(f.Severity.String()+":", color.Bold, severityColor(f.Severity)), escape.Text(f.Message), f.Rule.ID)
	if f.At.InBinary() {
		fmt.Fprintf(&s, "  in %s, for %s%s\n", escape.Text(f.Function), f.Target, sourceLine(f.At.Location))
	}
	for _, l := range append(slices.Clone(f.Related), f.At) {
		s.width = max(s.width, len(margin(l.Location)))
	}
	const longestPath = 24
	for _, l := range lo.Slice(f.Related, 0, longestPath) {
		l.Expansions = withoutSharedCalls(l.Expansions, f.At.Expansions)
		s.label(l, "-", color.FgBlue)
	}
	if rest := len(f.Related) - longestPath; rest > 0 {
		fmt.Fprintf(&s, "  %*s = and %s, which the JSON report has\n", s.width, "", diag.Counted(rest, "more place"))
	}
	s.label(f.At, "^", severityColor(f.Severity))
	if f.Cure != "" {
		fmt.Fprintf(&s, "  %s %s\n", p.paint("fix:", color.Bold, color.FgGreen), escape.Text(f.Cure))
	}
	return s.String() + "\n"
}

// withoutSharedCalls drops the outer calls that a chain of expansions has in common with another.
func withoutSharedCalls(chain, other []diag.Location) []diag.Location {
	for len(chain) > 0 && len(other) > 0 && source.Same(chain[len(chain)-1], other[len(other)-1]) {
		chain, other = chain[:len(chain)-1], other[:len(other)-1]
	}
	return chain
}

// sourceLine names the line that debug information gives for an address.
func sourceLine(l diag.Location) string {
	if l.Line == 0 {
		return ""
	}
	return escape.Text(fmt.Sprintf(", from %s:%d", l.DebugFile, l.Line))
}

func margin(l diag.Location) string {
	if l.InBinary() {
		return fmt.Sprintf("%#x", l.Address)
	}
	return strconv.Itoa(l.Line)
}

func (s *snippet) label(l Label, mark string, hue color.Attribute) {
	if l.File != s.file && !l.InBinary() {
		fmt.Fprintf(s, "  in %s:\n", escape.Text(l.File))
		s.file = l.File
	}
	number, origin := margin(l.Location), ""
	if l.InMacro != nil {
		if !source.Same(l.Location, s.lastCall) {
			fmt.Fprintf(s, "  %*s | %s\n", s.width, number, escape.Text(source.Excerpt(l.Text)))
		}
		number, origin = "", fmt.Sprintf("in the macro at %s:%d", l.InMacro.File, l.InMacro.Line)
	}
	if s.lastCall = l.Location; l.Text != "" {
		line, indent, length := underline(l)
		note := strings.Join(lo.Compact([]string{l.Note, lo.Ternary(l.InlineAsm, "in inline assembly", ""), origin}), ", ")
		marks := strings.TrimSpace(strings.Repeat(mark, length) + " " + escape.Text(note))
		fmt.Fprintf(s, "  %*s %s %s\n", s.width, number, lo.Ternary(l.InMacro == nil, "|", ">"), line)
		fmt.Fprintf(s, "  %*s | %*s%s\n", s.width, "", indent, "", s.paint(marks, hue))
	}
	for _, call := range l.Expansions {
		fmt.Fprintf(s, "  %*s = expanded from %s: %s\n", s.width, "", escape.Text(call.String()), escape.Text(strings.TrimSpace(source.Excerpt(call.Text))))
	}
}

// underline returns the line of a label's instruction as it is printed, and which of its columns to mark.
func underline(l Label) (line string, indent, length int) {
	shown := l.instruction()
	shown.Text = strings.TrimRightFunc(source.Excerpt(shown.Text), unicode.IsSpace)
	text := shown.Text
	start, end := source.Statement(shown)
	// In `v_add_f32 v1, v1, v2` the result comes first and the source later.
	wantsLast := strings.Contains(l.Note, "read")
	for word := range operandWords(text, start, end) {
		if spellsRegister(text[word.start:word.end], l.Operand) {
			if start, end = word.start, word.end; !wantsLast {
				break
			}
		}
	}
	columns := func(text string) int { return utf8.RuneCountInString(escape.Text(text)) }
	return escape.Text(text), columns(text[:start]), max(columns(text[start:end]), 1)
}

type extent struct{ start, end int }

func operandWords(text string, start, end int) iter.Seq[extent] {
	isBreak := func(r rune) bool {
		return r == ' ' || r == '\t' || r == ',' || r == '|' || r == '(' || r == ')' || r == '-'
	}
	return func(yield func(extent) bool) {
		for word := range strings.FieldsFuncSeq(text[start:end], isBreak) {
			if start += strings.Index(text[start:], word) + len(word); !yield(extent{start - len(word), start}) {
				return
			}
		}
	}
}

func spellsRegister(word, register string) bool {
	if r, isMIR := amdgpu.LookupMIRReg(word); isMIR {
		word = r.String()
	}
	if strings.HasPrefix(word, "%") {
		word, _, _ = strings.Cut(word, ":") // the class of a virtual register
	}
	return strings.EqualFold(word, register)
}
