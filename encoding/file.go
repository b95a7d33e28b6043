package encoding

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/siren/siren/amdgpu/diag"
)

// maxStreamSize bounds an input that has to be held in memory because it cannot be read twice.
const maxStreamSize = 512 << 20

// A File is an open file, or the contents of a pipe, in the form that [Read] takes.
type File struct {
	*io.SectionReader
	io.Closer
	Name string
}

// Open opens a file. If stdin is not nil, the path "-" stands for it. An error is a [*diag.Error].
func Open(path string, stdin io.Reader) (*File, error) {
	if path == "-" && stdin != nil {
		return hold("<stdin>", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return &File{io.NewSectionReader(file, 0, info.Size()), file, path}, nil
	}
	defer file.Close()
	return hold(path, file)
}

func hold(name string, stream io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(stream, maxStreamSize+1))
	switch {
	case err != nil:
		return nil, fileError(name, err)
	case len(data) > maxStreamSize:
		return nil, fileError(name, fmt.Errorf("the input is larger than the limit of %d MiB for a stream", maxStreamSize>>20))
	}
	return &File{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), io.NopCloser(nil), name}, nil
}

// Bytes returns the whole of a file that is small enough to be held in memory.
func (f *File) Bytes() ([]byte, error) {
	if f.Size() > maxStreamSize {
		return nil, fileError(f.Name, fmt.Errorf("the file is larger than the limit of %d MiB", maxStreamSize>>20))
	}
	data := make([]byte, f.Size())
	if _, err := io.ReadFull(io.NewSectionReader(f, 0, f.Size()), data); err != nil {
		return nil, fileError(f.Name, err)
	}
	return data, nil
}

// Text is like [File.Bytes], for the readers of text, which would have to copy bytes.
func (f *File) Text() (string, error) {
	if f.Size() == 0 {
		return "", nil
	}
	return readAll(f, f.Size(), Options{Name: f.Name})
}

func fileError(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return &diag.Error{Location: diag.Location{File: path}, Cause: err.Error(), Err: err}
}
