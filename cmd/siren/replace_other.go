//go:build !unix

package main

import (
	"bytes"
	"io"
	"io/fs"

	"github.com/google/renameio/v2/maybe"
)

func replaceFile(path string, write func(io.Writer) error, _ fs.FileInfo) error {
	var whole bytes.Buffer
	if err := write(&whole); err != nil {
		return err
	}
	return maybe.WriteFile(path, whole.Bytes(), 0o666)
}
