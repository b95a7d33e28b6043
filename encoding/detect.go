package encoding

import (
	"bytes"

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

func detect(data []byte) format {
	switch {
	case codeobject.Sniff(data):
		return binaryFormat
	case isMIR(data):
		return mirFormat
	case listing.Sniff(data):
		return listingFormat
	}
	return assemblyFormat
}

// isMIR reports whether the first line that is no comment opens a YAML document or a machine function.
func isMIR(text []byte) bool {
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\uFEFF"))) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' && line[0] != ';' {
			// In assembly, "name:" would be a label.
			return bytes.HasPrefix(line, []byte("---")) ||
				bytes.HasPrefix(line, []byte("name:")) && bytes.Contains(text, []byte("\nbody:"))
		}
	}
	return false
}
