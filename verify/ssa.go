package verify

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A point is the place of an instruction in the layout.
type point struct{ block, index int }

// A definition is where a virtual register is written.
type definition struct {
	in *amdgpu.Inst // nil if nowhere
	point
	isReported bool // so that one fault gives one finding, however often the register is read
}

func (c *checker) checkSSA(g *flow.Graph) {
	definitions, dominators := c.collectDefinitions(), g.Dominators()
	for block, b := range c.f.Blocks {
		for index := range b.Insts {
			c.visit(&b.Insts[index])
			for i, o := range c.in.Args {
				if !o.Reg().IsVirtual() || o.Is(amdgpu.Def|amdgpu.Undef|amdgpu.DebugUse) || o.Reg().Number() >= len(definitions) {
					continue
				}
				if use := c.usePoint(g, point{block, index}, i); use.block >= 0 {
					c.checkUse(o, use, &definitions[o.Reg().Number()], dominators)
				}
			}
		}
	}
}

func (c *checker) collectDefinitions() []definition {
	definitions := make([]definition, c.f.NumVirtuals())
	for block, b := range c.f.Blocks {
		for index := range b.Insts {
			if c.visit(&b.Insts[index]); c.in.Op == op.BUNDLE {
				continue // its operands repeat those of its members
			}
			for _, o := range c.in.Args {
				if o.Reg().IsVirtual() && o.Is(amdgpu.Def) && o.Reg().Number() < len(definitions) {
					c.define(o, point{block, index}, &definitions[o.Reg().Number()])
				}
			}
		}
	}
	return definitions
}

func (c *checker) define(o amdgpu.Operand, at point, d *definition) {
	switch {
	case d.in != nil:
		d.isReported = true
		c.errorf(&ssaRule, "%s is written a second time", o.Reg()).on(o).see(d.in.Label(o.Reg(), "first written here")).
			cure("write a new register, and join the two with a PHI where paths meet")
	case o.Sub != amdgpu.Whole:
		*d = definition{c.in, at, true}
		c.errorf(&ssaRule, "%s writes part of a register", o).on(o).cure("write a register of its own, and join the parts with REG_SEQUENCE")
	default:
		*d = definition{in: c.in, point: at}
	}
}

// usePoint returns where operand i is read: for a PHI, at the end of the block that it comes from.
func (c *checker) usePoint(g *flow.Graph, at point, i int) point {
	if args := c.in.Args; c.in.Op == op.PHI && i+1 < len(args) && args[i+1].Kind == amdgpu.KindBlock {
		return point{g.Position(args[i+1].Block()), math.MaxInt}
	}
	return at
}

func (c *checker) checkUse(o amdgpu.Operand, use point, d *definition, dominators *flow.Dominators) {
	switch {
	case d.isReported, c.d.IsMeta() && c.in.Op != op.KILL, c.in.Op == op.BUNDLE:
		return
	case d.in == nil:
		c.errorf(&ssaRule, "%s is read but never written", o.Reg()).on(o).cure("write it first, or mark the read as undef")
	case d.block == use.block && d.index >= use.index, !dominators.Dominates(d.block, use.block):
		c.errorf(&ssaRule, "%s can be read here without having been written", o.Reg()).on(o).see(d.in.Label(o.Reg(), "written here")).
			cure("write it on every path to this read, or join its values with a PHI")
	default:
		return
	}
	d.isReported = true
}
