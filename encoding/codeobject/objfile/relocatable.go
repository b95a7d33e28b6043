package objfile

import (
	"debug/elf"
	"slices"

	"github.com/samber/lo"
)

// Relocatable returns the file as an object for a linker.
func (f *File) Relocatable() ([]byte, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	names, symbolTable := newNames(".strtab", 0), table(".symtab", elf.SHT_SYMTAB, 0, 8, symbolSize)
	locals, globals := lo.FilterReject(f.Symbols, func(s *Symbol, _ int) bool { return s.Binding == elf.STB_LOCAL })
	symbols, numbers := slices.Concat(locals, globals), map[*Symbol]uint32{}
	for i, s := range symbols {
		numbers[s] = uint32(i + 1)
	}
	symbolTable.link, symbolTable.info = names.output, uint32(len(locals)+1)

	im := image{kind: elf.ET_REL, names: names, sections: []*output{names.output}}
	indices, groups := map[*Section]int{}, map[*Symbol]*output{}
	add := func(s *output, group *Symbol) {
		if group != nil && groups[group] == nil {
			const comdat = 1
			g := table(".group", elf.SHT_GROUP, 0, 4, 4)
			g.link, g.info, g.Data = symbolTable, numbers[group], appendRecords(nil, []uint32{comdat})
			groups[group], im.sections = g, append(im.sections, g)
		}
		if im.sections, s.Flags = append(im.sections, s), s.Flags&^elf.SHF_GROUP; group != nil {
			s.Flags, groups[group].Data = s.Flags|elf.SHF_GROUP, appendRecords(groups[group].Data, []uint32{uint32(len(im.sections))})
		}
	}
	for _, s := range f.Sections {
		out := &output{Section: *s}
		out.Address = 0
		add(out, s.Group)
		if indices[s] = len(im.sections); len(s.Relocations) > 0 {
			rows := table(".rela"+s.Name, elf.SHT_RELA, elf.SHF_INFO_LINK, 8, relocationSize)
			rows.link, rows.info = symbolTable, uint32(indices[s])
			rows.Data = appendRecords(nil, lo.Map(s.Relocations, func(r Relocation, _ int) elf.Rela64 {
				return elf.Rela64{Off: r.Offset, Info: elf.R_INFO(numbers[r.Symbol], uint32(r.Type)), Addend: r.Addend}
			}))
			add(rows, s.Group)
		}
	}
	add(symbolTable, nil)
	symbolTable.Data = appendRecords(make([]byte, symbolSize), lo.Map(symbols, func(s *Symbol, _ int) elf.Sym64 {
		return s.record(names, lo.Ternary(s.Section != nil, indices[s.Section], int(s.Index)), s.Value)
	}))
	im.number()
	return im.bytes(f)
}
