package amdgpu

import (
	"slices"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
)

// A KernelDescriptor is what a kernel tells the hardware about the registers that each of its waves needs.
type KernelDescriptor struct {
	Pos diag.Pos // where it is declared; 0 in a binary
	// VGPRs, AGPRs and SGPRs are one more than the highest register of each kind that the code may name.
	VGPRs, AGPRs, SGPRs int
	// ReservedSGPRs is how many more are allocated for VCC and its kin: see [Target.ReservedSGPRs]. Rounded counts include them.
	ReservedSGPRs int
	// AccumOffset is where the AGPRs start, on a target that keeps them in one file with the VGPRs. It is 0 elsewhere.
	AccumOffset int
	WaveSize    int
	// Rounded says that the counts are whole allocation granules, as in a binary, and not exactly what the author wrote.
	Rounded bool
	// Launch has all of the descriptor's fields, and the metadata. It is nil where only the counts above were declared.
	Launch *launch.Descriptor
}

// NewKernelDescriptor returns the descriptor that .amdhsa_next_free_vgpr, .amdhsa_next_free_sgpr and
// .amdhsa_accum_offset declare. The first of these also counts the AGPRs, in a way that depends on the target.
// Every special register is reserved, as the assembler does by default.
func (t *Target) NewKernelDescriptor(nextFreeVGPR, nextFreeSGPR, accumOffset int) *KernelDescriptor {
	d := &KernelDescriptor{VGPRs: nextFreeVGPR, SGPRs: nextFreeSGPR, ReservedSGPRs: t.ReservedSGPRs(FlatScratch), WaveSize: t.waveSize}
	switch {
	case t.Has(feature.GFX90AInsts):
		d.AccumOffset, d.VGPRs, d.AGPRs = accumOffset, min(nextFreeVGPR, accumOffset), max(nextFreeVGPR-accumOffset, 0)
	case t.Has(feature.MAIInsts):
		d.AGPRs = nextFreeVGPR // two files of equal size
	}
	return d
}

// KernelDescriptorOf returns the descriptor whose fields hold its counts, which are therefore rounded.
func (t *Target) KernelDescriptorOf(fields *launch.Descriptor) *KernelDescriptor {
	const sgprGranule = 16
	vgprs, sgprs := fields.Registers()
	vgprs += fields.SharedVGPRs()
	switch {
	case t.Generation() >= 10, !fields.IsKnown(launch.SGPRBlocks):
		sgprs = t.NumSGPRs()
	case t.Generation() >= 8:
		sgprs += sgprs % sgprGranule
	}
	accumOffset := vgprs
	if fields.IsKnown(launch.AccumOffset) {
		accumOffset = fields.Get(launch.AccumOffset)
	}
	d := t.NewKernelDescriptor(vgprs, sgprs, accumOffset)
	d.Rounded, d.ReservedSGPRs, d.Launch = true, 0, fields
	return d
}

// ReservedSGPRs returns how many SGPRs a wave gives up to have a special register. Before GFX10, VCC is the last two of
// the allocation, with XNACK_MASK (from GFX8 on) and then FLAT_SCRATCH below it.
func (t *Target) ReservedSGPRs(r Reg) int {
	switch generation := t.Generation(); {
	case generation >= 10:
		return 0
	case VCC.Contains(r):
		return 2
	case XNACKMask.Contains(r), FlatScratch.Contains(r) && generation < 8:
		return 4
	case FlatScratch.Contains(r):
		return 6
	}
	return 0
}

// SGPRRoom returns how many of the SGPRs that a kernel is allocated lie below the special registers that its code uses,
// and the lowest of those registers. It returns NoReg if none takes any room, or if there is no descriptor.
func (f *Function) SGPRRoom() (room int, lowest Reg) {
	t, d := f.Target, f.Descriptor
	if d == nil || t.Generation() >= 10 {
		return t.NumSGPRs(), NoReg
	}
	reserved := 0
	note := func(r Reg) {
		if r.IsSpecial() && t.ReservedSGPRs(r) > reserved && t.HasReg(r) {
			reserved, lowest = t.ReservedSGPRs(r), r
		}
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				note(o.Reg())
			}
			// Every flat access lists FLAT_SCRATCH, but only one that reaches private memory needs it.
			if reserved == 0 && slices.ContainsFunc(b.Insts[i].Desc().implicit(t), VCC.Contains) {
				note(VCC)
			}
		}
	}
	return d.allocatedSGPRs(t) - reserved, lowest
}

func (d *KernelDescriptor) allocatedSGPRs(t *Target) int {
	const fixedByInitBug = 96
	if t.Has(feature.SGPRInitBug) && !d.Rounded {
		return fixedByInitBug
	}
	granule := 8
	if t.Generation() >= 8 {
		granule = 16
	}
	return (max(d.SGPRs+d.ReservedSGPRs, 1) + granule - 1) / granule * granule
}
