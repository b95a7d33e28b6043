package annotate

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/fatih/color"
	"github.com/samber/lo"

	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/escape"
)

// WriteText prints the listing, in colour if it is for a terminal.
func (l *Listing) WriteText(w io.Writer, inColor bool) error {
	p := textPrinter{bufio.NewWriter(w), inColor}
	sections, elsewhere := l.sections()
	for i := range sections {
		if i > 0 && (sections[i].function != nil || sections[i-1].function != nil) {
			p.line("")
		}
		p.section(&sections[i])
	}
	for _, f := range elsewhere {
		p.line("\n" + escape.Text(f.At.String()) + ":")
		p.finding("", f)
	}
	return p.Flush()
}

type textPrinter struct {
	*bufio.Writer
	inColor bool
}

// line leaves an error for Flush to return.
func (p textPrinter) line(text string) {
	_, _ = p.WriteString(strings.TrimRight(text, " "))
	_ = p.WriteByte('\n')
}

func (p textPrinter) paint(kind, text string) string {
	if text = escape.Text(text); !p.inColor {
		return text
	}
	style := color.New(color.Faint)
	switch kind {
	case "title":
		style = color.New(color.Bold)
	case "error":
		style = color.New(color.FgRed)
	case "warning", "unchecked", "conflict":
		style = color.New(color.FgYellow)
	case "wait", "note":
		style = color.New(color.FgCyan)
	case "advice", "loop":
		style = color.New(color.FgGreen)
	}
	style.EnableColor()
	return style.Sprint(text)
}

func (f *Function) title() string {
	return fmt.Sprintf("%s, for %s, wave%d", cmp.Or(f.Name, "code without a name"), f.Target, f.WaveSize)
}

func (p textPrinter) section(s *section) {
	f, width := s.function, s.numberWidth()
	var columns []column
	if f != nil {
		columns = f.columns()
		p.line(p.paint("title", "== "+f.title()))
		for _, sentence := range f.Summary() {
			p.line("   " + escape.Text(sentence))
		}
	}
	names := strings.Join(lo.Map(columns, func(c column, _ int) string { return " " + c.name }), "")
	if f != nil {
		p.line("\n" + p.paint("title", fmt.Sprintf("%*s%s", width, lo.Ternary(f.start() == 0, "at", "line"), names)))
	}
	noCounts := strings.Repeat(" ", len(names)) + " | "
	margin := strings.Repeat(" ", width) + noCounts
	for i := range s.rows {
		switch r := &s.rows[i]; {
		case r.loop != nil:
			p.line(margin + p.paint("loop", "-- "+f.loopRemark(r.loop).String()))
		case r.index == noInstruction:
			p.line(rightAligned(r.number, width) + noCounts + printable(r.text))
		default:
			p.line(rightAligned(r.number, width) + counts(columns, &f.Instructions[r.index]) + " | " + p.code(f, r))
		}
		for _, finding := range s.rows[i].findings {
			p.finding(margin, finding)
		}
	}
}

func rightAligned(text string, width int) string {
	return strings.Repeat(" ", max(width-len(text), 0)) + text
}

func counts(columns []column, in *Instruction) (text string) {
	for _, c := range columns {
		n := c.of(in)
		text += rightAligned(lo.Ternary(n == 0 && c.isCounter, ".", strconv.Itoa(n)), len(c.name)+1)
	}
	return text
}

func (p textPrinter) code(f *Function, r *row) string {
	remarks := f.asides(r, false)
	if len(remarks) == 0 {
		return printable(r.text)
	}
	return padded(printable(r.text)) + "<- " + strings.Join(lo.Map(remarks, func(r remark, _ int) string { return p.paint(r.Kind, r.String()) }), "; ")
}

func (p textPrinter) finding(margin string, f *check.Finding) {
	for i, text := range findingLines(f) {
		p.line(margin + p.paint(f.Severity.String(), lo.Ternary(i == 0, "^ ", "")+text))
	}
}
