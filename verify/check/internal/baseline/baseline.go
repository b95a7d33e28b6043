// Package baseline keeps the findings that a code base is known to have.
package baseline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/internal/escape"
	"github.com/siren/siren/verify/internal/source"
)

const (
	// version is that of the file's format, which every release must be able to read.
	version = 1
	// A revision says how findings were named. The first release wrote none: see [Ledger.AcceptsFormer].
	// Before this one, files were named as the command spelt them.
	portableRevision = 3
)

// A Key identifies a finding by the text of its statement, so that it is recognised when lines move.
type Key struct {
	File        string `json:"file"`
	Function    string `json:"function"`
	Rule        string `json:"rule"`
	Instruction string `json:"instruction"`
}

// KeyOf returns the key of a finding.
func KeyOf(rule, function string, l diag.Location) Key {
	return Key{spelt(l.File), valid(function), rule, valid(source.Normalized(l))}
}

func spelt(path string) string { return valid(filepath.ToSlash(filepath.Clean(path))) }

// valid replaces what JSON would alter.
func valid(text string) string { return strings.ToValidUTF8(text, "?") }

type file struct {
	Version  int     `json:"siren_baseline"`
	Revision int     `json:"revision,omitzero"`
	Findings []entry `json:"findings"`
}

type entry struct {
	Key
	Count int `json:"count"`
}

// A Ledger counts known findings. It is safe to use from many goroutines.
type Ledger struct {
	mutex            sync.Mutex
	counts           map[Key]int
	files, functions map[string]bool // those that have entries, if it was read
	folder           string          // empty for the working folder
	revision         int
	isRecording      bool

	used  map[use]int
	names map[string]string // of entries, by the path of a finding
}

// A use is an entry as one target of a text sees it. Each target has all entries to itself.
type use struct {
	Key
	target string
}

// Recorder returns a ledger that accepts every finding, and records it.
func Recorder() *Ledger {
	return &Ledger{counts: map[Key]int{}, used: map[use]int{}, revision: portableRevision, isRecording: true}
}

// Copy returns a ledger that accepts what this one holds, and whose entries can be used up without harm to it.
func (b *Ledger) Copy() *Ledger {
	fresh := &Ledger{
		counts: b.counts, files: b.files, functions: b.functions, folder: b.folder, revision: b.revision,
		used: map[use]int{}, names: map[string]string{},
	}
	if b.isRecording {
		fresh.counts = b.portableCounts()
	} else if b.IsOfFirstRelease() {
		fresh.counts = maps.Clone(b.counts)
		addSuccessors(fresh.counts)
	}
	return fresh
}

// Accepts reports whether a finding is known, and uses its entry up for one target, so that one more of the same is new.
func (b *Ledger) Accepts(rule, function, target string, l diag.Location) bool {
	call, _ := source.Call(l)
	return b.take(rule, function, target, call)
}

func (b *Ledger) take(rule, function, target string, l diag.Location) bool {
	u := use{KeyOf(rule, function, l), target}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.isRecording {
		u.File = l.File // named when the baseline's folder is known
		b.counts[u.Key] = max(b.counts[u.Key], b.used[u]+1)
	} else {
		u.File = b.entryName(l.File)
	}
	if b.used[u] >= b.counts[u.Key] {
		return false
	}
	b.used[u]++
	return true
}

// portableCounts returns what was recorded, under the names that a baseline gives files.
func (b *Ledger) portableCounts() map[Key]int {
	counts, names := map[Key]int{}, map[string]string{}
	for key, count := range b.counts {
		if names[key.File] == "" {
			names[key.File] = b.portableName(key.File)
		}
		key.File = names[key.File]
		counts[key] += count
	}
	return counts
}

// Parse reads what [Ledger.Bytes] writes.
func Parse(data []byte) (*Ledger, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var f file
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, fmt.Errorf("not a baseline: %w", err)
	}
	switch {
	case f.Version == 0:
		return nil, fmt.Errorf("not a baseline: it has no %q field", "siren_baseline")
	case f.Version != version:
		return nil, fmt.Errorf("the baseline has version %d, but this siren reads version %d", f.Version, version)
	}
	b := &Ledger{counts: map[Key]int{}, files: map[string]bool{}, functions: map[string]bool{}, revision: f.Revision}
	for _, e := range f.Findings {
		b.counts[e.Key] += e.Count
		b.files[e.File], b.functions[e.Function] = true, true
	}
	return b, nil
}

// Bytes returns the ledger as JSON, sorted so that it changes little in version control.
func (b *Ledger) Bytes() ([]byte, error) {
	if b.isRecording {
		b = b.Copy()
	}
	entries := lo.MapToSlice(b.counts, func(key Key, count int) entry { return entry{key, count} })
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Instruction, b.Instruction))
	})
	var text bytes.Buffer
	err := escape.AppendJSON(&text, "", file{version, b.revision, entries})
	return text.Bytes(), err
}
