package verify

import (
	"math/bits"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
)

// The values of dim. The last two have several samples for each texel.
var imageDimensions = [...]string{"1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"}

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
	if want := c.t.ImageAddressDwords(c.in); want != 0 {
		c.checkImageAddress(want, imageDimensions[c.in.Arg(arg.Dim).Imm()])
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
	data := c.in.Arg(arg.VData)
	if !data.IsReg() {
		return
	}
	want, have := c.t.ImageDataDwords(c.in), c.f.Bits(data)/32
	// LLVM's compiler gives lwe a status register and its assembler does not, so both pass.
	if c.in.Arg(arg.TFE).Imm() == 0 && c.in.Arg(arg.LWE).Imm() != 0 && (have > want || c.f.IsMIR) {
		want++
	}
	if have < want || have > want && !c.f.IsMIR {
		c.errorf(&imageRule, "dmask, d16 and tfe ask for %s of data, but %s has %d", diag.Counted(want, "register"), c.spell(data), have).
			on(data).cure("use %s, or change dmask", diag.Counted(want, "register"))
	}
}

func (c *checker) checkImageAddress(want int, dim string) {
	if kind := c.d.ImageKind(); (kind == amdgpu.ImageLoadSamples || kind == amdgpu.ImageLoadSample) && !strings.Contains(dim, "MSAA") {
		c.errorf(&imageRule, "this instruction loads samples, and a %s image has none", dim).cure("use an MSAA dim")
		return
	}
	have, tuples := 0, 0
	for i, spec := range c.d.Operands() {
		if spec.Role == amdgpu.RoleBase {
			have, tuples = have+c.f.Bits(c.in.Args[i])/32, tuples+1
		}
	}
	// A single tuple may be padded: no class has 13 to 15 registers, and old assemblers had none of 5 to 7.
	isPadded := tuples == 1 && (want > 12 && have == 16 || want > 4 && want < 8 && have == 8)
	if have != want && !isPadded {
		c.errorf(&imageRule, "this operation on a %s image has an address of %s, but %d are given", dim, diag.Counted(want, "register"), have).
			on(c.in.Arg(arg.VAddr)).cure("give %s, or change dim or a16", diag.Counted(want, "register"))
	}
}
