// Package spelling sees through the many ways to spell the path of one file.
package spelling

import (
	"iter"
	"os"
	"path/filepath"
)

// Real returns the absolute path without symbolic links. The file need not exist.
func Real(path string) string {
	if folder, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = folder + string(filepath.Separator) + path // not cleaned, since .. after a link leads elsewhere
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if parent := filepath.Dir(path); parent != path && parent != "." {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

// All yields the absolute paths of a file, with ever more of the links that its name passes through: first none.
// A link may lead out of a project, as in the sandbox of a build system, and the file then belongs where the link is.
func All(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		resolved := Real(path)
		absolute, err := filepath.Abs(path)
		if !yield(resolved) || err != nil || absolute == resolved {
			return
		}
		for folder := range Folders(filepath.Dir(absolute)) {
			rest, _ := Below(folder, absolute)
			if linked := filepath.Join(Real(folder), rest); Real(linked) == resolved && !yield(linked) {
				return
			}
		}
	}
}

// Folders yields an absolute folder and those above it.
func Folders(folder string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(folder) && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
	}
}

// Below returns the way from a folder to a path, with slashes, and whether that stays inside the folder.
func Below(folder, path string) (relative string, isInside bool) {
	relative, err := filepath.Rel(folder, path)
	if err != nil {
		return filepath.ToSlash(path), false
	}
	return filepath.ToSlash(relative), filepath.IsLocal(relative)
}

// Short returns a real path as the user would name it from the working folder.
func Short(path string) string {
	here := Real(".")
	relative, isInside := Below(here, path)
	if _, isAbove := Below(path, here); isInside || isAbove {
		return filepath.FromSlash(relative)
	}
	return path
}
