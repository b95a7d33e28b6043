package verify

import (
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// checkGeneric checks COPY and its kin, whose descriptors say nothing of their operands.
func (c *checker) checkGeneric() {
	switch c.in.Op {
	case op.COPY:
		c.checkCopy()
	case op.COPY_LANEMASK:
		c.checkMaskedCopy()
	case op.PHI:
		if c.checkPairs(amdgpu.KindBlock, "block") {
			c.checkStaysVector()
		}
	case op.REG_SEQUENCE:
		if c.checkPairs(amdgpu.KindSubReg, "sub-register index") && c.checkSequence() {
			c.checkStaysVector()
		}
	case op.INSERT_SUBREG:
		if c.checkPart(c.in.Args[2], c.in.Args[3]) {
			c.checkStaysVector()
		}
	}
}

func (c *checker) checkCopy() {
	result, source := c.in.Args[0], c.in.Args[1]
	if !result.IsReg() || !source.IsReg() {
		c.errorf(&operandKindRule, "COPY moves a register to a register, not %s to %s", source, result).cure("use a move instruction")
		return
	}
	c.checkStaysVector()
	// Halves, lane masks and conditions change their width as they are copied.
	to, from := c.f.Bits(result), c.f.Bits(source)
	if to != from && min(to, from) >= 32 && result.Reg() != amdgpu.SCC && source.Reg() != amdgpu.SCC {
		c.errorf(&widthRule, "COPY from %s of %d bits to %s of %d", c.spell(source), from, c.spell(result), to).
			as(diag.SeverityWarning).on(source).cure("copy a sub-register, or build the result with REG_SEQUENCE")
	}
}

// checkMaskedCopy wants a mask that selects some parts of the source, but not all. It has a bit for each 16 bits.
func (c *checker) checkMaskedCopy() {
	source := c.in.Args[1]
	digits := strings.Trim(strings.TrimPrefix(c.f.Symbol(c.in.Args[2]).Name, "lanemask"), "( )")
	mask, err := strconv.ParseUint(digits, 0, 64)
	switch whole := uint64(1)<<(c.f.Bits(source)/16) - 1; {
	case err != nil || !source.IsReg():
		c.errorf(&operandKindRule, "COPY_LANEMASK takes a register and a lanemask()").cure("write the mask as lanemask(0x3) or the like")
	case source.Sub != amdgpu.Whole:
		c.errorf(&subRegisterRule, "the mask already selects parts of %s, so it takes no index", source.Reg()).on(source).cure("remove the index")
	case mask == 0 || mask >= whole:
		c.errorf(&subRegisterRule, "the mask %#x must select some, but not all, of the parts %#x of %s", mask, whole, c.spell(source)).
			on(source).cure("narrow the mask, or use COPY")
	}
}

// checkStaysVector reports a vector source of a scalar result.
func (c *checker) checkStaysVector() {
	const laneMaskBits = 1 // of vreg_1, which becomes a scalar register
	result := c.in.Args[0]
	if c.f.Banks(result) != amdgpu.ScalarBank {
		return
	}
	for _, o := range c.in.Args[1:] {
		if c.f.Banks(o)&amdgpu.VectorBanks != 0 && c.f.Bits(o) != laneMaskBits && !o.Is(amdgpu.Implicit) {
			c.errorf(&vectorToScalarRule, "%s holds a value for each lane, and %s cannot copy it to the scalar %s",
				c.spell(o), c.in.Op, c.spell(result)).on(o).
				cure("run `siren legalize`, which moves the users to the vector ALU, or reads one lane where all agree")
			return
		}
	}
}

// checkPairs wants the operands after the result to be pairs of a register and something of the given kind.
func (c *checker) checkPairs(kind amdgpu.OperandKind, noun string) bool {
	rest := explicitArgs(c.in)[1:]
	for len(rest) >= 2 && rest[0].IsReg() && rest[1].Kind == kind {
		rest = rest[2:]
	}
	if len(rest) != 0 {
		c.errorf(&operandKindRule, "%s takes pairs of a register and a %s, but the pair at %s is not one", c.in.Op, noun, rest[0]).
			on(rest[0]).cure("follow each register with its %s", noun)
	}
	return len(rest) == 0
}

func (c *checker) checkSequence() bool {
	args := explicitArgs(c.in)
	var filled uint64 // a bit for each 16 bits of the result
	for i := 1; i < len(args); i += 2 {
		if !c.checkPart(args[i], args[i+1]) {
			return false
		}
		part := args[i+1].Sub
		halves := (uint64(1)<<(part.Bits()/16) - 1) << (part.BitOffset() / 16)
		if filled&halves != 0 {
			c.errorf(&subRegisterRule, "%s overlaps an earlier part of the sequence", part).on(args[i]).cure("fill each part once")
			return false
		}
		filled |= halves
	}
	return true
}

// checkPart checks that a value can fill the part of the result that an index selects.
func (c *checker) checkPart(value, index amdgpu.Operand) bool {
	result, part := c.in.Args[0], index.Sub
	switch bits := c.f.Bits(value); {
	case index.Kind != amdgpu.KindSubReg || !value.IsReg():
		c.errorf(&operandKindRule, "%s takes a register and a sub-register index, not %s and %s", c.in.Op, value, index).
			cure("write the index as %%subreg.sub0 or the like")
	case c.lacksPart(result, part):
		c.reportMissingPart(result, part)
	case bits != part.Bits() && min(bits, part.Bits()) >= 32:
		c.errorf(&subRegisterRule, "%s has %d bits, but %s has %d", part, part.Bits(), c.spell(value), bits).on(value).
			cure("use an index of the value's width")
	default:
		return true
	}
	return false
}

func (c *checker) lacksPart(o amdgpu.Operand, part amdgpu.SubReg) bool {
	bits := c.f.Bits(o.Reg().Operand())
	return bits != 0 && part.BitOffset()+part.Bits() > bits
}

func (c *checker) reportMissingPart(o amdgpu.Operand, part amdgpu.SubReg) {
	c.errorf(&subRegisterRule, "%s has no part %s", c.spell(o.Reg().Operand()), part).on(o).
		cure("use an index within the register, or a wider class")
}
