package mir

import (
	"cmp"
	"strings"

	"github.com/sourcegraph/conc/iter"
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

// readOutline outlines runs of whole documents side by side.
func readOutline(src *source) (*outline, error) {
	const leastRun = 64 << 10
	var runs []span
	for rest := src.whole(); rest.start < rest.end; {
		marker := src.markerAfter(min(rest.start+leastRun, rest.end))
		runs, rest.start = append(runs, span{rest.start, marker.end}), marker.start
	}
	parts, errs := make([]outline, len(runs)), make([]error, len(runs))
	iter.ForEachIdx(parts, func(i int, part *outline) {
		part.source = src
		errs[i] = part.read(runs[i])
	})
	o := &outline{source: src}
	for _, part := range parts {
		o.module, o.documents = cmp.Or(part.module, o.module), append(o.documents, part.documents...)
		for _, text := range part.runLines {
			o.addRunLine(text)
		}
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	if len(o.documents) == 0 {
		return nil, src.errorAt(len(src.text), "the file ends without a machine function")
	}
	return o, nil
}

// markerAfter returns the next line that starts a document, or the empty one at the end.
func (s *source) markerAfter(offset int) line {
	for {
		distance := strings.Index(s.text[offset:], "\n---")
		if distance < 0 {
			return s.lineAt(len(s.text))
		}
		offset += distance + 1
		if l := s.lineAt(offset); isMarker(l.text, "---") {
			return l
		}
	}
}

func (o *outline) read(run span) error {
	var current *document
	inModule := false
	for l := range o.lines(run) {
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
				o.runLines = append(o.runLines, l.text)
			}
		case inModule:
			o.module.end = l.end
		default:
			if current == nil {
				current = &document{span: l.span, indent: l.indent(), sections: make([]section, 0, usualSections)}
				o.documents = append(o.documents, current)
			}
			if !current.add(l) {
				return o.errorAt(l.first, "expected a key of a machine function, such as name: or body:")
			}
		}
	}
	return nil
}

// usualSections is how many keys llc writes.
const usualSections = 36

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
