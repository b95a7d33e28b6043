package encoding

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
)

// A Source is assembly or MIR: an input whose functions can be edited and written back.
type Source struct {
	*amdgpu.Module

	original        string
	bytes, expanded func() ([]byte, error)
	endsLinesWithCR bool
}

// ReadSource reads assembly or MIR of the given size. An error is a [*diag.Error].
func ReadSource(r io.ReaderAt, size int64, opts Options) (*Source, error) {
	text, err := readAll(io.NewSectionReader(r, 0, size), size, opts)
	if err != nil {
		return nil, err
	}
	return parseSource(text, opts)
}

func parseSource(text string, opts Options) (*Source, error) {
	lines, hadCR := withLineFeeds(text)
	source, err := parseByFormat(lines, opts)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(source.Functions, func(f *amdgpu.Function) bool { return f.NumInsts() > 0 }) {
		return nil, opts.failure(amdgpu.ErrNoCode)
	}
	source.original, source.endsLinesWithCR = text, hadCR
	return source, nil
}

// withLineFeeds converts a text whose lines all end in a carriage return alone.
func withLineFeeds(text string) (_ string, isConverted bool) {
	if strings.ContainsRune(text, '\n') || !strings.ContainsRune(text, '\r') {
		return text, false
	}
	return strings.ReplaceAll(text, "\r", "\n"), true
}

func parseByFormat(text string, opts Options) (*Source, error) {
	switch detect(text) {
	case binaryFormat:
		return nil, opts.failure(errors.New("a binary can be checked but not edited: give its assembly"))
	case listingFormat:
		return nil, opts.failure(errors.New("a listing can be checked but not edited: give its assembly"))
	case mirFormat:
		file, err := mir.Read(text, mir.Options{Name: opts.Name, Target: opts.Target})
		if err != nil {
			return nil, err
		}
		return &Source{Module: &file.Module, bytes: file.Bytes, expanded: file.Bytes}, nil
	}
	file, err := asm.Read(text, asm.Options(opts))
	if err != nil {
		return nil, err
	}
	return &Source{Module: &file.Module, bytes: file.Bytes, expanded: file.Expanded}, nil
}

// Original returns the text as it was read.
func (s *Source) Original() []byte { return []byte(s.original) }

// Bytes returns the text with the edits made to its functions. Every other byte is untouched.
// It fails where an edit falls inside a macro or an included file.
func (s *Source) Bytes() ([]byte, error) { return s.withOwnLineEnds(s.bytes()) }

// Expanded is like Bytes, but expands macros and includes, so that every edit has a place.
func (s *Source) Expanded() ([]byte, error) { return s.withOwnLineEnds(s.expanded()) }

func (s *Source) withOwnLineEnds(text []byte, err error) ([]byte, error) {
	if s.endsLinesWithCR {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r"))
	}
	return text, err
}

// Unit returns the source as [Read] would give it.
func (s *Source) Unit() *Unit { return newUnit(s.Module) }
