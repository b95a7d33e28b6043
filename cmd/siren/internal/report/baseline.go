package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"

	"github.com/siren/siren/amdgpu/diag"
)

const baselineVersion = 1

// A Baseline counts the findings that a code base is known to have.
// It identifies them by their instruction's text, so that they are recognised when lines move.
// It is safe to use from many goroutines.
type Baseline struct {
	mutex       sync.Mutex
	counts      map[fingerprint]int
	isRecording bool
}

// NewBaseline returns a baseline that accepts every finding, and records it.
func NewBaseline() *Baseline { return &Baseline{counts: map[fingerprint]int{}, isRecording: true} }

type fingerprint struct {
	File        string `json:"file"`
	Function    string `json:"function"`
	Rule        string `json:"rule"`
	Instruction string `json:"instruction"`
}

type baselineFile struct {
	Version  int             `json:"siren_baseline"`
	Findings []baselineEntry `json:"findings"`
}

type baselineEntry struct {
	fingerprint
	Count int `json:"count"`
}

func newFingerprint(rule *diag.Rule, function string, l diag.Location) fingerprint {
	start, end := statement(l.Text, Label{Location: l})
	instruction := strings.Join(strings.Fields(strings.ToLower(l.Text[start:end])), " ")
	valid := func(text string) string { return strings.ToValidUTF8(text, "?") } // or JSON would alter it
	return fingerprint{valid(filepath.ToSlash(filepath.Clean(l.File))), valid(function), rule.ID, valid(excerpt(instruction))}
}

// Accepts reports whether a finding is known, and uses its entry up, so that one more of the same is new.
func (b *Baseline) Accepts(rule *diag.Rule, function string, l diag.Location) bool {
	key := newFingerprint(rule, function, l)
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

// ParseBaseline reads what Bytes writes.
func ParseBaseline(data []byte) (*Baseline, error) {
	data, err := unicode.UTF8BOM.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	var file baselineFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("not a baseline: %w", err)
	}
	switch {
	case file.Version == 0:
		return nil, fmt.Errorf("not a baseline: it has no %q field", "siren_baseline")
	case file.Version != baselineVersion:
		return nil, fmt.Errorf("the baseline has version %d, but this siren reads version %d", file.Version, baselineVersion)
	}
	b := &Baseline{counts: map[fingerprint]int{}}
	for _, entry := range file.Findings {
		b.counts[entry.fingerprint] += entry.Count
	}
	return b, nil
}

// Bytes returns the baseline as JSON, sorted so that it changes little in version control.
func (b *Baseline) Bytes() ([]byte, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	entries := lo.MapToSlice(b.counts, func(key fingerprint, count int) baselineEntry { return baselineEntry{key, count} })
	slices.SortFunc(entries, func(a, b baselineEntry) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Instruction, b.Instruction))
	})
	var text bytes.Buffer
	err := writeJSON(&text, "", baselineFile{baselineVersion, entries})
	return text.Bytes(), err
}
