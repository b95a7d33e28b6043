// Package search finds the files of a folder that hold GPU code.
package search

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/siren/siren/amdgpu/diag"
)

// A File is one to check, or the reason why a part of a folder cannot be.
type File struct {
	Path string
	Size int64
	Err  error
}

// A Guide knows more of files, by their real paths, than their names and contents tell.
type Guide interface {
	// Excludes reports whether to pass over a file or a folder.
	Excludes(path string) bool
	// Names reports whether a file is a source, whatever its extension.
	Names(path string) bool
}

// Folder lists the files that may hold GPU code, in a fixed order. It follows symbolic links, and passes over hidden folders.
// The guide may be nil.
func Folder(path string, guide Guide) []File {
	w := walker{guide: guide, seen: map[string]bool{}}
	// Links come last, so that a file goes by its own name.
	for w.links = []string{path}; len(w.links) > 0; w.links = w.links[1:] {
		w.follow(w.links[0])
	}
	if !w.hasCandidates {
		w.fail(path, errors.New("the folder has no file with AMDGPU code"))
	}
	return w.files
}

type walker struct {
	guide         Guide
	files         []File
	links         []string
	seen          map[string]bool // by the path without links
	hasCandidates bool
}

func (w *walker) fail(path string, err error) {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	w.hasCandidates = true
	w.files = append(w.files, File{Err: &diag.Error{Location: diag.Location{File: path}, Cause: err.Error(), Err: err}})
}

func (w *walker) follow(link string) {
	resolved, err := filepath.Abs(link)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	switch kind := kindOf(link); {
	case err == nil:
		w.visit(link, resolved)
	case kind == gpuFile || kind == sourceFile:
		w.fail(link, err)
	}
}

func (w *walker) visit(path, resolved string) {
	if w.seen[resolved] {
		return
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		w.fail(path, err)
	case info.IsDir():
		w.seen[resolved] = true
		w.walk(path, resolved)
	case info.Mode().IsRegular():
		kind := kindOf(path)
		if kind == otherFile && w.guide != nil && w.guide.Names(resolved) {
			kind = sourceFile
		}
		w.hasCandidates = w.hasCandidates || kind >= hostFile
		if isWanted, err := mayHoldCode(path, kind, info.Size()); err != nil {
			w.fail(path, err)
		} else if isWanted {
			w.files, w.hasCandidates, w.seen[resolved] = append(w.files, File{Path: path, Size: info.Size()}), true, true
		}
	}
}

func (w *walker) walk(folder, resolved string) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		w.fail(folder, err)
	}
	for _, entry := range entries {
		switch path := filepath.Join(folder, entry.Name()); {
		case isHiddenFolder(path), w.guide != nil && w.guide.Excludes(filepath.Join(resolved, entry.Name())):
		case entry.Type()&fs.ModeSymlink != 0:
			w.links = append(w.links, path)
		default:
			w.visit(path, filepath.Join(resolved, entry.Name()))
		}
	}
}

func isHiddenFolder(path string) bool {
	if !strings.HasPrefix(filepath.Base(path), ".") {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
