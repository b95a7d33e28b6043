package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// pairOpcodes decides which of siren's opcodes each real opcode is, and the reverse.
func (m *model) pairOpcodes(set *isa) {
	set.readAs, set.encodedAs = map[*opcode]*opcode{}, map[*opcode]*opcode{}
	for _, row := range set.Matches {
		set.readAs[m.opcodes[row.Real]] = m.opcodes[row.Real]
	}
	assembled := maps.Clone(set.readAs)
	standIns := map[string][]*opcode{}
	for _, l := range set.Lowerings {
		pseudo, encoded := m.opcodes[l.Pseudo], m.opcodes[l.Real]
		standIns[pseudo.stem] = append(standIns[pseudo.stem], pseudo)
		if pseudo == encoded || assembled[encoded] != nil {
			set.encodedAs[pseudo] = encoded
		}
		if assembled[encoded] != nil && set.prefers(encoded, pseudo, set.readAs[encoded]) {
			set.readAs[encoded] = pseudo
		}
	}
	// The compiler emits some pseudos as a twin of the real opcode that the assembler knows.
	for _, encoded := range slices.SortedFunc(maps.Keys(assembled), byName) {
		for _, pseudo := range standIns[encoded.stem] {
			if set.readAs[encoded] == encoded && sameOperands(encoded, pseudo) {
				set.readAs[encoded] = pseudo
			}
			if known := set.encodedAs[pseudo]; (known == nil || known == pseudo) && sameOperands(encoded, pseudo) {
				set.encodedAs[pseudo] = encoded
			}
		}
		if set.readAs[encoded] == encoded {
			set.encodedAs[encoded] = encoded
		}
	}
}

// prefers reports whether a pseudo describes a real opcode better than the best one so far.
func (set *isa) prefers(encoded, pseudo, best *opcode) bool {
	if !sameOperands(encoded, pseudo) {
		return false
	}
	if best == encoded {
		return true
	}
	unlike := func(o *opcode) int {
		count := lo.Ternary(slices.Equal(o.ImplicitUses, encoded.ImplicitUses), 0, 1)
		for i, a := range o.Operands {
			if b := encoded.Operands[i]; a.Class != b.Class || a.Type != b.Type || a.TiedTo != b.TiedTo {
				count++
			}
		}
		return count
	}
	return cmp.Or(unlike(pseudo)-unlike(best), len(pseudo.Name)-len(best.Name)) < 0
}

// sameOperands reports whether two opcodes list the same operands, as far as they name them.
func sameOperands(a, b *opcode) bool {
	return slices.EqualFunc(a.Operands, b.Operands, func(x, y operand) bool {
		return x.name == y.name || x.name == "" || y.name == ""
	})
}

// stem is an opcode's name without the suffix that says which generation encodes it.
func stem(name string) string {
	if strings.Contains(name, "WMMA") {
		return name // here a wave size is part of the operation
	}
	return twinSuffix.ReplaceAllString(name, "")
}

func earlyFirst(a, b *opcode) int { return lo.Ternary(a.isLate, 1, 0) - lo.Ternary(b.isLate, 1, 0) }

func byName(a, b *opcode) int { return strings.Compare(a.Name, b.Name) }

// numberOpcodes puts LLVM 22's opcodes first, so that their numbers stay as they were released.
func (m *model) numberOpcodes() {
	encodable := map[*opcode]bool{}
	for _, set := range slices.Backward(m.isas) {
		for o := range set.encodedAs {
			encodable[o] = true
			o.isLate = o.isSupplied || !o.isPseudo() && set.index >= m.numReleasedISAs
		}
	}
	m.kept = lo.Filter(m.opcodes, func(o *opcode, _ int) bool { return o.isPseudo() && !o.isSupplied || encodable[o] })
	slices.SortFunc(m.kept, func(a, b *opcode) int { return cmp.Or(earlyFirst(a, b), byName(a, b)) })
	m.named = lo.KeyBy(m.kept, func(o *opcode) string { return o.Name })
	for i, o := range m.kept {
		o.code = i + firstCode
	}
}

// findBases groups the opcodes that are one operation: those that differ only in suffixes
// of encoding, and those that one assembler reaches by the same mnemonic.
func (m *model) findBases() {
	for _, o := range m.kept {
		o.base = o
	}
	first := map[string]*opcode{}
	join := func(key string, o *opcode) {
		if first[key] == nil {
			first[key] = o
		}
		a, b := first[key].root(), o.root()
		best := slices.MinFunc([]*opcode{a, b}, betterBase)
		a.base, b.base = best, best
	}
	for _, o := range m.kept {
		name := o.Name
		for encodingSuffix.MatchString(name) {
			name = encodingSuffix.ReplaceAllString(name, "")
		}
		join(name, o)
	}
	for _, set := range m.isas {
		for _, row := range set.Matches {
			join(fmt.Sprint(set.index, strings.TrimSuffix(row.Mnemonic, "_e32")), set.readAs[m.opcodes[row.Real]])
		}
	}
	for _, o := range m.kept {
		o.base = o.root()
	}
}

func (o *opcode) root() *opcode {
	for o.base != o {
		o = o.base
	}
	return o
}

// betterBase prefers a released opcode, then a pseudo, then the VOP3 encoding, then the shortest name.
func betterBase(a, b *opcode) int {
	rank := func(o *opcode) int {
		return lo.If(!o.isPseudo(), 2).ElseIf(strings.HasSuffix(o.Name, "_e64"), 0).Else(1)
	}
	return cmp.Or(earlyFirst(a, b), rank(a)-rank(b), len(a.Name)-len(b.Name), byName(a, b))
}
