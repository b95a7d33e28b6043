package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
)

// maxDepth limits how containers nest.
const maxDepth = 8

// A walker goes through the containers of one file. Its methods return the faults that they have not yielded.
type walker struct {
	Options
	yield   func(*Object, error) bool
	depth   int
	found   bool
	skipped []string // the targets that the choice left out
}

func (w *walker) walk(file *io.SectionReader) error {
	if file.Size() == 0 {
		return errors.New("the file is empty")
	}
	if w.Target.ID != "" {
		if _, err := amdgpu.ParseTarget(w.Target.ID); err != nil {
			return err
		}
	}
	walk := w.walkFile
	if isCodeObject(file) {
		walk = w.walkLoneObject
	}
	switch err := walk(file); {
	case err != nil || w.found:
		return err
	case w.skipped != nil:
		slices.Sort(w.skipped)
		return fmt.Errorf("%w for %s, only for %s", amdgpu.ErrNoCode, w.Target.ID, strings.Join(slices.Compact(w.skipped), ", "))
	case hasMagic(file, elf.ELFMAG) && !isCodeObject(file):
		return fmt.Errorf("%w: it is a host file with none in .hip_fatbin or anywhere else", amdgpu.ErrNoCode)
	case !Sniff(headOf(file)):
		return fmt.Errorf("%w: expected a code object, or a file that holds one", amdgpu.ErrNoCode)
	}
	return amdgpu.ErrNoCode
}

// walkFile reads a whole file, or a member of a static library.
func (w *walker) walkFile(data *io.SectionReader) error {
	switch {
	case isCodeObject(data):
		_, err := w.walkObject(data)
		return err
	case hasMagic(data, elf.ELFMAG):
		return w.walkHost(data)
	case hasMagic(data, archiveMagic), hasMagic(data, thinMagic):
		return w.walkArchive(data)
	case hasMagic(data, bitcodeMagic), hasMagic(data, wrapperMagic):
		return checkBitcode(data)
	case containerAt(headOf(data)) != nil:
		return w.walkSeries(data)
	}
	if err := w.search(data, 0); err != nil {
		return err
	}
	return checkCOFF(data)
}

func (w *walker) walkNested(data *io.SectionReader) error {
	if w.depth == maxDepth {
		return fmt.Errorf("containers are nested past the limit of %d", maxDepth)
	}
	w.depth++
	defer func() { w.depth-- }()
	return w.walkFile(data)
}

// walkLoneObject does not select: the user's target must agree with the object's.
func (w *walker) walkLoneObject(data *io.SectionReader) error {
	file, err := openELF(data)
	if err != nil {
		return err
	}
	return w.emit(file, data)
}

// walkObject reads the code object at the start of data, if its target is chosen, and returns its size.
func (w *walker) walkObject(data *io.SectionReader) (int64, error) {
	file, err := openELF(data)
	if err != nil {
		return 0, err
	}
	size := elfSize(file, data)
	id, err := statedTarget(file, data)
	if err != nil || !w.selects(id) {
		return size, err
	}
	return size, w.emit(file, section(data, 0, uint64(size)))
}

// selects reports whether the chosen processor may run code for a target, which is so if the target is not known.
func (w *walker) selects(id string) bool {
	if w.Target.ID == "" {
		return true
	}
	if _, err := amdgpu.ParseTarget(id); err != nil {
		return true
	}
	_, conflict := forGeneric(amdgpu.TargetChoice{ID: w.Target.ID}, id).Resolve(amdgpu.TargetChoice{ID: id})
	if conflict != nil {
		w.skipped = append(w.skipped, id)
	}
	return conflict == nil
}

// emit passes on an object. One of only data is skipped: libraries have many.
func (w *walker) emit(file *elf.File, data *io.SectionReader) error {
	object, err := newObject(file, data, w.Options)
	if err != nil || object.NumFunctions() == 0 {
		return err
	}
	w.found = true
	return lo.Ternary(w.yield(object, nil), nil, errStopped)
}

// report passes on the fault, if any, of one part of a file, so that the other parts can follow.
func (w *walker) report(part string, fault error) error {
	if fault == nil || errors.Is(fault, errStopped) {
		return fault
	}
	w.found = true
	return lo.Ternary(w.yield(nil, failure(w.Name, unreadableError{fmt.Errorf("in %s: %w", part, explain(fault))})), nil, errStopped)
}

// section returns a part of data, as far as it is there.
func section(data *io.SectionReader, offset, size uint64) *io.SectionReader {
	offset = min(offset, uint64(data.Size()))
	size = min(size, uint64(data.Size())-offset)
	outer, start, _ := data.Outer()
	return io.NewSectionReader(outer, start+int64(offset), int64(size))
}

func rest(data *io.SectionReader, offset int64) *io.SectionReader {
	return section(data, uint64(offset), uint64(data.Size()))
}

func inMemory(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

// headLength is enough to tell any container from other data with the same first bytes.
const headLength = 64

// headOf returns the first bytes of data, filled up with zeros.
func headOf(data io.ReaderAt) []byte {
	head := make([]byte, headLength)
	_, _ = data.ReadAt(head, 0) // a fault shows when the rest is read
	return head
}

func hasMagic(data io.ReaderAt, magic string) bool {
	return bytes.HasPrefix(headOf(data), []byte(magic))
}

func isCodeObject(data io.ReaderAt) bool { return startsCodeObject(headOf(data)) }

func startsCodeObject(head []byte) bool {
	const machineOffset = 18
	return bytes.HasPrefix(head, []byte(elf.ELFMAG)) && elf.Machine(binary.LittleEndian.Uint16(head[machineOffset:])) == elf.EM_AMDGPU
}

// elfSize returns how far an ELF file reaches within other data.
func elfSize(file *elf.File, data *io.SectionReader) int64 {
	var header elf.Header64
	_, _ = binary.Decode(headOf(data), binary.LittleEndian, &header) // the sizes are equal
	end := max(headLength, header.Shoff+uint64(len(file.Sections))*uint64(header.Shentsize))
	for _, s := range file.Sections {
		if s.Type != elf.SHT_NOBITS {
			end = max(end, s.Offset+s.FileSize)
		}
	}
	return int64(min(end, uint64(data.Size())))
}
