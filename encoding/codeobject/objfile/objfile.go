// Package objfile writes code objects from their sections, symbols and relocations: a relocatable object as an assembler
// does, or a linked one as a linker would make of that. It follows "ELF Code Object" in LLVM's AMDGPUUsage.
package objfile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/internal/align"
)

// The runtimes that load code objects.
const (
	HSA  elf.OSABI = 64
	PAL  elf.OSABI = 65
	Mesa elf.OSABI = 66
)

// LDS is the [Symbol.Index] of a variable in LDS that has no address yet.
const LDS elf.SectionIndex = 0xff00

// A File is the content of a code object. Writing it changes nothing in it, and gives the same bytes each time.
type File struct {
	Target *amdgpu.Target
	OS     elf.OSABI
	// Version is that of HSA's format, from 3 to 6. With 0 it is 5, or 6 for a generic target.
	Version  int
	Sections []*Section // without the tables of symbols, names and relocations
	Symbols  []*Symbol
	// ReadFlags is e_flags of an object that was read. Writing ignores it: see [File.Flags].
	ReadFlags uint32
}

// A Section is code or data.
type Section struct {
	Name             string
	Type             elf.SectionType
	Flags            elf.SectionFlag
	Align, EntrySize uint64
	Data             []byte
	Size             uint64  // only for [elf.SHT_NOBITS], which has no data
	Group            *Symbol // the signature of its COMDAT group, if it is in one
	Address          uint64  // in a linked object that was read; writing ignores it
	Relocations      []Relocation
}

func (s *Section) size() uint64 {
	if s.Type == elf.SHT_NOBITS {
		return s.Size
	}
	return uint64(len(s.Data))
}

// A Symbol names a place in a section, a number, or something that another file defines.
type Symbol struct {
	Name    string
	Section *Section
	// Index is for a symbol with no section: [elf.SHN_UNDEF], [elf.SHN_ABS], [elf.SHN_COMMON] or [LDS].
	Index elf.SectionIndex
	// Value is the offset in the section, the number, or the alignment of what is still to be allocated.
	Value, Size uint64
	Type        elf.SymType
	Binding     elf.SymBind
	Visibility  elf.SymVis
}

// A Relocation is a place in a section that depends on a symbol.
type Relocation struct {
	Offset uint64
	Type   RelocationType
	Symbol *Symbol // nil stands for 0
	Addend int64
}

// A RelocationType says what is computed from a symbol, and how many bits hold it.
type RelocationType uint32

// The types of relocation, named as R_AMDGPU_ABS32_LO and so on.
const (
	Abs32Lo RelocationType = iota + 1
	Abs32Hi
	Abs64
	Rel32
	Rel64
	Abs32
	GOTPCRel
	GOTPCRel32Lo
	GOTPCRel32Hi
	Rel32Lo
	Rel32Hi
	_
	Relative64
	Rel16 // a branch's offset, in words
)

// Size returns how many bytes a relocation fills in.
func (t RelocationType) Size() int {
	switch t {
	case Abs64, Rel64, Relative64:
		return 8
	case Rel16:
		return 2
	}
	return 4
}

// SectionSymbol returns the symbol for the start of a section, through which relocations reach places that have no name.
func (f *File) SectionSymbol(s *Section) *Symbol {
	// They are kept in front, where the search is short.
	i := slices.IndexFunc(f.Symbols, func(symbol *Symbol) bool { return symbol.Type != elf.STT_SECTION || symbol.Section == s })
	if i < 0 || f.Symbols[i].Type != elf.STT_SECTION {
		if i < 0 {
			i = len(f.Symbols)
		}
		f.Symbols = slices.Insert(f.Symbols, i, &Symbol{Section: s, Type: elf.STT_SECTION})
	}
	return f.Symbols[i]
}

// EntryOffset is where a kernel descriptor holds the distance to its code.
const EntryOffset = 16

