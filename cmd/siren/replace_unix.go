//go:build unix

package main

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// replaceFile gives the new file the owner and the permissions of the old, if there is one.
func replaceFile(path string, write func(io.Writer) error, old fs.FileInfo) error {
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if old != nil {
		owner := old.Sys().(*syscall.Stat_t)
		if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("the file cannot be replaced without changing its owner (%d:%d), so it was not written", owner.Uid, owner.Gid)
		}
	}
	if err := write(pending); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
