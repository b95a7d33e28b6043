package asm

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/internal/align"
	"github.com/siren/siren/encoding/internal/metadata"
)

// A disassembly is the source of an object in the making.
type disassembly struct {
	*objfile.File
	text     bytes.Buffer
	losses   []string
	refused  func(*amdgpu.Function) []diag.Finding
	sheets   map[*objfile.Section]*sheet // of the sections that are carried over
	names    map[*objfile.Symbol]string  // as the source spells them
	byName   map[string]*objfile.Symbol
	slots    map[uint64]string // the symbols whose addresses the global offset table holds, by their offset in it
	isLinked bool
}

// A sheet is a section with all that refers to its places.
type sheet struct {
	*objfile.Section
	number      int
	symbols     map[uint64][]*objfile.Symbol
	labels      map[uint64]string // for the places that code refers to
	relocations map[uint64]objfile.Relocation
	stretches   []stretch
}

// Disassemble writes a source from which [File.Object] or llvm-mc makes the same code, descriptors, metadata, data and
// symbols. It returns a sentence for each thing that the source lacks, and has them as comments too.
//
// An instruction is written as numbers if its spelling would give other bytes, or if refused, which may be nil, has a
// finding at it. That is given runs of instructions, to tell which an assembler would not take.
func Disassemble(w io.Writer, object *objfile.File, refused func(*amdgpu.Function) []diag.Finding) (losses []string, err error) {
	if object.Target == nil {
		return nil, amdgpu.ErrNoTarget
	}
	d := &disassembly{File: object, refused: refused, sheets: map[*objfile.Section]*sheet{}}
	d.isLinked = slices.ContainsFunc(d.Sections, func(s *objfile.Section) bool { return s.Address != 0 })
	sheets := d.chooseSections()
	d.nameSymbols()
	for _, s := range sheets {
		d.decode(s)
	}
	d.nameSlots()
	for _, s := range sheets {
		for _, r := range s.Relocations {
			d.reach(s, r) // for its label
		}
		for i := range s.stretches {
			d.nameOperands(s, &s.stretches[i])
		}
	}
	d.writeUnplaced()
	for _, s := range sheets {
		d.writeSection(s)
	}
	d.writeRemarks()
	if flags, err := d.Flags(); err != nil {
		d.lose("%v", err)
	} else if d.ReadFlags != 0 && flags != d.ReadFlags {
		d.lose("no directive gives the ELF header's flags %#x: they will be %#x, for %s", d.ReadFlags, flags, d.Target)
	}
	_, err = io.WriteString(w, d.preamble())
	if err == nil {
		_, err = d.text.WriteTo(w)
	}
	return lo.Uniq(d.losses), err
}

func (d *disassembly) lose(format string, args ...any) {
	d.losses = append(d.losses, fmt.Sprintf(format, args...))
}

func (d *disassembly) line(format string, args ...any) {
	fmt.Fprintf(&d.text, "\t"+format+"\n", args...)
}

func (d *disassembly) preamble() string {
	runtime := map[elf.OSABI]string{objfile.HSA: "amdhsa", objfile.PAL: "amdpal", objfile.Mesa: "mesa3d"}[d.OS]
	text := fmt.Sprintf("\t.amdgcn_target \"amdgcn-amd-%s--%s\"\n", cmp.Or(runtime, "unknown"), d.Target)
	if d.OS == objfile.HSA && d.Version != 0 {
		text += fmt.Sprintf("\t.amdhsa_code_object_version %d\n", d.Version)
	}
	if d.Target.Generation() >= 10 && d.Target.WaveSize() == 64 {
		text += "; This is code for waves of 64: llvm-mc needs -mattr=+wavefrontsize64, and siren a kernel or --wave 64.\n"
	}
	for _, loss := range lo.Uniq(d.losses) {
		text += "; Note: " + loss + "\n"
	}
	return text
}

// chooseSections puts code first, since a descriptor takes after the symbol of its code.
func (d *disassembly) chooseSections() []*sheet {
	var code, data []*sheet
	for i, s := range d.Sections {
		switch {
		case strings.HasPrefix(s.Name, ".debug_"), strings.HasPrefix(s.Name, ".zdebug_"), s.Name == ".eh_frame", s.Name == ".eh_frame_hdr":
			d.lose("debug information is left out")
			continue
		case isRemark(s), d.isOffsetTable(s):
			continue
		}
		added := &sheet{Section: s, number: i, symbols: map[uint64][]*objfile.Symbol{}, labels: map[uint64]string{}}
		added.relocations = lo.KeyBy(s.Relocations, func(r objfile.Relocation) uint64 { return r.Offset })
		if d.sheets[s] = added; s.Flags&elf.SHF_EXECINSTR != 0 {
			code = append(code, added)
		} else {
			data = append(data, added)
		}
	}
	return append(code, data...)
}

func (d *disassembly) isOffsetTable(s *objfile.Section) bool { return s.Name == ".got" && d.isLinked }

func isRemark(s *objfile.Section) bool { return s.Name == ".comment" || s.Name == ".note" }

func (s *sheet) size() uint64 { return max(s.Size, uint64(len(s.Data))) }

