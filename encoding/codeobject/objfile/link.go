package objfile

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding/internal/align"
)

// A place is an offset in a section of the linked file.
type place struct {
	*output
	start uint64
}

func (p place) address() uint64 { return p.Address + p.start }

type outputKey struct {
	name    string
	isZeros bool
}

// A linker makes a shared object of one file. It lays that out as lld does, so that the addresses in its code are equal.
type linker struct {
	*File
	image
	byName map[outputKey]*output
	places map[*Section]place
	given  map[*Symbol]place // to common symbols, and to the bounds of sections

	got, dynamic, dynamicSymbols, gnuHash, hash, relocations *output
	dynamicNames                                             *nameTable
	slots                                                    map[*Symbol]place // in the GOT
	exported                                                 []*Symbol
	deferred                                                 []deferred
}

// Linked returns the file as a code object that a runtime loads. It fails on a symbol that is used and not defined.
func (f *File) Linked() ([]byte, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	l := &linker{File: f, byName: map[outputKey]*output{}, places: map[*Section]place{}, given: map[*Symbol]place{}, slots: map[*Symbol]place{}}
	l.image = image{kind: elf.ET_DYN, names: newNames(".shstrtab", 0)}
	l.addDynamicTables()
	if err := cmp.Or(l.gather(), l.findUndefined()); err != nil {
		return nil, err
	}
	l.export()
	l.deferRelocations()
	l.fillDynamicTables() // for their sizes
	symbols, names := table(".symtab", elf.SHT_SYMTAB, 0, 8, symbolSize), newNames(".strtab", 0)
	l.sections = append(l.sections, l.dynamic, l.got, table(relroPadding, elf.SHT_NOBITS, elf.SHF_ALLOC|elf.SHF_WRITE, 1, 0))
	l.sections = slices.DeleteFunc(l.sections, func(s *output) bool { return (s == l.got || s == l.relocations) && s.size() == 0 })
	slices.SortStableFunc(l.sections, func(a, b *output) int { return cmp.Compare(rank(a), rank(b)) })
	l.sections = append(l.sections, symbols, l.names.output, names.output)
	l.number()
	l.layOut()
	l.fillDynamicTables()
	l.fillSymbols(symbols, names)
	if err := l.relocate(); err != nil {
		return nil, err
	}
	return l.bytes(f)
}

// gather joins the sections that have one name, or that differ only as ".text.f" and ".text.g" do.
func (l *linker) gather() error {
	const addressSignificance, exclude = 0x6fff4c03, 1 << 31
	commons := lo.Filter(l.Symbols, func(s *Symbol, _ int) bool { return s.Section == nil && s.Index == elf.SHN_COMMON })
	for _, s := range commons {
		if s.Value&(s.Value-1) != 0 || s.Value > maxSize || s.Size >= 1<<40 {
			return fmt.Errorf("%q cannot have %d bytes that are aligned to %d", s.Name, s.Size, s.Value)
		}
		l.given[s] = l.append(&Section{Name: ".bss", Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: s.Value, Size: s.Size})
	}
	for _, s := range byPriority(l.Sections) {
		if s.Name != ".note.GNU-stack" && s.Flags&exclude == 0 && s.Type != addressSignificance {
			l.places[s] = l.append(s)
		}
	}
	l.defineBounds()
	return nil
}

func outputName(name string) string {
	for _, prefix := range []string{".text", ".rodata", ".data.rel.ro", ".data", ".bss", constructors, destructors} {
		if name == prefix || strings.HasPrefix(name, prefix+".") {
			return prefix
		}
	}
	return name
}

