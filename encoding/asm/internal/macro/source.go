package macro

import (
	"slices"
	"strings"
	"sync"

	"github.com/siren/siren/amdgpu/diag"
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

// NumLines returns how many line feeds the input itself has.
func (s *Sources) NumLines() int { return s.frames[0].file.numLines }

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
	inlineAsm        []int
	openComment      int // the offset of a comment that is never closed, or -1
	hasBlockComments bool
	numLines         int // that end in a line feed

	indexed    sync.Once
	lineStarts []int32
}

func (f *file) lineAt(offset int32) int {
	f.indexed.Do(func() {
		f.lineStarts = make([]int32, 1, f.numLines+1)
		f.lineStarts[0] = int32(len(f.text) - len(strings.TrimPrefix(f.text, ByteOrderMark)))
		end := 0
		// The code has the breaks between statements, and only the text has those inside comments.
		for statement := range strings.Lines(f.code) {
			if !f.hasBlockComments && strings.HasSuffix(statement, "\n") {
				end += len(statement)
				f.lineStarts = append(f.lineStarts, int32(end))
				continue
			}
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
