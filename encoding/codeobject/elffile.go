package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/siren/siren/amdgpu"
)

// openELF also makes sure that every section lies within the file, so that no later read can ask for too much.
func openELF(data *io.SectionReader) (*elf.File, error) {
	if err := checkELFHeader(data); err != nil {
		return nil, err
	}
	file, err := elf.NewFile(data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errCutOff
	} else if err != nil {
		return nil, fmt.Errorf("inconsistent ELF file: %w", err)
	}
	for _, s := range file.Sections {
		switch {
		case s.Type == elf.SHT_NOBITS:
		case !fits(s.Offset, s.FileSize, uint64(data.Size())):
			return nil, fmt.Errorf("section %q ends past the end of the file, which is cut off or inconsistent", s.Name)
		case isCompressed(s) && !isDebugInfo(s):
			return nil, fmt.Errorf("inconsistent ELF file: section %q is compressed", s.Name)
		case (s.Type == elf.SHT_SYMTAB || s.Type == elf.SHT_DYNSYM) && uint(s.Link) < uint(len(file.Sections)) && isCompressed(file.Sections[s.Link]):
			return nil, fmt.Errorf("inconsistent ELF file: the names of section %q are compressed", s.Name)
		}
	}
	return file, nil
}

// checkELFHeader comes first because elf.NewFile would expand compressed section names, to any size.
func checkELFHeader(data *io.SectionReader) error {
	var header elf.Header64
	err := binary.Read(io.NewSectionReader(data, 0, data.Size()), binary.LittleEndian, &header)
	isUsual := elf.Class(header.Ident[elf.EI_CLASS]) == elf.ELFCLASS64 && elf.Data(header.Ident[elf.EI_DATA]) == elf.ELFDATA2LSB
	switch {
	case err != nil:
		return errCutOff
	case !isUsual && elf.Machine(header.Machine) == elf.EM_AMDGPU:
		return unreadableError{errors.New("the file is not 64-bit little-endian ELF, as code objects are; R600 is not supported")}
	case !isUsual:
		return fmt.Errorf("%w: it is not 64-bit little-endian ELF", amdgpu.ErrNoCode)
	}
	section := func(index uint32) (s elf.Section64) {
		offset := header.Shoff + uint64(index)*uint64(header.Shentsize)
		_ = binary.Read(io.NewSectionReader(data, int64(offset), data.Size()), binary.LittleEndian, &s) // elf.NewFile reports it
		return s
	}
	names := uint32(header.Shstrndx)
	if names == uint32(elf.SHN_XINDEX) {
		names = section(0).Link
	}
	if names != 0 && elf.SectionFlag(section(names).Flags)&elf.SHF_COMPRESSED != 0 {
		return errors.New("inconsistent ELF file: the names of its sections are compressed")
	}
	return nil
}

// isCompressed reports whether a section's size says nothing of the file's, which only debug information may do.
func isCompressed(s *elf.Section) bool {
	return s.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.Name, ".zdebug")
}

func isDebugInfo(s *elf.Section) bool {
	return s.Type == elf.SHT_PROGBITS && !isCode(s) && (strings.HasPrefix(s.Name, ".debug_") || strings.HasPrefix(s.Name, ".zdebug_"))
}

func fits(offset, size, limit uint64) bool { return offset <= limit && size <= limit-offset }
