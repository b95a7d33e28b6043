package annotate

import (
	"bufio"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/escape"
)

//go:embed page.html
var pageTemplate string

//go:embed page.css
var pageStyle string

// WriteHTML prints the listing as one page, which has no script and loads nothing.
func (l *Listing) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := t.Execute(out, l.page()); err != nil {
		return err
	}
	return out.Flush()
}

// A page is what the template shows. Its texts are plain, and the template escapes them.
type page struct {
	Name, Verdict string
	Style         template.CSS
	Problems      []problem
	Functions     []*sheet
	Sheets        []*sheet
}

// A problem is an entry in the list at the top of the page.
type problem struct {
	Kind                diag.Severity
	Anchor, Place, Text string
}

// A sheet is a section. Its lines are equally high, so that the drawing beside them needs no script.
type sheet struct {
	ID          string
	Function    *Function // nil between functions
	Title       string
	Summary     []string
	IsFolded    bool
	NumberWidth int
	Columns     []cell
	Lines       []line
	Plot        *plot
	Gutter      *gutter

	positions []int // among the lines, of each instruction
}

type line struct {
	ID, Kind, Number, Code string
	Cells                  []cell
	Remarks                []linkedRemark
}

type cell struct {
	Class, Text string
	Percent     int // of the function's highest value, for a bar
}

type linkedRemark struct {
	Kind   string
	Pieces []link
}

type link struct{ Text, Anchor string }

func (l *Listing) page() *page {
	r := l.Report
	p := &page{Name: escape.Text(l.Name), Style: template.CSS(pageStyle)}
	p.Verdict = fmt.Sprintf("%s, %s: %s, %s, %d unchecked", diag.Counted(len(l.Functions), "function"), diag.Counted(r.Instructions, "instruction"),
		diag.Counted(r.Errors, "error"), diag.Counted(r.Warnings, "warning"), r.Unchecked)
	for _, err := range r.Unreadable {
		p.Problems = append(p.Problems, problem{Kind: diag.SeverityError, Text: escape.Text(err.Error())})
	}
	sections, elsewhere := l.sections()
	for i := range sections {
		p.Sheets = append(p.Sheets, p.newSheet(&sections[i], "f"+strconv.Itoa(i)))
	}
	p.Functions = lo.Filter(p.Sheets, func(s *sheet, _ int) bool { return s.Function != nil })
	for _, f := range elsewhere {
		p.list(f, "")
	}
	// The list shows few lines at once, so notes come last.
	others, notes := lo.FilterReject(p.Problems, func(p problem, _ int) bool { return p.Kind != diag.SeverityNote })
	p.Problems = slices.Concat(others, notes)
	return p
}

func (p *page) list(f *check.Finding, anchor string) {
	p.Problems = append(p.Problems, problem{f.Severity, anchor, escape.Text(nameOf(f.At.Location, p.Name)), escape.Text(findingLines(f)[0])})
}

func (p *page) newSheet(from *section, id string) *sheet {
	const mostUnfolded = 12
	f := from.function
	s := &sheet{ID: id, Function: f, NumberWidth: from.numberWidth(), Lines: make([]line, 0, len(from.rows))}
	s.IsFolded = f == nil && len(from.rows) > mostUnfolded && !slices.ContainsFunc(from.rows, func(r row) bool { return len(r.findings) > 0 })
	s.Title = "lines " + from.rows[0].number + " to " + from.rows[len(from.rows)-1].number
	var columns []column
	var highest []int
	if f != nil {
		s.Title, s.Summary = escape.Text(f.title()), f.Summary()
		columns, s.positions = f.columns(), make([]int, len(f.Instructions))
		for _, c := range columns {
			s.Columns = append(s.Columns, cell{Class: c.class(), Text: c.name})
			highest = append(highest, lo.Max(lo.Times(len(f.Instructions), func(i int) int { return c.of(&f.Instructions[i]) })))
		}
	}
	var marks []mark
	for i := range from.rows {
		r := &from.rows[i]
		s.addRow(r, columns, highest)
		for _, finding := range r.findings {
			p.list(finding, s.addFinding(finding))
			if r.index != noInstruction {
				marks = append(marks, mark{r.index, finding})
			}
		}
	}
	if f != nil {
		s.Plot, s.Gutter = s.newPlot(marks), s.newGutter()
	}
	return s
}

func (s *sheet) anchor(index int) string { return s.ID + "-" + strconv.Itoa(index) }

// class returns the name by which the style sheet knows a column.
func (c column) class() string { return lo.Ternary(c.isCounter, "n "+counterClass(c.name), c.name) }

// counterClass gives the counters that do one job the same colour in every generation.
func counterClass(name string) string {
	switch name {
	case "vmcnt", "loadcnt":
		return "memory"
	case "lgkmcnt", "dscnt":
		return "local"
	case "kmcnt":
		return "scalar"
	}
	return "other"
}

func (s *sheet) addRow(r *row, columns []column, highest []int) {
	f, l := s.Function, line{Number: r.number, Code: printable(r.text)}
	var remarks []remark
	switch {
	case r.loop != nil:
		remarks = []remark{f.loopRemark(r.loop)}
	case r.index != noInstruction:
		in := &f.Instructions[r.index]
		l.ID, s.positions[r.index] = s.anchor(r.index), len(s.Lines)
		l.Cells = lo.Map(columns, func(c column, i int) cell {
			n := c.of(in)
			return cell{s.Columns[i].Class, lo.Ternary(n == 0 && c.isCounter, "", strconv.Itoa(n)), 100 * n / max(highest[i], 1)}
		})
		if remarks = f.asides(r, true); len(remarks) > 0 {
			l.Code = padded(l.Code)
		}
	}
	l.Remarks = lo.Map(remarks, func(r remark, _ int) linkedRemark {
		return linkedRemark{r.Kind, lo.Map(r.Pieces, func(p piece, _ int) link {
			if p.To == nil {
				return link{Text: escape.Text(p.Text)}
			}
			return link{escape.Text(p.Text), s.anchor(p.To.Index)}
		})}
	})
	s.Lines = append(s.Lines, l)
}

// addFinding returns the anchor of the finding's first line.
func (s *sheet) addFinding(f *check.Finding) string {
	first := len(s.Lines)
	for _, text := range findingLines(f) {
		for _, part := range wrapped(escape.Text(text)) {
			s.Lines = append(s.Lines, line{Kind: "finding " + f.Severity.String(), Code: part})
		}
	}
	s.Lines[first].ID = s.ID + "-finding-" + strconv.Itoa(first)
	return s.Lines[first].ID
}

// wrapped breaks a sentence here, since the browser must not change the height of a line.
func wrapped(text string) (lines []string) {
	const width = 100
	for len(text) > width {
		end := strings.LastIndexByte(text[:width], ' ')
		if end < width/2 {
			break
		}
		lines, text = append(lines, text[:end]), " "+text[end:]
	}
	return append(lines, text)
}
