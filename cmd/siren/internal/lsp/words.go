package lsp

import (
	"strings"
	"unicode"

	"github.com/siren/siren/amdgpu/diag"
)

func spanIn(line string, number, start, end int) span {
	return span{position{number, width(line[:start])}, position{number, width(line[:end])}}
}

// extent returns the span of the statement at a place, or of an operand if the statement spells it so.
// The line is as it is written, which in a macro is not what was read.
func extent(line string, l diag.Location, operand string) span {
	start := len(line) - len(strings.TrimPrefix(line, byteOrderMark))
	if read := strings.TrimRight(strings.TrimPrefix(l.Text, byteOrderMark), "\r\n"); !l.HasAddress && (read == "" || read == line[start:]) {
		start = min(start+max(l.Column-1, 0), len(line))
	}
	start = len(line) - len(strings.TrimLeftFunc(line[start:], unicode.IsSpace))
	end := start + len(strings.TrimRightFunc(withoutComment(line[start:]), unicode.IsSpace))
	if end == start { // in a comment, or at the end of a line that is cut short
		end = len(line)
	}
	if end == start {
		start = len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
	}
	if statement := line[start:end]; operand != "" && strings.Count(statement, operand) == 1 {
		if at := start + strings.Index(statement, operand); isWholeWord(line, at, at+len(operand)) {
			start, end = at, at+len(operand)
		}
	}
	return spanIn(line, max(l.Line-1, 0), start, end)
}

func withoutComment(line string) string {
	for _, opening := range []string{";", "//", "/*"} {
		line, _, _ = strings.Cut(line, opening)
	}
	return line
}

func isInName(r rune) bool {
	return r == '_' || r == '.' || r == '$' || r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

func isWholeWord(line string, start, end int) bool {
	return (start == 0 || !isInName(rune(line[start-1]))) && (end == len(line) || !isInName(rune(line[end])))
}

// wordAt returns the run of some characters that touches a position.
func (t *text) wordAt(p position, belongs func(rune) bool) (string, span) {
	line, column := t.line(p.Line), t.column(p)
	start, end := len(strings.TrimRightFunc(line[:column], belongs)), len(line)-len(strings.TrimLeftFunc(line[column:], belongs))
	return line[start:end], spanIn(line, p.Line, start, end)
}
