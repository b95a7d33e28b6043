package lsp

import (
	"os"
	"sync"

	"go.lsp.dev/uri"

	"github.com/siren/siren/amdgpu/diag"
)

// maxTextSize bounds what is checked at each keystroke.
const maxTextSize = 16 << 20

// files are what one analysis sees: the open documents as they were when it started, and the disk.
type files struct {
	open map[string]*text // by real path

	mutex sync.Mutex
	paths map[string]string // real ones, by their spelling
	asked map[string]bool   // by real path, also those that were missing
}

func newFiles(open map[string]*text) *files {
	return &files{open: open, paths: map[string]string{}, asked: map[string]bool{}}
}

// resolve returns the real path of a file that a check has named.
func (f *files) resolve(name string) string {
	if f.open[name] != nil {
		return name
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.paths[name] == "" {
		f.paths[name] = realPath(name)
	}
	return f.paths[name]
}

// overlay is a [check.Options.Overlay].
func (f *files) overlay(name string) (string, bool) {
	path := f.resolve(name)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.asked[path] = true; f.open[path] != nil {
		return f.open[path].content, true
	}
	return "", false
}

func (f *files) wasAsked(path string) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.asked[path]
}

func (f *files) read(name string) string {
	if content, isOpen := f.overlay(name); isOpen {
		return content
	}
	return readSource(name)
}

// readSource returns nothing for a file that is no source to be checked.
func readSource(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxTextSize {
		return ""
	}
	content, _ := os.ReadFile(path)
	return string(content)
}

// uriOf keeps the editor's own spelling for what it has open.
func (f *files) uriOf(name string) string {
	path := f.resolve(name)
	if t := f.open[path]; t != nil {
		return t.uri
	}
	return uri.File(path).String()
}

func (f *files) locate(l diag.Location, operand string) location {
	line := l.Text
	if t := f.open[f.resolve(l.File)]; t != nil {
		line = t.line(max(l.Line-1, 0))
	}
	return location{f.uriOf(l.File), extent(line, l, operand)}
}
