package verify

import (
	"math/bits"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

// An imageOperation is what an image opcode's name says of its address and its data.
type imageOperation struct {
	extras         int // offset, bias and compare value: a register each, whatever a16 says
	hasCoordinates bool
	hasLevel       bool // a level of detail, a mip level or a clamp, which follows the coordinates
	hasGradients   bool
	isG16, isMSAA  bool
}

func parseImageOperation(name string) imageOperation {
	operation := imageOperation{hasCoordinates: true}
	for word := range strings.SplitSeq(name, "_") {
		switch word {
		case "O", "B", "C":
			operation.extras++
		case "L", "CL", "MIP":
			operation.hasLevel = true
		case "RESINFO":
			operation.hasLevel, operation.hasCoordinates = true, false
		case "D", "CD":
			operation.hasGradients = true
		case "G16":
			operation.isG16 = true
		case "MSAA":
			operation.isMSAA = true
		}
	}
	return operation
}

// An imageDimension is a value of the dim field.
type imageDimension struct {
	name              string
	coordinates, axes int // gradients are taken along the axes
	isMSAA            bool
}

var imageDimensions = [...]imageDimension{
	{"1D", 1, 1, false}, {"2D", 2, 2, false}, {"3D", 3, 3, false}, {"CUBE", 3, 2, false},
	{"1D_ARRAY", 2, 1, false}, {"2D_ARRAY", 3, 2, false}, {"2D_MSAA", 3, 2, true}, {"2D_MSAA_ARRAY", 4, 2, true},
}

func (c *checker) checkImage() {
	if c.f.IsMIR && (c.d.MayLoad() || c.d.MayStore()) && len(c.in.Memory()) == 0 {
		c.errorf(&imageRule, "LLVM requires a memory operand on an image instruction").cure("add one, such as `:: (load (s128))`")
	}
	if !c.d.Has(arg.DMask) {
		return // ray tracing and tensor operations have an opcode for each shape
	}
	if c.in.Arg(arg.D16).Imm() != 0 && c.t.Generation() < 8 {
		c.errorf(&imageRule, "%s has no 16-bit image data", c.t.Processor()).cure("remove d16")
	} else if c.checkChannels() {
		c.checkImageData()
	}
	if dim := c.in.Arg(arg.Dim); dim.IsImm() && uint64(dim.Imm()) < uint64(len(imageDimensions)) {
		c.checkImageAddress(parseImageOperation(c.in.Op.String()), imageDimensions[dim.Imm()])
	}
	if address := c.in.Arg(arg.VAddr); c.t.Has(feature.GFX90AInsts) && c.isOddRegister(address) {
		c.compilerErrorf(&alignmentRule, "on %s an image address starts at an even register, not at %s", c.t.Processor(), address).
			on(address).cure("copy the address to an even register")
	}
}

func (c *checker) checkChannels() bool {
	const oneDword, twoDwords, fourDwords = 0x1, 0x3, 0xf
	switch mask := c.in.Arg(arg.DMask).Imm(); {
	case c.d.IsGather4() && bits.OnesCount64(uint64(mask)) != 1:
		c.errorf(&imageRule, "a gather reads one channel of four texels, but dmask is %#x", mask).cure("set exactly one bit of dmask")
	case c.d.MayLoad() && c.d.MayStore() && c.d.Has(arg.VData) && !c.d.Has(arg.SSamp) &&
		mask != oneDword && mask != twoDwords && mask != fourDwords:
		c.errorf(&imageRule, "the dmask of an atomic gives the size of its data, and cannot be %#x", mask).cure("use 0x1, 0x3 or 0xf")
	default:
		return true
	}
	return false
}

func (c *checker) checkImageData() {
	const gathered = 4
	data := c.in.Arg(arg.VData)
	if !data.IsReg() {
		return
	}
	want := max(bits.OnesCount64(uint64(c.in.Arg(arg.DMask).Imm())), 1)
	if c.d.IsGather4() || strings.HasPrefix(c.in.Op.String(), "IMAGE_MSAA_LOAD_V") {
		want = gathered
	}
	if c.in.Arg(arg.D16).Imm() != 0 && !c.t.Has(feature.UnpackedD16VMEM) {
		want = pairs(want)
	}
	have := c.f.Bits(data) / 32
	// LLVM's compiler gives lwe a status register and its assembler does not, so both pass.
	if c.in.Arg(arg.TFE).Imm() != 0 || c.in.Arg(arg.LWE).Imm() != 0 && (have > want || c.f.IsMIR) {
		want++
	}
	if have < want || have > want && !c.f.IsMIR {
		c.errorf(&imageRule, "dmask, d16 and tfe ask for %s of data, but %s has %d", count(want, "register"), c.spell(data), have).
			on(data).cure("use %s, or change dmask", count(want, "register"))
	}
}

func pairs(halves int) int { return (halves + 1) / 2 }

func (c *checker) checkImageAddress(operation imageOperation, dim imageDimension) {
	if operation.isMSAA && !dim.isMSAA {
		c.errorf(&imageRule, "this instruction loads samples, and a %s image has none", dim.name).cure("use an MSAA dim")
		return
	}
	have, tuples := 0, 0
	for i, spec := range c.d.Operands() {
		if spec.Role == amdgpu.RoleBase {
			have, tuples = have+c.f.Bits(c.in.Args[i])/32, tuples+1
		}
	}
	want := c.imageAddressSize(operation, dim)
	// A single tuple may be padded: no class has 13 to 15 registers, and old assemblers had none of 5 to 7.
	isPadded := tuples == 1 && (want > 12 && have == 16 || want > 4 && want < 8 && have == 8)
	if have != want && !isPadded {
		c.errorf(&imageRule, "this operation on a %s image has an address of %s, but %d are given", dim.name, count(want, "register"), have).
			on(c.in.Arg(arg.VAddr)).cure("give %s, or change dim or a16", count(want, "register"))
	}
}

func (c *checker) imageAddressSize(operation imageOperation, dim imageDimension) int {
	isA16 := c.in.Arg(arg.A16).Imm() != 0
	position := 0
	if operation.hasCoordinates {
		position = dim.coordinates
	}
	if operation.hasLevel {
		position++
	}
	if isA16 {
		position = pairs(position)
	}
	gradient := 0 // there is one for x and one for y
	if operation.hasGradients {
		gradient = dim.axes
	}
	if operation.isG16 || isA16 && !c.t.Has(feature.G16) {
		gradient = pairs(gradient)
	}
	return operation.extras + 2*gradient + position
}
