package codeobject

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/samber/lo"
)

const compressedMagic = "CCOB"

// Limits, far above what real bundles have.
const (
	// A compressed bundle may grow to freeExpansion bytes, or to maxRatio times its size.
	freeExpansion, maxRatio = 64 << 20, 1000
	// maxExpanded bounds what is held in memory: one object of a compressed bundle, or the debug information of one.
	maxExpanded = 1 << 30
	maxWindow   = 1 << 29
)

var compressedHeaderSizes = [...]uint64{1: 20, 2: 24, 3: 32} // by version

// The compression methods.
const zlibMethod, zstdMethod = 0, 1

// A compressedHeader describes a compressed bundle. Its sizes are in bytes.
type compressedHeader struct {
	version, method       uint16
	size, total, expanded uint64 // of the header; of the header and the data; of the bundle inside
}

func readCompressedHeader(data *io.SectionReader) (compressedHeader, error) {
	var b [32]byte
	if _, err := data.ReadAt(b[:], 0); err != nil {
		return compressedHeader{}, err
	}
	order := binary.LittleEndian
	h := compressedHeader{version: order.Uint16(b[4:]), method: order.Uint16(b[6:])}
	switch h.size = lo.NthOrEmpty(compressedHeaderSizes[:], h.version); h.version {
	case 1:
		h.expanded = uint64(order.Uint32(b[8:]))
		packed, err := h.packedSize(section(data, h.size, uint64(data.Size())))
		if err != nil {
			return h, fmt.Errorf("in a compressed offload bundle: %w", err)
		}
		h.total = h.size + packed
	case 2:
		h.total, h.expanded = uint64(order.Uint32(b[8:])), uint64(order.Uint32(b[12:]))
	case 3:
		h.total, h.expanded = order.Uint64(b[8:]), order.Uint64(b[16:])
	default:
		return h, unreadableError{fmt.Errorf("unknown version %d of compressed offload bundles", h.version)}
	}
	switch {
	case h.total < h.size || h.total > uint64(data.Size()):
		return h, errors.New("the compressed offload bundle is cut off or inconsistent")
	case h.expanded > max(freeExpansion, maxRatio*h.total):
		return h, fmt.Errorf("a compressed offload bundle of %d bytes expands to %d, past the limit of %d times", h.total, h.expanded, maxRatio)
	}
	return h, nil
}

// frameSize returns the size of the zstd frame at the start of data, without expanding it.
func frameSize(data *io.SectionReader) (uint64, error) {
	const blockHeaderSize, checksumSize, repeatedByte = 3, 4, 1
	var head [zstd.HeaderMaxSize]byte
	n, _ := data.ReadAt(head[:], 0)
	var frame zstd.Header
	if err := frame.Decode(head[:n]); err != nil {
		return 0, err
	}
	blocks := bufio.NewReader(section(data, uint64(frame.HeaderSize), uint64(data.Size())))
	size := frame.HeaderSize + lo.Ternary(frame.HasCheckSum, checksumSize, 0)
	for isLast := false; !isLast; {
		var b [4]byte
		if _, err := io.ReadFull(blocks, b[:blockHeaderSize]); err != nil {
			return 0, err
		}
		header := int(binary.LittleEndian.Uint32(b[:]))
		content := lo.Ternary(header>>1&3 == repeatedByte, 1, header>>3)
		if _, err := blocks.Discard(content); err != nil {
			return 0, err
		}
		size, isLast = size+blockHeaderSize+content, header&1 != 0
	}
	return uint64(size), nil
}

// packedSize measures the compressed data of version 1, whose header states no size.
func (h compressedHeader) packedSize(data *io.SectionReader) (uint64, error) {
	if h.method == zstdMethod {
		return frameSize(data)
	}
	source := &countingReader{Reader: data}
	buffered := bufio.NewReader(source) // from which zlib takes no more than its own
	expanded, err := decompress(h.method, buffered)
	if err != nil {
		return 0, err
	}
	defer expanded.Close()
	if h.expanded > max(freeExpansion, maxRatio*uint64(data.Size())) {
		return uint64(data.Size()), nil // past the limit, whatever its size
	}
	_, err = io.Copy(io.Discard, io.LimitReader(expanded, int64(h.expanded)+1))
	return source.position - uint64(buffered.Buffered()), err
}

// startsCompressed tells a compressed bundle from other data that has the same four letters.
func startsCompressed(head []byte) bool {
	const zstdMagic, zlibFirstByte = "\x28\xb5\x2f\xfd", 0x78
	version, method := binary.LittleEndian.Uint16(head[4:]), binary.LittleEndian.Uint16(head[6:])
	if version == 0 || int(version) >= len(compressedHeaderSizes) {
		return version < 1<<4 && method <= zstdMethod && bytes.Contains(head, []byte(zstdMagic))
	}
	data := head[compressedHeaderSizes[version]:]
	return method == zstdMethod && bytes.HasPrefix(data, []byte(zstdMagic)) || method == zlibMethod && data[0] == zlibFirstByte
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
		err = fmt.Errorf("in a compressed offload bundle: %w", err)
	}
	return int64(h.total), err
}

func (w *walker) walkStream(r *countingReader, size uint64) error {
	entries, err := readEntries(r, size)
	if err != nil {
		return err
	}
	if _, err := endOf(entries, r.position); err != nil {
		return err
	}
	for _, e := range entries {
		if e.size == 0 || !w.selects(targetIn(e.id)) {
			continue
		}
		content, err := r.take(e)
		if err != nil {
			return err
		}
		if err := w.walkEntry(e.id, inMemory(content)); err != nil {
			return err
		}
	}
	return nil
}

// take returns the content of an entry that lies ahead.
func (r *countingReader) take(e entry) ([]byte, error) {
	if e.size > maxExpanded {
		return nil, fmt.Errorf("the entry %.100s has %d bytes, past the limit of %d", e.id, e.size, maxExpanded)
	}
	if _, err := io.CopyN(io.Discard, r, int64(e.offset-r.position)); err != nil {
		return nil, err
	}
	content := make([]byte, e.size)
	_, err := io.ReadFull(r, content)
	return content, err
}
