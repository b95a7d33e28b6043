package annotate

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/source"
)

// A section is a function with the lines that it spans, or the lines between two functions.
type section struct {
	function *Function // nil between functions
	rows     []row
}

// A row is a line of the listing: a line of the input, an instruction, or both, or else a loop's or a finding's remark.
type row struct {
	number   string // the line or address; empty where the input has no line of its own for the row
	text     string
	origin   string // where an expanded instruction was written
	index    int    // of the instruction, or noInstruction
	loop     *Loop
	findings []*check.Finding
}

const noInstruction = -1

// A layout merges the lines of one unit with its instructions.
type layout struct {
	*findingIndex
	target string
	lines  []string
	shown  int // how many of the lines have their row
}

// sections returns the listing in the order in which it is shown, and the findings that belong to none of its rows.
func (l *Listing) sections() (sections []section, elsewhere []*check.Finding) {
	index := newFindingIndex(l)
	for _, u := range l.units {
		lay := layout{findingIndex: index, target: u.functions[0].Target, lines: splitLines(u.text)}
		functions := slices.SortedStableFunc(slices.Values(u.functions), func(a, b *Function) int { return a.start() - b.start() })
		between := func(last int) {
			if !l.showsAll {
				lay.shown = max(lay.shown, last)
			} else if rows := lay.linesUpTo(nil, last); len(rows) > 0 {
				sections = append(sections, section{rows: rows})
			}
		}
		for i, f := range functions {
			between(f.start() - 1)
			end := len(lay.lines)
			if i+1 < len(functions) {
				end = functions[i+1].start()
			}
			sections = append(sections, section{f, lay.rowsOf(f, end)})
		}
		between(len(lay.lines))
	}
	return sections, index.rest()
}

func splitLines(text string) []string {
	return lo.Map(slices.Collect(strings.Lines(strings.TrimPrefix(text, "\uFEFF"))), func(line string, _ int) string {
		return strings.TrimRight(line, " \t\r\n")
	})
}

// start returns the line of the input at which the function starts, or 0 in a binary.
func (f *Function) start() int {
	if first := &f.Instructions[0]; !first.inBinary() {
		return cmp.Or(f.firstLine, first.inputLine)
	}
	return 0
}

func (l *layout) linesUpTo(rows []row, last int) []row {
	for ; l.shown < min(last, len(l.lines)); l.shown++ {
		rows = append(rows, row{
			number: strconv.Itoa(l.shown + 1), text: source.Excerpt(l.lines[l.shown]), index: noInstruction, findings: l.takeLine(l.target, l.shown+1),
		})
	}
	return rows
}

// rowsOf returns the rows of a function. Instructions past the line end are those of another, whose code it shares.
func (l *layout) rowsOf(f *Function, end int) []row {
	rows, loops := make([]row, 0, len(f.Instructions)), f.Loops
	for i := range f.Instructions {
		in := &f.Instructions[i]
		isOwn := !in.inBinary() && in.inputLine > l.shown && in.inputLine <= end
		sharesLine := i+1 < len(f.Instructions) && f.Instructions[i+1].inputLine == in.inputLine
		isLine := isOwn && !in.isExpanded && !sharesLine
		if isOwn {
			rows = l.linesUpTo(rows, in.inputLine-lo.Ternary(isLine, 1, 0))
		}
		if in.label != "" && (in.inBinary() || in.isExpanded && (!isOwn || in.InMacro == nil)) {
			rows = append(rows, row{text: in.label + ":", index: noInstruction})
		}
		for ; len(loops) > 0 && loops[0].First.Index == i; loops = loops[1:] {
			rows = append(rows, row{index: noInstruction, loop: &loops[0]})
		}
		r := row{number: in.number(), text: "    " + in.Text, origin: in.origin(l.name)}
		if isLine {
			rows = l.linesUpTo(rows, in.inputLine)
			r, rows = rows[len(rows)-1], rows[:len(rows)-1]
		}
		r.index, r.findings = i, append(r.findings, l.byInstruction[in]...)
		rows = append(rows, r)
	}
	return rows
}

// nearby shortens the name of a file that lies in the folder of another.
func nearby(file, other string) string {
	if short, err := filepath.Rel(filepath.Dir(other), file); err == nil && filepath.IsLocal(short) {
		return short
	}
	return file
}

// origin says where an instruction was written, as far as its number does not.
func (in *Instruction) origin(input string) string {
	var parts []string
	if in.File != input {
		parts = append(parts, nearby(in.File, input))
	}
	if m := in.InMacro; m != nil {
		parts = append(parts, "macro at "+lo.Ternary(m.File == in.File, "line ", nearby(m.File, input)+":")+m.number())
	}
	if in.DebugFile != "" {
		parts = append(parts, in.DebugFile+":"+strconv.Itoa(in.Line))
	}
	return strings.Join(parts, ", ")
}
