package macro

import (
	"slices"
	"strings"
	"sync"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A Place is a span of text in a file, or in one expansion of a macro or a repetition.
type Place struct {
	frame      int32
	Start, End int32
}

// InRoot reports whether the place is in the input itself, outside all expansions and included files.
func (p Place) InRoot() bool { return p.frame == 0 }

// A frame is text that has been read: a file, or an expansion.
type frame struct {
	text   string // without comments
	file   *file  // nil for an expansion
	origin Place  // where an expansion's body was written
	caller Place  // the statement that led here
}

// Sources resolves places.
type Sources struct{ frames []frame }

// Code returns the input itself with spaces for its comments.
func (s *Sources) Code() string { return s.frames[0].text }

// TextAt returns the text at a place, without comments.
func (s *Sources) TextAt(p Place) string { return s.frames[p.frame].text[p.Start:p.End] }

// Root returns the statement of the input itself from which a place came.
func (s *Sources) Root(p Place) Place {
	for !p.InRoot() {
		p = s.frames[p.frame].caller
	}
	return p
}

// Locate returns where a place was written, and the calls and includes that led there.
func (s *Sources) Locate(p Place) diag.Location {
	location := s.locate(p)
	for !p.InRoot() {
		p = s.frames[p.frame].caller
		location.Expansions = append(location.Expansions, s.locate(p))
	}
	return location
}

func (s *Sources) locate(p Place) diag.Location {
	f := &s.frames[p.frame]
	if f.file != nil {
		return f.file.locate(int(p.Start))
	}
	// Arguments hold no line breaks, so an expansion has the lines of its body.
	location, before := s.locate(f.origin), f.text[:p.Start]
	location.Line += strings.Count(before, "\n") + strings.Count(before, string(joinedLine))
	start := strings.LastIndexByte(before, '\n') + 1
	line, _, _ := strings.Cut(f.text[start:], "\n")
	location.Column, location.Text = int(p.Start)-start+1, strings.TrimRight(line, " \t\r")
	return location
}

// ByteOrderMark may start a file.
const ByteOrderMark = "\uFEFF"

// joinedLine stands for a line break inside a comment, which does not end a statement.
const joinedLine = '\v'

type file struct {
	name, text string
	code       string // text with spaces for its comments
	// inlineAsm holds the offsets at which a compiler's inline assembly starts and ends, in turn.
	inlineAsm   []int
	openComment int // the offset of a comment that is never closed, or -1

	indexed    sync.Once
	lineStarts []int32
}

func newFile(name, text string) *file {
	f := &file{name: name, text: text, openComment: -1}
	code := []byte(text)
	start := len(text) - len(strings.TrimPrefix(text, ByteOrderMark))
	blank(code[:start])
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c > ';':
		case c == '"':
			i = max(i, expr.QuoteEnd(text, i)-1)
		case c == '\'' && i+2 < len(text) && text[i+2] == '\'':
			i += 2
		case c == '\r' && !strings.HasPrefix(text[i:], "\r\n"):
			code[i] = '\n'
		case c == ';' || c == '/' || c == '#':
			if end := f.commentEnd(code, i); end > i {
				blank(code[i:end])
				i = end - 1
			}
		}
	}
	f.code = string(code)
	return f
}

func blank(comment []byte) {
	for i, c := range comment {
		if comment[i] = ' '; c == '\n' {
			comment[i] = joinedLine
		}
	}
}

// commentEnd returns the end of the comment that starts at an offset, or that offset if none does.
func (f *file) commentEnd(code []byte, start int) int {
	rest := f.text[start:]
	switch {
	case strings.HasPrefix(rest, "/*"):
		if length := strings.Index(rest[2:], "*/"); length >= 0 {
			return start + length + len("/**/")
		}
		f.openComment = start
		return len(f.text)
	case rest[0] == '/' && !strings.HasPrefix(rest, "//"), rest[0] == '#' && !startsLine(code, start):
		return start
	}
	end := strings.IndexAny(rest, "\r\n")
	if end < 0 {
		end = len(rest)
	}
	marker := [...]string{"#ASMSTART", "#ASMEND"}[len(f.inlineAsm)%2]
	if strings.HasPrefix(strings.TrimLeft(rest[:end], ";/ "), marker) {
		f.inlineAsm = append(f.inlineAsm, start)
	}
	return start + end
}

func startsLine(code []byte, at int) bool {
	for at > 0 && code[at-1] != '\n' && expr.IsSpace(code[at-1]) {
		at--
	}
	return at == 0 || code[at-1] == '\n'
}

func (f *file) locate(offset int) diag.Location {
	f.indexed.Do(func() {
		f.lineStarts = []int32{int32(len(f.text) - len(strings.TrimPrefix(f.text, ByteOrderMark)))}
		for i := range len(f.code) {
			if f.code[i] == '\n' || f.text[i] == '\n' {
				f.lineStarts = append(f.lineStarts, int32(i+1))
			}
		}
	})
	line, _ := slices.BinarySearch(f.lineStarts, int32(offset+1))
	line = max(line, 1)
	start, end := int(f.lineStarts[line-1]), len(f.text)
	if line < len(f.lineStarts) {
		end = int(f.lineStarts[line])
	}
	return diag.Location{File: f.name, Line: line, Column: offset - start + 1, Text: strings.TrimRight(f.text[start:end], "\r\n")}
}
