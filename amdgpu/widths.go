package amdgpu

import (
	"math/bits"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

// ImageDataDwords returns how many registers of data an image instruction's dmask, d16 and tfe ask for.
func (t *Target) ImageDataDwords(in *Inst) int {
	const gathered = 4
	dwords := max(bits.OnesCount64(uint64(in.Arg(arg.DMask).Imm())), 1)
	if in.Desc().IsGather4() || in.Desc().ImageKind() == ImageLoadSamples {
		dwords = gathered
	}
	if in.Arg(arg.D16).Imm() != 0 && !t.Has(feature.UnpackedD16VMEM) {
		dwords = pairs(dwords)
	}
	if in.Arg(arg.TFE).Imm() != 0 {
		dwords++
	}
	return dwords
}

func pairs(halves int) int { return (halves + 1) / 2 }

// imageDimensions gives, for each value of dim, the coordinates and the axes along which gradients are taken.
var imageDimensions = [...]struct{ coordinates, axes int }{{1, 1}, {2, 2}, {3, 3}, {3, 2}, {2, 1}, {3, 2}, {3, 2}, {4, 2}}

// ImageAddressDwords returns how many registers of address an image instruction's opcode, dim and a16 ask for.
// It returns 0 where there is no dim: before GFX10, only the image's descriptor knows.
func (t *Target) ImageAddressDwords(in *Inst) int {
	dim := in.Arg(arg.Dim)
	if !dim.IsImm() || uint64(dim.Imm()) >= uint64(len(imageDimensions)) {
		return 0
	}
	isA16 := in.Arg(arg.A16).Imm() != 0
	shape, position, gradient := opcodeFacts[in.Desc().facts].image, imageDimensions[dim.Imm()].coordinates, 0
	if shape.kind == ImageGetSize {
		position = 1
	} else if shape.hasLevel {
		position++
	}
	if shape.hasGradients {
		gradient = imageDimensions[dim.Imm()].axes
	}
	if isA16 {
		position = pairs(position)
	}
	if shape.shortGradients || isA16 && !t.Has(feature.G16) {
		gradient = pairs(gradient)
	}
	return int(shape.extras) + 2*gradient + position // there is a gradient for x and one for y
}

// MatrixDwords returns how many registers the two inputs of an f8f6f4 matrix instruction take in their formats.
func (t *Target) MatrixDwords(in *Inst) (a, b int) {
	formatA, formatB, elements := arg.CBSZ, arg.BLGP, 32
	if in.Desc().IsWMMA() {
		formatA, formatB, elements = arg.MatrixAFormat, arg.MatrixBFormat, 64
	}
	dwords := func(format arg.Name) int {
		elementBits := [...]int{8, 8, 6, 6, 4, 8, 8, 8}
		return elements * elementBits[uint64(in.Arg(format).Imm())%uint64(len(elementBits))] / 32
	}
	return dwords(formatA), dwords(formatB)
}
