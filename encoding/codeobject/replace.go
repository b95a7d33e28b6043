package codeobject

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
)

// ErrNotReplaceable is returned for a file whose code objects can be read and taken out, but not put back.
var ErrNotReplaceable = errors.New("only a code object or an offload bundle can be rewritten")

// Replace returns a code object, or a series of offload bundles, with each object that [Objects] yields replaced by what
// edit makes of it. All else is kept, a bundle's compression too. An error is of type [*diag.Error] unless it is edit's.
func Replace(data []byte, opts Options, edit func(*Object) ([]byte, error)) ([]byte, error) {
	r := replacer{opts, edit}
	if file := inMemory(data); hasMagic(file, bundleMagic) || hasMagic(file, compressedMagic) {
		return r.series(data)
	}
	for object, err := range Objects(inMemory(data), int64(len(data)), opts) {
		if err == nil && isCodeObject(inMemory(data)) {
			return edit(object)
		}
		return nil, cmp.Or(err, failure(opts.Name, ErrNotReplaceable))
	}
	return nil, failure(opts.Name, amdgpu.ErrNoCode)
}

type replacer struct {
	Options
	edit func(*Object) ([]byte, error)
}

// bundleAlignment is the most that a bundle, or an entry in it, is taken to need.
const bundleAlignment = 1 << 12

// appendAligned appends content so that it is as aligned as it was at its old offset, and lies no earlier.
func appendAligned(data []byte, old uint64, content []byte) (_ []byte, offset uint64) {
	bits := old | bundleAlignment
	alignment := bits & -bits
	offset = max(old, (uint64(len(data))+alignment-1)/alignment*alignment)
	return append(append(data, make([]byte, offset-uint64(len(data)))...), content...), offset
}

func (r replacer) series(data []byte) (result []byte, _ error) {
	file, end := inMemory(data), int64(0)
	for offset := int64(0); offset < file.Size(); offset = skipPadding(file, end) {
		replace := r.plain
		if hasMagic(rest(file, offset), compressedMagic) {
			replace = r.compressed
		}
		bundle, size, err := replace(data[offset:])
		if err != nil {
			return nil, err
		}
		result, _ = appendAligned(result, uint64(offset), bundle)
		end = offset + int64(size)
	}
	return append(result, data[end:]...), nil
}

// plain returns the new bundle, and the size of the old one.
func (r replacer) plain(data []byte) (result []byte, size uint64, _ error) {
	table := &countingReader{Reader: bytes.NewReader(data)}
	entries, err := readEntries(table, uint64(len(data)))
	if err == nil {
		size, err = endOf(entries, table.position)
	}
	if err != nil {
		return nil, 0, failure(r.Name, err)
	}
	result = slices.Clone(data[:table.position])
	for _, e := range entries {
		content, err := r.entry(e.id, data[e.offset:][:e.size])
		if err != nil {
			return nil, 0, err
		}
		offset := e.offset
		if e.size > 0 || e.offset > uint64(len(result)) {
			result, offset = appendAligned(result, e.offset, content)
		}
		binary.LittleEndian.PutUint64(result[e.row:], offset)
		binary.LittleEndian.PutUint64(result[e.row+8:], uint64(len(content)))
	}
	return result, size, nil
}

// entry leaves alone what is not chosen or cannot be read. A check of the result still reports the second.
func (r replacer) entry(id string, content []byte) (result []byte, err error) {
	result = content
	w := &walker{Options: r.Options, yield: func(object *Object, fault error) bool {
		if fault == nil {
			result, err = r.edit(object)
		}
		return true
	}}
	if isCodeObject(inMemory(content)) {
		_ = w.walkEntry(id, inMemory(content)) // it fails only when it is stopped
	}
	return result, err
}

func (r replacer) compressed(data []byte) (result []byte, size uint64, _ error) {
	h, err := readCompressedHeader(inMemory(data))
	var old []byte
	if err == nil {
		old, err = h.expand(data)
	}
	if err != nil {
		return nil, 0, failure(r.Name, err)
	}
	bundle, oldSize, err := r.plain(old)
	if bundle = append(bundle, old[oldSize:]...); err != nil || bytes.Equal(bundle, old) {
		return data[:h.total], h.total, err
	}
	return h.compress(bundle), h.total, nil
}

func (h compressedHeader) expand(data []byte) ([]byte, error) {
	stream, err := decompress(h.method, bytes.NewReader(data[h.size:h.total]))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return (&countingReader{Reader: stream}).take(entry{size: h.expanded, id: "that is the whole bundle"})
}

// compress returns a bundle in the header's version and method.
func (h compressedHeader) compress(bundle []byte) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser = zlib.NewWriter(&packed)
	if h.method == zstdMethod {
		// LLVM's reader wants the size in the frame.
		encoder := lo.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
		encoder.ResetContentSize(&packed, int64(len(bundle)))
		w = encoder
	}
	_, _ = w.Write(bundle) // neither fails in memory
	_ = w.Close()

	order := binary.LittleEndian
	result := order.AppendUint16(order.AppendUint16([]byte(compressedMagic), h.version), h.method)
	switch total := h.size + uint64(packed.Len()); h.version {
	case 1:
		result = order.AppendUint32(result, uint32(len(bundle)))
	case 2:
		result = order.AppendUint32(order.AppendUint32(result, uint32(total)), uint32(len(bundle)))
	default:
		result = order.AppendUint64(order.AppendUint64(result, total), uint64(len(bundle)))
	}
	hash := md5.Sum(bundle)
	return slices.Concat(result, hash[:8], packed.Bytes())
}
