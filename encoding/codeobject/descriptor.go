package codeobject

import (
	"encoding/binary"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// The sizes of a kernel descriptor, and of the header that stands before a kernel's code in version 2.
const descriptorSize, headerSize = 64, 256

// Offsets in both, and then in the header alone.
const (
	entryOffset      = 16
	resources3Offset = 44
	resources1Offset = 48
	propertiesOffset = 56

	waveSizeOffset = 103
)

// resources are the words of a descriptor that concern registers.
type resources struct {
	first, third uint32 // COMPUTE_PGM_RSRC1 and COMPUTE_PGM_RSRC3
	isWave32     bool
}

func descriptorResources(descriptor []byte) *resources {
	const wave32Bit = 1 << 10
	word := func(offset int) uint32 { return binary.LittleEndian.Uint32(descriptor[offset:]) }
	return &resources{word(resources1Offset), word(resources3Offset), word(propertiesOffset)&wave32Bit != 0}
}

func headerResources(header []byte) *resources {
	return &resources{first: binary.LittleEndian.Uint32(header[resources1Offset:]), isWave32: 1<<header[waveSizeOffset] == 32}
}

// waveSize returns 0 for a target that has only one, since descriptors for those need not state it.
func (r *resources) waveSize(t *amdgpu.Target) int {
	switch _, err := t.WithWaveSize(32 + 64 - t.WaveSize()); {
	case err != nil:
		return 0
	case r.isWave32:
		return 32
	}
	return 64
}

func (r *resources) descriptor(t *amdgpu.Target) *amdgpu.KernelDescriptor {
	const vgprMask, sgprShift, sgprMask, accumMask, sharedMask = 0x3f, 6, 0xf, 0x3f, 0xf
	const sgprUnit, accumUnit, sharedUnit = 8, 4, 8
	vgprs := int(r.first&vgprMask+1) * vgprGranule(t)
	if t.WaveSize() == 64 && (t.Generation() == 10 || t.Generation() == 11) {
		vgprs += int(r.third&sharedMask) * sharedUnit
	}
	sgprs := int(r.first>>sgprShift&sgprMask+1) * sgprUnit
	switch {
	case t.Generation() >= 10:
		sgprs = t.NumSGPRs() // every wave has them all
	case t.Generation() >= 8:
		sgprs += sgprs % (2 * sgprUnit) // they are allocated in pairs of units
	}
	d := t.NewKernelDescriptor(vgprs, sgprs, int(r.third&accumMask+1)*accumUnit)
	d.Rounded, d.ReservedSGPRs = true, 0
	return d
}

func vgprGranule(t *amdgpu.Target) int {
	switch {
	case t.Has(feature.With1024AddressableVGPRs):
		return 16
	case t.Has(feature.GFX90AInsts), t.WaveSize() == 32:
		return 8
	}
	return 4
}
