package asm

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/internal/metadata"
)

// An assembly is an object in the making.
type assembly struct {
	*reader
	object  *objfile.File
	outputs []*objfile.Section // by the number of their section, less 1
	named   map[string]*objfile.Symbol
	errs    []error
}

// Object assembles the source, which must not have been edited, as llvm-mc would. Of debug information it leaves out
// the call frames: see [File.HasCallFrames].
// That the instructions are legal is for package verify to say. The error joins a [*diag.Error] for each fault.
func (f *File) Object() (*objfile.File, error) {
	isPartial := f.reader.hasSkippedLines || slices.ContainsFunc(f.reader.headers, func(h *header) bool { return h.isSkipped })
	if isPartial && !f.isEdited() {
		known := f.reader.premises
		known.readsDebug = true
		whole, errs := read(f.text, f.options, known)
		if len(errs) > 0 {
			return nil, errors.Join(errs...)
		}
		return whole.Object()
	}
	r := f.reader
	code, err := f.encodeAll(func(s site) bool { return s.kind == mnemonicSite })
	if err := errors.Join(slices.Concat(r.errs, r.refusals, []error{err})...); err != nil {
		return nil, err
	}
	a := &assembly{reader: r, named: map[string]*objfile.Symbol{}}
	if err := a.begin(); err != nil {
		return nil, err
	}
	if err := a.addSections(code); err != nil {
		return nil, err
	}
	a.addSymbols()
	a.addDescriptors()
	a.addRelocations()
	a.addLineTable()
	a.addNotes()
	if len(a.errs) > 0 {
		return nil, errors.Join(a.errs...)
	}
	return a.object, nil
}

func (a *assembly) failAt(pos diag.Pos, format string, args ...any) {
	a.errs = append(a.errs, a.file.errorAt(pos, format, args...))
}

func (a *assembly) begin() error {
	const oldestVersion, latestVersion = 3, 6
	if a.firstTarget == nil && a.target() == nil { // it has only data
		return &diag.Error{Location: a.file.Locate(0), Cause: a.Err.Cause, Err: a.Cause()}
	}
	a.object = &objfile.File{Target: a.firstTarget, OS: objfile.HSA, Version: cmp.Or(a.objectVersion, latestVersion)}
	switch isPAL := func(n note) bool { return strings.Contains(n.directive, "_pal_") }; {
	case strings.Contains(a.stated.target, "amdpal"), slices.ContainsFunc(a.notes, isPAL):
		a.object.OS = objfile.PAL
	case strings.Contains(a.stated.target, "mesa3d"):
		a.object.OS = objfile.Mesa
	case a.object.Version < oldestVersion || a.object.Version > latestVersion:
		return a.file.errorAt(0, "siren cannot write version %d of code objects, only %d to %d", a.object.Version, oldestVersion, latestVersion)
	}
	return nil
}

// maxObjectSize bounds the sections of an object, which are held in memory.
const maxObjectSize = 512 << 20

func (a *assembly) addSections(code []encoded) error {
	total := 0
	for _, s := range a.sections {
		out := &objfile.Section{Name: s.name, Type: s.kind, Flags: s.flags, Align: uint64(s.mostAligned), EntrySize: uint64(s.entrySize)}
		a.outputs = append(a.outputs, out)
		if s.kind == elf.SHT_NOBITS {
			hasBits := func(r run) bool { return slices.ContainsFunc(r.bytes, func(b byte) bool { return b != 0 }) }
			if out.Size = uint64(s.address); len(s.insts) > 0 || slices.ContainsFunc(s.content, hasBits) {
				return a.file.errorAt(0, "the section %q can hold only zeros", s.name)
			}
			continue
		}
		if total += int(s.address); total > maxObjectSize {
			return a.file.errorAt(0, "the object grows past the limit of %d MiB", maxObjectSize>>20)
		}
		out.Data = make([]byte, s.address)
		for _, r := range s.content {
			for i := range r.count {
				copy(out.Data[int(r.address)+i*len(r.bytes):], r.bytes)
			}
		}
	}
	for _, e := range code {
		at := a.file.sites[e.pos]
		copy(a.outputs[at.section-1].Data[at.address:], e.code)
	}
	a.object.Sections = slices.Clone(a.outputs)
	if len(a.idents) > 0 {
		a.object.Sections = append(a.object.Sections, &objfile.Section{
			Name: ".comment", Type: elf.SHT_PROGBITS, Flags: elf.SHF_MERGE | elf.SHF_STRINGS, Align: 1, EntrySize: 1,
			Data: []byte("\x00" + strings.Join(a.idents, "\x00") + "\x00"),
		})
	}
	return nil
}

func (a *assembly) addSymbols() {
	isDefined := maps.Collect(a.Symbols())
	names := lo.Uniq(append(lo.Keys(isDefined), lo.Keys(a.symbols)...))
	slices.Sort(names)
	for _, name := range names {
		if _, isSection := a.sectionStart(name); isSection && !isDefined[name] {
			continue
		}
		info := cmp.Or(a.symbols[name], &symbolInfo{})
		if s := a.newSymbol(name, info, isDefined[name]); s != nil && (!isLocal(name) || info.isGlobal) {
			a.addSymbol(s)
		}
	}
	for i, s := range a.sections {
		if s.group == "" {
			continue
		}
		if a.named[s.group] == nil {
			a.addSymbol(&objfile.Symbol{Name: s.group, Section: a.outputs[i]})
		}
		a.outputs[i].Group = a.named[s.group]
	}
}

