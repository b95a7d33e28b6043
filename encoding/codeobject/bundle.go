package codeobject

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/siren/siren/amdgpu"
)

const (
	bundleMagic     = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
)

// Limits, far above what real bundles have.
const (
	maxEntries  = 1 << 12
	maxIDLength = 1 << 12
	// A compressed bundle may grow to freeExpansion bytes, or to maxRatio times its size.
	freeExpansion, maxRatio = 64 << 20, 1000
	// maxExpanded bounds what is held in memory: one object of a compressed bundle, or the debug information of one.
	maxExpanded = 1 << 30
	maxWindow   = 1 << 29
)

// walkBundles reads bundles that follow each other, with zeros between them.
func (w *walker) walkBundles(data *io.SectionReader) error {
	for offset := int64(0); offset < data.Size(); {
		rest := io.NewSectionReader(data, offset, data.Size()-offset)
		var size int64
		var err error
		switch {
		case hasMagic(rest, bundleMagic):
			size, err = w.walkPlain(rest)
		case hasMagic(rest, compressedMagic):
			size, err = w.walkCompressed(rest)
		default:
			err = fmt.Errorf("expected a code object or an offload bundle at offset %#x", offset)
		}
		if err != nil {
			return err
		}
		offset = skipZeros(data, offset+size)
	}
	return nil
}

func skipZeros(data *io.SectionReader, offset int64) int64 {
	for r := bufio.NewReader(io.NewSectionReader(data, offset, data.Size()-offset)); ; offset++ {
		if b, err := r.ReadByte(); b != 0 || err != nil {
			return offset
		}
	}
}

// An entry is one file in a bundle.
type entry struct {
	offset, size uint64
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
func readEntries(r io.Reader, size uint64) ([]entry, error) {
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
		entries[i] = entry{row.Offset, row.Size, string(id)}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.offset, b.offset) })
	return entries, nil
}

// walkPlain returns the size of the bundle.
func (w *walker) walkPlain(data *io.SectionReader) (int64, error) {
	table := &countingReader{Reader: data}
	entries, err := readEntries(table, uint64(data.Size()))
	if err != nil {
		return 0, err
	}
	end := table.position
	for _, e := range entries {
		if w.selects(e) {
			if e.offset < end {
				return 0, errOverlap
			}
			if err := w.emitEntry(e, io.NewSectionReader(data, int64(e.offset), int64(e.size))); err != nil {
				return 0, err
			}
		}
		end = max(end, e.offset+e.size)
	}
	return int64(end), nil
}

var errOverlap = errors.New("inconsistent offload bundle: its entries overlap")

// target returns the entry's target ID, or "" if it is for the host or for another kind of device.
func (e entry) target() string {
	if i := strings.Index(e.id, "-gfx"); i >= 0 && e.size > 0 {
		return e.id[i+1:]
	}
	return ""
}

func (w *walker) selects(e entry) bool {
	if e.target() == "" || w.Target.ID == "" {
		return e.target() != ""
	}
	_, conflict := amdgpu.TargetChoice{ID: w.Target.ID}.Resolve(amdgpu.TargetChoice{ID: e.target()})
	if conflict != nil {
		w.skipped = append(w.skipped, e.target())
	}
	return conflict == nil
}

func (w *walker) emitEntry(e entry, data *io.SectionReader) error {
	file, err := openELF(data)
	if !hasMagic(data, elf.ELFMAG) || errors.Is(err, amdgpu.ErrNoCode) || err == nil && file.Machine != elf.EM_AMDGPU {
		err = errors.New("it is no code object; if it is bitcode, link it first")
	}
	if err != nil {
		return w.emit(nil, failure(w.Name, fmt.Errorf("in the entry for %s: %w", e.target(), err)))
	}
	return w.emit(newObject(file, data, w.Options))
}

// The compression methods.
const zlibMethod, zstdMethod = 0, 1

// A compressedHeader describes a compressed bundle. Its sizes are in bytes.
type compressedHeader struct {
	method                uint16
	size, total, expanded uint64 // of the header; of the header and the data; of the bundle inside
}

func readCompressedHeader(data *io.SectionReader) (compressedHeader, error) {
	var b [32]byte
	if _, err := data.ReadAt(b[:], 0); err != nil {
		return compressedHeader{}, err
	}
	order := binary.LittleEndian
	h := compressedHeader{method: order.Uint16(b[6:])}
	switch version := order.Uint16(b[4:]); version {
	case 1:
		h.size, h.total, h.expanded = 20, findNext(data, b[:8]), uint64(order.Uint32(b[8:]))
	case 2:
		h.size, h.total, h.expanded = 24, uint64(order.Uint32(b[8:])), uint64(order.Uint32(b[12:]))
	case 3:
		h.size, h.total, h.expanded = 32, order.Uint64(b[8:]), order.Uint64(b[16:])
	default:
		return h, fmt.Errorf("unknown version %d of compressed offload bundles", version)
	}
	switch {
	case h.total < h.size || h.total > uint64(data.Size()):
		return h, errors.New("the compressed offload bundle is cut off or inconsistent")
	case h.expanded > max(freeExpansion, maxRatio*h.total):
		return h, fmt.Errorf("a compressed offload bundle of %d bytes expands to %d, past the limit of %d times", h.total, h.expanded, maxRatio)
	}
	return h, nil
}

// findNext returns where the next bundle with the same first bytes starts, or else the end. Version 1 states no size.
func findNext(data *io.SectionReader, magic []byte) uint64 {
	chunk := make([]byte, 1<<12)
	for offset := int64(len(magic)); ; offset += int64(len(chunk) - len(magic)) {
		n, err := data.ReadAt(chunk, offset)
		if i := bytes.Index(chunk[:n], magic); i >= 0 {
			return uint64(offset) + uint64(i)
		}
		if err != nil {
			return uint64(data.Size())
		}
	}
}

func decompress(method uint16, data io.Reader) (io.ReadCloser, error) {
	switch method {
	case zlibMethod:
		return zlib.NewReader(data)
	case zstdMethod:
		d, err := zstd.NewReader(data, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("unknown compression method %d", method)
}

// walkCompressed returns the size of the bundle. It expands one entry at a time.
func (w *walker) walkCompressed(data *io.SectionReader) (int64, error) {
	h, err := readCompressedHeader(data)
	if err != nil {
		return 0, err
	}
	expanded, err := decompress(h.method, io.NewSectionReader(data, int64(h.size), int64(h.total-h.size)))
	if err == nil {
		defer expanded.Close()
		err = w.walkStream(&countingReader{Reader: expanded}, h.expanded)
	}
	if err != nil {
		return 0, fmt.Errorf("in a compressed offload bundle: %w", err)
	}
	return int64(h.total), nil
}

func (w *walker) walkStream(r *countingReader, size uint64) error {
	entries, err := readEntries(r, size)
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch {
		case !w.selects(e):
			continue
		case e.offset < r.position:
			return errOverlap
		case e.size > maxExpanded:
			return fmt.Errorf("the entry for %s has %d bytes, past the limit of %d", e.target(), e.size, maxExpanded)
		}
		if _, err := io.CopyN(io.Discard, r, int64(e.offset-r.position)); err != nil {
			return err
		}
		content := make([]byte, e.size)
		if _, err := io.ReadFull(r, content); err != nil {
			return err
		}
		if err := w.emitEntry(e, io.NewSectionReader(bytes.NewReader(content), 0, int64(e.size))); err != nil {
			return err
		}
	}
	return nil
}
