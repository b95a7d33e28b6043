package asm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A linker gives the operands of one function that depend on labels their values, as the assembler would.
// Those that only the real linker can know become symbols.
type linker struct {
	*File
	function *amdgpu.Function
	section  int
	code     flow.Code
}

func (l *linker) resolve(in *amdgpu.Inst, ref reference) {
	o := &in.Args[ref.operand]
	symbol, v := ref.target()
	isBranch := in.Desc().TargetIndex() == ref.operand
	if v.Unknown {
		if name, found := lo.Find(ref.Undefined(), func(name string) bool { return isBranch || isLocal(name) }); found {
			l.reader.errs = append(l.reader.errs, l.errorAt(in.Pos, "undefined label %q", name))
		}
	}
	value, address := amdgpu.Imm(v.N), int64(l.sites[in.Pos].address)
	switch {
	case v.IsNumber() && symbol.Relocation == amdgpu.NoRelocation:
	case v.Unknown || v.Section != l.section || !l.contains(ref, symbol, v):
		value = l.function.NewSymbol(symbol)
	case isBranch:
		words, reaches := branchOffset(address, v.N)
		if !reaches {
			l.report(&operandRule, in, fmt.Sprintf("%s is %d words away, which is more than a branch reaches", ref.Text(), words))
		}
		value = amdgpu.Imm(words)
		if label, found := l.labelAt(v.N, symbol.Name); found {
			value = label.Operand()
		}
	default:
		value = amdgpu.Imm(l.sites[in.Pos].distanceTo(v.N, symbol.Relocation))
	}
	o.Set(value.With(o.Flags))
	e := expression{reference: ref, value: value}
	if !isBranch && (ref.Value().Section != 0 || symbol.Relocation >= amdgpu.Rel32Lo && symbol.Relocation <= amdgpu.Rel64) {
		e.bias = l.distanceFromPC(ref.inst)
	}
	l.expressions[in.Pos] = e
}

// distanceFromPC returns how far an instruction of the section lies after an s_getpc_b64, or 0 if none is near.
func (l *linker) distanceFromPC(index int) int64 {
	insts := l.reader.sections[l.section-1].insts
	for i := index - 1; i >= max(index-maxAddressLength, 0); i-- {
		if insts[i].Op == op.S_GETPC_B64 {
			return l.addressOf(insts[index].Pos) - l.addressOf(insts[i].Pos)
		}
	}
	return 0
}

// measureDistances gives each operand that refers to its own section the distance, so that control can be followed
// before the functions are known. It returns the places that code calls, or may call, without a distance to follow.
func (r *reader) measureDistances() (taken map[entrance]bool) {
	taken = map[entrance]bool{}
	for _, s := range r.sections {
		for _, ref := range s.references {
			in := &s.insts[ref.inst]
			o, at, isBranch := &in.Args[ref.operand], r.file.sites[in.Pos], in.Desc().TargetIndex() == ref.operand
			symbol, v := ref.target()
			switch isNear := v.Section == s.number && !v.Unknown; {
			case v.IsNumber():
				o.Set(amdgpu.Imm(v.N).With(o.Flags))
			case isBranch:
				words, reaches := branchOffset(int64(at.address), v.N)
				o.Set(amdgpu.Imm(lo.Ternary(isNear && reaches, words, -1)))
			case isNear:
				o.Set(amdgpu.Imm(at.distanceTo(v.N, symbol.Relocation)).With(o.Flags))
			}
			if named := ref.Symbol(symbol.Name); !named.Unknown && (named.Section != s.number || v.Unknown) && r.returns(named) {
				taken[entrance{named.Section, uint64(named.N)}] = true
			}
		}
	}
	return taken
}

// returns reports whether the code at an address soon comes to a return, and not to the end of a wave.
func (r *reader) returns(address expr.Value) bool {
	const horizon = 4096
	if address.Section == 0 {
		return false
	}
	s := r.sections[address.Section-1]
	insts := s.insts[r.instAt(s, uint64(address.N)):]
	for i := range insts[:min(len(insts), horizon)] {
		if in := &insts[i]; in.Op == op.S_SETPC_B64 || in.Op == op.S_ENDPGM {
			return in.Op == op.S_SETPC_B64 && flow.IsConventional(in.Args[0].Reg())
		}
	}
	return false
}

// target returns the operand as a symbol, and its value; for one that is relative to its place, the address.
func (ref reference) target() (amdgpu.Symbol, expr.Value) {
	symbol, v := parseSymbol(ref.Text()), ref.Value()
	if symbol.Relocation == amdgpu.Rel32Lo || symbol.Relocation == amdgpu.Rel32Hi {
		v = ref.Symbol(symbol.Name)
		v.N += symbol.Offset
	}
	return symbol, v
}

