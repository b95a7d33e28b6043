package mir

import (
	"iter"
	"strings"
)

// An outline is the YAML structure of a file. MIR uses little of YAML, and edits need offsets,
// so the outline is found by lines instead of by a YAML library.
type outline struct {
	*source
	module    span // the embedded LLVM IR
	documents []*document
	runLines  []string
}

// A document describes one function.
type document struct {
	span
	indent   int
	sections []section
	isClosed bool // by "..." or by another document
}

// A section is a top-level key. Its span runs from the colon to the end of its last line that is no comment.
type section struct {
	key string
	span
}

func (d *document) section(key string) (span, bool) {
	for _, s := range d.sections {
		if s.key == key {
			return s.span, true
		}
	}
	return span{}, false
}

func readOutline(src *source) (*outline, error) {
	o := &outline{source: src}
	var current *document
	inModule := false
	for l := range src.lines(src.whole()) {
		switch {
		case l.indent() == 0 && (isMarker(l.text, "---") || isMarker(l.text, "...")):
			if current != nil {
				current.isClosed = true
			}
			current, inModule = nil, strings.HasPrefix(strings.TrimSpace(l.text[len("---"):]), "|")
			if inModule {
				o.module = span{l.end, l.end}
			}
		case l.isTrivia():
			if l.indent() == 0 && strings.Contains(l.text, "RUN:") {
				o.addRunLine(l.text)
			}
		case inModule:
			o.module.end = l.end
		default:
			if current == nil {
				current = &document{span: l.span, indent: l.indent()}
				o.documents = append(o.documents, current)
			}
			if !current.add(l) {
				return nil, src.errorAt(l.first, "expected a key of a machine function, such as name: or body:")
			}
		}
	}
	if len(o.documents) == 0 {
		return nil, src.errorAt(len(src.text), "the file ends without a machine function")
	}
	return o, nil
}

func isMarker(text, marker string) bool {
	return strings.HasPrefix(text, marker) && (len(text) == len(marker) || isBlank(text[len(marker)]))
}

func (o *outline) addRunLine(text string) {
	if last := len(o.runLines) - 1; last >= 0 && strings.HasSuffix(o.runLines[last], `\`) {
		text, o.runLines = o.runLines[last]+" "+text, o.runLines[:last]
	}
	o.runLines = append(o.runLines, text[:min(len(text), maxRunLine)])
}

const maxRunLine = 4096

// add extends the document by a line, and reports whether the line can stand there.
func (d *document) add(l line) bool {
	d.end = l.end
	if len(d.sections) > 0 && (l.indent() > d.indent || isMarker(l.text, "-") || l.text == "]" || l.text == "}") {
		d.sections[len(d.sections)-1].end = l.end
		return true
	}
	key, _, found := strings.Cut(l.text, ":")
	d.sections = append(d.sections, section{strings.TrimSpace(key), span{l.first + len(key) + 1, l.end}})
	return found && !strings.ContainsAny(strings.TrimSpace(key), " .=$%")
}

// A field is a scalar of YAML with its key, at any depth. Its span leaves out any quotes.
type field struct {
	key, value string
	span
	startsEntry bool // it is the first of a list's entry
}

// fields returns the scalars within a part of the source, in flow style or block style.
func (s *source) fields(part span) iter.Seq[field] {
	return func(yield func(field) bool) {
		var next field
		text := s.text[:part.end]
		for at := part.start; at < len(text); {
			switch c := text[at]; {
			case c <= ' ' || c == ',' || c == '[' || c == ']' || c == '}' || c == ':':
				at++
			case c == '{' || c == '-' && at+1 < len(text) && text[at+1] <= ' ':
				next.startsEntry = true
				at++
			case c == '#':
				at = s.lineAt(at).end
			default:
				next.span, at = scalarAt(text, at)
				if at < len(text) && text[at] == ':' {
					next.key = s.slice(next.span)
					continue
				}
				next.value = s.slice(next.span)
				if !yield(next) {
					return
				}
				next.startsEntry = false
			}
		}
	}
}

// scalarAt returns the scalar that starts at an offset, and the offset after it.
func scalarAt(text string, start int) (scalar span, next int) {
	if quote := text[start]; quote == '\'' || quote == '"' {
		length := strings.IndexByte(text[start+1:], quote)
		if length < 0 {
			return span{start + 1, len(text)}, len(text)
		}
		return span{start + 1, start + 1 + length}, start + length + 2
	}
	end := start + 1
	for ; end < len(text); end++ {
		if c := text[end]; c <= ' ' || c == ',' || c == ']' || c == '}' || c == ':' {
			break
		}
	}
	return span{start, end}, end
}

// scalar returns the value of a top-level key. It is empty if the document lacks the key.
func (s *source) scalar(d *document, key string) field {
	part, _ := d.section(key)
	for f := range s.fields(part) {
		return f
	}
	return field{}
}
