package amdgpu

import "github.com/siren/siren/amdgpu/feature"

// MaxWaves returns how many waves one SIMD can hold.
func (t *Target) MaxWaves() int {
	switch {
	case t.Generation() >= 11, t.Has(feature.GFX103Insts):
		return 16
	case t.Generation() == 10:
		return 20
	case t.Has(feature.GFX90AInsts):
		return 8
	}
	return 10
}

// vgprFile returns how many VGPRs a SIMD has for waves of this size, and in what steps it hands them out.
func (t *Target) vgprFile() (total, granule int) {
	perWave64 := 64 / t.waveSize
	switch {
	case t.Has(feature.Allocate15XVGPRs):
		return 768 * perWave64, 12 * perWave64
	case t.Generation() >= 11, t.Has(feature.GFX103Insts):
		return 512 * perWave64, 8 * perWave64
	case t.Generation() == 10:
		return 512 * perWave64, 4 * perWave64
	case t.Has(feature.GFX90AInsts):
		return 512, 8
	}
	return 256, 4
}

// RegistersFor returns the most registers that each wave may have if a number of them are to fit on a SIMD.
// The VGPRs include the AGPRs where these share their file, and the SGPRs those that are reserved for VCC and its kin.
func (t *Target) RegistersFor(waves int) (vgprs, sgprs int) {
	waves = min(max(waves, 1), t.MaxWaves())
	total, granule := t.vgprFile()
	if vgprs = total / waves / granule * granule; !t.Has(feature.GFX90AInsts) && !t.Has(feature.With1024AddressableVGPRs) {
		vgprs = min(vgprs, 256)
	}
	switch generation := t.Generation(); {
	case generation >= 10:
		return vgprs, t.NumSGPRs()
	case t.Has(feature.SGPRInitBug):
		return vgprs, 96
	case generation >= 8:
		return vgprs, min(800/waves/16*16, t.NumSGPRs()+t.ReservedSGPRs(FlatScratch))
	}
	return vgprs, min(512/waves/8*8, t.NumSGPRs())
}

// Occupancy returns how many waves fit on a SIMD, as far as their registers decide. They are counted as for
// [Target.RegistersFor], and 0 leaves a kind out.
func (t *Target) Occupancy(vgprs, sgprs int) int {
	waves := t.MaxWaves()
	if sgprs > 0 && t.Has(feature.SGPRInitBug) { // every wave takes 96 of 800
		waves = 8
	}
	for ; waves > 1; waves-- {
		if mostVGPRs, mostSGPRs := t.RegistersFor(waves); vgprs <= mostVGPRs && sgprs <= mostSGPRs {
			break
		}
	}
	return waves
}
