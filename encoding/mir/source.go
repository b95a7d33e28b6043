package mir

import (
	"fmt"
	"iter"
	"sort"
	"strings"
	"sync"

	"github.com/siren/siren/amdgpu/diag"
)

const byteOrderMark = "\uFEFF"

// A span is a half-open range of offsets in the source.
type span struct{ start, end int }

// A source is the text of a file. A position in it is one more than an offset.
type source struct {
	name, text string
	newline    string
	lineStarts func() []int
}

func newSource(name, text string) *source {
	s := &source{name: name, text: text, newline: "\n"}
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		s.newline = "\r\n"
	}
	s.lineStarts = sync.OnceValue(func() []int {
		var starts []int
		for l := range s.lines(s.whole()) {
			starts = append(starts, l.start)
		}
		return starts
	})
	return s
}

func position(offset int) diag.Pos { return diag.Pos(offset + 1) }
func offsetOf(pos diag.Pos) int    { return int(pos) - 1 }

func (s *source) whole() span {
	return span{len(s.text) - len(strings.TrimPrefix(s.text, byteOrderMark)), len(s.text)}
}

func (s *source) slice(part span) string { return s.text[part.start:part.end] }

// Locate implements [diag.Locator].
func (s *source) Locate(pos diag.Pos) diag.Location {
	offset, starts := offsetOf(pos), s.lineStarts()
	number := sort.SearchInts(starts, offset+1)
	if number == 0 || offset > len(s.text) {
		return diag.Location{File: s.name}
	}
	l := s.lineAt(starts[number-1])
	text := s.text[l.start : l.first+len(l.text)]
	location := diag.Location{File: s.name, Line: number, Column: offset - l.start + 1, Text: text}
	if number > 1 {
		location.TextAbove = s.lineAt(starts[number-2]).text
	}
	return location
}

func (s *source) errorAt(offset int, format string, args ...any) error {
	return &diag.Error{Location: s.Locate(position(offset)), Cause: fmt.Sprintf(format, args...)}
}

// A line's span includes its line break. Its text, which is at offset first, has no white space around it.
type line struct {
	span
	first int
	text  string
}

func (l line) indent() int { return l.first - l.start }

// isTrivia reports whether the line is blank, or a comment of YAML or MIR.
func (l line) isTrivia() bool { return l.text == "" || l.text[0] == '#' || l.text[0] == ';' }

func (s *source) lineAt(start int) line {
	end := len(s.text)
	if length := strings.IndexByte(s.text[start:], '\n'); length >= 0 {
		end = start + length + 1
	}
	first, last := start, end
	for last > first && s.text[last-1] <= ' ' && s.text[last-1] != 0 {
		last--
	}
	for first < last && isBlank(s.text[first]) {
		first++
	}
	return line{span{start, end}, first, s.text[first:last]}
}

func (s *source) lineAround(offset int) line {
	return s.lineAt(strings.LastIndexByte(s.text[:offset], '\n') + 1)
}

func (s *source) lines(part span) iter.Seq[line] {
	return func(yield func(line) bool) {
		for start := part.start; start < part.end; {
			l := s.lineAt(start)
			if !yield(l) {
				return
			}
			start = l.end
		}
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isDigit(c byte) bool { return c >= '0' && c <= '9' }
