package encoding

import (
	"bytes"
	"io"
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

// isBinary reports whether an input is a binary of a known kind, or one of any other kind that holds GPU code.
func isBinary(r io.ReaderAt, size int64) bool {
	head := make([]byte, min(max(size, 0), 1<<10))
	n, _ := r.ReadAt(head, 0) // a fault shows when the rest is read
	return codeobject.Sniff(head[:n]) || bytes.IndexByte(head[:n], 0) >= 0 && codeobject.Holds(r, size)
}

// isMIR reports whether the first line that is no comment opens a YAML document or a machine function.
func isMIR(text string) bool {
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if line = strings.TrimSpace(line); len(line) > 0 && line[0] != '#' && line[0] != ';' {
			// In assembly, "name:" would be a label.
			return strings.HasPrefix(line, "---") || line == "..." ||
				strings.HasPrefix(line, "name:") && strings.Contains(text, "\nbody:")
		}
	}
	return false
}
