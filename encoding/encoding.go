// Package encoding opens any input by its content: assembly, MIR, listings, code objects and host libraries.
// Its subpackages handle one format each.
package encoding

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/listing"
	"github.com/siren/siren/encoding/mir"
)

// Options say how to read an input.
type Options struct {
	Name string // for locations, and to find the files that assembly includes
	// Target is needed where the input names none. In a bundle or a library, it selects the code objects to read.
	Target      amdgpu.TargetChoice
	IncludeDirs []string
	Defines     map[string]int64 // assembler symbols that are set before the first line
	// Overlay, if set, is asked for each path that an .include may mean before the disk is, as for an editor's unsaved files.
	Overlay func(path string) (text string, found bool)
	// WorkingDir, if set, is searched for included files in place of the working folder.
	WorkingDir string
}

// A Unit is a text file, or one code object of a binary. It is safe to use from many goroutines.
type Unit struct {
	// Locator resolves the positions in the unit's functions.
	Locator diag.Locator

	functions []*amdgpu.Function
	findings  map[int][]diag.Finding // by function
	object    *codeobject.Object
	text      string
}

// Text returns the text from which [Read] took the unit, without what it includes. A code object has none.
func (u *Unit) Text() string { return u.text }

// NumFunctions returns how many functions the unit has.
func (u *Unit) NumFunctions() int {
	if u.object != nil {
		return u.object.NumFunctions()
	}
	return len(u.functions)
}

// Function returns the function with the given index, counting from 0. Machine code is decoded only now.
// Given a decoder, the function lives in its storage and lasts until it is used again; given nil, it is the caller's.
// It includes the code of other functions into which it branches, or in which it calls a subroutine.
func (u *Unit) Function(index int, reused *codeobject.Decoder) (*amdgpu.Function, error) {
	switch {
	case index < 0 || index >= u.NumFunctions():
		return nil, fmt.Errorf("there is no function %d among %d", index, u.NumFunctions())
	case u.object == nil:
		if file, ok := u.Locator.(*asm.File); ok {
			return file.WithSharedCode(u.functions[index]), nil
		}
		return u.functions[index], nil
	case reused == nil:
		reused = new(codeobject.Decoder)
	}
	return reused.DecodeWithSharedCode(u.object, index)
}

// Findings returns what the reader noticed in a function that the function itself cannot show.
func (u *Unit) Findings(index int) []diag.Finding { return u.findings[index] }

func newUnit(m *amdgpu.Module) *Unit {
	byPosition := lo.Range(len(m.Functions))
	slices.SortFunc(byPosition, func(a, b int) int { return cmp.Compare(m.Functions[a].Pos, m.Functions[b].Pos) })
	findings := lo.GroupBy(m.Findings, func(finding diag.Finding) int {
		after := sort.Search(len(byPosition), func(i int) bool { return m.Functions[byPosition[i]].Pos > finding.At.Pos })
		return lo.NthOrEmpty(byPosition, max(after-1, 0))
	})
	return &Unit{Locator: m.Locator, functions: m.Functions, findings: findings}
}

// Read yields the units of an input of the given size. A library is read one code object at a time, from r, for as long
// as its units are used. Errors are of type [*diag.Error]; after one in a code object, the other objects still follow.
// Assembly gives an error for each bad line, and then its unit, in which those lines are unchecked.
func Read(r io.ReaderAt, size int64, opts Options) iter.Seq2[*Unit, error] {
	return func(yield func(*Unit, error) bool) {
		if !isBinary(r, size) {
			unit, errs := readTextUnit(r, size, opts)
			if lo.EveryBy(errs, func(err error) bool { return yield(nil, err) }) && unit != nil {
				yield(unit, nil)
			}
			return
		}
		for object, err := range codeobject.Objects(r, size, codeobject.Options{Name: opts.Name, Target: opts.Target}) {
			var unit *Unit
			if err == nil {
				unit = &Unit{Locator: object, object: object}
			}
			if !yield(unit, err) {
				return
			}
		}
	}
}

func readTextUnit(r io.ReaderAt, size int64, opts Options) (*Unit, []error) {
	text, err := readAll(r, size, opts)
	if err == nil {
		text, err = withoutByteOrderMark(text, opts)
	}
	if err != nil {
		return nil, []error{err}
	}
	in := newTextInput(text)
	if in.format == listingFormat {
		m, err := listing.Read(in.lines, listing.Options{Name: opts.Name, Target: opts.Target})
		if err != nil {
			return nil, []error{err}
		}
		return newUnit(m).withText(in.lines), nil
	}
	source, errs := parseSource(in, opts)
	if source == nil {
		return nil, errs
	}
	return source.Unit().withText(in.lines), errs
}

func (u *Unit) withText(text string) *Unit {
	u.text = text
	return u
}

func (opts Options) failure(cause error) error {
	return &diag.Error{Location: diag.Location{File: opts.Name}, Cause: cause.Error(), Err: cause}
}

// Rules returns the rules that the readers check, since functions cannot hold what breaks them.
func Rules() []*diag.Rule { return slices.Concat(asm.Rules(), mir.Rules()) }
