// Package asm reads and writes AMDGPU assembly: what compilers print, and what people write for LLVM's macro assembler.
//
// [Read] turns a source into functions, and [File.Bytes] turns the edits made to them back into that source.
// [Format] and [Write] spell code that has no source.
package asm

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/asm/internal/syntax"
)

// Options say how to read a source.
type Options struct {
	Name        string // for messages, and to find the files that the source includes
	Target      amdgpu.TargetChoice
	IncludeDirs []string
	Defines     map[string]int64 // symbols that are set before the first line
}

// A File is a source and the functions in it.
type File struct {
	amdgpu.Module

	text         string
	options      Options
	sources      *macro.Sources
	sites        []site // by Pos
	assumed      statements
	sectionSizes []uint32
	expressions  map[diag.Pos]expression
	// moreWords holds the places of the later words of an instruction that is written as numbers.
	moreWords map[diag.Pos][]macro.Place
}

// A site is where an instruction, a label or a kernel descriptor was written.
type site struct {
	macro.Place
	kind    siteKind
	size    uint8
	section int32
	address uint32
}

type siteKind uint8

const (
	otherSite siteKind = iota
	labelSite
	mnemonicSite
	wordSite   // an instruction that is written with .long
	packedSite // one that is written with any other directive
)

func (s site) isInstruction() bool { return s.kind >= mnemonicSite }

// An expression is an operand that Read worked out from labels.
type expression struct {
	operand int
	text    string
	value   amdgpu.Operand
}

// Read reads a source. An operand that its instruction does not allow is no error: it is left for the verifier to find,
// or else is among the file's Findings. An error is a [*diag.Error].
func Read[Text string | []byte](text Text, opts Options) (*File, error) {
	if len(text) > macro.MaxFileSize {
		cause := fmt.Sprintf("the source is larger than the limit of %d MiB", macro.MaxFileSize>>20)
		return nil, &diag.Error{Location: diag.Location{File: opts.Name}, Cause: cause}
	}
	return read(string(text), opts)
}

func read(text string, opts Options) (*File, error) {
	r := newReader(text, opts, statements{})
	err := r.run()
	// The target and the wave sizes may be stated after the code that they govern.
	if err == nil && r.isMisread() {
		r = newReader(text, opts, r.stated)
		err = r.run()
	}
	if err != nil {
		return nil, err
	}
	return r.finish()
}

// Locate returns where an instruction or a label was written.
func (f *File) Locate(pos diag.Pos) diag.Location {
	if pos == 0 || int(pos) >= len(f.sites) {
		return diag.Location{File: f.options.Name}
	}
	return f.sources.Locate(f.sites[pos].Place)
}

func (f *File) errorAt(pos diag.Pos, format string, args ...any) error {
	return &diag.Error{Location: f.Locate(pos), Cause: fmt.Sprintf(format, args...)}
}

// Mnemonics returns the mnemonics of a target, or of all targets if t is nil, sorted and without suffixes such as _e32.
func Mnemonics(t *amdgpu.Target) []string { return syntax.Mnemonics(t) }

// Opcodes returns the opcodes that a mnemonic may stand for on a target, or on any target if t is nil.
func Opcodes(t *amdgpu.Target, mnemonic string) []op.Code { return syntax.Opcodes(t, mnemonic) }
