package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

const (
	standardStream = "-"
	standardInput  = "<stdin>"
	// maxStreamSize bounds an input that has to be held in memory because it cannot be read twice.
	maxStreamSize = 512 << 20
)

// An input is an open file, or the contents of a pipe.
type input struct {
	*io.SectionReader
	io.Closer
	name string
}

func openInput(path string) (*input, error) {
	file, name := os.Stdin, standardInput
	if path != standardStream {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, fileError(path, err)
		}
		name = path
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return &input{io.NewSectionReader(file, 0, info.Size()), file, name}, nil
		}
	}
	data, err := readStream(file)
	if err != nil {
		return nil, errors.Join(fileError(name, err), file.Close())
	}
	return &input{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), file, name}, nil
}

// readFile returns the name and the contents of a small file.
func readFile(path string) (name string, data []byte, err error) {
	in, err := openInput(path)
	if err != nil {
		return "", nil, err
	}
	defer in.Close()
	if data, err = readStream(in); err != nil {
		return "", nil, fileError(in.name, err)
	}
	return in.name, data, nil
}

func readStream(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxStreamSize+1))
	if len(data) > maxStreamSize {
		return nil, fmt.Errorf("the input is larger than the limit of %d MiB for a stream", maxStreamSize>>20)
	}
	return data, err
}

// writeOutput writes to standard output, or replaces a file in one step, so that a crash leaves the old one whole.
func writeOutput(path string, data []byte) error {
	if path == "" || path == standardStream {
		_, err := os.Stdout.Write(data)
		return err
	}
	write := maybe.WriteFile
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		write = os.WriteFile // a device or a pipe must not be replaced
	} else if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	if err := write(path, data, 0o666); err != nil {
		return fileError(path, err)
	}
	return nil
}
