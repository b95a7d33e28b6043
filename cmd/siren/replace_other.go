//go:build !unix

package main

import (
	"io/fs"

	"github.com/google/renameio/v2/maybe"
)

func replaceFile(path string, data []byte, _ fs.FileInfo) error {
	return maybe.WriteFile(path, data, 0o666)
}
