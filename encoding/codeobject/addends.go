package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/machine"
)

func (r *rewriter) moveRelocations(table *elf.Section, tables []byte) (err error) {
	symbols, in := r.symbols, r.sectionNumbered(elf.SectionIndex(table.Info))
	if link := r.sectionNumbered(elf.SectionIndex(table.Link)); link != nil && link.Type == elf.SHT_DYNSYM {
		symbols, _ = r.file.DynamicSymbols() // without them, the loader cannot use these relocations either
	}
	move := func(_ int, row *elf.Rela64) {
		old, number := *row, elf.R_SYM64(row.Info)
		switch {
		case in != nil:
			row.Off = r.within(in, row.Off, inPlace)
		case r.isLinked:
			row.Off = r.address(row.Off, inPlace)
		}
		if typeOf(row.Info) == objfile.Relative64 {
			row.Addend = int64(r.address(uint64(row.Addend), atLabel))
		} else if number > 0 && int(number) <= len(symbols) && err == nil {
			row.Addend, err = r.movedAddend(in, old, row.Off, &symbols[number-1])
		}
	}
	rows := tables[table.Offset:][:table.FileSize]
	switch {
	case table.Type == elf.SHT_RELA:
		update(rows, move)
	case table.Type == elf.SHT_REL && in != nil && in.Type != elf.SHT_NOBITS && !isCompressed(in):
		update(rows, func(_ int, row *elf.Rel64) {
			place := tables[in.Offset:][min(row.Off-in.Addr, in.FileSize):in.FileSize]
			whole := elf.Rela64{Off: row.Off, Info: row.Info, Addend: addendIn(place, typeOf(row.Info))}
			move(0, &whole)
			row.Off = whole.Off
			putAddend(place, typeOf(row.Info), whole.Addend)
		})
	default:
		return failure(r.name, fmt.Errorf("the relocations of section %q are in a form that cannot be rewritten", table.Name))
	}
	return err
}

func typeOf(info uint64) objfile.RelocationType { return objfile.RelocationType(elf.R_TYPE64(info)) }

// addendIn reads an addend from the place that a relocation fills in, where objects for PAL and Mesa keep it.
func addendIn(place []byte, kind objfile.RelocationType) int64 {
	var value [8]byte
	copy(value[len(value)-kind.Size():], place)
	addend := int64(binary.LittleEndian.Uint64(value[:])) >> (8 * (len(value) - kind.Size()))
	if kind == objfile.Rel16 {
		return (addend + 1) * machine.WordSize
	}
	return addend
}

func putAddend(place []byte, kind objfile.RelocationType, addend int64) {
	if kind == objfile.Rel16 {
		addend = addend/machine.WordSize - 1
	}
	copy(place, binary.LittleEndian.AppendUint64(nil, uint64(addend))[:kind.Size()])
}

// movedAddend returns a relocation's new addend. That may be an offset into code, and also make up for the distance
// from where a relative value counts to where it is put.
func (r *rewriter) movedAddend(in *elf.Section, row elf.Rela64, newPlace uint64, s *elf.Symbol) (int64, error) {
	kind := typeOf(row.Info)
	isRelative := kind != objfile.Abs64 && kind != objfile.Abs32 && kind != objfile.Abs32Lo && kind != objfile.Abs32Hi
	var bias, newBias int64
	if counter, found := r.counterBefore(in, row.Off); found && isRelative && kind != objfile.Rel16 {
		bias, newBias = int64(row.Off-counter), int64(newPlace-r.within(in, counter-machine.WordSize, inPlace)-machine.WordSize)
	}
	section := r.sectionNumbered(s.Section)
	if r.movementOf(section) == nil {
		return row.Addend - bias + newBias, nil
	}
	shift := func(offset int64) int64 {
		return int64(r.within(section, s.Value+uint64(offset), atLabel)-r.within(section, s.Value, atLabel)) - offset
	}
	switch isTable := isRelative && in != nil && !isCode(in) && !describesCode(in); {
	case isTable && kind == objfile.Rel64 && r.isEntryField(in, row.Off):
		bias, newBias = objfile.EntryOffset, objfile.EntryOffset
	case isTable && shift(row.Addend) != shift(max(row.Addend-int64(row.Off-in.Addr), -int64(s.Value-section.Addr))):
		return 0, failure(r.name, fmt.Errorf("section %q holds a distance to code, and it is not known from where that counts", in.Name))
	}
	return row.Addend - bias + newBias + shift(row.Addend-bias), nil
}

func (r *rewriter) isEntryField(in *elf.Section, address uint64) bool {
	if r.entryFields == nil {
		r.entryFields = map[uint64]bool{}
		for i := range r.symbols {
			if s := &r.symbols[i]; r.sectionOf(s) != nil && strings.HasSuffix(s.Name, descriptorSuffix) {
				r.entryFields[r.sectionOf(s).Offset+s.Value-r.sectionOf(s).Addr+objfile.EntryOffset] = true
			}
		}
	}
	return r.entryFields[in.Offset+address-in.Addr]
}

// counterBefore returns what the last s_getpc_b64 before an address in code gives, if that is near.
func (r *rewriter) counterBefore(in *elf.Section, address uint64) (counter uint64, found bool) {
	const reach = 128
	m := r.movementOf(in)
	if m == nil {
		return 0, false
	}
	if r.counters == nil {
		r.counters = []diag.Pos{}
		for _, f := range r.original {
			for _, inst := range instructionsOf(f) {
				if inst.Op == op.S_GETPC_B64 {
					r.counters = append(r.counters, inst.Pos)
				}
			}
		}
		slices.Sort(r.counters)
	}
	offset := m.offsetOf(address)
	i := sort.Search(len(r.counters), func(i int) bool { return uint64(r.counters[i]) >= offset })
	if i == 0 || offset-uint64(r.counters[i-1]) > reach || uint64(r.counters[i-1]) < in.Offset {
		return 0, false
	}
	return m.addressOf(uint64(r.counters[i-1])) + machine.WordSize, true
}
