package build

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// split cuts a register into dwords, and into pairs of them where takesPair agrees. One that needs no cut is Whole.
func (b *Builder) split(o amdgpu.Operand, takesPair func(amdgpu.SubReg) bool) []amdgpu.SubReg {
	dwords := b.Function.Bits(o) / dwordBits
	if dwords <= 1 || dwords == 2 && takesPair(amdgpu.Whole) {
		return []amdgpu.SubReg{amdgpu.Whole}
	}
	var pieces []amdgpu.SubReg
	for first := 0; first < dwords; {
		count := 1
		if dwords > 2 && first+2 <= dwords && takesPair(amdgpu.Dwords(first, 2)) {
			count = 2
		}
		pieces, first = append(pieces, amdgpu.Dwords(first, count)), first+count
	}
	return pieces
}

// inPieces fills a destination piece by piece, in an order that reads each part of the sources before it is overwritten.
func (b *Builder) inPieces(
	dst amdgpu.Operand, pieces []amdgpu.SubReg, sources []amdgpu.Operand, fill func(amdgpu.Operand, amdgpu.SubReg),
) {
	if len(pieces) > 1 && dst.Reg().IsVirtual() {
		operands := []amdgpu.Operand{dst}
		for _, piece := range pieces {
			value := b.NewReg(b.bank(dst), piece.Bits())
			fill(value, piece)
			operands = append(operands, value, piece.Operand())
		}
		b.Emit(op.REG_SEQUENCE, operands...)
		return
	}
	var below, above bool
	first, _ := dst.Reg().Units()
	for _, source := range sources {
		if start, _ := source.Reg().Units(); source.Reg().Overlaps(dst.Reg()) {
			below, above = below || start < first, above || start > first
		}
	}
	if below && above {
		b.illegal("%s overlaps its sources at both ends", dst)
	}
	if below {
		slices.Reverse(pieces)
	}
	for _, piece := range pieces {
		fill(dst.Part(piece), piece)
	}
}

// bank returns the bank of a register. One that may be a VGPR counts as one.
func (b *Builder) bank(o amdgpu.Operand) amdgpu.Bank {
	if banks := b.Function.Banks(o); banks&amdgpu.VGPRBank == 0 {
		return banks
	}
	return amdgpu.VGPRBank
}

func (b *Builder) isScalar(o amdgpu.Operand) bool { return b.Function.Banks(o) == amdgpu.ScalarBank }
