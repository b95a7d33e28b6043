package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/siren/siren/encoding"
)

const standardStream = "-"

func openInput(path string) (*encoding.File, error) { return encoding.Open(path, os.Stdin) }

// readFile returns the name and the contents of a small file.
func readFile(path string) (name string, data []byte, err error) {
	in, err := openInput(path)
	if err != nil {
		return "", nil, err
	}
	defer in.Close()
	data, err = in.Bytes()
	return in.Name, data, err
}

func isStandardOutput(path string) bool { return path == "" || path == standardStream }

// writeOutput writes to standard output, or replaces a file in one step, so that a crash leaves the old one whole.
func writeOutput(path string, data []byte) error {
	return streamOutput(path, func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	})
}

// streamOutput is [writeOutput] for data that is not in one piece.
func streamOutput(path string, write func(io.Writer) error) error {
	if isStandardOutput(path) {
		return write(os.Stdout)
	}
	if err := writeFile(path, write); err != nil {
		return fileError(path, err)
	}
	return nil
}

func writeFile(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	switch {
	case err != nil:
		return replaceFile(path, write, nil)
	case !old.Mode().IsRegular():
		return writeInto(path, write) // a device or a pipe must not be replaced
	case !isWritable(path, old):
		return errors.New("the file is read-only, so it was not written")
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	return replaceFile(path, write, old)
}

func writeInto(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return cmp.Or(write(file), file.Close())
}

// isWritable asks what replacing a file does not. The mode counts even for root: someone has locked the file.
func isWritable(path string, info fs.FileInfo) bool {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	return err == nil && file.Close() == nil && info.Mode()&0o222 != 0
}
