package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// A word is a part of a printed instruction in which every modifier is on, with what the probe learnt of it.
type word struct {
	Text                 string // empty for a register
	AfterComma, Optional bool
	Operands             []int
	Large                string // the word when its operand is 100
	Modifiers            int
	Elements             []struct{ Index, Operand, Bit int }
}

const negAndAbs = 3

// templateItems returns the rows that say how o is written, given the words of the real opcode that encodes it.
func templateItems(template []word, encoded, o *opcode, words *pool) string {
	position := func(i int) int {
		if !sameOperands(encoded, o) {
			i = o.index(encoded.Operands[i].name)
		}
		return lo.Ternary(i < 0, -1, o.position(i))
	}
	var rows []string
	for _, w := range template {
		style, keyword := w.style(encoded)
		operand, count, elements := -1, len(w.Operands), make([]string, 4)
		if count > 0 {
			operand = position(slices.Min(w.Operands))
		}
		if operand < 0 && count > 0 && style != "array" {
			continue // the compiler's DPP opcodes have no fi
		}
		if o.Name == "V_PK_FMAC_F16_sdwa" && w.Modifiers != 0 {
			w.Modifiers = negAndAbs // LLVM encodes these, but prints the operand as an integer
		}
		if style == "array" {
			count = strings.Count(w.Text, ",") + 1
			for _, e := range w.Elements {
				elements[e.Index] = fmt.Sprintf("%d: {%d, %d}", e.Index, position(e.Operand), e.Bit)
			}
		}
		rows = append(rows, fmt.Sprintf("{%sStyle, %d, %d, %d, %t, %t, %d, [4]element{%s}} // %s", style,
			words.add(strconv.Quote(keyword)), operand, count, w.AfterComma, w.Optional, w.Modifiers,
			strings.Join(lo.Compact(elements), ", "), w.comment(encoded, keyword)))
	}
	return strings.Join(rows, "\n")
}

func (w *word) comment(encoded *opcode, keyword string) string {
	if keyword != "" || len(w.Operands) == 0 {
		return keyword
	}
	return encoded.Operands[w.Operands[0]].name
}

// Styles that an operand's name decides, with the keyword under which the reader files them.
var stylesByOperand = map[string][2]string{
	"cpol": {"cachePolicy", "cpol"}, "omod": {"outputModifier", "omod"}, "dpp_ctrl": {"dppControl", "dpp_ctrl"},
	"dpp8": {"dpp8", "dpp8"}, "format": {"bufferFormat", "format"}, "tgt": {"exportTarget"}, "attr": {"attribute"},
}

// Styles of unnamed operands, by how the value 1 is printed.
var stylesByText = []struct {
	style string
	text  *regexp.Regexp
}{
	{"hardwareRegister", regexp.MustCompile(`^hwreg`)},
	{"message", regexp.MustCompile(`^sendmsg`)},
	{"waitcnt", regexp.MustCompile(`^vmcnt`)},
	{"depctr", regexp.MustCompile(`^depctr`)},
	{"delay", regexp.MustCompile(`^instid`)},
	{"indexMode", regexp.MustCompile(`^gpr_idx`)},
	{"parameter", regexp.MustCompile(`^p\d`)},
	{"hex", regexp.MustCompile(`^0x1$`)},
}

// style names the constant of package syntax that reads and prints the word.
func (w *word) style(encoded *opcode) (style, keyword string) {
	key, value, hasValue := strings.Cut(w.Text, ":")
	switch {
	case strings.HasPrefix(value, "[") && len(w.Elements) > 0:
		return "array", key
	case strings.HasPrefix(value, "[") && key == "neg":
		return "namedArray", key
	case len(w.Operands) == 0 && fixedOperand.MatchString(w.Text):
		return "fixed", strings.TrimSuffix(w.Text, "|") // LLVM prints "|v1, vcc|" for "|v1|, vcc"
	case len(w.Operands) == 0:
		return "requiredFlag", w.Text
	case w.Text == "" && len(w.Operands) > 1:
		return "list", ""
	case w.Text == "":
		return lo.Ternary(encoded.index("tgt") >= 0, "exportSource", "value"), ""
	}
	operand := encoded.Operands[w.Operands[0]]
	if named, ok := stylesByOperand[operand.name]; ok {
		return named[0], named[1]
	}
	switch {
	case hasValue && strings.HasPrefix(value, "swizzle"):
		return "swizzle", key
	case hasValue && value == "0x1":
		return "namedHex", key
	case hasValue && value == "1":
		return lo.Ternary(strings.HasSuffix(w.Large, "0x64"), "namedBits", "namedDecimal"), key
	case hasValue:
		return "namedChoice", key
	}
	for _, candidate := range stylesByText {
		if candidate.text.MatchString(w.Text) {
			return candidate.style, ""
		}
	}
	switch _, isConstant := valueTypes[operand.Type]; {
	case w.Text != "1":
		return "flag", w.Text
	case isConstant:
		return "value", ""
	}
	return lo.Ternary(w.Large == "100", "decimal", "small"), ""
}

var fixedOperand = regexp.MustCompile(`^(vcc|m0|off$|::|v_dual_)`)
