package asm

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

// nameAddress gives back its relocations to an address that is made from an s_getpc_b64, so that it holds wherever a
// linker puts the sections. Within a section, the distance between two labels does as well.
func (d *disassembly) nameAddress(s *sheet, st *stretch, origin int) {
	pair, t := st.insts[origin].Args[0].Reg(), st.function.Target
	find := func(code op.Code, r amdgpu.Reg) (int, *amdgpu.Operand) {
		for i := origin + 1; i < min(len(st.insts), origin+maxAddressLength); i++ {
			in := &st.insts[i]
			if in.Op == code && !st.asNumbers[in.Pos] && slices.ContainsFunc(in.Args[1:], func(o amdgpu.Operand) bool { return o.Reg() == r }) {
				return i, literalOf(t, in)
			}
			if in.Op != op.S_SEXT_I32_I16 && slices.ContainsFunc(in.AppendDefs(nil, t), r.Overlaps) {
				break
			}
		}
		return 0, nil
	}
	counter, suffixes := st.offsets[origin+1], []string{"32@lo", "32@hi"}
	first, low := find(op.S_ADD_U32, pair.Slice(0, 1))
	second, high := find(op.S_ADDC_U32, pair.Slice(1, 1))
	distance := int64(int32(lo.FromPtr(low).Imm()))
	if low == nil {
		if first, low = find(op.S_ADD_U64, pair); low == nil {
			return
		}
		distance, suffixes = low.Imm(), []string{"64"}
	}
	isWide := st.offsets[first+1]-st.offsets[first] > 2*wordSize
	name, kind, beyond := d.placeAt(s.Address + counter + uint64(distance))
	switch to := counter + uint64(distance); {
	case to <= s.size() && !isWide:
		if s.isBoundary(to) && len(suffixes) > 1 {
			low.Set(st.function.NewOpaque(d.label(s, to) + "-" + d.label(s, counter)))
		}
	case name == "" || len(suffixes) > 1 && (high == nil || int64(int32(high.Imm())) != distance>>32) || len(suffixes) == 1 && !isWide:
		d.lose("the distance at %s+%#x stays a number, which holds only if the sections are placed as before", quoteName(s.Name), st.offsets[first])
	default:
		for i, suffix := range suffixes {
			literal := st.offsets[lo.Ternary(i == 0, first, second)] + wordSize
			text := fmt.Sprintf("%s%s%+d", name, kind+lo.Ternary(kind+suffix == "@gotpcrel64", "", suffix), int64(literal-counter)+beyond)
			lo.Ternary(i == 0, low, high).Set(st.function.NewOpaque(text))
		}
	}
}

// placeAt returns a name for an address of a linked object, the start of the suffix with which code reaches it, and how
// far it lies beyond that name. An address just outside a section, such as the end of a table, belongs to the nearest.
func (d *disassembly) placeAt(address uint64) (name, kind string, beyond int64) {
	const reach = 256
	var nearest *sheet
	for _, s := range d.Sections {
		offset, in := int64(address-s.Address), d.sheets[s]
		if d.isOffsetTable(s) && uint64(offset) < uint64(len(s.Data)) {
			return d.slots[uint64(offset)], "@gotpcrel", 0
		}
		if in == nil || s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		outside := offset - min(max(offset, 0), int64(in.size()))
		if nearest == nil || max(outside, -outside) < max(beyond, -beyond) || uint64(offset) < in.size() {
			nearest, beyond = in, outside
		}
	}
	if nearest == nil || max(beyond, -beyond) > reach {
		return "", "", 0
	}
	offset := address - nearest.Address - uint64(beyond)
	if !nearest.isBoundary(offset) {
		return "", "", 0
	}
	// A linker refuses the distance to a symbol that the loader may replace.
	if own, found := lo.Find(nearest.symbols[offset], isFixed); found {
		return d.names[own], "@rel", beyond
	}
	return d.label(nearest, offset), "@rel", beyond
}

func isFixed(s *objfile.Symbol) bool {
	return s.Binding == elf.STB_LOCAL || s.Visibility != elf.STV_DEFAULT
}

// nameSlots gives each entry of the global offset table a name of its own, so that a linker makes as many again.
func (d *disassembly) nameSlots() {
	table, found := lo.Find(d.Sections, d.isOffsetTable)
	if !found {
		return
	}
	fixed := lo.GroupBy(lo.Filter(d.Symbols, func(s *objfile.Symbol, _ int) bool { return d.names[s] != "" && s.Section != nil && isFixed(s) }),
		func(s *objfile.Symbol) uint64 { return s.Section.Address + s.Value })
	d.slots = map[uint64]string{}
	for _, r := range table.Relocations {
		if r.Symbol == nil || r.Symbol.Type != elf.STT_SECTION {
			d.slots[r.Offset] = lo.Ternary(r.Addend == 0, d.names[r.Symbol], "")
			continue
		}
		address := r.Symbol.Section.Address + uint64(r.Addend)
		if unused := fixed[address]; len(unused) > 0 {
			d.slots[r.Offset], fixed[address] = d.names[unused[0]], unused[1:]
		} else if in := d.sheets[r.Symbol.Section]; in != nil && in.isBoundary(uint64(r.Addend)) {
			d.slots[r.Offset] = d.label(in, uint64(r.Addend))
		}
	}
}
