package lsp

import (
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/samber/lo"
	"go.lsp.dev/uri"

	"github.com/siren/siren/amdgpu/diag"
)

const byteOrderMark = "\uFEFF"

// A text is one version of a file. It never changes.
type text struct {
	uri     string
	path    string // real
	version int
	content string
	starts  []int // of the lines
}

func newText(uri, path string, version int, content string) *text {
	t := &text{uri: uri, path: path, version: version, content: content, starts: make([]int, 1, strings.Count(content, "\n")+1)}
	for i := range len(content) {
		if content[i] == '\n' || content[i] == '\r' && !strings.HasPrefix(content[i+1:], "\n") {
			t.starts = append(t.starts, i+1)
		}
	}
	return t
}

// changed makes some changes in turn. It works on lines, since one message can have a change for each.
func (t *text) changed(version int, changes ...contentChange) *text {
	lines := t.lines()
	for _, change := range changes {
		if change.Range == nil {
			lines = newText("", "", 0, change.Text).lines()
			continue
		}
		from, to := change.Range.Start, change.Range.End
		// The lines around come along, since a CR and an LF may meet.
		first := max(min(from.Line, to.Line, len(lines)-1), 1) - 1
		end := min(lo.Clamp(max(from.Line, to.Line), 0, len(lines))+2, len(lines))
		from.Line, to.Line = from.Line-first, to.Line-first
		part := newText("", "", 0, strings.Join(lines[first:end], "")).replaced(span{from, to}, change.Text).lines()
		if end < len(lines) {
			part = part[:len(part)-1]
		}
		if len(part) == end-first {
			copy(lines[first:], part)
		} else {
			lines = slices.Replace(lines, first, end, part...)
		}
	}
	return newText(t.uri, t.path, version, strings.Join(lines, ""))
}

func (t *text) replaced(old span, with string) *text {
	start, end := t.offset(old.Start), t.offset(old.End)
	return newText(t.uri, t.path, t.version, t.content[:min(start, end)]+with+t.content[max(start, end):])
}

// lines returns the lines with their ends. The last has none, and may be empty.
func (t *text) lines() []string {
	lines, end := make([]string, len(t.starts)), len(t.content)
	for i, start := range slices.Backward(t.starts) {
		lines[i], end = t.content[start:end], start
	}
	return lines
}

// line returns a line without its end, counting from 0. Beyond the text, all are empty.
func (t *text) line(number int) string {
	switch {
	case number < 0 || number >= len(t.starts):
		return ""
	case number == len(t.starts)-1:
		return t.content[t.starts[number]:]
	}
	return strings.TrimRight(t.content[t.starts[number]:t.starts[number+1]], "\r\n")
}

func (t *text) lineEnd() string {
	if len(t.starts) == 1 {
		return "\n"
	}
	return t.content[len(t.line(0)):t.starts[1]]
}

// column returns the bytes of its line that lie before a position.
func (t *text) column(p position) int {
	line, units := t.line(p.Line), 0
	for i, r := range line {
		if units >= p.Character {
			return i
		}
		units += utf16.RuneLen(r)
	}
	return len(line)
}

func (t *text) offset(p position) int {
	if p.Line >= len(t.starts) {
		return len(t.content)
	}
	return t.starts[max(p.Line, 0)] + t.column(p)
}

func (t *text) position(offset int) position {
	line := sort.SearchInts(t.starts, offset+1) - 1
	return position{line, width(t.content[t.starts[line]:offset])}
}

func width(text string) (units int) {
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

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

// nameOf returns the path of a document as the editor has it. One that is in no file goes by its URI.
func nameOf(documentURI string) string {
	if parsed, err := uri.Parse(documentURI); err == nil && parsed.IsFile() && documentURI != "" {
		return parsed.FsPath()
	}
	return documentURI
}

// pathOf returns what is the same for all URIs of a document.
func pathOf(documentURI string) string {
	if name := nameOf(documentURI); filepath.IsAbs(name) {
		return realPath(name)
	}
	return documentURI
}

func realPath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(absolute)); err == nil { // of a file that is not saved yet
		return filepath.Join(folder, filepath.Base(absolute))
	}
	return absolute
}
