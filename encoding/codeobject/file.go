package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

// Bytes returns the object as a file of its own.
func (o *Object) Bytes() ([]byte, error) {
	data := make([]byte, o.data.Size())
	if _, err := io.ReadFull(rest(o.data, 0), data); err != nil {
		return nil, failure(o.name, err)
	}
	return data, nil
}

// IsLinked tells a code object that a runtime loads from a relocatable one.
func (o *Object) IsLinked() bool { return o.file.Type != elf.ET_REL }

// File returns the object's sections, symbols and relocations, without the tables that a writer makes anew.
//
// In a linked object, what the loader fills in and each descriptor's distance to its code become relocations again.
// The distances within its code stay numbers, which hold only for the addresses that the sections had.
func (o *Object) File() (*objfile.File, error) {
	m := &model{Object: o, File: &objfile.File{Target: o.Target, OS: o.file.OSABI}, sections: make([]*objfile.Section, len(o.file.Sections))}
	if m.OS == objfile.HSA {
		m.Version = int(o.file.ABIVersion) + 2
	}
	if err := m.read(); err != nil {
		return nil, failure(o.name, err)
	}
	return m.File, nil
}

// A model makes a file of an object.
type model struct {
	*Object
	*objfile.File
	sections []*objfile.Section // by index; nil for those that are left out
	numbered []*objfile.Symbol  // from index 1
	byName   map[string]*objfile.Symbol
}

func (m *model) read() (err error) {
	if m.ReadFlags, err = flagsOf(m.data); err != nil {
		return err
	}
	if err := m.readSections(); err != nil {
		return err
	}
	m.readSymbols()
	for _, s := range m.file.Sections {
		var err error
		switch {
		case (s.Type == elf.SHT_RELA || s.Type == elf.SHT_REL) && (!m.IsLinked() || s.Flags&elf.SHF_ALLOC != 0):
			err = m.readRelocations(s)
		case s.Type == elf.SHT_GROUP:
			err = m.readGroup(s)
		}
		if err != nil {
			return err
		}
	}
	if m.IsLinked() {
		m.unlinkDescriptors()
	}
	return nil
}

// isTable reports whether a writer makes a section from the others.
func isTable(s *elf.Section) bool {
	const addressSignificance = 0x6fff4c03
	return s.Name == ".relro_padding" || slices.Contains([]elf.SectionType{
		elf.SHT_NULL, elf.SHT_SYMTAB, elf.SHT_DYNSYM, elf.SHT_STRTAB, elf.SHT_RELA, elf.SHT_REL, elf.SHT_HASH, elf.SHT_GNU_HASH,
		elf.SHT_DYNAMIC, elf.SHT_GROUP, elf.SHT_SYMTAB_SHNDX, addressSignificance,
	}, s.Type)
}

func (m *model) readSections() error {
	budget := uint64(m.data.Size())
	for i, s := range m.file.Sections {
		if s.Type != elf.SHT_NOBITS {
			if s.FileSize > budget {
				return fmt.Errorf("inconsistent code object: section %q overlaps another", s.Name)
			}
			budget -= s.FileSize
		}
		if isTable(s) {
			continue
		}
		copied := &objfile.Section{Name: s.Name, Type: s.Type, Flags: s.Flags, Align: s.Addralign, EntrySize: s.Entsize, Address: s.Addr}
		if s.Type == elf.SHT_NOBITS {
			copied.Size = s.Size
		} else {
			copied.Data = make([]byte, s.FileSize) // compressed debug information stays so
			if _, err := io.ReadFull(section(m.data, s.Offset, s.FileSize), copied.Data); err != nil {
				return err
			}
		}
		m.sections[i], m.Sections = copied, append(m.Sections, copied)
	}
	return nil
}

func (m *model) readSymbols() {
	m.byName = map[string]*objfile.Symbol{}
	for _, s := range m.symbols {
		symbol := &objfile.Symbol{
			Name: s.Name, Index: s.Section, Value: s.Value, Size: s.Size,
			Type: elf.ST_TYPE(s.Info), Binding: elf.ST_BIND(s.Info), Visibility: elf.ST_VISIBILITY(s.Other),
		}
		if s.Section != elf.SHN_UNDEF && s.Section < elf.SHN_LORESERVE {
			if symbol.Section = lo.NthOrEmpty(m.sections, s.Section); symbol.Section == nil {
				m.numbered = append(m.numbered, nil) // such as _DYNAMIC
				continue
			}
			symbol.Index, symbol.Value = 0, s.Value-symbol.Section.Address
		}
		m.numbered, m.Symbols, m.byName[s.Name] = append(m.numbered, symbol), append(m.Symbols, symbol), symbol
	}
}

