// Package escape keeps the names and lines of an input text: they can steer neither a terminal nor the reading order.
package escape

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Text returns text with its control characters, line breaks among them, spelt as in Go.
func Text(text string) string {
	if isPlain(text) {
		return strings.ReplaceAll(text, "\t", tab)
	}
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r == '\t':
			safe.WriteString(tab)
		case unicode.IsGraphic(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

const tab = "  "

// isPlain reports whether a text has only tabs and what ASCII prints.
func isPlain(text string) bool {
	for i := range len(text) {
		if c := text[i]; c-' ' > '~'-' ' && c != '\t' {
			return false
		}
	}
	return true
}

// AppendJSON appends an indented document and a line break. It escapes all control characters, also those that JSON allows.
func AppendJSON[Document any](out *bytes.Buffer, indent string, document Document) error {
	start := out.Len()
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "  ")
	if err := encoder.Encode(document); err != nil || !slices.ContainsFunc(out.Bytes()[start:], func(b byte) bool { return b > '~' }) {
		return err
	}
	encoded := string(out.Bytes()[start:])
	out.Truncate(start)
	for _, r := range encoded {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return nil
}
