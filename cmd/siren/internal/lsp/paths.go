package lsp

import (
	"path/filepath"

	"go.lsp.dev/uri"
)

// nameOf returns the path of a document as the editor has it. One that is in no file goes by its URI.
func nameOf(documentURI string) string {
	if parsed, err := uri.Parse(documentURI); err == nil && parsed.IsFile() && documentURI != "" {
		return parsed.FsPath()
	}
	return documentURI
}

// pathOf returns what is the same for all URIs of a document.
func pathOf(documentURI string) string {
	if name := nameOf(documentURI); filepath.IsAbs(name) {
		return realPath(name)
	}
	return documentURI
}

func realPath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(absolute)); err == nil { // of a file that is not saved yet
		return filepath.Join(folder, filepath.Base(absolute))
	}
	return absolute
}