func readRecords[R uint32 | elf.Rel64 | elf.Rela64](data []byte) []R {
	var one R
	records := make([]R, len(data)/binary.Size(one))
	_, _ = binary.Decode(data, binary.LittleEndian, records) // there is enough data
	return records
}

func (m *model) readGroup(s *elf.Section) error {
	data, err := s.Data()
	for _, index := range lo.Drop(readRecords[uint32](data), 1) {
		if member := lo.NthOrEmpty(m.sections, index); member != nil && s.Info > 0 {
			member.Group = lo.NthOrEmpty(m.numbered, s.Info-1)
		}
	}
	return err
}

func (m *model) readRelocations(table *elf.Section) error {
	data, err := table.Data()
	if err != nil {
		return err
	}
	symbols := m.numbered
	if m.IsLinked() {
		dynamic, _ := m.file.DynamicSymbols() // without them, the relocations below lead nowhere
		symbols = lo.Map(dynamic, func(s elf.Symbol, _ int) *objfile.Symbol { return m.byName[s.Name] })
	}
	rows := readRecords[elf.Rela64](data)
	if table.Type == elf.SHT_REL {
		rows = lo.Map(readRecords[elf.Rel64](data), func(row elf.Rel64, _ int) elf.Rela64 { return elf.Rela64{Off: row.Off, Info: row.Info} })
	}
	for _, row := range rows {
		r := objfile.Relocation{Offset: row.Off, Type: typeOf(row.Info), Addend: row.Addend}
		in, number := lo.NthOrEmpty(m.sections, table.Info), elf.R_SYM64(row.Info)
		if m.IsLinked() {
			in, r.Offset = m.sectionAt(row.Off)
		}
		if table.Type == elf.SHT_REL && in != nil {
			place := in.Data[min(r.Offset, uint64(len(in.Data))):]
			r.Addend = addendIn(place, r.Type)
			clear(place[:min(r.Type.Size(), len(place))])
		}
		if number > 0 {
			r.Symbol = lo.NthOrEmpty(symbols, number-1)
		}
		if r.Type == objfile.Relative64 {
			r.Type = objfile.Abs64
			r.Symbol, r.Addend = m.symbolAt(uint64(r.Addend))
			number = 1
		}
		if in == nil || number > 0 && r.Symbol == nil || !fits(r.Offset, uint64(r.Type.Size()), uint64(len(in.Data))) {
			return fmt.Errorf("inconsistent code object: a relocation in %q leads nowhere", table.Name)
		}
		in.Relocations = append(in.Relocations, r)
	}
	return nil
}

// sectionAt returns the section that is loaded at an address, or else one that ends there, and the offset in it.
func (m *model) sectionAt(address uint64) (found *objfile.Section, offset uint64) {
	for _, s := range m.Sections {
		size := max(s.Size, uint64(len(s.Data)))
		if s.Flags&elf.SHF_ALLOC != 0 && (address-s.Address < size || address-s.Address == size && found == nil) {
			found, offset = s, address-s.Address
		}
	}
	return found, offset
}

func (m *model) symbolAt(address uint64) (*objfile.Symbol, int64) {
	s, offset := m.sectionAt(address)
	if s == nil {
		return nil, 0
	}
	return m.SectionSymbol(s), int64(offset)
}

func (m *model) unlinkDescriptors() {
	for _, s := range slices.Clone(m.Symbols) {
		kernel, isDescriptor := strings.CutSuffix(s.Name, descriptorSuffix)
		if !isDescriptor || s.Section == nil || !fits(s.Value, launch.DescriptorSize, uint64(len(s.Section.Data))) {
			continue
		}
		distance := s.Section.Data[s.Value+objfile.EntryOffset:][:objfile.Rel64.Size()]
		entry := s.Section.Address + s.Value + binary.LittleEndian.Uint64(distance)
		code, offset := m.byName[kernel], int64(0)
		if code == nil || code.Section == nil || code.Section.Address+code.Value != entry {
			code, offset = m.symbolAt(entry)
		}
		if code != nil {
			clear(distance)
			s.Section.Relocations = append(s.Section.Relocations,
				objfile.Relocation{Offset: s.Value + objfile.EntryOffset, Type: objfile.Rel64, Symbol: code, Addend: offset + objfile.EntryOffset})
		}
	}
}
