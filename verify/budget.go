package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
)

// A budget is how many registers of one kind a kernel declares, and how many its code needs.
type budget struct {
	kind             string
	declared, needed int
	first            *amdgpu.Inst // the first instruction that exceeds it
	firstReg         amdgpu.Operand
}

func (b *budget) spend(t *amdgpu.Target, in *amdgpu.Inst, o amdgpu.Operand) {
	if end := o.Reg().Number() + o.Reg().Dwords(); end > b.needed && t.HasReg(o.Reg()) {
		b.needed = end
		if b.first == nil && end > b.declared {
			b.first, b.firstReg = in, o
		}
	}
}

// checkBudget reports each count of the kernel's descriptor that is too low once, at the first register past it.
func (c *checker) checkBudget() {
	descriptor := c.f.Descriptor
	if descriptor == nil || c.isPlainlyWithinBudget() {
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
	if vgprs.first != nil {
		c.reportVGPRs(&vgprs, agprs.needed)
	}
	if agprs.first != nil {
		c.reportExcess(&agprs).cure("raise .amdhsa_next_free_vgpr to at least %d", descriptor.AccumOffset+agprs.needed)
	}
	// RDNA gives every wave all SGPRs, so kernels for it often leave the count at 0.
	if sgprs.first != nil && (!isRDNA(c.t) || sgprs.declared > 0) {
		c.reportExcess(&sgprs).onlyWarnIf(isRDNA(c.t)).cure("raise .amdhsa_next_free_sgpr to at least %d", sgprs.needed)
	} else {
		c.checkSpecialSGPRs(sgprs.needed)
	}
}

// isPlainlyWithinBudget spares nearly every kernel the search for a register that is past its counts.
func (c *checker) isPlainlyWithinBudget() bool {
	d, census := c.f.Descriptor, c.code.Census()
	reserved := c.t.ReservedSGPRs(amdgpu.VCC)
	for _, o := range census.Specials {
		reserved = max(reserved, c.t.ReservedSGPRs(o.Reg()))
	}
	return census.VGPRs <= d.VGPRs && census.AGPRs <= d.AGPRs && census.SGPRs <= d.SGPRs &&
		census.SGPRs+reserved <= d.SGPRs+d.ReservedSGPRs && !c.t.Has(feature.SGPRInitBug)
}

// checkSpecialSGPRs reports the first SGPR that is declared, but lies where the kernel's special registers do.
func (c *checker) checkSpecialSGPRs(needed int) {
	room, special := c.f.SGPRRoom()
	if special == amdgpu.NoReg || needed <= room {
		return
	}
	reserved := c.t.ReservedSGPRs(special)
	cure := fmt.Sprintf("allocate at least %d SGPRs", needed+reserved)
	if !c.f.Descriptor.Rounded {
		cure = "set .amdhsa_reserve_" + strings.TrimSuffix(strings.TrimSuffix(special.String(), "_lo"), "_hi") + " to 1"
	}
	for _, b := range c.f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				if r := o.Reg(); r.IsSGPR() && r.Number()+r.Dwords() > room && c.t.HasReg(r) {
					c.visit(&b.Insts[i])
					c.pointAtDescriptor(c.errorf(&budgetRule, "%s is among the last %d of the kernel's %d SGPRs, which it gives up by using %s",
						o, reserved, room+reserved, special).on(o)).cure("%s", cure)
					return
				}
			}
		}
	}
}

func (c *checker) reportVGPRs(vgprs *budget, agprsNeeded int) {
	const accumGranule = 4
	descriptor := c.f.Descriptor
	if descriptor.AccumOffset == 0 || vgprs.needed <= descriptor.AccumOffset {
		c.reportExcess(vgprs).cure("raise .amdhsa_next_free_vgpr to at least %d", vgprs.needed)
		return
	}
	// The two kinds share a file, so these VGPRs are the AGPRs by another name. Shipped kernels rely on that.
	isHarmless := vgprs.needed <= descriptor.VGPRs+descriptor.AGPRs && !c.usesRegisterByBothNames()
	offset := (vgprs.needed + accumGranule - 1) / accumGranule * accumGranule
	r := c.reportExcess(vgprs).onlyWarnIf(isHarmless)
	r.Message += fmt.Sprintf(", and the AGPRs start at v%d", descriptor.AccumOffset)
	r.cure("raise .amdhsa_accum_offset to %d, and have .amdhsa_next_free_vgpr at least %d", offset, offset+agprsNeeded)
}

func (c *checker) usesRegisterByBothNames() bool {
	var named [2 * 256]amdgpu.Bank // by place in the shared file
	for _, b := range c.f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				r := o.Reg()
				first := r.Number() + lo.Ternary(r.Bank() == amdgpu.AGPRBank, c.f.Descriptor.AccumOffset, 0)
				for place := max(first, 0); place < min(first+r.Dwords(), len(named)); place++ {
					named[place] |= r.Bank() & amdgpu.VectorBanks
				}
			}
		}
	}
	return slices.Contains(named[:], amdgpu.VectorBanks)
}

func (c *checker) reportExcess(b *budget) report {
	c.visit(b.first)
	return c.pointAtDescriptor(c.errorf(&budgetRule, "%s is past the %s that the kernel's descriptor declares; the code needs %d",
		b.firstReg, diag.Counted(b.declared, b.kind), b.needed).on(b.firstReg))
}

func (c *checker) pointAtDescriptor(r report) report {
	if pos := c.f.Descriptor.Pos; pos != 0 {
		r.see(diag.Label{Pos: pos, Text: "declared here"})
	}
	return r
}
