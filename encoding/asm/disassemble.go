package asm

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/codeobject/objfile"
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

func (s *sheet) size() uint64 { return max(s.Size, uint64(len(s.Data))) }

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
