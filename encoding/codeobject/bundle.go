package codeobject

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const bundleMagic = "__CLANG_OFFLOAD_BUNDLE__"

// Limits, far above what real bundles have.
const maxEntries, maxIDLength = 1 << 12, 1 << 12

// An entry is one file in a bundle.
type entry struct {
	offset, size uint64
	row          uint64 // where the table has those two
	id           string // such as "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"
}

// A countingReader knows its position.
type countingReader struct {
	io.Reader
	position uint64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.position += uint64(n)
	return n, err
}

// readEntries reads the table of a bundle that has at most the given size, and sorts it by offset.
func readEntries(r *countingReader, size uint64) ([]entry, error) {
	var header struct {
		Magic [len(bundleMagic)]byte
		Count uint64
	}
	if err := binary.Read(r, binary.LittleEndian, &header); err != nil {
		return nil, err
	}
	if string(header.Magic[:]) != bundleMagic || header.Count > maxEntries {
		return nil, errors.New("inconsistent offload bundle: its header is damaged")
	}
	entries := make([]entry, header.Count)
	for i := range entries {
		start := r.position
		var row struct{ Offset, Size, IDLength uint64 }
		if err := binary.Read(r, binary.LittleEndian, &row); err != nil {
			return nil, err
		}
		if row.IDLength > maxIDLength || !fits(row.Offset, row.Size, size) {
			return nil, fmt.Errorf("entry %d ends past the end of its offload bundle, which is cut off or inconsistent", i)
		}
		id := make([]byte, row.IDLength)
		if _, err := io.ReadFull(r, id); err != nil {
			return nil, err
		}
		entries[i] = entry{row.Offset, row.Size, start, string(id)}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.offset, b.offset) })
	return entries, nil
}

// walkPlain returns the size of the bundle. It fails only before it has yielded anything.
func (w *walker) walkPlain(data *io.SectionReader) (int64, error) {
	table := &countingReader{Reader: bufio.NewReader(data)}
	entries, err := readEntries(table, uint64(data.Size()))
	if err != nil {
		return 0, err
	}
	end, err := endOf(entries, table.position)
	if err != nil {
		return 0, err
	}
	for _, e := range entries {
		if err := w.walkEntry(e.id, section(data, e.offset, e.size)); err != nil {
			return 0, err
		}
	}
	return int64(end), nil
}

// endOf returns where sorted entries end, which follow a table that ends at the given offset.
func endOf(entries []entry, end uint64) (uint64, error) {
	for _, e := range entries {
		if e.size > 0 && e.offset < end {
			return 0, errors.New("inconsistent offload bundle: its entries overlap")
		}
		end = max(end, e.offset+e.size)
	}
	return end, nil
}

// targetIn returns the target ID at the end of an entry's ID, or "" if it has none.
func targetIn(id string) string {
	if i := strings.Index(id, "-gfx"); i >= 0 {
		return id[i+1:]
	}
	return ""
}

// isForGPU tells an entry's ID from those of the host and of other kinds of device.
func isForGPU(id string) bool {
	return slices.ContainsFunc([]string{"amdgcn", "amdgpu", "amdhsa", "-gfx"}, func(part string) bool { return strings.Contains(id, part) })
}

// walkEntry reads a file that its container describes by an ID. Where that names no known processor, the content decides.
func (w *walker) walkEntry(id string, data *io.SectionReader) error {
	var err error
	switch {
	case data.Size() == 0, !w.selects(targetIn(id)):
		return nil
	case isCodeObject(data):
		_, err = w.walkObject(data)
	case !isForGPU(id):
		return nil
	case hasMagic(data, bundleMagic), hasMagic(data, compressedMagic):
		err = w.walkNested(data)
	default:
		err = errors.New("it is no code object; if it is bitcode or SPIR-V, check what it is compiled and linked to")
	}
	return w.report(fmt.Sprintf("the entry for %.100s", cmp.Or(targetIn(id), id)), err)
}
