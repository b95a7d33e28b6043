// Package asm reads and writes AMDGPU assembly: what compilers print, and what people write for LLVM's macro assembler.
//
// [Read] turns a source into functions, and [File.Bytes] turns the edits made to them back into that source.
// [Format] and [Write] spell code that has no source.
package asm

import (
	"fmt"
	"iter"
	"maps"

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
	// Overlay, if set, is asked for each path that an .include may mean before the disk is, as for an editor's unsaved files.
	Overlay func(path string) (text string, found bool)
	// WorkingDir, if set, is searched for included files in place of the working folder.
	WorkingDir string
}

// A File is a source and the functions in it.
type File struct {
	amdgpu.Module

	text    string
	options Options
	sources *macro.Sources
	sites   []site  // by Pos
	reader  *reader // knows the sections and the symbols
	// ranks gives each site its place in the order of the functions' blocks, where that is not the order of the source.
	ranks       []diag.Pos
	expressions map[diag.Pos]expression
	shared      map[*amdgpu.Function]func() *amdgpu.Function // see WithSharedCode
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

// follows reports whether a site was read as coming after another in its function. Any follows 0.
func (f *File) follows(pos, other diag.Pos) bool {
	if int(pos) >= len(f.sites) || f.ranks == nil {
		return pos > other && int(pos) < len(f.sites)
	}
	return f.ranks[pos] > f.ranks[other]
}

// An expression is an operand that Read worked out from labels.
type expression struct {
	reference
	// bias is the part of its constant that only makes up for the way from an s_getpc_b64 to the literal.
	bias  int64
	value amdgpu.Operand
}

// Read reads a source. An operand that its instruction does not allow is no error: it is left for the verifier to find,
// or else is among the file's Findings. So is a directive that siren does not know. An error is a [*diag.Error].
func Read[Text string | []byte](text Text, opts Options) (*File, error) {
	file, errs := ReadAll(text, opts)
	if len(errs) > 0 {
		return nil, errs[0]
	}
	return file, nil
}

// ReadAll is like [Read], but reads on after a bad line, and returns an error for each. Those lines are also among the
// file's Findings, as unchecked. The file is nil if the last error left no way to go on, as a missing target does.
func ReadAll[Text string | []byte](text Text, opts Options) (*File, []error) {
	if len(text) > macro.MaxFileSize {
		cause := fmt.Sprintf("the source is larger than the limit of %d MiB", macro.MaxFileSize>>20)
		return nil, []error{&diag.Error{Location: diag.Location{File: opts.Name}, Cause: cause}}
	}
	return read(string(text), opts, premises{})
}

// read starts again where the end of a source says how its start is to be read: the target and the wave sizes may be
// stated after the code that they govern, and a subsection starts where those before it end.
func read(text string, opts Options, known premises) (*File, []error) {
	const maxReadings = 16
	for reading := range maxReadings {
		r := newReader(text, opts, known)
		if r.run(); r.isStopped {
			return nil, r.errs
		}
		starts, isMisread := r.subsectionStarts(), reading == 0 && r.isMisread()
		if !isMisread && maps.Equal(starts, known.starts) {
			file := r.finish()
			if wide := r.readAsWave64(); wide != nil {
				return wide, nil
			}
			return file, r.errs
		}
		known.assumed, known.starts = r.stated, starts
	}
	return nil, []error{&diag.Error{Location: diag.Location{File: opts.Name}, Cause: "the sizes of the subsections do not settle"}}
}

// IsData reports whether an instruction was written as numbers, and not with its mnemonic.
func (f *File) IsData(pos diag.Pos) bool {
	return f.isInstruction(pos) && f.sites[pos].kind != mnemonicSite
}

// Included yields the path and the text of each file that the source includes.
func (f *File) Included() iter.Seq2[string, string] { return f.reader.Included() }

// Locate returns where an instruction or a label was written.
func (f *File) Locate(pos diag.Pos) diag.Location {
	if pos == 0 || int(pos) >= len(f.sites) {
		return diag.Location{File: f.options.Name}
	}
	return f.sources.Locate(f.sites[pos].Place)
}

// Mnemonics returns the mnemonics of a target, or of all targets if t is nil, sorted and without suffixes such as _e32.
func Mnemonics(t *amdgpu.Target) []string { return syntax.Mnemonics(t) }

// Opcodes returns the opcodes that a mnemonic may stand for on a target, or on any target if t is nil.
func Opcodes(t *amdgpu.Target, mnemonic string) []op.Code { return syntax.Opcodes(t, mnemonic) }
