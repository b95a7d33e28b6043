package build

import (
	"math"
	"math/bits"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Constant sets a register to a value, in the fewest bytes. A register of more than 64 bits gets it sign-extended.
// On an AGPR, a value that is no inline constant needs a scratch VGPR.
func (b *Builder) Constant(dst amdgpu.Operand, value int64) {
	dst = dst.Value()
	defer b.sequence(dst)()
	switch width := b.Function.Bits(dst); {
	case dst.Reg() == amdgpu.SCC:
		b.Compare(dst, imm(int64(min(uint64(value), 1))), NotEqual, imm(0))
	case width < halfBits || width < qwordBits && value>>width != 0 && value>>(width-1) != -1:
		b.illegal("%#x does not fit in %s", value, dst)
	case width == halfBits:
		b.legal(op.V_MOV_B16_t16_e64, dst, imm(int64(int16(value))))
	default:
		pieces := b.split(dst, func(piece amdgpu.SubReg) bool {
			code, _ := b.pairConstant(dst.Part(piece), imm(value).Part(piece).Imm())
			return code != op.Invalid
		})
		b.inPieces(dst, pieces, nil, func(to amdgpu.Operand, piece amdgpu.SubReg) {
			choose := b.dwordConstant
			if b.Function.Bits(to) == qwordBits {
				choose = b.pairConstant
			}
			code, sources := choose(to, imm(value).Part(piece).Imm())
			b.legal(code, append([]amdgpu.Operand{to}, sources...)...)
		})
	}
}

func (b *Builder) isInline(value int64, typ amdgpu.ValueType) bool {
	_, ok := b.target().InlineCode(value, typ)
	return ok
}

func constants(values ...int64) []amdgpu.Operand {
	operands := make([]amdgpu.Operand, len(values))
	for i, value := range values {
		operands[i] = imm(value)
	}
	return operands
}

// bitField returns the width and the offset of a value's set bits, if they stand together.
func bitField(value uint64) (width, offset int64, ok bool) {
	width, offset = int64(bits.OnesCount64(value)), int64(bits.TrailingZeros64(value))
	return width, offset, int64(bits.Len64(value)) == width+offset
}

func (b *Builder) dwordConstant(dst amdgpu.Operand, wide int64) (op.Code, []amdgpu.Operand) {
	value, reversed := int64(int32(wide)), int64(int32(bits.Reverse32(uint32(wide))))
	width, offset, isField := bitField(uint64(uint32(wide)))
	move, reverse := op.V_MOV_B32_e32, op.V_BFREV_B32_e32
	if b.isScalar(dst) {
		move, reverse = op.S_MOV_B32, op.S_BREV_B32
	}
	switch {
	case b.bank(dst) == amdgpu.AGPRBank:
		return op.V_ACCVGPR_WRITE_B32_e64, constants(value)
	case b.isInline(value, amdgpu.Int32):
	case b.isScalar(dst) && value == int64(int16(value)):
		return op.S_MOVK_I32, constants(value)
	case b.isInline(reversed, amdgpu.Int32):
		return reverse, constants(reversed)
	case b.isScalar(dst) && isField:
		return op.S_BFM_B32, constants(width, offset)
	case !b.isScalar(dst) && b.isInline(^value, amdgpu.Int32): // the scalar form would write SCC
		return op.V_NOT_B32_e32, constants(^value)
	}
	return move, constants(value)
}

// pairConstant returns the one instruction that sets 64 bits, or Invalid if two are as good.
func (b *Builder) pairConstant(dst amdgpu.Operand, value int64) (op.Code, []amdgpu.Operand) {
	low, high, reversed := int64(int32(value)), value>>dwordBits, int64(bits.Reverse64(uint64(value)))
	width, offset, isField := bitField(uint64(value))
	isScalar, isInline := b.fits(op.S_MOV_B64, dst), b.isInline(value, amdgpu.Int64)
	// Processors disagree on how a literal is extended, but not for these.
	isLiteral := value >= 0 && value <= math.MaxInt32
	switch {
	case isScalar && isInline:
		return op.S_MOV_B64, constants(value)
	case isScalar && b.isInline(reversed, amdgpu.Int64):
		return op.S_BREV_B64, constants(reversed)
	case isScalar && isField:
		return op.S_BFM_B64, constants(width, offset)
	case isScalar && isLiteral:
		return op.S_MOV_B64, constants(value)
	case b.fits(op.V_MOV_B64_e32, dst) && (isInline || isLiteral):
		return op.V_MOV_B64_e32, constants(value)
	case b.fits(op.V_PK_MOV_B32, dst) && b.isInline(low, amdgpu.Int32) && b.isInline(high, amdgpu.Int32):
		return op.V_PK_MOV_B32, constants(low, high)
	}
	return op.Invalid, nil
}
