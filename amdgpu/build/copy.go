package build

import (
	"math"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// Copy sets a register to a constant, or to another register of its width, which it may overlap.
//
// SCC is set by any value but 0, and reads as 1 or 0. A copy from a VGPR to VCC gives the mask of the lanes in which it
// is not 0. Any other copy from a vector to a physical scalar register is illegal. On gfx908 a copy to an AGPR from
// anything but a VGPR needs a scratch VGPR.
func (b *Builder) Copy(dst, src amdgpu.Operand) {
	dst, src = dst.Value(), plain(src)
	defer b.sequence(dst, src)()
	switch bits := b.Function.Bits(dst); {
	case src.IsImm():
		b.Constant(dst, src.Imm())
	case !src.IsReg() && bits == dwordBits && b.fits(op.S_MOV_B32, amdgpu.M0.Operand(), src):
		b.move(dst, src)
	case dst.Reg() == amdgpu.NoReg || src.Reg() == amdgpu.NoReg:
		b.illegal("cannot copy %s to %s", src, dst)
	case dst == src.Value():
	case src.Reg() == amdgpu.SCC:
		b.Select(dst, src, imm(1), imm(0))
	case dst.Reg() == amdgpu.SCC, dst.Reg() == b.target().VCC() && b.bank(src) == amdgpu.VGPRBank && b.Function.Bits(src) == dwordBits:
		b.Compare(dst, src, NotEqual, imm(0))
	case bits != b.Function.Bits(src):
		b.illegal("cannot copy the %d bits of %s to the %d of %s", b.Function.Bits(src), src, bits, dst)
	case dst.Reg().IsVirtual() || src.Reg().IsVirtual():
		b.Emit(op.COPY, dst, src)
	case b.isScalar(dst) && !b.isScalar(src):
		b.illegal("cannot copy %s, which has a value for each lane, to the scalar %s", src, dst)
	case bits == halfBits:
		b.copyHalf(dst, src)
	default:
		b.copyTuple(dst, src)
	}
}

func (b *Builder) copyTuple(dst, src amdgpu.Operand) {
	pieces := b.split(dst, func(piece amdgpu.SubReg) bool { return b.pairMove(dst.Part(piece), src.Part(piece)) != op.Invalid })
	b.inPieces(dst, pieces, []amdgpu.Operand{src}, func(to amdgpu.Operand, piece amdgpu.SubReg) {
		start := len(b.Block.Insts)
		b.move(to, src.Part(piece))
		if b.Function.IsMIR && piece != amdgpu.Whole && b.err == nil {
			// LLVM lets a part be undefined only if the whole is read with it.
			first := &b.Block.Insts[start]
			first.Args = append(first.Args, src.With(amdgpu.Implicit))
		}
	})
}

// pairMove returns the opcode that moves 64 bits between two places, or Invalid.
func (b *Builder) pairMove(dst, src amdgpu.Operand) op.Code {
	for _, code := range [...]op.Code{op.S_MOV_B64, op.V_MOV_B64_e32, op.V_PK_MOV_B32} {
		if b.fits(code, dst, src) {
			return code
		}
	}
	return op.Invalid
}

// move copies 32 bits, or 64 that pairMove has an opcode for.
func (b *Builder) move(dst, src amdgpu.Operand) {
	defer b.sequence(dst, src)()
	switch to, from := b.bank(dst), b.bank(src); {
	case b.Function.Bits(dst) == qwordBits && b.pairMove(dst, src) == op.V_PK_MOV_B32:
		low, high := src, src
		low.Mods, high.Mods = amdgpu.SelectHighForHigh, amdgpu.SelectHigh|amdgpu.SelectHighForHigh
		b.legal(op.V_PK_MOV_B32, dst, low, high)
	case b.Function.Bits(dst) == qwordBits:
		b.legal(b.pairMove(dst, src), dst, src)
	case to == amdgpu.ScalarBank:
		b.legal(op.S_MOV_B32, dst, src)
	case to == amdgpu.VGPRBank && from == amdgpu.AGPRBank:
		b.legal(op.V_ACCVGPR_READ_B32_e64, dst, src)
	case to == amdgpu.VGPRBank:
		b.legal(op.V_MOV_B32_e32, dst, src)
	case b.fits(op.V_ACCVGPR_MOV_B32, dst, src):
		b.legal(op.V_ACCVGPR_MOV_B32, dst, src)
	default:
		b.legal(op.V_ACCVGPR_WRITE_B32_e64, dst, src)
	}
}

// copyHalf copies 16 bits and keeps the other half of the destination's register.
func (b *Builder) copyHalf(dst, src amdgpu.Operand) {
	to, toHalf := wholeRegister(dst)
	from, fromHalf := wholeRegister(src)
	kept := to.With(amdgpu.Undef)
	switch {
	case b.isScalar(dst) && toHalf == 0 && fromHalf == 0:
		b.legal(op.S_PACK_LH_B32_B16, to, from, kept)
	case b.target().Has(feature.RealTrue16) && b.fits(op.V_MOV_B16_t16_e64, dst, src): // elsewhere llvm-mc needs a flag for it
		b.legal(op.V_MOV_B16_t16_e64, dst, src)
	case b.target().Supports(op.V_MOV_B32_sdwa):
		const lowWord, preserveUnused = 4, 2
		b.legal(op.V_MOV_B32_sdwa, to, from)
		b.amendLast(func(in *amdgpu.Inst) {
			in.SetArg(arg.DstSel, imm(lowWord+toHalf))
			in.SetArg(arg.Src0Sel, imm(lowWord+fromHalf))
			in.SetArg(arg.DstUnused, imm(preserveUnused))
			in.Extra = &amdgpu.Extra{Ties: []amdgpu.Tie{{Def: 0, Use: len(in.Args)}}}
			in.Args = append(in.Args, kept.With(amdgpu.Implicit))
		})
	default:
		const oldBytes, sourceBytes = 0x03020100, 0x07060504 // selectors of v_perm_b32
		moved := int64(sourceBytes) >> (halfBits * fromHalf) & math.MaxUint16 << (halfBits * toHalf)
		b.legal(op.V_PERM_B32_e64, to, from, kept, imm(oldBytes&^(math.MaxUint16<<(halfBits*toHalf))|moved))
	}
}

// wholeRegister returns the register that holds 16 bits, and which half of it they are.
func wholeRegister(o amdgpu.Operand) (whole amdgpu.Operand, half int64) {
	return o.Reg().Resize(1).Operand(), lo.Ternary[int64](o.Reg().IsHighHalf(), 1, 0)
}

// IsVectorCopy reports whether an instruction is a COPY that becomes vector moves, and so depends on EXEC.
func IsVectorCopy(f *amdgpu.Function, in *amdgpu.Inst) bool {
	return in.Op == op.COPY && len(in.Args) > 0 && f.Banks(in.Args[0])&amdgpu.VectorBanks != 0
}
