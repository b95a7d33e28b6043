package build

import (
	"math"

	"github.com/siren/siren/amdgpu"
)

// Fields of the upper 64 bits of a buffer descriptor, whose first 32 hold the number of records.
const (
	formatShift      = 44
	anyDataFormat    = 0xf << formatShift // GFX6 to GFX9: a buffer whose format is 0 is unbound
	float32Format    = 22 << formatShift  // from GFX10 on
	dwordElements    = 1 << 51            // GFX6 to GFX8
	indexStrideShift = 53                 // counts in powers of two from 8
	addLaneID        = 1 << 55
	translateAddress = 1 << 56 // GFX6 to GFX8
	resourceLevel    = 1 << 56 // from GFX10 on
	uncachedType     = 2 << 59 // GFX8
	rawBoundsCheck   = 3 << 60 // from GFX10 on
)

// DefaultDescriptor returns words 2 and 3 of the descriptor of a plain buffer, with no records.
// hsa says whether the code runs under the HSA runtime, whose addresses older processors must translate.
func DefaultDescriptor(t *amdgpu.Target, hsa bool) uint64 {
	switch generation := t.Generation(); {
	case generation >= 10:
		return float32Format | resourceLevel | rawBoundsCheck
	case hsa && generation == 8:
		return anyDataFormat | translateAddress | uncachedType
	case hsa && generation < 8:
		return anyDataFormat | translateAddress
	}
	return anyDataFormat
}

// ScratchDescriptor returns words 2 and 3 of the descriptor of scratch memory, in which the lanes' dwords alternate.
func ScratchDescriptor(t *amdgpu.Target, hsa bool) uint64 {
	const stride32, stride64 = 2, 3
	words := DefaultDescriptor(t, hsa) | addLaneID | math.MaxUint32 | stride32<<indexStrideShift
	if t.WaveSize() == qwordBits {
		words |= stride64 << indexStrideShift
	}
	if t.Generation() <= 8 {
		words |= dwordElements
	}
	if t.Generation() == 8 || t.Generation() == 9 {
		words &^= anyDataFormat // with addLaneID these bits extend the stride
	}
	return words
}
