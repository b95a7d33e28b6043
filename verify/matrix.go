package verify

import (
	"github.com/siren/siren/amdgpu/arg"
)

func (c *checker) checkMFMA() {
	// Up to this width, the whole accumulator is read before any of the result is written.
	const readAtOnceBits = 128
	result, accumulator := c.in.Arg(arg.VDst).Reg(), c.in.Arg(arg.Src2).Reg()
	hasFormats := c.d.Matrix().HasFormats()
	if result.Bits() > readAtOnceBits && result != accumulator && result.Overlaps(accumulator) {
		// LLVM's assembler lets the forms with formats pass.
		c.errorf(&mfmaRule, "the accumulator %s partly overlaps the result %s", accumulator, result).on(accumulator.Operand()).
			onlyWarnIf(hasFormats).cure("use the same registers for both, or keep them apart")
	}
	if hasFormats {
		a, b := c.t.MatrixDwords(c.in)
		c.checkMatrixWidth(arg.Src0, arg.CBSZ, a)
		c.checkMatrixWidth(arg.Src1, arg.BLGP, b)
	}
}

func (c *checker) checkMatrixWidth(matrix, format arg.Name, dwords int) {
	if o := c.in.Arg(matrix); c.f.Bits(o) != 32*dwords {
		c.errorf(&mfmaRule, "%s:%d selects a format that fills %d registers, but %s is %s",
			format, c.in.Arg(format).Imm(), dwords, matrix, c.spell(o)).on(o).cure("make %s and the tuple agree", format)
	}
}

func (c *checker) checkWMMA() {
	const fp4, firstUnknownFormat, e8, firstUnknownScale = 4, 5, 0, 3
	if !c.d.Matrix().HasFormats() {
		return
	}
	formats := [...]int64{c.in.Arg(arg.MatrixAFormat).Imm(), c.in.Arg(arg.MatrixBFormat).Imm()}
	scales := [...]int64{c.in.Arg(arg.MatrixAScaleFormat).Imm(), c.in.Arg(arg.MatrixBScaleFormat).Imm()}
	a, b := c.t.MatrixDwords(c.in)
	c.checkMatrixWidth(arg.Src0, arg.MatrixAFormat, a)
	c.checkMatrixWidth(arg.Src1, arg.MatrixBFormat, b)
	switch {
	case max(formats[0], formats[1]) >= firstUnknownFormat:
		// Nothing says what these take.
	case formats[0] != fp4 && scales[0] != e8, formats[1] != fp4 && scales[1] != e8, max(scales[0], scales[1]) >= firstUnknownScale:
		c.errorf(&mfmaRule, "only a matrix of fp4 takes scales in another format than E8, and then E5M3 or E4M3").
			cure("use MATRIX_SCALE_FMT_E8")
	case formats == [...]int64{fp4, fp4} && scales[0] != scales[1]:
		c.errorf(&mfmaRule, "two matrices of fp4 must have scales of one format").
			cure("make matrix_a_scale_fmt and matrix_b_scale_fmt agree")
	}
}
