package asm

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

func log2(n uint64) int { return bits.TrailingZeros64(max(n, 1)) }

func (d *disassembly) writeHeader(s *objfile.Section, number int) {
	flags := s.Flags
	if d.isLinked || s.EntrySize == 0 { // merging again would move what is referred to
		flags &^= elf.SHF_MERGE | elf.SHF_STRINGS
	}
	if flags &^= elf.SHF_GROUP; s.Group != nil {
		flags |= elf.SHF_GROUP
	}
	letters := lo.Filter(strings.Split("aexwMSGTR", ""), func(letter string, _ int) bool { return flags&sectionFlags[letter] != 0 })
	kind, isNamed := lo.FindKey(sectionTypes, s.Type)
	header := fmt.Sprintf(".section %s,%q,@%s", quoteName(s.Name), strings.Join(letters, ""), lo.Ternary(isNamed, kind, fmt.Sprintf("%#x", uint32(s.Type))))
	if flags&elf.SHF_MERGE != 0 {
		header += fmt.Sprint(",", s.EntrySize)
	}
	if s.Group != nil {
		header += "," + quoteName(cmp.Or(s.Group.Name, s.Name)) + ",comdat"
	}
	isSame := func(other *objfile.Section) bool { return other.Name == s.Name && other.Group == s.Group }
	if slices.ContainsFunc(d.Sections[:number], isSame) {
		header += fmt.Sprint(",unique,", number)
	}
	if d.line("%s", lo.Ternary(header == `.section .text,"ax",@progbits`, ".text", header)); s.Align > 1 {
		d.line(".p2align %d", log2(s.Align))
	}
}

// isMarked reports whether a symbol or a label lies in a short range.
func (s *sheet) isMarked(from, to uint64) bool {
	for offset := from; offset < to; offset++ {
		if s.symbols[offset] != nil || s.labels[offset] != "" {
			return true
		}
	}
	return false
}

// marks returns the offsets at which a line must start, in order. The last is the end.
func (s *sheet) marks() []uint64 {
	marks := slices.AppendSeq(slices.AppendSeq(lo.Keys(s.symbols), maps.Keys(s.labels)), maps.Keys(s.relocations))
	for _, st := range s.stretches {
		marks = append(marks, st.start)
	}
	marks = slices.DeleteFunc(append(marks, s.size()), func(offset uint64) bool { return offset > s.size() })
	slices.Sort(marks)
	return slices.Compact(marks)
}

func (d *disassembly) writeSection(s *sheet) {
	d.writeHeader(s.Section, s.number)
	marks, stretches := s.marks(), s.stretches
	for offset := uint64(0); ; {
		if d.writeDescriptor(s, offset) {
			offset += launch.DescriptorSize
			continue
		}
		if d.writeMarks(s, offset); offset >= s.size() {
			break
		}
		for len(stretches) > 0 && stretches[0].start < offset {
			stretches = stretches[1:]
		}
		if len(stretches) > 0 && stretches[0].start == offset {
			offset, stretches = d.writeCode(s, &stretches[0]), stretches[1:]
		} else {
			next, _ := slices.BinarySearch(marks, offset+1)
			offset = d.writeData(s, offset, marks[next])
		}
	}
}

func (d *disassembly) writeMarks(s *sheet, offset uint64) {
	for _, symbol := range s.symbols[offset] {
		name := d.names[symbol]
		if d.declare(symbol); d.targetOf(symbol) != nil && offset%launchAlignment == 0 && s.Align >= launchAlignment && offset > 0 {
			d.line(".p2align 8")
		}
		if symbol.Size > 0 {
			d.line(".size %s, %d", name, symbol.Size)
		}
		fmt.Fprintf(&d.text, "%s:\n", name)
	}
	d.writeLabel(s, offset)
}

func (d *disassembly) writeLabel(s *sheet, offset uint64) {
	if label := s.labels[offset]; strings.HasPrefix(label, ".L") {
		fmt.Fprintf(&d.text, "%s:\n", label)
	}
}

