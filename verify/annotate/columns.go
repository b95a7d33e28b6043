package annotate

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/siren/siren/verify/internal/escape"
)

// A column is a count that stands before each instruction.
type column struct {
	name      string
	isCounter bool
	of        func(*Instruction) int
}

// columns returns those that have something to say of a function.
func (f *Function) columns() (columns []column) {
	if peak := f.peak(); peak != nil {
		columns = append(columns, column{name: "vgpr", of: func(in *Instruction) int { return in.VGPRs }})
		if peak.AGPRs > 0 {
			columns = append(columns, column{name: "agpr", of: func(in *Instruction) int { return in.AGPRs }})
		}
		columns = append(columns, column{name: "sgpr", of: func(in *Instruction) int { return in.SGPRs }})
	}
	for _, name := range f.Counters {
		if slices.ContainsFunc(f.Instructions, func(in Instruction) bool { return in.InFlight[name] > 0 }) {
			columns = append(columns, column{name, true, func(in *Instruction) int { return in.InFlight[name] }})
		}
	}
	return columns
}

func (s *section) numberWidth() int {
	return max(len("line"), len(lo.MaxBy(s.rows, func(a, b row) bool { return len(a.number) > len(b.number) }).number))
}

// printable returns a line of the input with spaces for its tabs, and with its control characters spelt out.
func printable(line string) string {
	const tabWidth = 4
	var text strings.Builder
	width := 0
	for {
		part, rest, hasTab := strings.Cut(line, "\t")
		part = escape.Text(part)
		if text.WriteString(part); !hasTab {
			return text.String()
		}
		width += utf8.RuneCountInString(part)
		text.WriteString("    "[width%tabWidth:])
		line, width = rest, 0
	}
}

// asides returns all that stands beside the instruction of a row. Where places are links, more of them are worth naming.
func (f *Function) asides(r *row, hasLinks bool) []remark {
	in, remarks := &f.Instructions[r.index], f.remarks(r.index)
	if len(in.Waits) > 0 && hasLinks {
		remarks = append(remarks, f.fateRemark(in))
	}
	if len(in.JumpsTo) > 0 && (hasLinks || in.Address != nil) { // machine code has no labels to go by
		jump := plain("quiet", "to ")
		f.point(&jump, in, in.JumpsTo)
		remarks = append(remarks, jump)
	}
	if free := in.Free; free != nil {
		remarks = append(remarks, plain("free", "free: "+lo.Ternary(len(free) == 0, "none", strings.Join(free, " "))))
	}
	if r.origin != "" {
		remarks = append(remarks, plain("quiet", "("+r.origin+")"))
	}
	return remarks
}

// remarkColumn is where remarks start, unless the code is longer.
const remarkColumn = 44

func padded(code string) string {
	return code + strings.Repeat(" ", max(remarkColumn-utf8.RuneCountInString(code), 1))
}
