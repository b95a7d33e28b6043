package asm

import (
	"bytes"
	"cmp"
	"debug/elf"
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
			if r, isRelocated := s.relocations[offset]; isRelocated && !d.relocate(s, st, in, r, at, end) {
				st.asNumbers[in.Pos] = true
			}
		}
		if in.Op == op.S_GETPC_B64 && d.isLinked {
			d.nameAddress(s, st, i)
		}
	}
}

func (d *disassembly) relocate(s *sheet, st *stretch, in *amdgpu.Inst, r objfile.Relocation, at, end uint64) bool {
	text, ok := d.relocationText(s, r, true)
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
