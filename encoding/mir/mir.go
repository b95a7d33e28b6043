// Package mir reads and writes LLVM 22's machine IR, at every stage after instruction selection.
//
// A block's ID and a virtual register's number are those in the text. Named registers get the numbers after them.
package mir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// maxFileSize keeps every offset within a diag.Pos.
const maxFileSize = 1 << 30

// Options say how to read a file.
type Options struct {
	Name   string // of the file, for messages
	Target amdgpu.TargetChoice
}

// A File is the functions of a MIR file, together with its text.
type File struct {
	amdgpu.Module
	source    *source
	originals []*original // of each function
	ir        func() *irModule
}

// Read reads a MIR file. If it cannot, the error is a [*diag.Error].
// Of a function with generic opcodes there is only one op.Invalid, whose operand names the first of them.
func Read[Text string | []byte](text Text, opts Options) (*File, error) {
	if len(text) > maxFileSize {
		cause := fmt.Sprintf("the file is over the limit of %d MiB for MIR", maxFileSize>>20)
		return nil, &diag.Error{Location: diag.Location{File: opts.Name}, Cause: cause}
	}
	src := newSource(opts.Name, string(text))
	outline, err := readOutline(src)
	if err != nil {
		return nil, err
	}
	module := readModule(outline, opts.Target)
	count := len(outline.documents)
	file := &File{source: src, originals: make([]*original, count)}
	file.ir = sync.OnceValue(func() *irModule { return readIR(outline) })
	file.Locator, file.Functions = src, make([]*amdgpu.Function, count)
	findings, errs := make([][]diag.Finding, count), make([]error, count)
	var workshops sync.Pool
	iter.ForEachIdx(file.Functions, func(i int, _ **amdgpu.Function) {
		w, isReused := workshops.Get().(*workshop)
		if !isReused {
			w = newWorkshop()
		}
		defer workshops.Put(w)
		r := newReader(src, outline.documents[i], w)
		r.readFunction(module)
		file.attachWorkgroupSize(r.f)
		file.Functions[i], file.originals[i], findings[i], errs[i] = r.f, r.original, r.findings, r.err
	})
	for i := range count {
		file.Findings = append(file.Findings, findings[i]...)
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return file, nil
}

// ParseBody reads the body of one function, whose first "bb.0:" may be left out. The function is a Fragment.
func ParseBody(t *amdgpu.Target, body string) (*amdgpu.Function, error) {
	if t == nil {
		return nil, amdgpu.ErrNoTarget
	}
	src := newSource("body", body)
	whole := span{0, len(body)}
	r := newReader(src, &document{span: whole}, newWorkshop())
	r.f.Name, r.f.Target = "body", t
	r.standalone = true
	if r.readBody(whole); r.generic != nil {
		r.standInForBody()
	}
	r.f.IsSSA = r.looksLikeSSA()
	if r.err != nil {
		return nil, r.err
	}
	if len(r.findings) > 0 {
		return nil, &diag.Error{Location: src.Locate(r.findings[0].At.Pos), Cause: r.findings[0].Message}
	}
	return r.f, nil
}

// Bytes returns the source with the edits made to its functions since [Read]. All else is untouched,
// except for what llc prints but cannot read back: the implicit $vcc_lo of wave32, and a misnumbered scavengeFI.
func (f *File) Bytes() ([]byte, error) {
	pieces, err := f.Pieces()
	if err != nil {
		return nil, err
	}
	text := make([]byte, 0, lo.SumBy(pieces, func(piece string) int { return len(piece) }))
	for _, piece := range pieces {
		text = append(text, piece...)
	}
	return text, nil
}

// Pieces returns what [File.Bytes] would join. Writing them in turn spares a copy of the source.
func (f *File) Pieces() ([]string, error) {
	if len(f.Functions) != len(f.originals) || len(f.originals) == 0 {
		return nil, errors.New("functions cannot be added to or removed from a MIR file: use Write")
	}
	pieces := make([][]string, len(f.originals))
	iter.ForEachIdx(pieces, func(i int, _ *[]string) {
		part := span{0, len(f.source.text)}
		if i > 0 {
			part.start = f.originals[i].start
		}
		if i+1 < len(pieces) {
			part.end = f.originals[i+1].start
		}
		pieces[i] = rewrite(f.source, part, f.originals[i], f.Functions[i])
	})
	return slices.Concat(pieces...), nil
}
