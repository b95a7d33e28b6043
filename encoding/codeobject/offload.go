package codeobject

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/samber/lo"
)

// offloadMagic starts an offload binary, in which clang's newer driver wraps an image with its triple and processor.
const offloadMagic = "\x10\xff\x10\xad"

type offloadHeader struct {
	Magic, Version uint32
	Size           uint64
	Entries, Count uint64 // version 1 has one entry, and its size in place of the count
}

type offloadEntry struct {
	ImageKind, OffloadKind uint16
	Flags                  uint32
	Strings, StringCount   uint64
	Image, ImageSize       uint64
}

var errOffloadBinary = errors.New("the offload binary is cut off or inconsistent")

func startsOffloadBinary(head []byte) bool {
	var h offloadHeader
	_, _ = binary.Decode(head, binary.LittleEndian, &h) // the head is long enough
	return h.Version > 0 && h.Version < 1<<4 && h.Entries == uint64(binary.Size(h)) && h.Size > h.Entries
}

// walkOffloadBinary returns the size of the binary.
func (w *walker) walkOffloadBinary(data *io.SectionReader) (int64, error) {
	var h offloadHeader
	if err := binary.Read(rest(data, 0), binary.LittleEndian, &h); err != nil {
		return 0, err
	}
	if h.Version == 1 {
		h.Count = 1
	}
	switch {
	case h.Size < uint64(binary.Size(h)) || h.Size > uint64(data.Size()) || h.Count > maxEntries:
		return 0, errOffloadBinary
	case h.Version != 1 && h.Version != 2:
		return int64(h.Size), unreadableError{fmt.Errorf("unknown version %d of offload binaries", h.Version)}
	}
	data = section(data, 0, h.Size)
	entries, err := h.readEntries(data)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = w.walkEntry(entries[i].id, section(data, entries[i].offset, entries[i].size))
	}
	return int64(h.Size), err
}

// readEntries returns the images as a bundle would describe them.
func (h *offloadHeader) readEntries(data *io.SectionReader) ([]entry, error) {
	rows := make([]offloadEntry, h.Count)
	if binary.Read(section(data, h.Entries, h.Size), binary.LittleEndian, rows) != nil {
		return nil, errOffloadBinary
	}
	entries := make([]entry, len(rows))
	for i, row := range rows {
		const maxStrings = 64
		// A string is the offsets of a key and a value, and from version 2 on the value's size.
		stride := lo.Ternary(h.Version == 1, 2, 3)
		offsets := make([]uint64, int(min(row.StringCount, maxStrings))*stride)
		if !fits(row.Image, row.ImageSize, h.Size) || binary.Read(section(data, row.Strings, h.Size), binary.LittleEndian, offsets) != nil {
			return nil, errOffloadBinary
		}
		texts := map[string]string{}
		for pair := range slices.Chunk(offsets, stride) {
			texts[stringAt(data, pair[0])] = stringAt(data, pair[1])
		}
		entries[i] = entry{offset: row.Image, size: row.ImageSize, id: texts["triple"] + "-" + texts["arch"]}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.offset, b.offset) })
	if _, err := endOf(entries, uint64(binary.Size(h))); err != nil {
		return nil, errOffloadBinary
	}
	return entries, nil
}

// stringAt returns the start of a string that ends in a zero.
func stringAt(data *io.SectionReader, offset uint64) string {
	text, _, _ := bytes.Cut(headOf(section(data, offset, headLength)), []byte{0})
	return string(text)
}
