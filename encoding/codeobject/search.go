package codeobject

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

// A container is a format that can be told by its first bytes, and that knows its own size.
type container struct {
	magic string
	// isPlausible tells it from other data with the same magic, such as the strings of a program that reads the format.
	isPlausible func(head []byte) bool
	// walk returns the size, or 0 where a fault hides it.
	walk func(*walker, *io.SectionReader) (int64, error)
}

func containers() []container {
	return []container{
		{elf.ELFMAG, startsCodeObject, (*walker).walkObject},
		{bundleMagic, startsBundle, (*walker).walkPlain},
		{compressedMagic, startsCompressed, (*walker).walkCompressed},
		{offloadMagic, startsOffloadBinary, (*walker).walkOffloadBinary},
	}
}

func containerAt(head []byte) *container {
	for _, c := range containers() {
		if bytes.HasPrefix(head, []byte(c.magic)) && (c.magic != elf.ELFMAG || c.isPlausible(head)) {
			return &c
		}
	}
	return nil
}

func startsBundle(head []byte) bool {
	var first struct{ Count, Offset, Size, IDLength uint64 }
	_, _ = binary.Decode(head[len(bundleMagic):], binary.LittleEndian, &first) // the head is long enough
	return first.Count > 0 && first.Count <= maxEntries && first.IDLength > 0 && first.IDLength <= maxIDLength &&
		bytes.ContainsRune(head[len(bundleMagic)+binary.Size(first):], '-')
}

// walkSeries reads containers that follow each other, with nothing but padding between them.
func (w *walker) walkSeries(data *io.SectionReader) error {
	for offset := skipPadding(data, 0); offset < data.Size(); {
		size, err := int64(0), errors.New("expected a code object or an offload bundle")
		if c := containerAt(headOf(rest(data, offset))); c != nil {
			size, err = c.walk(w, rest(data, offset))
		}
		if err != nil && offset == 0 && w.depth == 0 && !w.found && (size == 0 || size == data.Size()) {
			return err // the file itself is damaged, not a part of it
		}
		if err := w.report(partAt(data, offset), err); err != nil {
			return err
		}
		if size == 0 {
			return w.search(data, offset+1)
		}
		offset = skipPadding(data, offset+size)
	}
	return nil
}

func partAt(data *io.SectionReader, offset int64) string {
	_, start, _ := data.Outer()
	return fmt.Sprintf("the GPU code at offset %#x", start+offset)
}

func skipPadding(data *io.SectionReader, offset int64) int64 {
	for r := bufio.NewReader(rest(data, offset)); ; offset++ {
		if b, err := r.ReadByte(); b != 0 && b != '\n' || err != nil { // Darwin's archives pad a member with line feeds
			return offset
		}
	}
}

// maxFaults limits the damaged containers in one stretch of data. They may overlap, and each may take long to read.
const maxFaults = 64

// search reads the containers that lie anywhere in data, from an offset on.
func (w *walker) search(data *io.SectionReader, from int64) error {
	faults := 0
	for win, err := range windows(data, &from) {
		if err != nil {
			return err
		}
		for _, offset := range win.candidates() {
			if offset < from {
				continue
			}
			size, fault := containerAt(win.bytes[offset-win.offset:]).walk(w, rest(data, offset))
			if err := w.report(partAt(data, offset), fault); err != nil {
				return err
			}
			if from = offset + size; size == 0 {
				if faults++; faults == maxFaults {
					return unreadableError{fmt.Errorf("the search for GPU code ends at the limit of %d damaged containers", maxFaults)}
				}
			}
		}
	}
	return nil
}

// A window is a stretch of a file, and then headLength bytes of what follows it, or zeros.
type window struct {
	offset int64
	bytes  []byte
}

// windows goes through data. It never starts a window below from, which the caller may raise.
func windows(data *io.SectionReader, from *int64) iter.Seq2[window, error] {
	const stride = 1 << 18
	return func(yield func(window, error) bool) {
		buffer := make([]byte, min(stride, max(data.Size()-*from, 0))+headLength)
		for offset := *from; offset < data.Size(); offset = max(offset+stride, *from) {
			n, err := data.ReadAt(buffer, offset)
			if clear(buffer[n:]); errors.Is(err, io.EOF) {
				err = nil
			}
			if !yield(window{offset, buffer}, err) {
				return
			}
		}
	}
}

// candidates returns the offsets at which containers seem to start, in order.
func (win window) candidates() []int64 {
	var offsets []int64
	for _, c := range containers() {
		searched := win.bytes[:len(win.bytes)-headLength+len(c.magic)-1]
		for at := 0; ; at++ {
			next := bytes.Index(searched[at:], []byte(c.magic))
			if next < 0 {
				break
			}
			if at += next; c.isPlausible(win.bytes[at : at+headLength]) {
				offsets = append(offsets, win.offset+int64(at))
			}
		}
	}
	slices.Sort(offsets)
	return offsets
}

// contains reports whether data has any of some short texts.
func contains(data *io.SectionReader, texts ...string) (bool, error) {
	for win, err := range windows(data, new(int64)) {
		if err != nil || slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(win.bytes, []byte(text)) }) {
			return err == nil, err
		}
	}
	return false, nil
}
