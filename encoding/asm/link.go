package asm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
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

func (l *linker) resolve(in *amdgpu.Inst, ref reference) error {
	o, v := &in.Args[ref.operand], ref.Value()
	isBranch := in.Desc().TargetIndex() == ref.operand
	if v.Unknown {
		undefined := ref.Undefined()
		slices.Sort(undefined)
		for _, name := range undefined {
			if isBranch || isLocal(name) {
				return l.errorAt(in.Pos, "undefined label %q", name)
			}
		}
	}
	symbol := parseSymbol(ref.text)
	if symbol.Relocation == amdgpu.Rel32Lo || symbol.Relocation == amdgpu.Rel32Hi {
		v = ref.Symbol(symbol.Name)
		v.N += symbol.Offset
	}
	value, address := amdgpu.Imm(v.N), int64(l.sites[in.Pos].address)
	switch {
	case v.IsNumber() && symbol.Relocation == amdgpu.NoRelocation:
	case v.Unknown || v.Section != l.section || !l.contains(ref, symbol, v):
		value = l.function.NewSymbol(symbol)
	case isBranch:
		words, reaches := branchOffset(address, v.N)
		if !reaches {
			l.report(&operandRule, in, fmt.Sprintf("%s is %d words away, which is more than a branch reaches", ref.text, words))
		}
		value = amdgpu.Imm(words)
		if label, found := l.labelAt(v.N, symbol.Name); found {
			value = label.Operand()
		}
	default:
		// An address in a literal is relative to that literal, which is the instruction's last word.
		distance := v.N - (address + int64(l.sites[in.Pos].size) - wordSize)
		if symbol.Relocation == amdgpu.Rel32Hi {
			distance >>= 32
		}
		value = amdgpu.Imm(distance)
	}
	o.Set(value.With(o.Flags))
	l.expressions[in.Pos] = expression{ref.operand, ref.text, value}
	return nil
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
	}
	if s.Offset != 0 {
		text += fmt.Sprintf("%+d", s.Offset)
	}
	return text
}

func quoteName(name string) string {
	if s := (expr.Scanner{Text: name}); s.Word() != name || name == "" || expr.IsDigit(name[0]) {
		return `"` + name + `"`
	}
	return name
}
