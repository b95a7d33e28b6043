package lsp

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// definitions finds the label, macro or symbol under the cursor, or the file of an .include.
// It goes by the text, so that it works without a target, and in macros and branches that are not assembled.
func (a *analysis) definitions(params *documentParams) []location {
	o, found := a.outcome.Load(), []location{}
	paths := lo.Uniq(append([]string{a.text.path, o.source}, a.included(o)...))
	if name, isInclude := includedName(a.text.line(params.Position.Line)); isInclude {
		for _, path := range paths[1:] {
			if filepath.Base(path) == filepath.Base(a.files.resolve(name)) {
				found = append(found, location{URI: a.files.uriOf(path)})
			}
		}
		return found
	}
	word, _ := a.text.wordAt(params.Position, isInName)
	if number := strings.TrimRight(word, "bf"); len(number) == len(word)-1 && number != "" && strings.Trim(number, "0123456789") == "" {
		return a.nearestLabel(number, params.Position.Line, strings.HasSuffix(word, "b"))
	}
	for _, path := range lo.Ternary(word == "", nil, paths) {
		for where := range definitionsIn(newText("", path, 0, a.files.read(path)), word) {
			found = append(found, location{a.files.uriOf(path), where})
		}
	}
	return found
}

// nearestLabel finds the local label that 1b or 1f means.
func (a *analysis) nearestLabel(number string, line int, isBackward bool) []location {
	before, after := lo.FilterReject(slices.Collect(definitionsIn(a.text, number)), func(s span, _ int) bool { return s.Start.Line <= line })
	nearest := lo.Ternary(isBackward, lo.Subset(before, -1, 1), lo.Subset(after, 0, 1))
	return lo.Map(nearest, func(s span, _ int) location { return location{a.text.uri, s} })
}

func definitionsIn(t *text, name string) iter.Seq[span] {
	return func(yield func(span) bool) {
		isInComment := false
		for number := range t.starts {
			var code string
			line := t.line(number)
			code, isInComment = blankComments(line, isInComment)
			if at := definedAt(code, name); at >= 0 && !yield(spanIn(line, number, at, at+len(name))) {
				return
			}
		}
	}
}

// blankComments keeps each byte of code in its column.
func blankComments(line string, isInComment bool) (code string, endsInComment bool) {
	var blanked strings.Builder
	for {
		if isInComment {
			comment, rest, isClosed := strings.Cut(line, "*/")
			if !isClosed {
				return blanked.String(), true
			}
			blanked.WriteString(strings.Repeat(" ", len(comment+"*/")))
			line = rest
		}
		code := withoutComment(line)
		if line, isInComment = strings.CutPrefix(line[len(code):], "/*"); !isInComment {
			return blanked.String() + code, false
		}
		blanked.WriteString(code + "  ")
	}
}

// definedAt returns the column in which a line of code defines a name, or -1.
func definedAt(code, name string) int {
	for rest := strings.TrimPrefix(code, byteOrderMark); ; {
		rest = strings.TrimLeft(rest, " \t")
		after := strings.TrimLeftFunc(rest, isInName)
		word, column := rest[:len(rest)-len(after)], len(code)-len(rest)
		after = strings.TrimLeft(after, " \t")
		switch isLabel := strings.HasPrefix(after, ":"); {
		case word == name && (isLabel || strings.HasPrefix(after, "=")):
			return column
		case isLabel:
			rest = after[1:]
		case slices.Contains([]string{".macro", ".set", ".equ", ".equiv"}, strings.ToLower(word)) &&
			strings.HasPrefix(after, name) && isWholeWord(after, 0, len(name)):
			return len(code) - len(after)
		default:
			return -1
		}
	}
}
