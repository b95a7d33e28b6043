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
	// HasIndexing says that some instruction reaches registers through an index.
	HasIndexing bool
	// Implicit has the registers that the opcodes touch without naming them.
	Implicit RegMask
	// SGPRs, VGPRs and AGPRs are one more than the highest register of each kind that an operand names.
	SGPRs, VGPRs, AGPRs int
	// Specials are the operands that name a special register, each once. Of their flags, they keep only Def.
	Specials []amdgpu.Operand
}

// Census returns the census of the function, which it takes only once.
func (p *Prepared) Census() *Census {
	if !p.hasCensus {
		p.takeCensus()
	}
	return &p.census
}

// Has reports whether the function has any of the opcodes.
func (c *Census) Has(codes ...op.Code) bool {
	return slices.ContainsFunc(codes, func(code op.Code) bool { return slices.Contains(c.Opcodes, code) })
}

// takeCensus also takes the footprints, since both need every operand.
func (p *Prepared) takeCensus() {
	const typicalOpcodes = 64
	f, c := p.Function, &p.census
	p.hasCensus, *c = true, Census{Opcodes: slices.Grow(c.Opcodes[:0], typicalOpcodes), Specials: c.Specials[:0]}
	p.footprints, p.starts = zeroed(p.footprints, f.NumInsts()), zeroed(p.starts, len(f.Blocks)+1)
	p.outlines.renew(f.Target)
	var ends regEnds
	for block, b := range f.Blocks {
		p.starts[block+1] = p.starts[block] + len(b.Insts)
		p.takeFootprints(p.footprints[p.starts[block]:], b.Insts, &ends)
	}
	c.SGPRs = ends.count(amdgpu.SGPR(0, 1), amdgpu.TTMP(0, 1))
	c.AGPRs = ends.count(amdgpu.AGPR(0, 1), amdgpu.VGPR(0, 1))
	c.VGPRs = ends.count(amdgpu.VGPR(0, 1), amdgpu.VGPR(1023, 1))
}

func (p *Prepared) takeFootprints(footprints []Footprint, insts []amdgpu.Inst, ends *regEnds) {
	c := &p.census
	footprints = footprints[:len(insts)]
	for i := range insts {
		in, fp := &insts[i], &footprints[i]
		o := &p.outlines.recent[uint8(in.Op)]
		if o.code != in.Op || o.census != p.outlines.census {
			p.countOpcode(o, in.Op)
		}
		if fp.addNamed(in.Args, int(o.numResults), ends); fp.Touched.words[specialWord] != 0 {
			c.addSpecials(in.Args)
		}
		if fp.addImplicit(o); in.Flags != 0 || in.Extra != nil || len(in.Args) != o.numOperands {
			c.addUnusual(in, fp)
		}
	}
}

// countOpcode takes note of an opcode that is new, or whose outline has made way for another.
func (p *Prepared) countOpcode(o *outline, code op.Code) {
	c := &p.census
	if o.census != p.outlines.census || !slices.Contains(c.Opcodes, code) {
		c.Opcodes = append(c.Opcodes, code)
	}
	if o.code != code || o.census == 0 {
		*o = outlineOf(code, p.Function.Target)
	}
	o.census = p.outlines.census
	c.Implicit.words[specialWord] |= o.touched
}

// addUnusual is for an instruction that has more than its opcode's operands, or whose opcode is opaque.
func (c *Census) addUnusual(in *amdgpu.Inst, fp *Footprint) {
	hasIndexing := len(in.Reach()) > 0 || len(in.Args) > 0 && in.Args[len(in.Args)-1].Is(amdgpu.Indexed)
	if hasIndexing || in.Is(amdgpu.Unresolved) || isOpaque(in.Desc()) {
		fp.reachAll()
	}
	c.Flags |= in.Flags
	c.HasIndexing = c.HasIndexing || hasIndexing
}

// zeroed returns a slice of zero values, in the storage of an old one if that has room.
func zeroed[T any](old []T, length int) []T {
	if length > cap(old) {
		return make([]T, length, max(length, 2*cap(old)))
	}
	clear(old[:length])
	return old[:length]
}

func (c *Census) addSpecials(operands []amdgpu.Operand) {
	for _, o := range operands {
		if o = o.Value().With(o.Flags & amdgpu.Def); o.Reg().IsSpecial() && !slices.Contains(c.Specials, o) {
			c.Specials = append(c.Specials, o)
		}
	}
}
