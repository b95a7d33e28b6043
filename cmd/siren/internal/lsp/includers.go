package lsp

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// mostIncluders is how many sources are tried for a file. They may mean another file of the same name.
const mostIncluders = 4

// isFragment reports whether a file makes sense only where it is included.
func isFragment(name string) bool {
	return slices.Contains([]string{".inc", ".h", ".in"}, strings.ToLower(filepath.Ext(name)))
}

func isSource(name string) bool {
	return slices.Contains([]string{".s", ".asm", ".isa"}, strings.ToLower(filepath.Ext(name)))
}

// includedName returns the file that a line includes, as it is spelt there.
func includedName(line string) (string, bool) {
	directive, rest, _ := strings.Cut(line, `"`)
	name, _, isQuoted := strings.Cut(rest, `"`)
	return name, isQuoted && strings.EqualFold(strings.Trim(directive, " \t"+byteOrderMark), ".include")
}

func includedBaseNames(content string) (names []string) {
	for line := range strings.Lines(content) {
		if name, isIncluded := includedName(line); isIncluded {
			names = append(names, path.Base(name))
		}
	}
	return names
}

// An inclusions finds the sources that seem to include a fragment, directly or through other fragments.
type inclusions struct {
	wanted  map[string]bool // base names
	sources []string
	others  map[string][]string // the base names in files that have led nowhere so far
}

func newInclusions(fragment string) *inclusions {
	return &inclusions{wanted: map[string]bool{filepath.Base(fragment): true}, others: map[string][]string{}}
}

func (in *inclusions) add(file string, names []string) {
	switch {
	case !lo.SomeBy(names, func(name string) bool { return in.wanted[name] }):
		in.others[file] = names
	case !isFragment(file):
		in.sources = append(in.sources, file)
	case !in.wanted[filepath.Base(file)]:
		in.wanted[filepath.Base(file)] = true
		earlier := in.others
		in.others = map[string][]string{}
		for _, other := range slices.Sorted(maps.Keys(earlier)) {
			in.add(other, earlier[other])
		}
	}
}

func includersAmong(fragment string, open map[string]*text) []string {
	in := newInclusions(fragment)
	for _, file := range slices.Sorted(maps.Keys(open)) {
		in.add(file, includedBaseNames(open[file].content))
	}
	return lo.Slice(in.sources, 0, mostIncluders)
}

// includersOnDisk searches the fragment's folder and then ever wider: to the workspace, or else one folder up.
func includersOnDisk(fragment, workspace string) []string {
	const mostEntries, mostBytes = 20_000, 64 << 20
	in, entries, bytes := newInclusions(fragment), 0, 0
	searched, folder := "", filepath.Dir(fragment)
	visit := func(file string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case entries > mostEntries || bytes > mostBytes || len(in.sources) >= mostIncluders:
			return fs.SkipAll
		case err == nil && entry.IsDir() && file != folder && (file == searched || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case isSource(file) || isFragment(file):
			content := readSource(file)
			bytes += len(content)
			in.add(file, includedBaseNames(content))
		}
		return nil
	}
	if workspace == "" || !strings.HasPrefix(fragment, workspace+string(filepath.Separator)) {
		workspace = filepath.Dir(folder)
	}
	for len(in.sources) == 0 && searched != workspace && filepath.WalkDir(folder, visit) == nil {
		searched, folder = folder, filepath.Dir(folder)
	}
	return lo.Slice(in.sources, 0, mostIncluders)
}