func (l *linker) append(s *Section) place {
	const merging = elf.SHF_MERGE | elf.SHF_STRINGS
	key := outputKey{outputName(s.Name), s.Type == elf.SHT_NOBITS}
	out := l.byName[key]
	if out == nil {
		out = table(key.name, s.Type, s.Flags&merging, 1, s.EntrySize)
		l.byName[key], l.sections = out, append(l.sections, out)
	} else if out.EntrySize != s.EntrySize || out.Flags&merging != s.Flags&merging {
		out.EntrySize, out.Flags = 0, out.Flags&^merging
	}
	out.Flags, out.Align = out.Flags|s.Flags&^(merging|elf.SHF_GROUP), max(out.Align, s.Align)
	start := align.Up(out.size(), s.Align)
	if out.Size = start + s.Size; s.Type != elf.SHT_NOBITS {
		out.Data = append(padTo(out.Data, s.Align), s.Data...)
	}
	return place{out, start}
}

// findUndefined allows a weak symbol, which is 0 unless the loader finds it.
func (l *linker) findUndefined() error {
	var names []string
	for _, s := range l.Sections {
		for _, r := range s.Relocations {
			if symbol := r.Symbol; symbol != nil && l.places[s].output != nil && !l.isPlaced(symbol) && symbol.Binding != elf.STB_WEAK {
				names = append(names, fmt.Sprintf("%q", symbol.Name))
			}
		}
	}
	const maxShown = 20
	switch names = lo.Uniq(names); {
	case len(names) > maxShown:
		return fmt.Errorf("undefined symbols %s and %d more", strings.Join(names[:maxShown], ", "), len(names)-maxShown)
	case len(names) > 1:
		return fmt.Errorf("undefined symbols %s", strings.Join(names, ", "))
	case len(names) == 1:
		return fmt.Errorf("undefined symbol %s", names[0])
	}
	return nil
}

// placeOf returns no section for a symbol that is a number or is not defined.
func (l *linker) placeOf(s *Symbol) place {
	if s == nil || s.Section == nil {
		return l.given[s]
	}
	p := l.places[s.Section]
	p.start += s.Value
	return p
}

func (s *Symbol) isAbsolute() bool { return s == nil || s.Section == nil && s.Index == elf.SHN_ABS }

func (l *linker) isPlaced(s *Symbol) bool { return s.isAbsolute() || l.placeOf(s).output != nil }

func (l *linker) valueOf(s *Symbol) uint64 {
	if p := l.placeOf(s); p.output != nil {
		return p.address()
	}
	if s == nil || !s.isAbsolute() {
		return 0
	}
	return s.Value
}

func (l *linker) record(s *Symbol, names *nameTable) elf.Sym64 {
	index := int(lo.Ternary(s.isAbsolute(), elf.SHN_ABS, elf.SHN_UNDEF))
	if p := l.placeOf(s); p.output != nil {
		index = p.index
	}
	row := s.record(names, index, l.valueOf(s))
	row.Other = uint8(l.visibility(s))
	return row
}

func (l *linker) isExported(s *Symbol) bool {
	return s.Binding != elf.STB_LOCAL && (l.visibility(s) == elf.STV_DEFAULT || l.visibility(s) == elf.STV_PROTECTED)
}

// fillSymbols writes the table of all symbols, in which those that other files cannot see have become local.
func (l *linker) fillSymbols(symbols *output, names *nameTable) {
	rows := make([]elf.Sym64, 1, len(l.Symbols)+2)
	for _, s := range l.Symbols {
		if !l.isExported(s) && s.Type != elf.STT_SECTION && l.isPlaced(s) {
			row := l.record(s, names)
			row.Info = elf.ST_INFO(elf.STB_LOCAL, s.Type)
			rows = append(rows, row)
		}
	}
	rows = append(rows, (&Symbol{Name: "_DYNAMIC", Visibility: elf.STV_HIDDEN}).record(names, l.dynamic.index, l.dynamic.Address))
	symbols.link, symbols.info = names.output, uint32(len(rows))
	for _, s := range l.Symbols {
		if l.isExported(s) {
			rows = append(rows, l.record(s, names))
		}
	}
	symbols.Data = appendRecords(nil, rows)
}
