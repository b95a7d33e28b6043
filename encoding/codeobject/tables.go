package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding/codeobject/objfile"
)

// update changes each record of a table where it stands.
func update[R elf.Header64 | elf.Prog64 | elf.Section64 | elf.Sym64 | elf.Rel64 | elf.Rela64 | elf.Dyn64](table []byte, change func(index int, record *R)) {
	var record R
	for i, size := 0, binary.Size(record); len(table) >= size; i, table = i+1, table[size:] {
		_, _ = binary.Decode(table, binary.LittleEndian, &record) // there is enough data
		change(i, &record)
		_, _ = binary.Encode(table, binary.LittleEndian, &record)
	}
}

// write corrects all that points into or past the code, and then puts the new code in.
func (r *rewriter) write() ([]byte, error) {
	tables := slices.Clone(r.data)
	part := func(offset, size uint64) []byte {
		if !fits(offset, size, uint64(len(tables))) {
			return nil
		}
		return tables[offset:][:size]
	}
	for _, s := range r.file.Sections {
		var err error
		switch content := part(s.Offset, s.FileSize); s.Type {
		case elf.SHT_SYMTAB, elf.SHT_DYNSYM:
			update(content, r.moveSymbol)
		case elf.SHT_DYNAMIC:
			update(content, r.moveDynamicEntry)
		case elf.SHT_RELA, elf.SHT_REL, compactRelocations, relativeRelocations:
			err = r.moveRelocations(s, tables)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.isLinked {
		r.moveEntries(tables)
	}
	update(tables[:binary.Size(elf.Header64{})], func(_ int, h *elf.Header64) {
		update(part(h.Phoff, uint64(len(r.file.Progs)*binary.Size(elf.Prog64{}))), r.moveSegment)
		update(part(h.Shoff, uint64(len(r.file.Sections)*binary.Size(elf.Section64{}))), r.moveSection)
		h.Entry, h.Phoff, h.Shoff = lo.Ternary(r.isLinked, r.address(h.Entry, atLabel), 0), r.offset(h.Phoff, atLabel), r.offset(h.Shoff, atLabel)
	})
	var result []byte
	done := uint64(0)
	for _, m := range r.movements {
		m.code = tables[m.section.Offset:][:m.section.Size] // which may hold descriptors
		result = m.appendCode(append(result, tables[done:m.section.Offset]...))
		result, done = append(result, make([]byte, r.room(m)-m.growth())...), m.section.Offset+m.section.Size
	}
	return append(result, tables[done:]...), nil
}

const relativeRelocations, compactRelocations elf.SectionType = 19, 0x40000014

func (r *rewriter) moveSection(index int, row *elf.Section64) {
	s := r.file.Sections[index]
	if row.Off, row.Addr = r.offset(row.Off, atLabel), r.within(s, s.Addr, atLabel); r.movementOf(s) != nil {
		row.Size += uint64(r.movementOf(s).growth())
	}
}

func (r *rewriter) moveSegment(_ int, p *elf.Prog64) {
	offset, address := r.offset(p.Off, atLabel), r.address(p.Vaddr, atLabel)
	if p.Filesz > 0 {
		p.Filesz = r.offset(p.Off+p.Filesz, filling) - offset
	}
	if p.Memsz > 0 {
		p.Memsz = r.address(p.Vaddr+p.Memsz, filling) - address
	}
	p.Off, p.Vaddr, p.Paddr = offset, address, p.Paddr+address-p.Vaddr
}

func (r *rewriter) sectionNumbered(index elf.SectionIndex) *elf.Section {
	if index == elf.SHN_UNDEF || index >= elf.SHN_LORESERVE {
		return nil
	}
	return lo.NthOrEmpty(r.file.Sections, index)
}

func (r *rewriter) moveSymbol(_ int, s *elf.Sym64) {
	if section := r.sectionNumbered(elf.SectionIndex(s.Shndx)); section != nil {
		start := r.within(section, s.Value, atLabel)
		if s.Size > 0 {
			s.Size = r.within(section, s.Value+s.Size, filling) - start
		}
		s.Value = start
	}
}

func (r *rewriter) moveDynamicEntry(_ int, d *elf.Dyn64) {
	addresses := []elf.DynTag{
		elf.DT_PLTGOT, elf.DT_HASH, elf.DT_STRTAB, elf.DT_SYMTAB, elf.DT_RELA, elf.DT_INIT, elf.DT_FINI, elf.DT_JMPREL,
		elf.DT_INIT_ARRAY, elf.DT_FINI_ARRAY, elf.DT_PREINIT_ARRAY, elf.DT_GNU_HASH, elf.DT_VERSYM, elf.DT_VERDEF, elf.DT_VERNEED,
	}
	if slices.Contains(addresses, elf.DynTag(d.Tag)) {
		d.Val = r.address(d.Val, atLabel)
	}
}

// moveEntries corrects the distance from each descriptor of a linked object to its code.
func (r *rewriter) moveEntries(tables []byte) {
	for i := range r.symbols {
		s := &r.symbols[i]
		if section := r.sectionOf(s); section != nil && strings.HasSuffix(s.Name, descriptorSuffix) {
			offset := section.Offset + s.Value - section.Addr + objfile.EntryOffset
			entry := s.Value + binary.LittleEndian.Uint64(r.data[offset:])
			distance := binary.LittleEndian.AppendUint64(nil, r.address(entry, atLabel)-r.within(section, s.Value, atLabel))
			copy(tables[offset:], distance)
		}
	}
}
