package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
)

const baselineVersion = 1

// A Baseline counts the findings that a code base is known to have.
// It identifies them by their instruction's text, so that they are recognised when lines move.
type Baseline map[fingerprint]int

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

func (f *Finding) fingerprint() fingerprint {
	start, end := statement(f.At.Text, f.At)
	instruction := strings.Join(strings.Fields(strings.ToLower(f.At.Text[start:end])), " ")
	valid := func(text string) string { return strings.ToValidUTF8(text, "?") } // or JSON would alter it
	return fingerprint{valid(filepath.ToSlash(filepath.Clean(f.At.File))), valid(f.Function), f.Rule.ID, valid(excerpt(instruction))}
}

// Record adds findings.
func (b Baseline) Record(findings []Finding) {
	for i := range findings {
		b[findings[i].fingerprint()]++
	}
}

// Take reports whether a finding is known, and uses its entry up, so that one more of the same is new.
func (b Baseline) Take(f *Finding) bool {
	if len(b) == 0 {
		return false
	}
	key := f.fingerprint()
	if b[key] <= 0 {
		return false
	}
	b[key]--
	return true
}

// ParseBaseline reads what Bytes writes.
func ParseBaseline(data []byte) (Baseline, error) {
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
	b := Baseline{}
	for _, entry := range file.Findings {
		b[entry.fingerprint] += entry.Count
	}
	return b, nil
}

// Bytes returns the baseline as JSON, sorted so that it changes little in version control.
func (b Baseline) Bytes() ([]byte, error) {
	entries := lo.MapToSlice(b, func(key fingerprint, count int) baselineEntry { return baselineEntry{key, count} })
	slices.SortFunc(entries, func(a, b baselineEntry) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Instruction, b.Instruction))
	})
	var text bytes.Buffer
	err := writeJSON(&text, "", baselineFile{baselineVersion, entries})
	return text.Bytes(), err
}