// sectionStart returns what the name of a section stands for, where no symbol has it.
func (a *assembly) sectionStart(name string) (expr.Value, bool) {
	if s := a.sectionsByKey[sectionKey{name: name}]; s != nil {
		return expr.Value{Section: s.number}, true
	}
	return expr.Value{}, false
}

func (a *assembly) addSymbol(s *objfile.Symbol) {
	a.object.Symbols, a.named[s.Name] = append(a.object.Symbols, s), s
}

// newSymbol returns nil for one that is set to what only a linker can know.
func (a *assembly) newSymbol(name string, info *symbolInfo, isDefined bool) *objfile.Symbol {
	s := &objfile.Symbol{Name: name, Visibility: info.visibility}
	switch v := a.Lookup(name); {
	case isDefined && v.Unknown:
		if info.isGlobal && info.definition != nil {
			a.errs = append(a.errs, a.file.errorIn(info.definition.Place, "%s is exported, but has no value in this source", name))
		}
		return nil
	case isDefined && v.Section != 0:
		s.Section, s.Value = a.outputs[v.Section-1], uint64(v.N)
	case isDefined:
		s.Index, s.Value = elf.SHN_ABS, uint64(v.N)
	case info.storage != nil:
		s.Index, s.Value = lo.Ternary(info.storage.isLDS, objfile.LDS, elf.SHN_COMMON), uint64(info.storage.alignment)
	}
	switch {
	case info.isWeak:
		s.Binding = elf.STB_WEAK
	case info.isGlobal, !isDefined:
		s.Binding = elf.STB_GLOBAL
	}
	base := a.aliased(info)
	switch {
	case info.isFunction, base.isFunction && !info.isObject:
		s.Type = elf.STT_FUNC
	case info.isObject, base.isObject:
		s.Type = elf.STT_OBJECT
	}
	if size := cmp.Or(info.size, base.size); size != nil {
		if s.Size = uint64(size.Value().N); !size.Value().IsNumber() {
			a.errs = append(a.errs, a.file.errorIn(size.Place, "the size of %s is not a number that this source defines", name))
		}
	} else if info.storage != nil {
		s.Size = uint64(info.storage.size)
	}
	return s
}

// aliased returns what is said of the symbol that another is set to, which passes on its type and size.
func (a *assembly) aliased(info *symbolInfo) *symbolInfo {
	if info.definition != nil {
		if _, terms, _ := info.definition.Terms(); len(terms) == 1 {
			return cmp.Or(a.symbols[terms[0].Name], info)
		}
	}
	return info
}

func (a *assembly) addDescriptors() {
	for _, d := range a.descriptors {
		t, _ := a.firstTarget.WithWaveSize(cmp.Or(a.stated.waves[d.name], a.firstTarget.WaveSize()))
		fields, fault := d.encode(cmp.Or(t, a.firstTarget))
		repeated := lo.FindDuplicatesBy(d.fields, func(f field) string { return f.name })
		switch {
		case len(repeated) > 0:
			a.errs = append(a.errs, a.file.errorIn(repeated[0].place, ".amdhsa_%s is given again for %s", repeated[0].name, d.name))
		case fault != nil && fault.field != nil:
			a.errs = append(a.errs, a.file.errorIn(fault.field.place, "%v", fault.cause))
		case fault != nil:
			a.failAt(d.pos, "%v", fault.cause)
		case d.address.Unknown || a.outputs[d.address.Section-1].Data == nil:
			a.failAt(d.pos, "a descriptor cannot stand in this section")
		default:
			bytes, out := fields.Bytes(), a.outputs[d.address.Section-1]
			copy(out.Data[d.address.N:], bytes[:])
			symbol, addend := a.symbolFor(d.name, a.Lookup(d.name), objfile.EntryOffset, false)
			out.Relocations = append(out.Relocations, objfile.Relocation{
				Offset: uint64(d.address.N) + objfile.EntryOffset, Type: objfile.Rel64, Symbol: symbol, Addend: addend,
			})
		}
	}
}

func (a *assembly) addNotes() {
	const registersNote = 12
	for _, n := range a.notes {
		switch n.directive {
		case ".amd_amdgpu_pal_metadata":
			pairs, _ := binary.Append(nil, binary.LittleEndian, n.registers) // it fails only for a type of no fixed size
			a.object.AddNote("AMD", registersNote, pairs)
		case ".amdgpu_metadata", ".amdgpu_pal_metadata":
			packed, err := lo.Ternary(n.directive == ".amdgpu_metadata", metadata.ForHSA, metadata.FromYAML)(n.text)
			if a.object.AddNote("AMDGPU", objfile.MetadataNote, packed); err != nil {
				a.errs = append(a.errs, a.file.errorIn(n.place, "%v", err))
			}
		default:
			a.errs = append(a.errs, a.file.errorIn(n.place, "siren cannot write an object with %s", n.directive))
		}
	}
}
