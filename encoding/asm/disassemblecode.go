package asm

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/syntax"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/machine"
)

// A stretch is the instructions from one symbol to the next. The Pos of each is its index, plus 1.
type stretch struct {
	start     uint64
	function  *amdgpu.Function
	insts     []amdgpu.Inst
	offsets   []uint64 // of the instructions, and then of their end
	asNumbers map[diag.Pos]bool
}

func (d *disassembly) decode(s *sheet) {
	if s.Flags&elf.SHF_EXECINSTR == 0 {
		return
	}
	starts := lo.Uniq(append(lo.Keys(s.symbols), 0, uint64(len(s.Data))))
	slices.Sort(starts)
	t, dataEnd, parsers := d.Target, uint64(0), map[int]*syntax.Parser{}
	for i, start := range starts[:slices.Index(starts, uint64(len(s.Data)))] {
		for _, symbol := range s.symbols[start] {
			if t = cmp.Or(d.targetOf(symbol), t); symbol.Type == elf.STT_OBJECT {
				dataEnd = max(dataEnd, lo.Ternary(symbol.Size > 0, start+symbol.Size, starts[i+1]))
			}
		}
		if parsers[t.WaveSize()] == nil {
			parsers[t.WaveSize()] = syntax.NewParser(t)
		}
		if start = max(start, dataEnd); start < starts[i+1] && start%wordSize == 0 {
			if st := d.decodeStretch(s, start, starts[i+1], parsers[t.WaveSize()]); len(st.insts) > 0 {
				s.stretches = append(s.stretches, st)
			}
		}
	}
}

func (d *disassembly) decodeStretch(s *sheet, start, end uint64, parser *syntax.Parser) stretch {
	st := stretch{start: start, function: &amdgpu.Function{Target: parser.Target()}, asNumbers: map[diag.Pos]bool{}}
	code := s.Data[start:end]
	code = code[:len(code)&^(wordSize-1)]
	// Padding is written as data, where it takes one line.
	offset, unpadded := 0, disasm.Unpadded(code)
	for offset < unpadded || offset < len(code) && len(code)-unpadded <= 2*wordSize {
		in, size := machine.Decode(st.function, code[offset:])
		in.Pos = diag.Pos(len(st.insts) + 1)
		st.insts, st.offsets = append(st.insts, in), append(st.offsets, start+uint64(offset))
		if !isSpelt(parser, st.function, &in, code[offset:][:size]) {
			st.asNumbers[in.Pos] = true
		}
		offset += size
	}
	st.offsets = append(st.offsets, start+uint64(offset))
	if st.function.NewBlock().Insts = st.insts; d.refused != nil {
		for _, finding := range d.refused(st.function) {
			st.asNumbers[finding.At.Pos] = true
		}
	}
	return st
}

// isSpelt reports whether the text of an instruction gives its bytes.
func isSpelt(parser *syntax.Parser, f *amdgpu.Function, in *amdgpu.Inst, code []byte) bool {
	s := expr.Scanner{Text: Format(f, in), Scope: noSymbols{}}
	parsed := parser.Parse(s.Word(), &s)
	if parsed == nil || len(parsed.Complaints)+len(parsed.Deferred) > 0 {
		return false
	}
	again, err := machine.Append(make([]byte, 0, machine.MaxSize), f.Target, new(f.NewInst(parsed.Op, parsed.Args...)))
	return err == nil && bytes.Equal(again, code)
}

// isBoundary reports whether a label can stand at an offset without cutting an instruction.
func (s *sheet) isBoundary(offset uint64) bool {
	i, _ := slices.BinarySearchFunc(s.stretches, offset+1, func(st stretch, offset uint64) int { return cmp.Compare(st.start, offset) })
	if i == 0 || offset >= lo.LastOrEmpty(s.stretches[i-1].offsets) {
		return offset <= s.size()
	}
	_, isStart := slices.BinarySearch(s.stretches[i-1].offsets, offset)
	return isStart
}

// nameOperands replaces the numbers that depend on the layout by expressions.
func (d *disassembly) nameOperands(s *sheet, st *stretch) {
	for i := range st.insts {
		in, at, end := &st.insts[i], st.offsets[i], st.offsets[i+1]
		if st.asNumbers[in.Pos] {
			continue
		}
		if o := branchOperand(in); o != nil && o.IsImm() {
			if to := disasm.BranchDestination(at, o.Imm()); s.isBoundary(to) && s.relocations[at].Type == 0 {
				*o = st.function.NewOpaque(d.label(s, to))
			}
		}
		for offset := at; offset < end && len(s.relocations) > 0; offset++ {
			if r, isRelocated := s.relocations[offset]; isRelocated && !d.relocate(st, in, r, at, end) {
				st.asNumbers[in.Pos] = true
			}
		}
		if in.Op == op.S_GETPC_B64 && d.isLinked {
			d.nameAddress(s, st, i)
		}
	}
}

