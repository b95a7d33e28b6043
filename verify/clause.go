package verify

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A clauseKind is a group of instructions that may share a clause.
type clauseKind string

const (
	outsideClauses clauseKind = ""
	anyClause      clauseKind = "any"
)

func clauseKindOf(d *amdgpu.Desc) clauseKind {
	switch {
	case d.IsFLAT() && !d.IsSegmentSpecificFLAT():
		return "flat"
	case d.IsVMEM():
		return "vector memory"
	case d.IsSMEM():
		return "scalar memory"
	case d.IsDS():
		return "LDS"
	case d.IsVALU():
		return "vector ALU"
	case d.Base() == op.S_NOP, d.Base() == op.S_DELAY_ALU, d.Base() == op.S_WAITCNT_DEPCTR, d.Base() == op.S_SET_VGPR_MSB:
		return anyClause
	}
	return outsideClauses
}

func (c *checker) checkClauses() {
	if !c.t.Supports(op.S_CLAUSE) || !c.code.Census().Has(op.S_CLAUSE) {
		return
	}
	for _, b := range c.f.Blocks {
		for i := range b.Insts {
			if b.Insts[i].Op == op.S_CLAUSE {
				c.visit(&b.Insts[i])
				c.checkClause(b.Insts[i+1:])
			}
		}
	}
}

// takesPlaceInClause also counts the pseudo-instructions that get their opcode only when they are emitted, such as
// the loads and stores of half a register.
func (c *checker) takesPlaceInClause(d *amdgpu.Desc) bool {
	return c.t.Encodes(d.Code()) || c.t.Supports(d.Code()) && !d.IsMeta() && !d.IsSpill() && clauseKindOf(d) != outsideClauses
}

// checkClause warns, since the assembler accepts any clause and the hardware ends one that it cannot continue.
func (c *checker) checkClause(following []amdgpu.Inst) {
	const lengthField = 0x3f
	length, limit := int(c.in.Arg(arg.SImm16).Imm()&lengthField)+1, 63
	if c.t.Has(feature.MaxHardClauseLength32) && !c.t.Has(feature.GFX1250Insts) { // there LLVM 23 fills all 63
		limit = 32
	}
	if length > limit {
		c.errorf(&clauseRule, "a clause holds at most %d instructions on %s, not %d", limit, c.t.Processor(), length).
			as(diag.SeverityWarning).cure("split the clause")
		return
	}
	kind, members := anyClause, 0
	for i := 0; i < len(following) && members < length; i++ {
		member := &following[i]
		if !c.takesPlaceInClause(member.Desc()) {
			continue
		}
		next := clauseKindOf(member.Desc())
		if next == outsideClauses || kind != anyClause && next != anyClause && next != kind {
			c.errorf(&clauseRule, "the clause is to hold %d instructions of one kind, but ends after %d", length, members).
				as(diag.SeverityWarning).see(member.Label(amdgpu.NoReg, "this cannot be part of it")).cure("shorten or remove the clause")
			return
		}
		if members++; next != anyClause {
			kind = next
		}
	}
}
