package asm

import (
	"encoding/binary"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/internal/align"
	"github.com/siren/siren/encoding/internal/metadata"
)

func isRemark(s *objfile.Section) bool { return s.Name == ".comment" || s.Name == ".note" }

// writeRemarks writes the notes, and the names of the tools that made the code.
func (d *disassembly) writeRemarks() {
	for _, s := range d.Sections {
		if s.Name == ".note" {
			d.writeNotes(s)
		}
		if s.Name != ".comment" {
			continue
		}
		for tool := range strings.SplitSeq(string(s.Data), "\x00") {
			if tool != "" && !strings.HasPrefix(tool, "Linker: ") {
				d.line(".ident %s", quoteBytes(tool))
			}
		}
	}
}

func (d *disassembly) writeNotes(s *objfile.Section) {
	const headerSize = 12
	for rest := s.Data; len(rest) > 0; {
		word := func(i int) uint64 { return uint64(binary.LittleEndian.Uint32(rest[i*wordSize:])) }
		if len(rest) < headerSize || headerSize+align.Up(word(0), wordSize)+word(1) > uint64(len(rest)) {
			d.lose("a damaged note is left out")
			return
		}
		start := headerSize + align.Up(word(0), wordSize)
		end := min(align.Up(start+word(1), wordSize), uint64(len(rest)))
		yaml, err := metadata.ToYAML(rest[start:][:word(1)])
		if err == nil && d.OS != objfile.PAL {
			_, err = metadata.ForHSA(yaml) // or no assembler would take it
		}
		switch directive := lo.Ternary(d.OS == objfile.PAL, "amdgpu_pal_metadata", "amdgpu_metadata"); {
		case string(rest[headerSize:][:word(0)]) == "AMDGPU\x00" && word(2) == objfile.MetadataNote && err == nil && survivesAsBlock(yaml):
			d.line(".%s\n%s\t.end_%[1]s", directive, yaml)
		default:
			d.writeHeader(s, 0)
			d.writeBytes(rest[:end])
		}
		rest = rest[end:]
	}
}

// survivesAsBlock reports whether no assembler would find a comment in some lines, and no terminal a command.
func survivesAsBlock(yaml string) bool {
	return isPrintable(strings.ReplaceAll(yaml, "\n", "")) && macro.WithoutComments(yaml) == yaml
}
