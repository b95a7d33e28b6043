package amdgpu

import (
	"math/bits"
	"strings"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

// ImageDataDwords returns how many registers of data an image instruction's dmask, d16 and tfe ask for.
func (t *Target) ImageDataDwords(in *Inst) int {
	const gathered = 4
	dwords := max(bits.OnesCount64(uint64(in.Arg(arg.DMask).Imm())), 1)
	if in.Desc().IsGather4() || strings.HasPrefix(in.Op.String(), "IMAGE_MSAA_LOAD_V") {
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
	position, extras, gradient := imageDimensions[dim.Imm()].coordinates, 0, 0
	hasShortGradients := isA16 && !t.Has(feature.G16)
	for word := range strings.SplitSeq(in.Op.String(), "_") {
		switch word {
		case "O", "B", "C": // an offset, a bias and a compare value take a register each, whatever a16 says
			extras++
		case "L", "CL", "MIP": // a level of detail, a clamp or a mip level follows the coordinates
			position++
		case "RESINFO":
			position = 1
		case "D", "CD":
			gradient = imageDimensions[dim.Imm()].axes
		case "G16":
			hasShortGradients = true
		}
	}
	if isA16 {
		position = pairs(position)
	}
	if hasShortGradients {
		gradient = pairs(gradient)
	}
	return extras + 2*gradient + position // there is a gradient for x and one for y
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
