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
	written, line := s.lineOf(p)
	text, code := written.line(line)
	location := diag.Location{File: written.name, Line: line, Text: text, TextAbove: written.above(line)}
	f := &s.frames[p.frame]
	if f.file != nil {
		location.Column = int(p.Start-written.lineStarts[line-1]) + 1
		return location
	}
	// An expansion shows its arguments, and the comment of the line that it came from.
	start := strings.LastIndexAny(f.text[:p.Start], lineBreaks) + 1
	expanded := f.text[start:]
	if end := strings.IndexAny(expanded, lineBreaks); end >= 0 {
		expanded = expanded[:end]
	}
	location.Column = int(p.Start) - start + 1
	location.Text = strings.TrimRight(expanded, " \t\r") + text[len(strings.TrimRight(code, " \t")):]
	return location
}

// lineOf returns where a place was written. Arguments hold no line breaks, so an expansion has the lines of its body.
func (s *Sources) lineOf(p Place) (*file, int) {
	f := &s.frames[p.frame]
	if f.file != nil {
		return f.file, f.file.lineAt(p.Start)
	}
	written, line := s.lineOf(f.origin)
	before := f.text[:p.Start]
	line += strings.Count(before, "\n") + strings.Count(before, string(joinedLine))
	return written, min(line, len(written.lineStarts)) // a string may hold the same byte as a joined line
}

// ByteOrderMark may start a file.
const ByteOrderMark = "\uFEFF"

// joinedLine stands for a line break inside a comment, which does not end a statement.
const joinedLine = '\v'

const lineBreaks = "\n" + string(joinedLine)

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
	var code strings.Builder
	code.Grow(len(text))
	blank(&code, text[:len(text)-len(strings.TrimPrefix(text, ByteOrderMark))])
	for i := nextSignificant(text, code.Len()); i < len(text); i = nextSignificant(text, i+1) {
		switch text[i] {
		case '"':
			end, _ := expr.QuoteEnd(text, i)
			i = end - 1
		case '\'':
			if i+2 < len(text) && text[i+2] == '\'' {
				i += 2
			}
		case noBreakSpace[0]:
			if strings.HasPrefix(text[i:], noBreakSpace) {
				code.WriteString(text[code.Len():i])
				blank(&code, noBreakSpace)
			}
		case joinedLine:
			code.WriteString(text[code.Len():i])
			code.WriteByte(' ')
		case '\r':
			if !strings.HasPrefix(text[i:], "\r\n") {
				code.WriteString(text[code.Len():i])
				code.WriteByte('\n')
			}
		default:
			code.WriteString(text[code.Len():i])
			blank(&code, text[i:f.commentEnd(code.String())])
			i = max(i, code.Len()-1)
		}
	}
	code.WriteString(text[code.Len():])
	f.code = code.String()
	return f
}

// isSignificant marks the bytes that may start a comment, hide one, or stand for other white space.
var isSignificant = [256]uint8{';': 1, '/': 1, '#': 1, '"': 1, '\'': 1, '\r': 1, joinedLine: 1, 0xc2: 1}

func nextSignificant(text string, from int) int {
	rest := text[min(from, len(text)):]
	for len(rest) >= 4 && isSignificant[rest[0]]|isSignificant[rest[1]]|isSignificant[rest[2]]|isSignificant[rest[3]] == 0 {
		rest = rest[4:]
	}
	for rest != "" && isSignificant[rest[0]] == 0 {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}

// noBreakSpace comes with code that is copied from a web page.
const noBreakSpace = "\u00a0"

func blank(code *strings.Builder, comment string) {
	const spaces = "                                                                "
	for more := true; more; {
		var line string
		line, comment, more = strings.Cut(comment, "\n")
		for left := len(line); left > 0; left -= len(spaces) {
			code.WriteString(spaces[:min(left, len(spaces))])
		}
		if more {
			code.WriteByte(joinedLine)
		}
	}
}

// commentEnd returns the end of the comment that follows the code so far, or the end of that code if none does.
func (f *file) commentEnd(code string) int {
	start := len(code)
	rest := f.text[start:]
	switch {
	case strings.HasPrefix(rest, "/*"):
		if length := strings.Index(rest[2:], "*/"); length >= 0 {
			return start + length + len("/**/")
		}
		f.openComment = start
		return len(f.text)
	case rest[0] == '/' && !strings.HasPrefix(rest, "//"), rest[0] == '#' && !endsInIndent(code):
		return start
	}
	end := 0
	for end < len(rest) && rest[end] != '\n' && rest[end] != '\r' {
		end++
	}
	marker := [...]string{"#ASMSTART", "#ASMEND"}[len(f.inlineAsm)%2]
	if strings.HasPrefix(strings.TrimLeft(rest[:end], ";/ "), marker) {
		f.inlineAsm = append(f.inlineAsm, start)
	}
	return start + end
}

func endsInIndent(code string) bool {
	code = strings.TrimRight(code, " \t\v")
	return code == "" || code[len(code)-1] == '\n'
}

func (f *file) lineAt(offset int32) int {
	f.indexed.Do(func() {
		f.lineStarts = make([]int32, 1, strings.Count(f.code, "\n")+1)
		f.lineStarts[0] = int32(len(f.text) - len(strings.TrimPrefix(f.text, ByteOrderMark)))
		end := 0
		// The code has the breaks between statements, and only the text has those inside comments.
		for statement := range strings.Lines(f.code) {
			for line := range strings.Lines(f.text[end:][:len(statement)]) {
				end += len(line)
				if f.code[end-1] == '\n' || f.text[end-1] == '\n' {
					f.lineStarts = append(f.lineStarts, int32(end))
				}
			}
		}
	})
	line, _ := slices.BinarySearch(f.lineStarts, offset+1)
	return max(line, 1)
}

// line returns a line with and without its comments. The lines must have been indexed.
func (f *file) line(number int) (text, code string) {
	if number < 1 || number > len(f.lineStarts) {
		return "", ""
	}
	start, end := int(f.lineStarts[number-1]), len(f.text)
	if number < len(f.lineStarts) {
		end = int(f.lineStarts[number])
	}
	text = strings.TrimRight(f.text[start:end], "\r\n")
	return text, f.code[start:][:len(text)]
}

// above returns the few lines before one that hold only comments and labels.
func (f *file) above(number int) string {
	const mostLines = 16
	first := number
	for first > max(number-mostLines, 1) {
		_, code := f.line(first - 1)
		if code = strings.TrimSpace(code); code != "" && !strings.HasSuffix(code, ":") {
			break
		}
		first--
	}
	return f.text[f.lineStarts[first-1]:f.lineStarts[number-1]]
}

// pragmas returns the comments that speak to siren of a place, or of the calls that led there, each on a line.
func (s *Sources) pragmas(p Place) string {
	var comments strings.Builder
	location := s.Locate(p)
	for _, l := range append(location.Expansions, location) {
		for line := range strings.Lines(l.TextAbove + l.Text) {
			if i := strings.Index(line, "siren:"); i >= 0 && strings.ContainsAny(line[:i], ";/#") {
				comments.WriteString("; " + strings.TrimSpace(line[i:]) + "\n")
			}
		}
	}
	return comments.String()
}

// WithoutComments returns a text with spaces for its comments.
func WithoutComments(text string) string { return newFile("", text).code }
