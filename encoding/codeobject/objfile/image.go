package objfile

import (
	"cmp"
	"debug/elf"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/internal/align"
)

// The sizes of ELF's records.
const headerSize, segmentSize, sectionSize, symbolSize, relocationSize, dynamicSize = 64, 56, 64, 24, 24, 16

// An output is a section of the file that is being written.
type output struct {
	Section
	index  int
	link   *output
	info   uint32
	offset uint64
}

func table(name string, kind elf.SectionType, flags elf.SectionFlag, align, entrySize uint64) *output {
	return &output{Section: Section{Name: name, Type: kind, Flags: flags, Align: align, EntrySize: entrySize}}
}

// A nameTable is a section of strings, each of which it holds once.
type nameTable struct {
	*output
	offsets map[string]uint32
}

func newNames(name string, flags elf.SectionFlag) *nameTable {
	t := &nameTable{table(name, elf.SHT_STRTAB, flags, 1, 0), map[string]uint32{}}
	t.add("")
	return t
}

func (t *nameTable) add(name string) uint32 {
	offset, exists := t.offsets[name]
	if !exists {
		offset = uint32(len(t.Data))
		t.offsets[name], t.Data = offset, append(append(t.Data, name...), 0)
	}
	return offset
}

func (s *Symbol) record(names *nameTable, index int, value uint64) elf.Sym64 {
	return elf.Sym64{
		Name: names.add(s.Name), Info: elf.ST_INFO(s.Binding, s.Type), Other: uint8(s.Visibility),
		Shndx: uint16(index), Value: value, Size: s.Size,
	}
}

// An image is a file whose sections are in their final order.
type image struct {
	kind     elf.Type
	sections []*output
	names    *nameTable // of the sections
	segments []elf.Prog64
}

// number gives the sections their indices, and enters their names.
func (im *image) number() {
	for i, s := range im.sections {
		s.index = i + 1
		im.names.add(s.Name)
	}
}

// bytes writes the file. A section with no offset yet follows those before it.
func (im *image) bytes(f *File) ([]byte, error) {
	header, err := f.header()
	if err != nil {
		return nil, err
	}
	data := appendRecords(make([]byte, headerSize), im.segments)
	rows := make([]elf.Section64, 1, len(im.sections)+1)
	for _, s := range im.sections {
		if s.offset = cmp.Or(s.offset, align.Up(uint64(len(data)), s.Align)); s.Type != elf.SHT_NOBITS {
			if s.offset > maxSize {
				return nil, fmt.Errorf("the object grows past the limit of %d MiB", maxSize>>20)
			}
			data = append(append(data, make([]byte, s.offset-uint64(len(data)))...), s.Data...)
		}
		row := elf.Section64{
			Name: im.names.add(s.Name), Type: uint32(s.Type), Flags: uint64(s.Flags), Addr: s.Address, Off: s.offset,
			Size: s.size(), Info: s.info, Addralign: max(s.Align, 1), Entsize: s.EntrySize,
		}
		if s.link != nil {
			row.Link = uint32(s.link.index)
		}
		rows = append(rows, row)
	}
	data = padTo(data, 8)
	header.Type, header.Shoff, header.Shnum, header.Shstrndx = uint16(im.kind), uint64(len(data)), uint16(len(rows)), uint16(im.names.index)
	if len(im.segments) > 0 {
		header.Phoff, header.Phentsize, header.Phnum = headerSize, segmentSize, uint16(len(im.segments))
	}
	appendRecords(data[:0], []elf.Header64{header})
	return appendRecords(data, rows), nil
}

// Flags returns e_flags as it will be written, from the target and the version.
func (f *File) Flags() (uint32, error) {
	if f.Target == nil {
		return 0, amdgpu.ErrNoTarget
	}
	h, err := f.header()
	return h.Flags, err
}

func (f *File) header() (elf.Header64, error) {
	const firstGenericVersion = 1 << 24
	h := elf.Header64{Machine: uint16(elf.EM_AMDGPU), Version: uint32(elf.EV_CURRENT), Ehsize: headerSize, Shentsize: sectionSize}
	copy(h.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT), byte(f.OS)))
	t := f.Target
	isGeneric := strings.HasSuffix(t.Processor(), "-generic")
	version := cmp.Or(f.Version, lo.Ternary(isGeneric, 6, 5))
	h.Flags = uint32(t.ELFMachine())
	switch {
	case f.OS == HSA && (version < 3 || version > 6):
		return h, fmt.Errorf("code objects of version %d cannot be written, only of 3 to 6", version)
	case f.OS == HSA && isGeneric && version < 6:
		return h, fmt.Errorf("%s needs code object version 6, not %d", t.Processor(), version)
	case f.OS != HSA || version == 3:
		allows := func(s amdgpu.Setting) uint32 { return lo.Ternary[uint32](s == amdgpu.Any || s == amdgpu.On, 1, 0) }
		h.Flags |= allows(t.XNACK())<<8 | allows(t.SRAMECC())<<9
	default:
		// The settings are numbered as in e_flags.
		h.Flags |= uint32(t.XNACK())<<8 | uint32(t.SRAMECC())<<10 | lo.Ternary[uint32](isGeneric, firstGenericVersion, 0)
	}
	if f.OS == HSA {
		h.Ident[elf.EI_ABIVERSION] = byte(version - 2)
	}
	return h, nil
}
