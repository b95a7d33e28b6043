package codeobject

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
)

const archiveMagic = "!<arch>\n"

// walkArchive reads the binaries among the members of a static library.
func (w *walker) walkArchive(data *io.SectionReader) error {
	const headerSize, sizeStart, sizeEnd = 60, 48, 58
	for offset := int64(len(archiveMagic)); offset < data.Size(); offset += offset % 2 {
		var header [headerSize]byte
		if _, err := data.ReadAt(header[:], offset); err != nil {
			return err
		}
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[sizeStart:sizeEnd])), 10, 64)
		if err != nil || !fits(uint64(offset+headerSize), size, uint64(data.Size())) {
			return fmt.Errorf("the static library is cut off or inconsistent at offset %#x", offset)
		}
		member := io.NewSectionReader(data, offset+headerSize, int64(size))
		if holdsCode(member) {
			if err := w.walkBinary(member); err != nil && !errors.Is(err, amdgpu.ErrNoCode) {
				return err
			}
		}
		offset += headerSize + int64(size)
	}
	return nil
}

func holdsCode(member io.ReaderAt) bool {
	return hasMagic(member, elf.ELFMAG) || hasMagic(member, bundleMagic) || hasMagic(member, compressedMagic)
}
