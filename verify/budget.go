package verify

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// A budget is how many registers of one kind a kernel declares, with the uses that exceed it.
type budget struct {
	kind     string
	declared int
	needed   int
	first    *amdgpu.Inst // the first instruction that exceeds it
	firstReg amdgpu.Operand
}

// checkBudget reports each count of the kernel's descriptor that is too low once, at the first register past it.
func (c *checker) checkBudget() {
	descriptor := c.f.Descriptor
	if descriptor == nil {
		return
	}
	vgprs, agprs := budget{kind: "VGPR", declared: descriptor.VGPRs}, budget{kind: "AGPR", declared: descriptor.AGPRs}
	sgprs := budget{kind: "SGPR", declared: descriptor.SGPRs}
	for _, b := range c.f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			for _, o := range in.Args {
				switch r := o.Reg(); {
				case r.Bank() == amdgpu.VGPRBank:
					vgprs.spend(c.t, in, o)
				case r.Bank() == amdgpu.AGPRBank:
					agprs.spend(c.t, in, o)
				case r.IsSGPR():
					sgprs.spend(c.t, in, o)
				}
			}
		}
	}
	c.reportBudget(&vgprs, c.vgprCure(vgprs.needed))
	c.reportBudget(&agprs, declaration{".amdhsa_next_free_vgpr", descriptor.AccumOffset + agprs.needed})
	c.reportBudget(&sgprs, declaration{".amdhsa_next_free_sgpr", sgprs.needed})
}

func (b *budget) spend(t *amdgpu.Target, in *amdgpu.Inst, o amdgpu.Operand) {
	if end := o.Reg().Number() + o.Reg().Dwords(); end > b.declared && t.HasReg(o.Reg()) {
		b.needed = max(b.needed, end)
		if b.first == nil {
			b.first, b.firstReg = in, o
		}
	}
}

// A declaration is a directive with the least value that would do.
type declaration struct {
	directive string
	value     int
}

func (c *checker) vgprCure(needed int) declaration {
	const accumGranule = 4
	if offset := c.f.Descriptor.AccumOffset; offset != 0 && needed > offset {
		return declaration{".amdhsa_accum_offset (and .amdhsa_next_free_vgpr with it)", (needed + accumGranule - 1) / accumGranule * accumGranule}
	}
	return declaration{".amdhsa_next_free_vgpr", needed}
}

func (c *checker) reportBudget(b *budget, cure declaration) {
	if b.first == nil {
		return
	}
	c.visit(b.first)
	r := c.errorf(&budgetRule, "%s is past the %s that the kernel's descriptor declares; the code needs %d",
		b.firstReg, count(b.declared, b.kind), b.needed).on(b.firstReg)
	if pos := c.f.Descriptor.Pos; pos != 0 {
		r.see(diag.Label{Pos: pos, Text: "declared here"})
	}
	if b.kind == "SGPR" && isRDNA(c.t) {
		r.as(diag.SeverityWarning) // every wave gets all SGPRs
	}
	r.cure("raise %s to at least %d", cure.directive, cure.value)
}
