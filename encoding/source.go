package encoding

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
)

// A Source is assembly or MIR: an input whose functions can be edited and written back.
type Source struct {
	*amdgpu.Module

	original        string
	bytes, expanded func() ([]byte, error)
	pieces          func() ([]string, error) // nil if the writer has none
	endsLinesWithCR bool
}

// ReadSource reads assembly or MIR of the given size. An error is a [*diag.Error].
func ReadSource(r io.ReaderAt, size int64, opts Options) (*Source, error) {
	text, err := readAll(r, size, opts)
	if err != nil {
		return nil, err
	}
	source, errs := parseSource(newTextInput(text), opts)
	if len(errs) > 0 {
		return nil, errs[0]
	}
	return source, nil
}

// parseSource returns a source besides the errors if they are only of some lines.
func parseSource(in textInput, opts Options) (*Source, []error) {
	source, errs := parseByFormat(in.lines, in.format, opts)
	if source != nil && slices.ContainsFunc(source.Functions, func(f *amdgpu.Function) bool { return f.NumInsts() > 0 }) {
		source.original, source.endsLinesWithCR = in.original, in.endsLinesWithCR
		return source, errs
	}
	if len(errs) == 0 && len(source.Findings) > 0 { // what was not read may be the code
		first := source.Findings[0]
		return nil, []error{&diag.Error{Location: source.Locator.Locate(first.At.Pos), Cause: first.Message}}
	}
	return nil, lo.Ternary(len(errs) > 0, errs, []error{opts.failure(amdgpu.ErrNoCode)})
}

func parseByFormat(text string, kind format, opts Options) (*Source, []error) {
	switch kind {
	case binaryFormat:
		return nil, []error{opts.failure(errors.New("a binary can be checked but not edited: give its assembly"))}
	case listingFormat:
		return nil, []error{opts.failure(errors.New("a listing can be checked but not edited: give its assembly"))}
	case mirFormat:
		file, err := mir.Read(text, mir.Options{Name: opts.Name, Target: opts.Target})
		if err != nil {
			return nil, []error{err}
		}
		return &Source{Module: &file.Module, bytes: file.Bytes, expanded: file.Bytes, pieces: file.Pieces}, nil
	}
	file, errs := asm.ReadAll(text, asm.Options(opts))
	if file == nil {
		return nil, errs
	}
	return &Source{Module: &file.Module, bytes: file.Bytes, expanded: file.Expanded}, errs
}

// Original returns the text as it was read.
func (s *Source) Original() []byte { return []byte(s.original) }

// Bytes returns the text with the edits made to its functions. Every other byte is untouched.
// It fails where an edit falls inside a macro or an included file.
func (s *Source) Bytes() ([]byte, error) { return s.withOwnLineEnds(s.bytes()) }

// Pieces returns the same text as Bytes, in pieces. Writing them in turn spares a copy of MIR, which is large.
func (s *Source) Pieces() ([]string, error) {
	if s.pieces != nil && !s.endsLinesWithCR {
		return s.pieces()
	}
	text, err := s.Bytes()
	return []string{string(text)}, err
}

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
