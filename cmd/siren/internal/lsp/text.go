package lsp

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf16"

	"github.com/samber/lo"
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
