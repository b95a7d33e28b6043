package codeobject

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/machine"
)

// A relocation is a place that the linker is to fill in.
type relocation struct {
	offset uint64 // in the file
	kind   uint32
	symbol *elf.Symbol
	addend int64
}

// The kinds of relocation that need more than a name.
const (
	abs64   = 3
	rel32   = 4
	abs32   = 6
	rel32Lo = 10
	rel16   = 14 // a branch's offset, in words
)

var relocationNames = [rel16]amdgpu.Relocation{
	1: amdgpu.Abs32Lo, 2: amdgpu.Abs32Hi, abs64: amdgpu.Abs64, 5: amdgpu.Rel64, 7: amdgpu.GOTPCRel,
	8: amdgpu.GOTPCRel32Lo, 9: amdgpu.GOTPCRel32Hi, rel32Lo: amdgpu.Rel32Lo, 11: amdgpu.Rel32Hi,
}

// readRelocations returns those that are still to be applied to the chosen sections, by offset.
func (o *Object) readRelocations(chosen func(*elf.Section) bool) ([]relocation, error) {
	var all []relocation
	sections, budget := o.file.Sections, uint64(o.data.Size())
	for _, table := range sections {
		hasAddends := table.Type == elf.SHT_RELA
		if o.file.Type != elf.ET_REL || !hasAddends && table.Type != elf.SHT_REL ||
			int(table.Info) >= len(sections) || !chosen(sections[table.Info]) {
			continue
		}
		rows, err := table.Data()
		if err != nil || uint64(len(rows)) > budget {
			return nil, fmt.Errorf("inconsistent code object: cannot read section %q", table.Name)
		}
		budget -= uint64(len(rows)) // tables that overlap would multiply the work
		rowSize := lo.Ternary(hasAddends, binary.Size(elf.Rela64{}), binary.Size(elf.Rel64{}))
		for ; len(rows) >= rowSize; rows = rows[rowSize:] {
			offset, info, section := binary.LittleEndian.Uint64(rows), binary.LittleEndian.Uint64(rows[8:]), sections[table.Info]
			symbol := int(elf.R_SYM64(info))
			if offset >= section.Size || symbol > len(o.symbols) {
				return nil, fmt.Errorf("inconsistent code object: a relocation in %q leads nowhere", table.Name)
			}
			r := relocation{offset: section.Offset + offset, kind: elf.R_TYPE64(info), symbol: &elf.Symbol{}}
			if symbol > 0 {
				r.symbol = &o.symbols[symbol-1]
			}
			if hasAddends {
				r.addend = int64(binary.LittleEndian.Uint64(rows[16:]))
			} else {
				var place [8]byte
				_, _ = o.data.ReadAt(place[:], int64(r.offset)) // the end of the file reads as 0
				r.addend = addendIn(place[:], objfile.RelocationType(r.kind))
			}
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b relocation) int { return cmp.Compare(a.offset, b.offset) })
	return all, nil
}

// relocate puts into a function's instructions the distances within their section, and symbols for all else.
func (o *Object) relocate(f *amdgpu.Function, e *extent, run flow.Code) {
	first, _ := slices.BinarySearchFunc(o.relocations, e.start, func(r relocation, start uint64) int { return cmp.Compare(r.offset, start) })
	for _, r := range o.relocations[first:] {
		after, _ := slices.BinarySearch(run.Addresses, e.address(r.offset)+1)
		if r.offset >= e.end || after == 0 || after > len(run.Insts) {
			return
		}
		in := &run.Insts[after-1]
		distance := int64(r.symbol.Value-e.address(r.offset)) + r.addend
		isNear := o.sectionOf(r.symbol) == e.section
		var value amdgpu.Operand
		switch {
		case isNear && r.kind == rel16:
			value = amdgpu.Imm(distance/machine.WordSize - 1)
		case isNear && (r.kind == rel32 || r.kind == rel32Lo):
			value = amdgpu.Imm(int64(uint32(distance))).With(amdgpu.ForcedLiteral)
		default:
			name := lo.NthOrEmpty(relocationNames[:], r.kind)
			symbol := amdgpu.Symbol{Name: r.symbol.Name, Offset: r.addend, Relocation: name}
			if section := o.sectionOf(r.symbol); symbol.Name == "" && section != nil {
				symbol.Name = section.Name
			}
			value = f.NewSymbol(symbol)
		}
		for i, spec := range in.Desc().Operands() {
			if r.kind == rel16 && spec.Role == amdgpu.RoleBranchTarget || r.kind != rel16 && f.Target.IsLiteral(in.Args[i], &spec) {
				in.Args[i].Set(value)
			}
		}
	}
}
