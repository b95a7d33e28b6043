package annotate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/verify/internal/ldssize"
)

// A computeUnit is the SIMDs that share the waves of a workgroup: one CU, or the two of a WGP.
// The numbers are those of LLVM's AMDGPUUsage, and of the occupancy that llc prints.
type computeUnit struct {
	simds, slots    int // slots for waves on each SIMD
	barriers        int
	lds, ldsGranule int // in bytes
}

func newComputeUnit(f *amdgpu.Function) computeUnit {
	t := f.Target
	u := computeUnit{simds: 4, slots: t.MaxWaves(), barriers: 16, lds: ldssize.Most(t)}
	u.ldsGranule = u.lds / 128
	if t.Has(feature.GFX1250Insts) {
		u.ldsGranule = 2048
	}
	switch d := f.Launch(); {
	case !t.HasExtra(feature.WGPMode):
	case d != nil && d.IsKnown(launch.WorkgroupProcessorMode) && !d.Has(launch.WorkgroupProcessorMode):
		u.simds = 2
	default:
		u.barriers, u.lds = 2*u.barriers, 2*u.lds
	}
	return u
}

// groups returns how many workgroups fit, whatever their registers.
func (u computeUnit) groups(waves, ldsBytes int) int {
	return min(u.groupsByLDS(ldsBytes), u.groupsBySlots(waves), u.groupsByBarriers(waves))
}

func (u computeUnit) groupsByLDS(bytes int) int {
	return u.lds / max(ceilDiv(bytes, u.ldsGranule)*u.ldsGranule, 1)
}

func (u computeUnit) groupsBySlots(waves int) int { return u.simds * u.slots / waves }

func (u computeUnit) groupsByBarriers(waves int) int {
	if waves == 1 { // which needs none
		return u.groupsBySlots(waves)
	}
	return u.barriers
}

// perSIMD returns how many waves of some workgroups the fullest SIMD holds.
func (u computeUnit) perSIMD(groups, waves int) int {
	return min(max(ceilDiv(groups*waves, u.simds), 1), u.slots)
}
