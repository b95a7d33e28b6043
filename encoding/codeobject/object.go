package codeobject

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/internal/metadata"
)

// An Object is one code object. It is safe to use from many goroutines.
//
// Within it, everything goes by its offset in the file, which is also an instruction's [diag.Pos].
type Object struct {
	// Target is that of the object's first kernel. Its functions may differ in their wave size.
	Target *amdgpu.Target

	name          string
	choice        amdgpu.TargetChoice
	data          *io.SectionReader
	file          *elf.File
	symbols       []elf.Symbol
	knowsWaveSize bool
	functions     []extent          // by offset
	relocations   []relocation      // of the code, by offset
	got           map[uint64]uint64 // see [flow.Code]
	callees       []callee          // by function
	named         func() map[string]int
	labels        map[place]string
	lines         func() *lineIndex
	metadata      func() (*metadata.Document, error)
}

// An extent is the code of one function.
type extent struct {
	name       string
	kind       amdgpu.FunctionKind
	section    *elf.Section
	start, end uint64
	target     *amdgpu.Target
	resources  *resources // of an entry point
	// What its symbol says.
	isSized, isNameless, isData bool
	// What its code, and that around it, says.
	entry                      uint64
	spans                      []span // nil if it has one symbol
	shares                     []int  // the functions whose code it may run, if not only its own
	isCalled, isClosed, runsOn bool
}

func (e *extent) offset(address uint64) uint64 { return e.section.Offset + address - e.section.Addr }

func (e *extent) address(offset uint64) uint64 { return e.section.Addr + offset - e.section.Offset }

// NumFunctions returns how many functions the object has.
func (o *Object) NumFunctions() int { return len(o.functions) }

// Module decodes all of the object's functions.
func (o *Object) Module() (*amdgpu.Module, error) {
	m := &amdgpu.Module{Locator: o, Functions: make([]*amdgpu.Function, len(o.functions))}
	for i := range m.Functions {
		var err error
		if m.Functions[i], err = o.decodeToKeep(i); err != nil {
			return nil, err
		}
	}
	// A caller must see the edits to its callee, so that is not a copy.
	byEntry := lo.KeyBy(m.Functions, func(f *amdgpu.Function) diag.Pos { return f.Pos })
	for _, f := range m.Functions {
		if copyOf := f.Callee; copyOf != nil {
			f.Callee = func(in *amdgpu.Inst) *amdgpu.Function {
				if callee := copyOf(in); callee != nil {
					return byEntry[callee.Pos]
				}
				return nil
			}
		}
	}
	return m, nil
}

func newObject(file *elf.File, data *io.SectionReader, opts Options) (*Object, error) {
	o := &Object{name: opts.Name, choice: opts.Target, data: data, file: file}
	o.lines, o.metadata = sync.OnceValue(o.openLines), sync.OnceValues(o.readMetadata)
	// The metadata takes as long as all the rest, and every function's check would wait for it. Its users get its error.
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = o.metadata() })
	defer reading.Wait()
	if err := o.load(opts.Target); err != nil {
		return nil, err
	}
	return o, nil
}

func (o *Object) load(choice amdgpu.TargetChoice) error {
	switch {
	case !slices.ContainsFunc(o.file.Sections, isCode) && slices.ContainsFunc(o.file.Progs, func(p *elf.Prog) bool { return p.Flags&elf.PF_X != 0 }):
		return unreadableError{errors.New("the code object has code, but its section headers are stripped: check it before that")}
	case o.data.Size() > math.MaxUint32:
		return errors.New("the code object is larger than the limit of 4 GiB")
	}
	id, err := statedTarget(o.file, o.data)
	if err != nil {
		return err
	}
	choice = forGeneric(choice, id)
	if o.symbols, err = o.file.Symbols(); errors.Is(err, elf.ErrNoSymbols) {
		o.symbols, err = o.file.DynamicSymbols()
	}
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return fmt.Errorf("inconsistent symbol table: %w", err)
	}
	if err := o.findFunctions(); err != nil {
		return err
	}
	if o.relocations, err = o.readRelocations(isCode); err != nil {
		return err
	}
	if o.got, err = o.readGOT(); err != nil {
		return err
	}
	if err := o.chooseTargets(choice, id); err != nil {
		return err
	}
	return o.followControl()
}

// chooseTargets gives an entry point the wave size that is stated for it, and other functions that of the first.
func (o *Object) chooseTargets(choice amdgpu.TargetChoice, id string) (err error) {
	if o.Target, err = choice.Resolve(amdgpu.TargetChoice{ID: id}); err != nil {
		return err
	}
	o.knowsWaveSize = choice.WaveSize != 0
	targets := map[int]*amdgpu.Target{0: o.Target}
	for i := len(o.functions) - 1; i >= 0; i-- {
		if e := &o.functions[i]; e.resources != nil {
			lanes := e.resources.waveSize(o.Target)
			if targets[lanes] == nil {
				if targets[lanes], err = choice.Resolve(amdgpu.TargetChoice{ID: id, WaveSize: lanes}); err != nil {
					return err
				}
			}
			if lanes != 0 || e.kind == amdgpu.Kernel {
				e.target, o.Target, o.knowsWaveSize = targets[lanes], targets[lanes], true
			}
		}
	}
	return nil
}

func isCode(s *elf.Section) bool { return s.Type == elf.SHT_PROGBITS && s.Flags&elf.SHF_EXECINSTR != 0 }

// sectionOf returns nil for a symbol that is undefined or absolute, or that takes no space in the file.
func (o *Object) sectionOf(s *elf.Symbol) *elf.Section {
	if s.Section == elf.SHN_UNDEF || s.Section >= elf.SHN_LORESERVE || int(s.Section) >= len(o.file.Sections) ||
		o.file.Sections[s.Section].Type == elf.SHT_NOBITS {
		return nil
	}
	return o.file.Sections[s.Section]
}

// contentOf returns the first bytes at a symbol.
func (o *Object) contentOf(s *elf.Symbol, size uint64) ([]byte, error) {
	section := o.sectionOf(s)
	if section == nil || !fits(s.Value-section.Addr, size, section.Size) {
		return nil, outsideError(s)
	}
	content := make([]byte, size)
	_, err := o.data.ReadAt(content, int64(section.Offset+s.Value-section.Addr))
	return content, err
}

func outsideError(s *elf.Symbol) error {
	return fmt.Errorf("inconsistent code object: symbol %q does not fit in its section", s.Name)
}
