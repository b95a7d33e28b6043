package verify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// checkStructure applies the rules of a compiler's IR: the order within blocks, the edges between them, and SSA form.
func (c *checker) checkStructure() {
	if !c.f.IsMIR && c.f.NumVirtuals() == 0 && c.branchesToOwnBlocks() {
		return
	}
	g := c.code.Graph
	seen := make([]*amdgpu.Inst, len(c.f.Blocks))
	for position, b := range c.f.Blocks {
		c.checkOrder(b)
		for i := range b.Insts {
			c.visit(&b.Insts[i])
			c.checkVirtuals()
			c.checkBranch(g, b)
			if c.in.Op == op.PHI {
				c.checkIncoming(g, position, seen)
			}
		}
	}
	if c.f.IsSSA {
		c.checkSSA(g)
	}
}

// branchesToOwnBlocks is a quick test that spares machine code, whose reader has made its blocks, the other rules.
func (c *checker) branchesToOwnBlocks() bool {
	present := make([]bool, c.f.NumBlockIDs()+1)
	slot := func(id amdgpu.BlockID) uint { return min(uint(id), uint(c.f.NumBlockIDs())) }
	for _, b := range c.f.Blocks {
		present[slot(b.ID)] = true
	}
	for _, b := range c.f.Blocks {
		for i := len(b.Insts) - 1; i >= 0 && b.Insts[i].Desc().IsTerminator(); i-- {
			if target, branches := b.Insts[i].BranchTarget(); branches && !present[slot(target)] {
				return false
			}
		}
	}
	return true
}

func (c *checker) checkOrder(b *amdgpu.Block) {
	var body, terminator *amdgpu.Inst // the first of each
	for i := range b.Insts {
		c.visit(&b.Insts[i])
		switch {
		case c.in.Op == op.PHI && body != nil:
			c.errorf(&blockRule, "a PHI must come before the other instructions of its block").
				see(body.Label(amdgpu.NoReg, "the first of those")).cure("move it to the start of the block")
		case c.in.Op == op.PHI, c.in.Is(amdgpu.Bundled), c.d.IsMeta():
			continue
		case c.d.IsTerminator() && terminator == nil:
			terminator = c.in
		case !c.d.IsTerminator() && terminator != nil && c.f.IsMIR:
			c.errorf(&blockRule, "only terminators may follow a block's first terminator").
				see(terminator.Label(amdgpu.NoReg, "the first terminator")).cure("move it above, or start a new block")
			return
		}
		if body == nil {
			body = c.in
		}
	}
}

func (c *checker) checkVirtuals() {
	for _, o := range c.in.Args {
		if o.Reg().IsVirtual() && c.lacksPart(o, o.Sub) {
			c.reportMissingPart(o, o.Sub)
		}
		if o.Reg().IsVirtual() && o.Sub == amdgpu.Whole && o.Is(amdgpu.Def) && o.Is(amdgpu.Undef) && c.in.Op != op.BUNDLE {
			c.errorf(&subRegisterRule, "undef on a result says that its other parts are not read, but all of %s is written", o).on(o).
				cure("remove undef")
		}
	}
}

func (c *checker) checkBranch(g *flow.Graph, b *amdgpu.Block) {
	switch target, branches := c.in.BranchTarget(); {
	case !branches:
	case g.Position(target) < 0:
		c.errorf(&blockRule, "the function has no block %s", target.Operand()).cure("branch to a block of this function")
	case b.Succs != nil && !slices.Contains(b.Succs, target):
		c.errorf(&blockRule, "%s is not among the successors that this block lists", target.Operand()).cure("add it to the list")
	}
}

// checkIncoming wants a PHI to have a value for each predecessor, and for no other block.
// seen holds, for each block, the last PHI that had a value from it.
func (c *checker) checkIncoming(g *flow.Graph, block int, seen []*amdgpu.Inst) {
	for _, o := range c.in.Args {
		if o.Kind != amdgpu.KindBlock {
			continue
		}
		from := g.Position(o.Block())
		if from < 0 || !slices.ContainsFunc(g.Succs[from], func(e flow.Edge) bool { return e.To == block }) {
			c.errorf(&phiRule, "the PHI has a value from %s, which does not lead to its block", o).cure("name a predecessor, or remove the pair")
			return
		}
		seen[from] = c.in
	}
	for _, e := range g.Preds[block] {
		if seen[e.From] != c.in {
			seen[e.From] = c.in
			c.errorf(&phiRule, "the PHI has no value for its predecessor %s", c.f.Blocks[e.From].ID.Operand()).
				cure("add one, if only an IMPLICIT_DEF")
		}
	}
}