// nameSymbols gives another name to a symbol that has that of an earlier one, as the local ones of a linked object may.
func (d *disassembly) nameSymbols() {
	d.names, d.byName = map[*objfile.Symbol]string{}, map[string]*objfile.Symbol{}
	locals, globals := lo.FilterReject(d.Symbols, func(s *objfile.Symbol, _ int) bool { return s.Binding == elf.STB_LOCAL })
	for i, s := range append(globals, locals...) {
		in, name := d.sheets[s.Section], s.Name
		if s.Type == elf.STT_SECTION || s.Type == elf.STT_FILE || name == "" || s.Section != nil && in == nil {
			continue
		}
		if in != nil && s.Value > in.size() {
			d.lose("the symbol %s lies outside its section, and is left out", quoteName(name))
			continue
		}
		for d.byName[name] != nil || isPredefined(name) {
			name = fmt.Sprintf("%s.%d", name, i)
		}
		if d.byName[name], d.names[s] = s, quoteName(name); strings.Trim(d.names[s], `"`) != s.Name && (s.Binding != elf.STB_LOCAL || name == s.Name) {
			d.lose("the symbol %q is written as %s", s.Name, d.names[s])
		}
		if in != nil {
			in.symbols[s.Value] = append(in.symbols[s.Value], s)
		}
	}
}

func isPredefined(name string) bool {
	return name == "." || strings.HasPrefix(name, "UC_VERSION_") && !strings.Contains(name, ".")
}

// writeUnplaced writes the symbols that lie in no section.
func (d *disassembly) writeUnplaced() {
	for _, s := range d.Symbols {
		name, isNamed := d.names[s]
		if !isNamed || s.Section != nil {
			continue
		}
		switch d.declare(s); s.Index {
		case elf.SHN_ABS:
			d.line(".set %s, %d", name, int64(s.Value))
		case elf.SHN_COMMON:
			d.line(".comm %s, %d, %d", name, s.Size, log2(s.Value))
		case objfile.LDS:
			d.line(".amdgpu_lds %s, %d, %d", name, s.Size, s.Value)
		}
	}
}

func (d *disassembly) declare(s *objfile.Symbol) {
	name := d.names[s]
	if s.Binding != elf.STB_LOCAL {
		d.line("%s %s", lo.Ternary(s.Binding == elf.STB_WEAK, ".weak", ".globl"), name)
	}
	// A descriptor that is declared later would inherit the visibility.
	if descriptor := d.byName[s.Name+descriptorSuffix]; descriptor == nil || descriptor.Visibility == s.Visibility {
		d.writeVisibility(s)
	}
	switch s.Type {
	case elf.STT_FUNC:
		d.line(".type %s,@function", name)
	case elf.STT_OBJECT:
		d.line(".type %s,@object", name)
	case elf.STT_NOTYPE:
	default:
		d.lose("the type of the symbol %s is left out", name)
	}
}

func (d *disassembly) writeVisibility(s *objfile.Symbol) {
	if s.Visibility != elf.STV_DEFAULT {
		d.line(".%s %s", strings.ToLower(strings.TrimPrefix(s.Visibility.String(), "STV_")), d.names[s])
	}
}

// writeDescriptor writes the directives for one that starts at an offset, if they give the same bytes and symbols.
func (d *disassembly) writeDescriptor(s *sheet, offset uint64) bool {
	symbols := s.symbols[offset]
	if len(symbols) != 1 || offset+launch.DescriptorSize > uint64(len(s.Data)) || d.OS != objfile.HSA {
		return false
	}
	name, isDescriptor := strings.CutSuffix(symbols[0].Name, descriptorSuffix)
	code, entry := d.byName[name], s.relocations[offset+objfile.EntryOffset]
	if !isDescriptor || code == nil || code.Section == nil || entry.Type != objfile.Rel64 || entry.Symbol == nil || entry.Symbol.Section != code.Section ||
		entry.Symbol.Value+uint64(entry.Addend) != code.Value+objfile.EntryOffset {
		return false
	}
	var block bytes.Buffer
	t := d.targetOf(code)
	isExact := writeFields(&block, d.names[code], t, launch.Decode(t, [launch.DescriptorSize]byte(s.Data[offset:]))) == nil
	if !isExact || code.Binding != symbols[0].Binding || symbols[0].Size != launch.DescriptorSize || s.isMarked(offset+1, offset+launch.DescriptorSize) {
		if code.Visibility != symbols[0].Visibility {
			d.writeVisibility(code)
		}
		return false
	}
	d.writeLabel(s, offset)
	if d.text.Write(block.Bytes()); code.Visibility != symbols[0].Visibility {
		d.writeVisibility(symbols[0])
		d.writeVisibility(code)
	}
	return true
}

// targetOf returns the target in the wave size of a kernel's descriptor, or nil for another symbol.
func (d *disassembly) targetOf(code *objfile.Symbol) *amdgpu.Target {
	s := d.byName[code.Name+descriptorSuffix]
	if s == nil || s.Section == nil || s.Value+launch.DescriptorSize > uint64(len(s.Section.Data)) {
		return nil
	}
	isWave32 := launch.Decode(d.Target, [launch.DescriptorSize]byte(s.Section.Data[s.Value:])).Has(launch.Wave32)
	t, _ := d.Target.WithWaveSize(lo.Ternary(isWave32, 32, 64))
	return cmp.Or(t, d.Target)
}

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

// quoteBytes returns a string as the assembler reads it.
func quoteBytes(text string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
