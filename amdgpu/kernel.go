package amdgpu

import (
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
)

// A KernelDescriptor is what a kernel tells the hardware about the registers that each of its waves needs.
type KernelDescriptor struct {
	Pos diag.Pos // where it is declared; 0 in a binary
	// VGPRs, AGPRs and SGPRs are one more than the highest register of each kind that the code may name.
	VGPRs, AGPRs, SGPRs int
	// AccumOffset is where the AGPRs start, on a target that keeps them in one file with the VGPRs. It is 0 elsewhere.
	AccumOffset int
	WaveSize    int
	// Rounded says that the counts are whole allocation granules, as in a binary, and not exactly what the author wrote.
	Rounded bool
}

// NewKernelDescriptor returns the descriptor that .amdhsa_next_free_vgpr, .amdhsa_next_free_sgpr and
// .amdhsa_accum_offset declare. The first of these also counts the AGPRs, in a way that depends on the target.
func (t *Target) NewKernelDescriptor(nextFreeVGPR, nextFreeSGPR, accumOffset int) *KernelDescriptor {
	d := &KernelDescriptor{VGPRs: nextFreeVGPR, SGPRs: nextFreeSGPR, WaveSize: t.waveSize}
	switch {
	case t.Has(feature.GFX90AInsts):
		d.AccumOffset, d.VGPRs, d.AGPRs = accumOffset, min(nextFreeVGPR, accumOffset), max(nextFreeVGPR-accumOffset, 0)
	case t.Has(feature.MAIInsts):
		d.AGPRs = nextFreeVGPR // two files of equal size
	}
	return d
}
