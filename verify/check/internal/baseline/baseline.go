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
	"github.com/siren/siren/verify/check/internal/escape"
	"github.com/siren/siren/verify/check/internal/source"
)

const (
	// version is that of the file's format, which every release must be able to read.
	version = 1
	// revision says how findings were named. The first release wrote none: see [Ledger.AcceptsFormer].
	revision = 2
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
	valid := func(text string) string { return strings.ToValidUTF8(text, "?") } // or JSON would alter it
	return Key{valid(filepath.ToSlash(filepath.Clean(l.File))), valid(function), rule, valid(source.Normalized(l))}
}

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
	mutex       sync.Mutex
	counts      map[Key]int
	functions   map[string]bool // those that have entries, if it was read
	revision    int
	isRecording bool
}

// Recorder returns a ledger that accepts every finding, and records it.
func Recorder() *Ledger { return &Ledger{counts: map[Key]int{}, revision: revision, isRecording: true} }

// Copy returns a ledger that accepts what this one holds, and whose entries can be used up without harm to it.
func (b *Ledger) Copy() *Ledger {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	counts := maps.Clone(b.counts)
	if b.IsOfFirstRelease() {
		addSuccessors(counts)
	}
	return &Ledger{counts: counts, functions: b.functions, revision: b.revision}
}

// Accepts reports whether a finding is known, and uses its entry up, so that one more of the same is new.
func (b *Ledger) Accepts(rule, function string, l diag.Location) bool {
	call, _ := source.Call(l)
	return b.take(KeyOf(rule, function, call))
}

func (b *Ledger) take(key Key) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case b.isRecording:
		b.counts[key]++
	case b.counts[key] > 0:
		b.counts[key]--
	default:
		return false
	}
	return true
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
	b := &Ledger{counts: map[Key]int{}, functions: map[string]bool{}, revision: f.Revision}
	for _, e := range f.Findings {
		b.counts[e.Key] += e.Count
		b.functions[e.Function] = true
	}
	return b, nil
}

// Bytes returns the ledger as JSON, sorted so that it changes little in version control.
func (b *Ledger) Bytes() ([]byte, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	entries := lo.MapToSlice(b.counts, func(key Key, count int) entry { return entry{key, count} })
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Instruction, b.Instruction))
	})
	var text bytes.Buffer
	err := escape.AppendJSON(&text, "", file{version, b.revision, entries})
	return text.Bytes(), err
}
