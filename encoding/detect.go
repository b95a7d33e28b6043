package encoding

import (
	"strings"

	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/listing"
)

type format uint8

const (
	assemblyFormat format = iota
	mirFormat
	listingFormat
	binaryFormat
)

func detect(text string) format {
	switch {
	case codeobject.Sniff([]byte(text[:min(len(text), codeobject.SniffLength)])):
		return binaryFormat
	case isMIR(text):
		return mirFormat
	case listing.Sniff(text):
		return listingFormat
	}
	return assemblyFormat
}

// isMIR reports whether the first line that is no comment opens a YAML document or a machine function.
func isMIR(text string) bool {
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if line = strings.TrimSpace(line); len(line) > 0 && line[0] != '#' && line[0] != ';' {
			// In assembly, "name:" would be a label.
			return strings.HasPrefix(line, "---") ||
				strings.HasPrefix(line, "name:") && strings.Contains(text, "\nbody:")
		}
	}
	return false
}