func (d *disassembly) relocate(st *stretch, in *amdgpu.Inst, r objfile.Relocation, at, end uint64) bool {
	text, ok := d.relocationText(r, true)
	o := literalOf(st.function.Target, in)
	if r.Type == objfile.Rel16 {
		o, ok = branchOperand(in), ok && r.Offset == at
	} else {
		ok = ok && r.Type != objfile.Abs32 && r.Offset+uint64(r.Type.Size()) == end
	}
	if ok && o != nil {
		o.Set(st.function.NewOpaque(text))
	}
	return ok && o != nil
}

// literalOf returns the only operand that is the literal of an instruction, or nil.
func literalOf(t *amdgpu.Target, in *amdgpu.Inst) (literal *amdgpu.Operand) {
	for i, spec := range in.Desc().Operands() {
		if i >= len(in.Args) || !in.Args[i].IsImm() || !t.IsLiteral(in.Args[i], &spec) {
			continue
		}
		if literal != nil {
			return nil
		}
		literal = &in.Args[i]
	}
	return literal
}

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
	name, kind := d.placeAt(s.Address + counter + uint64(distance))
	switch to := counter + uint64(distance); {
	case to < s.size():
		if s.isBoundary(to) && len(suffixes) > 1 {
			low.Set(st.function.NewOpaque(d.label(s, to) + "-" + d.label(s, counter)))
		}
	case name == "" || len(suffixes) > 1 && (high == nil || int64(int32(high.Imm())) != distance>>32) || len(suffixes) == 1 && !low.Is(amdgpu.WideLiteral):
		d.lose("the distance at %s+%#x stays a number, which holds only if the sections are placed as before", quoteName(s.Name), st.offsets[first])
	default:
		for i, suffix := range suffixes {
			literal := st.offsets[lo.Ternary(i == 0, first, second)] + wordSize
			text := fmt.Sprintf("%s%s+%d", name, kind+lo.Ternary(kind+suffix == "@gotpcrel64", "", suffix), literal-counter)
			lo.Ternary(i == 0, low, high).Set(st.function.NewOpaque(text))
		}
	}
}

// placeAt returns a name for an address of a linked object, and the start of the suffix with which code reaches it.
func (d *disassembly) placeAt(address uint64) (name, kind string) {
	for _, s := range d.Sections {
		offset, in := address-s.Address, d.sheets[s]
		switch {
		case s.Flags&elf.SHF_ALLOC == 0 || offset >= max(s.Size, uint64(len(s.Data))):
		case in == nil:
			r, _ := lo.Find(s.Relocations, func(r objfile.Relocation) bool { return r.Offset == offset })
			return d.slotName(r), "@gotpcrel"
		case !in.isBoundary(offset):
		default:
			// A linker refuses the distance to a symbol that the loader may replace.
			if own, found := lo.Find(in.symbols[offset], func(s *objfile.Symbol) bool { return s.Binding == elf.STB_LOCAL || s.Visibility != elf.STV_DEFAULT }); found {
				return d.names[own], "@rel"
			}
			return d.label(in, offset), "@rel"
		}
	}
	return "", ""
}

// slotName returns the symbol whose address an entry of the global offset table holds.
func (d *disassembly) slotName(r objfile.Relocation) string {
	if r.Symbol == nil || r.Symbol.Type != elf.STT_SECTION {
		return lo.Ternary(r.Addend == 0, d.names[r.Symbol], "")
	}
	if in := d.sheets[r.Symbol.Section]; in != nil {
		return d.names[lo.FirstOrEmpty(in.symbols[uint64(r.Addend)])]
	}
	return ""
}

// writeCode returns where the stretch ends.
func (d *disassembly) writeCode(s *sheet, st *stretch) uint64 {
	for i := range st.insts {
		in, from, to := &st.insts[i], st.offsets[i], st.offsets[i+1]
		if i > 0 {
			d.writeMarks(s, from)
		}
		switch {
		case !st.asNumbers[in.Pos]:
			d.line("%s", Format(st.function, in))
		case len(s.relocations) > 0:
			for from < to {
				from = d.writeData(s, from, min(from+wordSize, to))
			}
		case in.Op == op.Invalid:
			d.line(".long %s", words(s.Data[from:to]))
		default:
			d.line(".long %s ; %s", words(s.Data[from:to]), Format(st.function, in))
		}
	}
	return lo.LastOrEmpty(st.offsets)
}
