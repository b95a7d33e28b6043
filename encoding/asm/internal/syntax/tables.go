// Package syntax reads and prints single instructions, from tables that record how LLVM's assembler spells them.
package syntax

import (
	"slices"
	"sort"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// An isaSet has a bit for each [amdgpu.ISA].
type isaSet uint64

func (s isaSet) has(t *amdgpu.Target) bool { return s>>t.ISA()&1 != 0 }

// A variant is the family of encodings that a suffix such as _e64 selects.
type variant uint8

const (
	anyVariant variant = iota
	plain
	vop3
	sdwa
	dpp
	vop3DPP
)

func (v variant) suffix() string {
	return [...]string{"", "_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp"}[v]
}

func cutSuffix(name string) (string, variant) {
	for v := vop3DPP; v > anyVariant; v-- {
		if stem, found := strings.CutSuffix(name, v.suffix()); found {
			return stem, v
		}
	}
	return name, anyVariant
}

// A form is one way to write an opcode. The forms are sorted by mnemonic, then in the order in which to try them.
type form struct {
	isas            isaSet
	nameStart       uint32
	nameLength      uint8
	code            op.Code
	firstItem       uint16
	numItems        uint8
	variant, suffix variant // which suffix selects it, and which it is printed with
	isRead          bool    // false for a compiler's twin of an opcode, which is only printed
}

func (f *form) mnemonic() string { return mnemonics[f.nameStart:][:f.nameLength] }
func (f *form) items() []item    { return items[f.firstItem:][:f.numItems] }

// An item is one word of a form after the mnemonic.
type item struct {
	style      style
	word       uint8 // its keyword, or its text if that is fixed
	operand    int8  // the position in Inst.Args, or -1
	count      uint8 // how many operands a list has, or elements an array
	afterComma bool
	optional   bool             // left out when it has its default value
	mods       amdgpu.Modifiers // those that are written on the operand itself
	elements   [4]element
}

func (it *item) keyword() string { return words[it.word] }

// An element of an array such as op_sel:[0,1] is a bit in an operand's modifiers, or nothing if bit is 0.
type element struct {
	operand uint8
	bit     amdgpu.Modifiers
}

// A style is how an item is written.
type style uint8

const (
	// Operands, known by their position.
	valueStyle style = iota // a register or a constant
	fixedStyle
	listStyle
	hexStyle
	decimalStyle
	smallStyle // decimal where an inline constant would do, else hexadecimal
	exportSourceStyle
	exportTargetStyle
	attributeStyle
	parameterStyle
	hardwareRegisterStyle
	messageStyle
	waitcntStyle
	depctrStyle
	delayStyle
	indexModeStyle

	// Modifiers, known by their keyword.
	flagStyle
	requiredFlagStyle // selects the opcode, as offen does
	arrayStyle
	namedArrayStyle
	namedDecimalStyle
	namedHexStyle
	namedBitsStyle // decimal if small
	namedChoiceStyle
	cachePolicyStyle
	outputModifierStyle
	dppControlStyle
	dpp8Style
	bufferFormatStyle
	swizzleStyle
)

func (s style) isModifier() bool { return s >= flagStyle }

// formsOf returns the forms of a mnemonic on all ISAs.
func formsOf(mnemonic string) []form {
	first := sort.Search(numForms, func(i int) bool { return forms[i].mnemonic() >= mnemonic })
	end := first
	for end < numForms && forms[end].mnemonic() == mnemonic {
		end++
	}
	return forms[first:end]
}

// printedForm returns how the target prints an opcode, or else how some other target does, or nil.
func printedForm(t *amdgpu.Target, code op.Code) *form {
	first, _ := slices.BinarySearchFunc(printedForms[:], code, func(i uint16, code op.Code) int {
		return int(forms[i].code) - int(code)
	})
	var found *form
	for _, i := range printedForms[first:] {
		if forms[i].code != code {
			break
		}
		if found = &forms[i]; found.isas.has(t) {
			break
		}
	}
	return found
}

// Mnemonics returns every mnemonic and alias of a target, or of all targets if t is nil, sorted and without suffixes.
func Mnemonics(t *amdgpu.Target) []string {
	var names []string
	for i := range numForms {
		if f := &forms[i]; f.isRead && (t == nil || f.isas.has(t)) {
			names = append(names, f.mnemonic())
		}
	}
	return slices.Compact(names)
}

// Opcodes returns what a mnemonic may stand for on a target, or on any target if t is nil.
func Opcodes(t *amdgpu.Target, mnemonic string) []op.Code {
	stem, wanted := cutSuffix(strings.ToLower(mnemonic))
	var codes []op.Code
	for _, f := range formsOf(stem) {
		if f.answersTo(wanted) && (t == nil || f.isas.has(t)) && !slices.Contains(codes, f.code) {
			codes = append(codes, f.code)
		}
	}
	return codes
}

func (f *form) answersTo(wanted variant) bool {
	return f.isRead && (wanted == anyVariant || wanted == f.variant || wanted == f.suffix)
}

// A namedValue is a symbolic name of an operand's value.
type namedValue struct {
	isas  isaSet
	value int64
	name  string
}

func nameOf(table []namedValue, t *amdgpu.Target, value int64) (string, bool) {
	for _, row := range table {
		if row.value == value && row.isas.has(t) {
			return row.name, true
		}
	}
	return "", false
}

func findValue(table []namedValue, t *amdgpu.Target, matches func(name string) bool) (int64, bool) {
	for _, row := range table {
		if row.isas.has(t) && matches(row.name) {
			return row.value, true
		}
	}
	return 0, false
}
