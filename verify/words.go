package verify

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

// place names an operand of the current instruction.
func (c *checker) place(i int) string {
	if specs := c.d.Operands(); i < len(specs) && specs[i].Name != arg.None {
		return specs[i].Name.String()
	}
	return fmt.Sprint("operand ", i+1)
}

// accepted says what may stand in a place: "a VGPR, an SGPR or an inline constant".
func (c *checker) accepted(spec *amdgpu.OperandSpec) string {
	kinds := bankNames(c.t.OperandBanks(c.d, spec))
	switch c.f.OperandConstants(c.d, spec) {
	case amdgpu.InlineConstants:
		kinds = append(kinds, "an inline constant")
	case amdgpu.LiteralConstants, amdgpu.LiteralOnlyConstants:
		kinds = append(kinds, "a constant")
	}
	if len(kinds) == 0 {
		return "a number"
	}
	return join(kinds, "or")
}

func bankNames(banks amdgpu.Bank) []string {
	return lo.Compact([]string{
		lo.Ternary(banks&amdgpu.VGPRBank != 0, "a VGPR", ""),
		lo.Ternary(banks&amdgpu.AGPRBank != 0, "an AGPR", ""),
		lo.Ternary(banks&amdgpu.ScalarBank != 0, "an SGPR", ""),
	})
}

// spell gives an operand with, for a virtual register, its class.
func (c *checker) spell(o amdgpu.Operand) string {
	switch {
	case o.Reg().IsVirtual():
		return fmt.Sprintf("%s (%s)", o, c.f.Class(o.Reg()))
	case o.Kind == amdgpu.KindSymbol:
		return c.f.Symbol(o).Name
	}
	return o.String()
}

func (c *checker) spellAll(operands []amdgpu.Operand) string {
	return join(lo.Map(operands, func(o amdgpu.Operand, _ int) string { return c.spell(o) }), "and")
}

func join(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
