package macro

import (
	"bytes"
	"strings"
	"unsafe"

	"github.com/sourcegraph/conc/iter"

	"github.com/siren/siren/encoding/asm/internal/expr"
)

// noBreakSpace comes with code that is copied from a web page.
const noBreakSpace = "\u00a0"

// WithoutComments returns a text with spaces for its comments.
func WithoutComments(text string) string { return newFile("", text).code }

// A blanker copies some whole lines of a text, with spaces for their comments.
type blanker struct {
	text        string
	code        []byte
	offset      int   // of the lines in their file
	markers     []int // the comments that may start or end inline assembly
	openComment int
	numLines    int
}

func newFile(name, text string) *file {
	f, code := &file{name: name, text: text, openComment: -1, hasBlockComments: strings.Contains(text, "/*")}, make([]byte, len(text))
	var parts []blanker
	for start, end := 0, 0; start < len(text); start = end {
		if end = len(text); !f.hasBlockComments { // which may span any cut
			end = cutAfter(text, start)
		}
		parts = append(parts, blanker{text: text[start:end], code: code[start:end], offset: start, openComment: -1})
	}
	iter.ForEach(parts, (*blanker).run)
	for _, part := range parts {
		for _, at := range part.markers {
			if strings.HasPrefix(strings.TrimLeft(text[at:], ";/ "), [...]string{"#ASMSTART", "#ASMEND"}[len(f.inlineAsm)%2]) {
				f.inlineAsm = append(f.inlineAsm, at)
			}
		}
		f.openComment, f.numLines = part.openComment, f.numLines+part.numLines
	}
	f.code = unsafe.String(unsafe.SliceData(code), len(code)) // nothing else holds the bytes
	return f
}

// cutAfter returns the start of a line, far enough from an offset, before which all quotes have ended.
func cutAfter(text string, offset int) int {
	const leastPart = 64 << 10
	for offset += leastPart; offset < len(text); offset++ {
		if text[offset-1] == '\n' && text[offset-2] != '\\' && text[offset-2] != '\'' {
			return offset
		}
	}
	return len(text)
}

func (b *blanker) run() {
	text, start := b.text, 0
	if copy(b.code, text); b.offset == 0 && strings.HasPrefix(text, ByteOrderMark) {
		start = len(ByteOrderMark)
		fill(b.code[:start])
	}
	f := finder{text: text}
	b.numLines = strings.Count(text, "\n") // while the text is in the cache
	for i := f.next(start); i < len(text); i = f.next(i + 1) {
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
				fill(b.code[i:][:len(noBreakSpace)])
			}
		case joinedLine:
			b.code[i] = ' '
		case '\r':
			if !strings.HasPrefix(text[i:], "\r\n") {
				b.code[i] = '\n'
			}
		default:
			i += max(b.blankComment(i)-1, 0)
		}
	}
}

// significant are the bytes that may start a comment, hide one, or stand for other white space.
const significant = ";/#\"'\r\v\xc2"

// A finder searches for each significant byte on its own, which the processor does many bytes at a time.
type finder struct {
	text string
	ends [len(significant)]int // one more than where each was found last
}

func (f *finder) next(from int) int {
	from, least := min(from, len(f.text)), len(f.text)
	for i := range f.ends {
		if f.ends[i] <= from {
			f.ends[i] = from + indexOrEnd(f.text[from:], significant[i]) + 1
		}
		least = min(least, f.ends[i]-1)
	}
	return least
}

func indexOrEnd(text string, c byte) int {
	if i := strings.IndexByte(text, c); i >= 0 {
		return i
	}
	return len(text)
}

func fill(code []byte) {
	for len(code) > 0 {
		code = code[copy(code, "                                                                "):]
	}
}

// blankComment returns the length of the comment at an offset, which is 0 if none starts there.
func (b *blanker) blankComment(start int) int {
	rest := b.text[start:]
	switch {
	case strings.HasPrefix(rest, "/*"):
		return b.blankBlock(start)
	case rest[0] == '/' && !strings.HasPrefix(rest, "//"), rest[0] == '#' && !endsInIndent(b.code[:start]):
		return 0
	}
	end := strings.IndexAny(rest, "\r\n")
	if end < 0 {
		end = len(rest)
	}
	if strings.Contains(rest[:end], "#ASM") {
		b.markers = append(b.markers, b.offset+start)
	}
	fill(b.code[start:][:end])
	return end
}

func (b *blanker) blankBlock(start int) int {
	comment := b.text[start:]
	if length := strings.Index(comment[2:], "*/"); length >= 0 {
		comment = comment[:length+len("/**/")]
	} else {
		b.openComment = b.offset + start
	}
	for i := range len(comment) {
		if b.code[start+i] = ' '; comment[i] == '\n' {
			b.code[start+i] = joinedLine
		}
	}
	return len(comment)
}

func endsInIndent(code []byte) bool {
	code = bytes.TrimRight(code, " \t\v")
	return len(code) == 0 || code[len(code)-1] == '\n'
}
