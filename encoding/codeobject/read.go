// Package codeobject reads AMDGPU code from binaries: code objects, offload bundles, and the host programs and
// libraries, shared or static, that hold them.
//
// [Read] gives whole modules. [Objects] and [Decoder] take the same input one function at a time.
package codeobject

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// Options say how to read a binary.
type Options struct {
	Name string // for locations and errors
	// Target must agree with a lone code object. In a bundle or a host file, it selects the objects to read.
	Target amdgpu.TargetChoice
}

// SniffLength is how many bytes [Sniff] looks at.
const SniffLength = len(bundleMagic)

// Sniff reports whether a file that starts with these bytes is an ELF file, an offload bundle or a static library.
func Sniff(head []byte) bool {
	return slices.ContainsFunc([]string{elf.ELFMAG, bundleMagic, compressedMagic, archiveMagic}, func(magic string) bool {
		return bytes.HasPrefix(head, []byte(magic))
	})
}

// Read yields a module for each code object in a binary of the given size. It goes on after an error where it can.
func Read(r io.ReaderAt, size int64, opts Options) iter.Seq2[*amdgpu.Module, error] {
	return func(yield func(*amdgpu.Module, error) bool) {
		for object, err := range Objects(r, size, opts) {
			var m *amdgpu.Module
			if err == nil {
				m, err = object.Module()
			}
			if !yield(m, err) {
				return
			}
		}
	}
}

// Objects yields the code objects in a binary of the given size, with nothing decoded yet. They read from r for as long
// as they are used. Errors are of type [*diag.Error]; after one in a code object, the other objects still follow.
func Objects(r io.ReaderAt, size int64, opts Options) iter.Seq2[*Object, error] {
	return func(yield func(*Object, error) bool) {
		w := &walker{Options: opts, yield: yield}
		if err := w.walk(io.NewSectionReader(r, 0, size)); err != nil && !errors.Is(err, errStopped) {
			yield(nil, failure(opts.Name, err))
		}
	}
}

func failure(name string, cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		cause = errCutOff
	}
	return &diag.Error{Location: diag.Location{File: name}, Cause: cause.Error(), Err: cause}
}

var (
	errStopped = errors.New("the caller wants no more objects")
	errCutOff  = errors.New("the file is cut off")
)

// A walker goes through the containers of one file.
type walker struct {
	Options
	yield   func(*Object, error) bool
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
	walk := w.walkBinary
	if hasMagic(file, archiveMagic) {
		walk = w.walkArchive
	}
	switch err := walk(file); {
	case err != nil || w.found:
		return err
	case w.skipped != nil:
		slices.Sort(w.skipped)
		return fmt.Errorf("%w for %s, only for %s", amdgpu.ErrNoCode, w.Target.ID, strings.Join(slices.Compact(w.skipped), ", "))
	}
	return amdgpu.ErrNoCode
}

func (w *walker) walkBinary(data *io.SectionReader) error {
	if hasMagic(data, elf.ELFMAG) {
		return w.walkELF(data)
	}
	return w.walkBundles(data)
}

func hasMagic(r io.ReaderAt, magic string) bool {
	head := make([]byte, len(magic))
	n, _ := r.ReadAt(head, 0)
	return string(head[:n]) == magic
}

func (w *walker) walkELF(data *io.SectionReader) error {
	file, err := openELF(data)
	if err != nil {
		return err
	}
	if file.Machine == elf.EM_AMDGPU {
		return w.emit(newObject(file, data, w.Options))
	}
	bundles := file.Section(".hip_fatbin")
	if bundles == nil && slices.ContainsFunc(file.Sections, holdsUnlinkedCode) {
		return w.emit(nil, failure(w.Name, errors.New("its GPU code is not linked yet, as with -fgpu-rdc: check the linked program")))
	}
	if bundles == nil || bundles.Type == elf.SHT_NOBITS {
		return fmt.Errorf("%w: it is for %s, and has no .hip_fatbin section", amdgpu.ErrNoCode, file.Machine)
	}
	return w.walkBundles(io.NewSectionReader(data, int64(bundles.Offset), int64(bundles.FileSize)))
}

func holdsUnlinkedCode(s *elf.Section) bool {
	return strings.HasPrefix(s.Name, bundleMagic) && strings.Contains(s.Name, "amdgcn") || s.Name == ".llvm.offloading"
}

// emit passes on an object or an error. An object of only data is skipped: libraries have many.
func (w *walker) emit(object *Object, err error) error {
	if err == nil && object.NumFunctions() == 0 {
		return nil
	}
	w.found = true
	if !w.yield(object, err) {
		return errStopped
	}
	return nil
}
