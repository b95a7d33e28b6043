package mir

import (
	"iter"
	"strings"
)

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