// MetadataNote is the kind of the note, of the owner "AMDGPU", that holds metadata as MessagePack.
const MetadataNote = 32

// AddNote appends a note to the section ".note", which it adds if there is none.
func (f *File) AddNote(owner string, kind uint32, content []byte) {
	const alignment = 4
	i := slices.IndexFunc(f.Sections, func(s *Section) bool { return s.Name == ".note" })
	if i < 0 {
		notes := &Section{Name: ".note", Type: elf.SHT_NOTE}
		if f.OS == HSA {
			notes.Flags = elf.SHF_ALLOC
		}
		i, f.Sections = len(f.Sections), append(f.Sections, notes)
	}
	s := f.Sections[i]
	s.Align = max(s.Align, alignment)
	s.Data = appendRecords(padTo(s.Data, alignment), []uint32{uint32(len(owner) + 1), uint32(len(content)), kind})
	s.Data = padTo(append(append(s.Data, owner...), 0), alignment)
	s.Data = padTo(append(s.Data, content...), alignment)
}

// maxSize bounds a file, which is built in memory.
const maxSize = 1 << 30

// validate makes sure of all that the writers take for granted.
func (f *File) validate() error {
	if f.Target == nil || f.Target.WaveSize() == 0 {
		return amdgpu.ErrNoTarget
	}
	// The writers add up to two sections for each, and a few more.
	if limit := int(elf.SHN_LORESERVE)/3 - 16; len(f.Sections) > limit {
		return fmt.Errorf("the object has %d sections, past the limit of %d", len(f.Sections), limit)
	}
	sections, symbols := map[*Section]bool{nil: true}, map[*Symbol]bool{nil: true}
	for _, s := range f.Sections {
		if sections[s] {
			return errors.New("a section is nil, or stands twice")
		}
		sections[s] = true
	}
	for _, s := range f.Symbols {
		if symbols[s] || !sections[s.Section] {
			return errors.New("a symbol is nil, stands twice, or lies in a section of another file")
		}
		symbols[s] = true
	}
	var total uint64
	for _, s := range f.Sections {
		if err := s.validate(symbols); err != nil {
			return fmt.Errorf("section %q: %w", s.Name, err)
		}
		if total += min(s.Align, maxSize) + uint64(len(s.Data)); total >= maxSize {
			return fmt.Errorf("the object grows past the limit of %d MiB", maxSize>>20)
		}
	}
	return nil
}

func (s *Section) validate(symbols map[*Symbol]bool) error {
	switch {
	case s.Align&(s.Align-1) != 0:
		return fmt.Errorf("its alignment of %d is no power of two", s.Align)
	case s.Type == elf.SHT_NOBITS && (len(s.Data) > 0 || s.Size >= 1<<48):
		return errors.New("it takes no room in the file, but has data or is larger than memory")
	case !symbols[s.Group]:
		return fmt.Errorf("the symbol of its group, %q, is not among the file's", s.Group.Name)
	}
	for _, r := range s.Relocations {
		switch {
		case !symbols[r.Symbol]:
			return fmt.Errorf("the symbol %q is not among the file's", r.Symbol.Name)
		case r.Offset > uint64(len(s.Data)) || uint64(len(s.Data))-r.Offset < uint64(r.Type.Size()):
			return fmt.Errorf("the relocation at %#x lies past its end", r.Offset)
		}
	}
	return nil
}

func padTo(data []byte, alignment uint64) []byte {
	return append(data, make([]byte, align.Up(uint64(len(data)), alignment)-uint64(len(data)))...)
}

// A record is a value of fixed size in ELF's tables.
type record interface {
	uint32 | uint64 | elf.Header64 | elf.Prog64 | elf.Section64 | elf.Sym64 | elf.Rela64 | elf.Dyn64
}

func appendRecords[R record](data []byte, records []R) []byte {
	data, _ = binary.Append(data, binary.LittleEndian, records) // it fails only for a type of no fixed size
	return data
}
