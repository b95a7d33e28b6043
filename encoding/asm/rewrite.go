package asm

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/macro"
)

// Bytes returns the source with the edits that have been made to its functions, and every other byte as it was.
//
// It also rewrites the numbers that span an edit, such as branch offsets, distances from the program counter and the 16
// of k+16. It keeps kernels aligned, and gives a branch that no longer reaches a stop on the way.
// It reads its own result, and fails with a [*diag.Error] unless
// that has the same instructions and jumps as the functions. It fails too where an edit falls inside a macro,
// a repetition or an included file: see [File.Expanded].
func (f *File) Bytes() ([]byte, error) { return f.rewrite(f) }

// Expanded is like [File.Bytes], but first expands the macros, repetitions, conditionals and includes, so that every
// instruction can be edited. Comments are lost, except those that say "siren:".
// Symbols stay, and the result needs no options but the target.
func (f *File) Expanded() ([]byte, error) {
	var text strings.Builder
	r := newReader(f.text, f.options, f.reader.premises)
	r.Trace = &text
	for _, name := range slices.Sorted(maps.Keys(f.options.Defines)) {
		fmt.Fprintf(&text, ".set %s, %d\n", quoteName(name), f.options.Defines[name])
	}
	if r.run(); len(r.errs) > 0 {
		return nil, r.errs[0]
	}
	flat, err := Read(text.String(), Options{Name: f.options.Name, Target: f.options.Target})
	if err != nil || len(flat.sites) != len(f.sites) {
		return nil, f.errorAt(0, "its expansion does not read like the source itself: did an included file change?")
	}
	return f.rewrite(flat)
}

// maxRounds limits how often a source is written and read again. One change of a distance rarely causes another.
const maxRounds = 32

// A rewriter applies the edits of a file to a source that has the same sites: itself, or its expansion.
type rewriter struct {
	original, source *File
	functions        []*amdgpu.Function        // copies, since distances are corrected in them
	offsets          map[*amdgpu.Operand]int64 // for the branches that need a new number
	addends          map[diag.Pos]int64        // for the operands that are an address plus a number
	amendments       map[macro.Place]int64     // likewise, for the expressions of directives
	realigned        []diag.Pos                // the labels that need an alignment
	labelPrefix      string                    // that the source does not have
	numLabels        int
}

func (f *File) rewrite(source *File) ([]byte, error) {
	if !f.isEdited() {
		return []byte(source.text), nil
	}
	r := &rewriter{original: f, source: source, offsets: map[*amdgpu.Operand]int64{}}
	r.addends, r.amendments = map[diag.Pos]int64{}, map[macro.Place]int64{}
	for _, function := range f.Functions {
		r.functions = append(r.functions, function.Clone())
	}
	distances, err := f.findDistances(r.functions)
	if err != nil {
		return nil, err
	}
	for range maxRounds {
		text, err := r.patch()
		if err != nil {
			return nil, err
		}
		result, err := Read(text, source.options)
		if failure := (*diag.Error)(nil); errors.As(err, &failure) {
			return nil, f.errorAt(0, "the edited source would not assemble: line %d: %s", failure.Location.Line, failure.Cause)
		}
		l, err := r.newLayout(result)
		if err != nil {
			return nil, err
		}
		if isSettled, err := l.settle(distances); err != nil {
			return nil, err
		} else if isSettled {
			return []byte(text), nil
		}
	}
	return nil, f.errorAt(0, "the distances between the instructions do not settle after the edits")
}

// isEdited reports whether the functions have other instructions than were read.
func (f *File) isEdited() bool {
	count := 0
	for _, function := range f.Functions {
		last := diag.Pos(0)
		for in := range instructions(function) {
			if !f.follows(in.Pos, last) || in.Is(amdgpu.Rewritten) {
				return true
			}
			count, last = count+1, in.Pos
		}
	}
	return count != lo.CountBy(f.sites, site.isInstruction)
}

// instructions yields those of a function that take up room.
func instructions(f *amdgpu.Function) iter.Seq[*amdgpu.Inst] {
	return func(yield func(*amdgpu.Inst) bool) {
		for _, b := range f.Blocks {
			for i := range b.Insts {
				if in := &b.Insts[i]; takesRoom(in) && !yield(in) {
					return
				}
			}
		}
	}
}

func takesRoom(in *amdgpu.Inst) bool { return !in.Desc().IsMeta() && in.Op != op.BUNDLE }
