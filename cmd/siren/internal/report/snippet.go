package report

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/siren/siren/amdgpu"
)

// longestExcerpt keeps a generated line of megabytes out of the report.
const longestExcerpt = 240

func excerpt(line string) string {
	if len(line) <= longestExcerpt {
		return line
	}
	return strings.ToValidUTF8(line[:longestExcerpt], "") + "..."
}

// Printable returns text with its control characters escaped, so that an input cannot steer the terminal.
func Printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r == '\t':
			safe.WriteString("  ")
		case unicode.IsGraphic(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// underline returns a label's line as it is printed, and which of its columns to mark.
func underline(l Label) (line string, indent, length int) {
	text := strings.TrimRightFunc(excerpt(l.Text), unicode.IsSpace)
	start, end := statement(text, l)
	// In `v_add_f32 v1, v1, v2` the result comes first and the source later.
	wantsLast := strings.Contains(l.Note, "read")
	for _, word := range operandWords(text, start, end) {
		if spellsRegister(text[word.start:word.end], l.Operand) {
			if start, end = word.start, word.end; !wantsLast {
				break
			}
		}
	}
	columns := func(text string) int { return utf8.RuneCountInString(Printable(text)) }
	return Printable(text), columns(text[:start]), max(columns(text[start:end]), 1)
}

// statement returns the extent of the instruction in its line, without labels and comments.
func statement(text string, l Label) (start, end int) {
	if !l.InBinary() {
		start = min(max(l.Column-1, 0), len(text))
	}
	code := strings.TrimLeftFunc(text[start:], unicode.IsSpace)
	start = len(text) - len(code)
	for _, comment := range []string{";", "//", "/*"} {
		code, _, _ = strings.Cut(code, comment)
	}
	return start, start + len(strings.TrimRightFunc(code, unicode.IsSpace))
}

type extent struct{ start, end int }

func operandWords(text string, start, end int) []extent {
	var words []extent
	for word := range strings.FieldsFuncSeq(text[start:end], func(r rune) bool { return strings.ContainsRune(" \t,|()-", r) }) {
		start += strings.Index(text[start:], word)
		words = append(words, extent{start, start + len(word)})
		start += len(word)
	}
	return words
}

func spellsRegister(word, register string) bool {
	if r, isMIR := amdgpu.LookupMIRReg(word); isMIR {
		word = r.String()
	}
	if strings.HasPrefix(word, "%") {
		word, _, _ = strings.Cut(word, ":") // the class of a virtual register
	}
	return strings.EqualFold(word, register)
}

// PrintableLines is like Printable, but keeps line breaks.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}
