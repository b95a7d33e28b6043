// Package project reads siren.toml, which gives the files below it their settings by pattern.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/check/internal/spelling"
)

// FileName is what a project file is called.
const FileName = "siren.toml"

// Settings are the options that a project can give a file.
type Settings struct {
	Targets     []string
	WaveSize    int
	IncludeDirs []string
	Defines     map[string]int64
	Launch      pass.Launch
	Profile     diag.Profile
	HasProfile  bool
	Disable     []string
}

// Overridden returns the settings with stronger ones on top. Folders, symbols and disabled rules add up.
func (s Settings) Overridden(by Settings) Settings {
	if len(by.Targets) > 0 {
		s.Targets = by.Targets
	}
	if by.HasProfile {
		s.Profile, s.HasProfile = by.Profile, true
	}
	if by.Launch.HasLDS || by.Launch.LDS != 0 {
		s.Launch.LDS, s.Launch.HasLDS = by.Launch.LDS, by.Launch.HasLDS
	}
	s.WaveSize, s.Launch.Workgroup = cmp.Or(by.WaveSize, s.WaveSize), cmp.Or(by.Launch.Workgroup, s.Launch.Workgroup)
	s.IncludeDirs, s.Disable = slices.Concat(by.IncludeDirs, s.IncludeDirs), slices.Concat(s.Disable, by.Disable)
	s.Defines = lo.Assign(s.Defines, by.Defines)
	return s
}

// A Project is one siren.toml. Its paths lead from the working folder.
type Project struct {
	Folder   string // real
	Name     string
	Baseline string // empty if it has none
	sections []section
	excluded []string
}

type section struct {
	patterns []string
	Settings
}

// A Member is a file in a project.
type Member struct {
	*Project
	path string // from the project's folder
}

// matches lets the pattern for a folder stand for all that is below it.
func (m Member) matches(pattern string) bool {
	return pattern == "." || doublestar.MatchUnvalidated(pattern, m.path) || doublestar.MatchUnvalidated(pattern+"/**", m.path) && !strings.HasSuffix(pattern, "*")
}

// Sections returns the numbers of the sections that apply.
func (m Member) Sections() (numbers []int) {
	for i, s := range m.sections {
		if slices.ContainsFunc(s.patterns, m.matches) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// Settings returns those of all sections that apply. A later section wins.
func (m Member) Settings() (s Settings) {
	for _, i := range m.Sections() {
		s = s.Overridden(m.sections[i].Settings)
	}
	return s
}

// A Finder finds the projects of files, and reads each once. It is for one goroutine.
type Finder struct {
	// Validate refuses settings that no check can have.
	Validate func(Settings) error
	// Overlay, if set, has texts that count instead of the files.
	Overlay func(path string) (text string, found bool)

	projects map[string]*Project // by real folder; nil for none
	faults   []error
}

// Err returns the faults of the project files that were read.
func (f *Finder) Err() error { return errors.Join(f.faults...) }

// Of returns the nearest project in a real folder or above it, or nil.
func (f *Finder) Of(folder string) *Project {
	p, isKnown := f.projects[folder]
	if isKnown {
		return p
	}
	if f.projects == nil {
		f.projects = map[string]*Project{}
	}
	data, err := f.read(filepath.Join(folder, FileName))
	switch parent := filepath.Dir(folder); {
	case err == nil:
		p, err = parse(folder, data, f.Validate)
		f.faults = append(f.faults, err)
	case !errors.Is(err, fs.ErrNotExist):
		f.faults = append(f.faults, &diag.Error{Location: diag.Location{File: filepath.Join(spelling.Short(folder), FileName)}, Cause: err.Error()})
	case parent != folder:
		p = f.Of(parent)
	}
	f.projects[folder] = p
	return p
}

func (f *Finder) read(name string) ([]byte, error) {
	tooLarge := fmt.Errorf("not a regular file within the limit of %d KiB", maxSize>>10)
	if f.Overlay != nil {
		if text, found := f.Overlay(name); found {
			return []byte(text), lo.Ternary(len(text) > maxSize, tooLarge, nil)
		}
	}
	switch info, err := os.Stat(name); {
	case err != nil: // also in a folder that may not be searched
		return nil, fs.ErrNotExist
	case !info.Mode().IsRegular() || info.Size() > maxSize:
		return nil, tooLarge
	}
	return os.ReadFile(name)
}

// Find returns a file as a member of its project, which is nil if it has none.
func (f *Finder) Find(name string) (found Member) {
	for spelt := range spelling.All(name) {
		m := f.member(spelt)
		if m.Project != nil && len(m.Sections()) > 0 {
			return m
		}
		found = lo.Ternary(found.Project == nil, m, found)
	}
	return found
}

func (f *Finder) member(absolute string) (m Member) {
	if m.Project = f.Of(filepath.Dir(absolute)); m.Project != nil {
		m.path, _ = spelling.Below(m.Folder, absolute)
	}
	return m
}

// Excludes reports whether the search of a folder is to pass over a real path.
func (f *Finder) Excludes(resolved string) bool {
	m := f.member(resolved)
	return m.Project != nil && slices.ContainsFunc(m.excluded, m.matches)
}

// Names reports whether a pattern asks for a real path by its extension, so that the file is a source whatever that is.
func (f *Finder) Names(resolved string) bool {
	m := f.member(resolved)
	return m.Project != nil && path.Ext(m.path) != "" && lo.SomeBy(m.sections, func(s section) bool {
		return lo.SomeBy(s.patterns, func(pattern string) bool { return path.Ext(pattern) == path.Ext(m.path) && m.matches(pattern) })
	})
}
