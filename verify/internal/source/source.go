// Package source answers questions about the line that a location shows.
package source

import (
	"slices"
	"strings"
	"unicode"

	"github.com/siren/siren/amdgpu/diag"
)

// longestExcerpt keeps a generated line of megabytes out of reports.
const longestExcerpt = 240

// Excerpt returns the start of a long text.
func Excerpt(text string) string {
	if len(text) <= longestExcerpt {
		return text
	}
	return strings.ToValidUTF8(text[:longestExcerpt], "") + "..."
}

// Statement returns the extent of the statement in a location's line, without labels and comments.
func Statement(l diag.Location) (start, end int) {
	if !l.InBinary() {
		start = min(max(l.Column-1, 0), len(l.Text))
	}
	code := strings.TrimLeftFunc(l.Text[start:], unicode.IsSpace)
	start = len(l.Text) - len(code)
	for _, comment := range []string{";", "//", "/*"} {
		code, _, _ = strings.Cut(code, comment)
	}
	return start, start + len(strings.TrimRightFunc(code, unicode.IsSpace))
}

// Normalized returns the statement in one spelling, whatever its letter case and its spaces.
func Normalized(l diag.Location) string {
	start, end := Statement(l)
	return Excerpt(strings.Join(strings.Fields(strings.ToLower(l.Text[start:end])), " "))
}

// FirstWord returns the mnemonic, directive or macro that the statement starts with, in lower case.
func FirstWord(l diag.Location) string {
	start, end := Statement(l)
	word := l.Text[start:end]
	if length := strings.IndexAny(word, " \t\"("); length >= 0 {
		word = word[:length]
	}
	return strings.ToLower(word)
}

// Call returns the outermost macro call that led to a location, or the location itself if it is in no macro.
func Call(l diag.Location) (call diag.Location, isInMacro bool) {
	for i, caller := range slices.Backward(l.Expansions) {
		if !slices.Contains([]string{".include", ".rep", ".rept", ".irp", ".irpc"}, FirstWord(caller)) {
			caller.Expansions = l.Expansions[i+1:]
			return caller, true
		}
	}
	return l, false
}

// Root returns the statement of the input itself that led to a location, through macros, repetitions and included files.
func Root(l diag.Location) diag.Location {
	if len(l.Expansions) == 0 {
		return l
	}
	return l.Expansions[len(l.Expansions)-1]
}

// Same reports whether two locations are the same place of a text.
func Same(a, b diag.Location) bool {
	return a.Line == b.Line && a.Column == b.Column && a.File == b.File
}
