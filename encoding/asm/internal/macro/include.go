package macro

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

func (s *Stream) include() {
	name := s.Quoted()
	if s.End(); s.Err != nil {
		return
	}
	path, err := s.find(name)
	if err == nil && s.files[path] == nil {
		var text []byte
		text, err = s.load(path)
		s.files[path] = newFile(path, string(text))
	}
	if err != nil {
		s.Stopf(s.start, "%v", err) // the rest needs its macros and symbols
		return
	}
	s.enterFile(s.files[path])
}

// ReadFile returns the content of a file that the current statement names.
func (s *Stream) ReadFile(name string) []byte {
	path, err := s.find(name)
	var content []byte
	if err == nil {
		content, err = s.load(path)
	}
	if s.charge(len(content)); err != nil {
		s.FailAt(s.start, "%v", err)
	}
	return content
}

func (s *Stream) load(path string) ([]byte, error) {
	if text, found := s.overlaid(path); found {
		return []byte(text), nil
	}
	return os.ReadFile(path)
}

func (s *Stream) overlaid(path string) (text string, found bool) {
	if s.Overlay != nil {
		text, found = s.Overlay(path)
	}
	return text, found && len(text) <= MaxFileSize
}

func (s *Stream) find(name string) (string, error) {
	including := s.line
	for s.frames[including.frame].file == nil {
		including = s.frames[including.frame].origin
	}
	// llvm-mc looks in the working directory first; a file's neighbours are found from anywhere.
	paths := []string{name}
	if !filepath.IsAbs(name) {
		if s.WorkingDir != "" {
			paths[0] = filepath.Join(s.WorkingDir, name)
		}
		for _, dir := range slices.Concat(s.IncludeDirs, []string{filepath.Dir(s.frames[including.frame].file.name)}) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	for _, path := range paths {
		if _, isOverlaid := s.overlaid(path); isOverlaid || s.files[path] != nil {
			return path, nil
		}
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", fmt.Errorf("cannot include %q: %w", name, err)
		case !info.Mode().IsRegular() || info.Size() > MaxFileSize:
			return "", fmt.Errorf("cannot include %q: not a regular file within the limit of %d MiB", name, MaxFileSize>>20)
		default:
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot find the included file %q: name its folder with -I", name)
}

// Included yields the path and the text of each file that has been included.
func (s *Stream) Included() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, path := range slices.Sorted(maps.Keys(s.files)) {
			if !yield(path, s.files[path].text) {
				return
			}
		}
	}
}