// distanceTo returns an address as the literal of an instruction has it: relative to itself, which is the last word.
func (s site) distanceTo(address int64, relocation amdgpu.Relocation) int64 {
	distance := address - (int64(s.address) + int64(s.size) - wordSize)
	if relocation == amdgpu.Rel32Hi {
		return distance >> 32
	}
	return distance
}

// contains reports whether an address lies in the function.
func (l *linker) contains(ref reference, symbol amdgpu.Symbol, v expr.Value) bool {
	if named := ref.Symbol(symbol.Name); named.Section == l.section {
		v = named
	}
	first, end := int64(l.code.Addresses[0]), int64(l.code.Addresses[len(l.code.Insts)])
	if label, found := l.labelAt(v.N, symbol.Name); found && l.code.Labels[label].Name == symbol.Name {
		return symbol.Name != l.function.Name || symbol.Relocation == amdgpu.NoRelocation
	}
	return v.N >= first && v.N < end || v.N == end && symbol.Relocation == amdgpu.NoRelocation
}

// labelAt returns a label at an address, by preference the one with a name.
func (l *linker) labelAt(address int64, name string) (amdgpu.BlockID, bool) {
	addressOf := func(label flow.Label) int64 { return int64(l.sites[label.Pos].address) }
	labels := l.code.Labels
	first, found := slices.BinarySearchFunc(labels, address, func(label flow.Label, address int64) int {
		return int(addressOf(label) - address)
	})
	const maxSynonyms = 16
	for i := first; i < min(len(labels), first+maxSynonyms) && addressOf(labels[i]) == address; i++ {
		if labels[i].Name == name {
			return amdgpu.BlockID(i), true
		}
	}
	return amdgpu.BlockID(first), found
}

// relocationSuffixes spells each [amdgpu.Relocation].
var relocationSuffixes = [...]string{
	amdgpu.GOTPCRel: "@gotpcrel", amdgpu.GOTPCRel32Lo: "@gotpcrel32@lo", amdgpu.GOTPCRel32Hi: "@gotpcrel32@hi",
	amdgpu.GOTPCRel64: "@gotpcrel64", amdgpu.Rel32Lo: "@rel32@lo", amdgpu.Rel32Hi: "@rel32@hi", amdgpu.Rel64: "@rel64",
	amdgpu.Abs32Lo: "@abs32@lo", amdgpu.Abs32Hi: "@abs32@hi", amdgpu.Abs64: "@abs64",
}

// parseSymbol splits name@relocation+offset. Any other expression is kept whole, as the name.
func parseSymbol(text string) amdgpu.Symbol {
	s := expr.Scanner{Text: text, Scope: noSymbols{}}
	symbol := amdgpu.Symbol{Name: s.Name()}
	start := s.At
	for s.Accept('@') {
		s.Word()
	}
	relocation := slices.Index(relocationSuffixes[:], strings.ToLower(strings.TrimSpace(text[start:s.At])))
	if c := s.Peek(); c == '+' || c == '-' {
		symbol.Offset = s.Int()
	}
	if s.End(); s.Err != nil || relocation < 0 || symbol.Name == "." {
		return amdgpu.Symbol{Name: text}
	}
	symbol.Relocation = amdgpu.Relocation(relocation)
	return symbol
}

type noSymbols struct{}

func (noSymbols) Lookup(string) expr.Value { return expr.Value{Unknown: true} }

func formatSymbol(s amdgpu.Symbol) string {
	text := s.Name
	if s.Relocation != amdgpu.NoRelocation && int(s.Relocation) < len(relocationSuffixes) {
		text = quoteName(text) + relocationSuffixes[s.Relocation]
	} else if !isPrintable(strings.ReplaceAll(text, "\t", "")) {
		text = quoteName(text)
	}
	if s.Offset != 0 {
		text += fmt.Sprintf("%+d", s.Offset)
	}
	return text
}

// quoteName also escapes what would end the quotes, or steer a terminal.
func quoteName(name string) string {
	if s := (expr.Scanner{Text: name}); s.Word() == name && name != "" && !expr.IsDigit(name[0]) {
		return name
	}
	if end, isClosed := expr.QuoteEnd(`"`+name+`"`, 0); isClosed && end == len(name)+2 && isPrintable(name) {
		return `"` + name + `"`
	}
	return strconv.Quote(name)
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) })
}
