package compile

import (
	"cmp"
	"errors"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/legalize/compile/internal/proof"
	"github.com/siren/siren/legalize/compile/internal/regalloc"
)

// A budget says which registers may be handed out.
type budget struct {
	vgprs, agprs, sgprs int
	shared              int // the size of the file that VGPRs and AGPRs share, while their limits together may exceed it
	isCallable          bool
	reserved            []amdgpu.Reg
}

func (b *budget) allows(r amdgpu.Reg) bool {
	// In LLVM's convention a caller relies on every other group of eight registers.
	const stripe, firstSavedVGPR, firstSavedAGPR, firstSavedSGPR, firstFreeSGPR = 8, 40, 32, 30, 4
	n := r.Number()
	switch {
	case slices.ContainsFunc(b.reserved, r.Overlaps):
		return false
	case r.Bank() == amdgpu.VGPRBank:
		return n < b.vgprs && (!b.isCallable || n < firstSavedVGPR || n/stripe%2 == 0)
	case r.Bank() == amdgpu.AGPRBank:
		return n < b.agprs && (!b.isCallable || n < firstSavedAGPR)
	case r.IsSGPR():
		return n < b.sgprs && (!b.isCallable || n >= firstFreeSGPR && n < firstSavedSGPR || n/stripe%2 == 1 && n/stripe > 4 && n/stripe < 12)
	}
	return true
}

// newBudget leaves room for the wanted occupancy, and for the largest workgroup that the kernel allows.
func (c *compiler) newBudget() (*budget, error) {
	const simds, mostOfAKind = 4, 256
	t, waves := c.t, c.opts.Occupancy
	if c.launch != nil {
		m, err := c.launch.Metadata()
		if err != nil {
			return nil, c.wrap(err)
		}
		if m != nil {
			waves = max(waves, (m.MaxWorkgroupSize+simds*t.WaveSize()-1)/(simds*t.WaveSize()))
		}
	}
	vgprs, sgprs := t.RegistersFor(waves)
	vgprs, sgprs = min(vgprs, cmp.Or(c.opts.VGPRs, vgprs)), sgprs-t.ReservedSGPRs(amdgpu.FlatScratch)
	if t.Generation() == 6 {
		sgprs = min(sgprs, t.NumSGPRs()-t.ReservedSGPRs(amdgpu.VCC))
	}
	b := &budget{vgprs: vgprs, agprs: vgprs, sgprs: min(sgprs, cmp.Or(c.opts.SGPRs, sgprs)), isCallable: c.f.Kind == amdgpu.Callable}
	if t.Has(feature.GFX90AInsts) && t.Has(feature.MAIInsts) {
		b.shared, b.vgprs = vgprs, min(vgprs, mostOfAKind)
		if !c.needsAGPRs() {
			b.agprs = (vgprs - b.vgprs) / accumGranule * accumGranule
		}
	}
	return b, nil
}

// divide reports whether an allocation overfills the file that VGPRs and AGPRs share. If so it gives each kind a part.
func (b *budget) divide(a *regalloc.Allocation) bool {
	vgprs := roundToAccum(a.VGPRs)
	if b.shared == 0 || a.AGPRs == 0 || vgprs+a.AGPRs <= b.shared {
		return false
	}
	b.vgprs = min(vgprs, max(b.shared-a.AGPRs, b.shared/2)) / accumGranule * accumGranule
	b.agprs, b.shared = b.shared-b.vgprs, 0
	return true
}

func roundToAccum(vgprs int) int {
	return (max(vgprs, 1) + accumGranule - 1) / accumGranule * accumGranule
}

// accumGranule is the step in which the start of the AGPRs moves, where they share a file with the VGPRs.
const accumGranule = 4

func (c *compiler) needsAGPRs() bool {
	return c.names(func(o amdgpu.Operand) bool { return c.f.Banks(o) == amdgpu.AGPRBank })
}

func (c *compiler) names(is func(amdgpu.Operand) bool) bool {
	return slices.ContainsFunc(c.f.Blocks, func(b *amdgpu.Block) bool {
		return slices.ContainsFunc(b.Insts, func(in amdgpu.Inst) bool { return slices.ContainsFunc(in.Args, is) })
	})
}

// allocate first tries without scratch memory and without a spare VGPR, since both cost registers.
func (c *compiler) allocate() error {
	b, err := c.newBudget()
	if err != nil {
		return err
	}
	opts := regalloc.Options{IsUsable: b.allows, Pinned: c.pinned}
	for hasScratch, needsScratch := false, len(c.f.Stack) > 0; ; {
		if needsScratch && !hasScratch {
			if err := c.openScratch(); err != nil {
				return err
			}
			hasScratch, b.reserved = true, []amdgpu.Reg{c.frame().Descriptor}
		}
		allocation, err := regalloc.Allocate(c.f, opts)
		if err != nil {
			return err
		}
		needsScratch = allocation.VectorSlots > 0 || len(allocation.Lanes) > 0 && b.isCallable
		if b.divide(allocation) || needsScratch && !hasScratch {
			continue
		}
		if err := proof.Check(c.f, allocation, b.allows); err != nil {
			return refuse(c.f.Pos, "siren made a wrong allocation for %s; please report it: %v", c.f.Name, err)
		}
		if err = c.spill(allocation); !errors.Is(err, build.ErrNoScratch) || opts.Spares > 0 {
			c.f = allocation.Function
			return c.wrap(err)
		}
		opts.Spares++ // a far slot is reached through a VGPR, and so is an AGPR on gfx908
	}
}

// countRegisters notes what the finished code needs, in the result and in a kernel's descriptor.
func (c *compiler) countRegisters() *amdgpu.KernelDescriptor {
	r, t := &c.result, c.t
	reserved := 0
	if t.XNACK() == amdgpu.On || t.XNACK() == amdgpu.Any {
		reserved = t.ReservedSGPRs(amdgpu.XNACKMask)
	}
	if t.Has(feature.ArchitectedFlatScratch) {
		reserved = t.ReservedSGPRs(amdgpu.FlatScratch)
	}
	count := func(reg amdgpu.Reg) {
		switch end := reg.Number() + reg.Dwords(); {
		case reg.Bank() == amdgpu.VGPRBank:
			r.VGPRs = max(r.VGPRs, end)
		case reg.Bank() == amdgpu.AGPRBank:
			r.AGPRs = max(r.AGPRs, end)
		case reg.IsSGPR():
			r.SGPRs = max(r.SGPRs, end)
		case t.HasReg(reg):
			reserved = max(reserved, t.ReservedSGPRs(reg))
		}
	}
	var regs []amdgpu.Reg
	for _, b := range c.f.Blocks {
		for i := range b.Insts {
			regs = b.Insts[i].AppendUses(b.Insts[i].AppendDefs(regs[:0], t), t)
			for _, reg := range regs {
				count(reg)
			}
		}
	}
	for _, input := range c.inputs() {
		count(input.Reg)
	}
	total, accumOffset := max(r.VGPRs, r.AGPRs, 1), roundToAccum(r.VGPRs)
	if t.Has(feature.GFX90AInsts) && r.AGPRs > 0 {
		total = accumOffset + r.AGPRs
	}
	r.Occupancy = t.Occupancy(total, r.SGPRs+reserved)
	d := t.NewKernelDescriptor(total, r.SGPRs, accumOffset)
	d.ReservedSGPRs = reserved
	return d
}

func (c *compiler) inputs() []amdgpu.LaunchInput {
	if c.launch == nil {
		return nil
	}
	return c.t.LaunchInputs(c.launch)
}
