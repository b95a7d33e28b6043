package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A Census says what a function's instructions have between them, so that a pass can skip the rules that cannot apply.
type Census struct {
	Opcodes []op.Code // each once
	Flags   amdgpu.InstFlags
	// SGPRs, VGPRs and AGPRs are one more than the highest register of each kind that an operand names.
	SGPRs, VGPRs, AGPRs int
	// Specials are the operands that name a special register, each once. Of their flags, they keep only Def.
	Specials []amdgpu.Operand
}

// Census returns the census of the function, which it takes only once.
func (p *Prepared) Census() *Census {
	if p.census == nil {
		p.census = takeCensus(p.Function)
	}
	return p.census
}

// Has reports whether the function has any of the opcodes.
func (c *Census) Has(codes ...op.Code) bool {
	return slices.ContainsFunc(codes, func(code op.Code) bool { return slices.Contains(c.Opcodes, code) })
}

// unitsInGroup is such that no group has registers of two kinds.
const unitsInGroup = 32

// regEnds holds the highest end of the registers that start in each group of units.
type regEnds [1 << 8]uint32

// note reports whether any of the operands is a special register.
func (e *regEnds) note(operands []amdgpu.Operand) (hasSpecial bool) {
	for i := range operands {
		if r := operands[i].Reg(); r.IsSpecial() {
			hasSpecial = true
		} else if first, end := r.Units(); uint32(end) > e[uint8(uint(first)/unitsInGroup)] {
			e[uint8(uint(first)/unitsInGroup)] = uint32(end)
		}
	}
	return hasSpecial
}

func takeCensus(f *amdgpu.Function) *Census {
	const typicalOpcodes = 64
	c := &Census{Opcodes: make([]op.Code, 0, typicalOpcodes)}
	var seen [1 << 16 / 64]uint64
	var ends regEnds
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if c.Flags |= in.Flags; seen[in.Op/64]>>(in.Op%64)&1 == 0 {
				seen[in.Op/64] |= 1 << (in.Op % 64)
				c.Opcodes = append(c.Opcodes, in.Op)
			}
			if ends.note(in.Args) {
				c.addSpecials(in.Args)
			}
		}
	}
	countFrom := func(start, next amdgpu.Reg) int {
		first, _ := start.Units()
		end, _ := next.Units()
		return max(int(slices.Max(ends[first/unitsInGroup:(end-1)/unitsInGroup+1]))-first+1, 0) / 2
	}
	c.SGPRs = countFrom(amdgpu.SGPR(0, 1), amdgpu.TTMP(0, 1))
	c.AGPRs = countFrom(amdgpu.AGPR(0, 1), amdgpu.VGPR(0, 1))
	c.VGPRs = countFrom(amdgpu.VGPR(0, 1), amdgpu.VGPR(1023, 1))
	return c
}

func (c *Census) addSpecials(operands []amdgpu.Operand) {
	for _, o := range operands {
		if o = o.Value().With(o.Flags & amdgpu.Def); o.Reg().IsSpecial() && !slices.Contains(c.Specials, o) {
			c.Specials = append(c.Specials, o)
		}
	}
}
