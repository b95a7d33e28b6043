package objfile

import (
	"debug/elf"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding/internal/align"
)

const pageSize = 1 << 12

// relroPadding fills the last page of what is read-only once it is relocated.
const relroPadding = ".relro_padding"

// A class is the sections that are loaded together. The classes are in the order of their addresses.
type class int

const (
	readOnly class = iota
	executable
	relocatedOnce
	writable
	notLoaded
)

func classOf(s *output) class {
	switch {
	case s.Flags&elf.SHF_ALLOC == 0:
		return notLoaded
	case s.Flags&elf.SHF_EXECINSTR != 0:
		return executable
	case s.Flags&elf.SHF_WRITE == 0:
		return readOnly
	case lo.Contains([]string{".dynamic", ".got", ".data.rel.ro", constructors, destructors, relroPadding}, s.Name):
		return relocatedOnce
	}
	return writable
}

// rank puts notes first in their class, and last what takes no room in the file.
func rank(s *output) int {
	within := 1
	switch {
	case s.Type == elf.SHT_NOTE && classOf(s) != notLoaded:
		within = 0
	case s.Type == elf.SHT_NOBITS:
		within = 2
	}
	return 3*int(classOf(s)) + within
}

// layOut gives the sections that are loaded their addresses and offsets, and makes the segments.
func (l *linker) layOut() {
	loads := lo.PartitionBy(lo.Filter(l.sections, func(s *output, _ int) bool { return classOf(s) != notLoaded }), classOf)
	notes := lo.Filter(loads[0], func(s *output, _ int) bool { return s.Type == elf.SHT_NOTE })
	const others = 4 // the headers themselves, the dynamic table, what is relocated once, and the stack
	count := uint64(len(loads) + len(notes) + others)
	offset := headerSize + count*segmentSize
	address := offset
	l.segments = []elf.Prog64{{
		Type: uint32(elf.PT_PHDR), Flags: uint32(elf.PF_R), Off: headerSize, Vaddr: headerSize, Paddr: headerSize,
		Filesz: count * segmentSize, Memsz: count * segmentSize, Align: 8,
	}}
	var relro elf.Prog64
	for i, sections := range loads {
		alignment := max(pageSize, lo.Max(lo.Map(sections, func(s *output, _ int) uint64 { return s.Align })))
		if i > 0 {
			// A segment starts on a page of its own, at the same place in it as in the file.
			address = align.Up(align.Up(address, pageSize)+offset%pageSize, sections[0].Align)
			offset += (address - offset) % alignment
		}
		address, offset = placeAll(sections, address, offset)
		load := span(elf.PT_LOAD, sections, alignment)
		if i == 0 {
			load.Filesz, load.Memsz, load.Off, load.Vaddr, load.Paddr = load.Off+load.Filesz, load.Off+load.Memsz, 0, 0, 0
		}
		if l.segments = append(l.segments, load); classOf(sections[0]) == relocatedOnce {
			relro = load
		}
	}
	relro.Type, relro.Flags, relro.Align = uint32(elf.PT_GNU_RELRO), uint32(elf.PF_R), 1
	l.segments = append(l.segments, span(elf.PT_DYNAMIC, []*output{l.dynamic}, l.dynamic.Align), relro,
		elf.Prog64{Type: uint32(elf.PT_GNU_STACK), Flags: uint32(elf.PF_R | elf.PF_W)})
	for _, s := range notes {
		l.segments = append(l.segments, span(elf.PT_NOTE, []*output{s}, s.Align))
	}
}

// placeAll lays out the sections of one segment, and returns where it ends in memory and in the file.
func placeAll(sections []*output, address, offset uint64) (addressEnd, offsetEnd uint64) {
	for _, s := range sections {
		s.Address = align.Up(address, s.Align)
		if s.Name == relroPadding {
			s.Size = align.Up(s.Address, pageSize) - s.Address
		}
		if s.offset = offset; s.Type != elf.SHT_NOBITS {
			s.offset += s.Address - address
			offset = s.offset + s.size()
		}
		address = s.Address + s.size()
	}
	return address, offset
}

func span(kind elf.ProgType, sections []*output, alignment uint64) elf.Prog64 {
	first := sections[0]
	p := elf.Prog64{Type: uint32(kind), Flags: uint32(elf.PF_R), Off: first.offset, Vaddr: first.Address, Paddr: first.Address, Align: alignment}
	for _, s := range sections {
		if p.Memsz = s.Address + s.size() - first.Address; s.Type != elf.SHT_NOBITS {
			p.Filesz = p.Memsz
		}
		p.Flags |= uint32(lo.Ternary(s.Flags&elf.SHF_WRITE != 0, elf.PF_W, 0) | lo.Ternary(s.Flags&elf.SHF_EXECINSTR != 0, elf.PF_X, 0))
	}
	return p
}
