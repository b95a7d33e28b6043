package annotate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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

func (u computeUnit) groupsByLDS(bytes int) int { return u.lds / max(bytes, 1) }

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

// workgroupSize returns the size that is stated, or else one that the kernel allows. It is settled if the input names it.
func (a *analysis) workgroupSize(unit computeUnit, ldsBytes int) (items int, isSettled bool) {
	const usualItems, mostItems = 256, 1024
	m, lanes := a.metadata(), a.target.WaveSize()
	if size := cmp.Or(m.RequiredWorkgroupSize, a.options.Launch.Workgroup); slices.Min(size[:]) > 0 && slices.Max(size[:]) <= mostItems {
		return size[0] * size[1] * size[2], true
	}
	fewest, most := 1, m.MaxWorkgroupSize
	if _, bounds, isStated := strings.Cut(a.Function.Attributes, `"amdgpu-flat-work-group-size"="`); isStated {
		_, _ = fmt.Sscanf(bounds, "%d,%d", &fewest, &most) // or else they stay unstated
	}
	isBounded := most > 0 && most < mostItems || fewest == most
	if most < 1 && !a.Function.IsMIR {
		fewest, most = usualItems, usualItems
	} else if most < 1 || most > mostItems {
		most = mostItems
	}
	items = min(lanes*unit.favouredWaves(ceilDiv(min(max(fewest, 1), most), lanes), ceilDiv(most, lanes), ldsBytes), most)
	if isSettled = isBounded && items == most; !isSettled && (ldsBytes > 0 || isBounded) {
		a.caveat(fmt.Sprintf("occupancy assumes workgroups of %d; give their size with --workgroup", items))
	}
	return items, isSettled
}

// favouredWaves picks the size of a workgroup from a range, as llc does. That is the largest, unless the smallest fill the
// unit better. Then it is the largest of which just as many fit.
func (u computeUnit) favouredWaves(fewest, most, ldsBytes int) int {
	small := u.groups(fewest, ldsBytes)
	if u.groups(most, ldsBytes)*most >= small*fewest {
		return most
	}
	for u.groups(most, ldsBytes) < small {
		most--
	}
	return most
}