// label returns a name for a place, by which an assembler works out the distance itself.
func (d *disassembly) label(s *sheet, offset uint64) string {
	if s.labels[offset] == "" {
		// Other names might be taken for registers.
		own, found := lo.Find(s.symbols[offset], func(symbol *objfile.Symbol) bool {
			return symbol.Binding == elf.STB_LOCAL && strings.HasPrefix(d.names[symbol], "label")
		})
		name := fmt.Sprintf(".L%d_%x", s.number, offset)
		for d.byName[name] != nil {
			name += "_"
		}
		s.labels[offset] = lo.Ternary(found, d.names[own], name)
	}
	return s.labels[offset]
}

// writeData writes what starts at an offset, at most up to another, and returns where that ends.
func (d *disassembly) writeData(s *sheet, from, to uint64) uint64 {
	if s.Type == elf.SHT_NOBITS {
		d.line(".zero %d", to-from)
		return to
	}
	if r, isRelocated := s.relocations[from]; isRelocated {
		end := from + uint64(r.Type.Size())
		text, ok := d.relocationText(s, r, false)
		if ok && r.Type != objfile.Rel16 && end <= s.size() && !s.isMarked(from+1, end) {
			d.line("%s %s", lo.Ternary(end-from == wordSize, ".long", ".quad"), text)
			return end
		}
		d.lose("the relocation at %s+%#x is left out", quoteName(s.Name), from)
	}
	d.writeBytes(s.Data[from:to])
	return to
}

func (d *disassembly) writeBytes(data []byte) {
	const perLine = 4 * wordSize
	for len(data) >= wordSize {
		count := repeats(data)
		if count*wordSize >= perLine {
			d.line(".fill %d, 4, 0x%08x", count, binary.LittleEndian.Uint32(data))
			data = data[count*wordSize:]
			continue
		}
		length := min(len(data)&^(wordSize-1), perLine)
		d.line(".long %s", words(data[:length]))
		data = data[length:]
	}
	if len(data) > 0 {
		d.line(".byte %s", strings.Join(lo.Map(data, func(b byte, _ int) string { return strconv.Itoa(int(b)) }), ", "))
	}
}

// repeats returns how often the first word of some data stands in a row.
func repeats(data []byte) (count int) {
	for bytes.HasPrefix(data[count*wordSize:], data[:wordSize]) {
		count++
	}
	return count
}

func words(data []byte) string {
	return strings.Join(lo.Map(lo.Chunk(data, wordSize), func(word []byte, _ int) string {
		return fmt.Sprintf("0x%08x", binary.LittleEndian.Uint32(word))
	}), ", ")
}

// relocationText returns the expression that asks for a relocation. A plain symbol is relative in an operand, but not in data.
func (d *disassembly) relocationText(s *sheet, r objfile.Relocation, isOperand bool) (string, bool) {
	suffix, hasSuffix := lo.FindKey(relocationTypes, r.Type)
	if r.Type == objfile.Abs64 && !isOperand {
		suffix = ""
	}
	name, addend, ok := d.reach(s, r)
	isPlain := r.Type == objfile.Abs32 || r.Type == objfile.Rel32 || r.Type == objfile.Rel16
	text := name + suffix + lo.Ternary(addend != 0, "+"+strconv.FormatInt(addend, 10), "")
	return text + lo.Ternary(r.Type == objfile.Rel32 && !isOperand, "-.", ""), ok && (hasSuffix || isPlain)
}

// reach returns a name for the symbol of a relocation, and what must be added to it. In code, which may be edited, and
// among strings, which may be merged, that is a label at the very place.
func (d *disassembly) reach(from *sheet, r objfile.Relocation) (name string, rest int64, ok bool) {
	if name, isNamed := d.names[r.Symbol]; isNamed || r.Symbol == nil || d.sheets[r.Symbol.Section] == nil {
		return name, r.Addend, isNamed
	}
	in, to := d.sheets[r.Symbol.Section], int64(r.Symbol.Value)+r.Addend
	// These are the ways from an s_getpc_b64 to the literals that follow it.
	rest = map[objfile.RelocationType]int64{objfile.Rel32Lo: 4, objfile.Rel32Hi: 12}[r.Type]
	if r.Type == objfile.Rel64 && from.Flags&elf.SHF_EXECINSTR != 0 {
		rest = wordSize
	}
	if in.Flags&(elf.SHF_EXECINSTR|elf.SHF_MERGE) == 0 || !in.isBoundary(uint64(to-rest)) {
		rest = to
	}
	return d.label(in, uint64(to-rest)), rest, true
}
