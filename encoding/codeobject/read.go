// Package codeobject reads AMDGPU code from binaries: code objects, offload bundles and binaries, and any file that
// holds them, such as a host program or a library.
//
// [Read] gives whole modules. [Objects] and [Decoder] take the same input one function at a time.
// [Assemble] makes a code object of functions, and [Object.Edited] writes back the edits to one that was read.
package codeobject

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"iter"
	"slices"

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

// Sniff reports whether a file that starts with these bytes is an ELF file, an offload bundle or binary, a static
// library or bitcode.
func Sniff(head []byte) bool {
	magics := []string{elf.ELFMAG, bundleMagic, compressedMagic, offloadMagic, archiveMagic, thinMagic, bitcodeMagic, wrapperMagic}
	return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
}

// Holds reports whether a file of any kind has GPU code in it, readable or not. It reads only as far as the first.
func Holds(r io.ReaderAt, size int64) bool {
	for _, err := range Objects(r, size, Options{}) {
		return size > 0 && !errors.Is(err, amdgpu.ErrNoCode)
	}
	return false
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
// A file without GPU code gives [amdgpu.ErrNoCode], and code that cannot be read [ErrUnreadable].
func Objects(r io.ReaderAt, size int64, opts Options) iter.Seq2[*Object, error] {
	return func(yield func(*Object, error) bool) {
		w := &walker{Options: opts, yield: yield}
		if err := w.walk(io.NewSectionReader(r, 0, size)); err != nil && !errors.Is(err, errStopped) {
			yield(nil, failure(opts.Name, err))
		}
	}
}

func failure(name string, cause error) error {
	cause = explain(cause)
	return &diag.Error{Location: diag.Location{File: name}, Cause: cause.Error(), Err: cause}
}

func explain(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return errCutOff
	}
	return cause
}

// ErrUnreadable marks an error about GPU code that was found but cannot be read: bitcode, an object for an unknown
// processor, or a damaged part of a library. That code is unchecked, and the rest of its file is still read.
var ErrUnreadable = errors.New("GPU code cannot be read")

// An unreadableError is [ErrUnreadable] in the words of its cause.
type unreadableError struct{ error }

func (e unreadableError) Unwrap() []error { return []error{ErrUnreadable, e.error} }

var (
	errStopped = errors.New("the caller wants no more objects")
	errCutOff  = errors.New("the file is cut off")
)
