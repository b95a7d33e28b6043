package build

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Select sets a register of any width to one of two registers or constants. cond is SCC, or a lane mask.
// A scalar destination needs SCC and scalar values.
func (b *Builder) Select(dst, cond, ifTrue, ifFalse amdgpu.Operand) {
	dst, cond, ifTrue, ifFalse = dst.Value(), plain(cond), plain(ifTrue), plain(ifFalse)
	defer b.sequence(dst, cond, ifTrue, ifFalse)()
	sources := []amdgpu.Operand{ifTrue, ifFalse}
	for _, source := range sources {
		if source.IsReg() && b.Function.Bits(source) != b.Function.Bits(dst) {
			b.illegal("%s and %s differ in width", dst, source)
		}
	}
	switch {
	case b.isScalar(dst) && (cond.Reg() != amdgpu.SCC || !b.isUniform(ifTrue) || !b.isUniform(ifFalse)):
		b.illegal("the scalar %s cannot hold a choice that differs between lanes", dst)
	case b.isScalar(dst):
		b.selectScalar(dst, ifTrue, ifFalse)
	case cond.Reg() == amdgpu.SCC:
		mask := b.temp(b.target().LaneMaskClass())
		b.selectScalar(mask, imm(-1), imm(0))
		b.Select(dst, mask, ifTrue, ifFalse)
	default:
		never := func(amdgpu.SubReg) bool { return false }
		b.inPieces(dst, b.split(dst, never), sources, func(to amdgpu.Operand, piece amdgpu.SubReg) {
			b.throughVGPR(to, func(to amdgpu.Operand) {
				b.legal(op.V_CNDMASK_B32_e64, to, ifFalse.Part(piece), ifTrue.Part(piece), cond)
			})
		})
	}
}

func (b *Builder) isUniform(o amdgpu.Operand) bool { return !o.IsReg() || b.isScalar(o) }

func (b *Builder) selectScalar(dst, ifTrue, ifFalse amdgpu.Operand) {
	pieces := b.split(dst, func(piece amdgpu.SubReg) bool {
		x, y := ifTrue.Part(piece), ifFalse.Part(piece)
		return b.fits(op.S_CSELECT_B64, dst.Part(piece), x, y) && b.isInline(x.Imm(), amdgpu.Int64) && b.isInline(y.Imm(), amdgpu.Int64)
	})
	b.inPieces(dst, pieces, []amdgpu.Operand{ifTrue, ifFalse}, func(to amdgpu.Operand, piece amdgpu.SubReg) {
		code := op.S_CSELECT_B32
		if b.Function.Bits(to) == qwordBits {
			code = op.S_CSELECT_B64
		}
		b.legal(code, to, ifTrue.Part(piece), ifFalse.Part(piece))
	})
}

// throughVGPR lets a vector instruction write a register that may be an AGPR.
func (b *Builder) throughVGPR(dst amdgpu.Operand, write func(amdgpu.Operand)) {
	defer b.sequence(dst)()
	if b.Function.Banks(dst)&amdgpu.AGPRBank == 0 {
		write(dst)
		return
	}
	value := b.tempVGPR()
	write(value)
	b.Copy(dst, value)
}

// SelectCost returns how many instructions [Builder.Select] would emit, or why it would fail. It changes nothing.
func (b *Builder) SelectCost(dst, cond, ifTrue, ifFalse amdgpu.Operand) (int, error) {
	header := *b.Function
	header.Blocks = nil
	trial := Builder{Function: header.Clone(), Block: new(amdgpu.Block), Scratch: b.Scratch}
	trial.Select(dst, cond, ifTrue, ifFalse)
	cost := 0
	for i := range trial.Block.Insts {
		if trial.Block.Insts[i].Op != op.REG_SEQUENCE {
			cost++
		}
	}
	return cost, trial.err
}

// A Comparison is a comparison of integers. For "greater", exchange the operands.
type Comparison uint8

// The relations.
const (
	Equal Comparison = iota
	NotEqual
	Less // signed
	LessOrEqual
	Below // unsigned
	BelowOrEqual
)

var compareCodes = [...]struct{ scalar32, scalar64, vector32, vector64 op.Code }{
	Equal:        {op.S_CMP_EQ_U32, op.S_CMP_EQ_U64, op.V_CMP_EQ_U32_e64, op.V_CMP_EQ_U64_e64},
	NotEqual:     {op.S_CMP_LG_U32, op.S_CMP_LG_U64, op.V_CMP_NE_U32_e64, op.V_CMP_NE_U64_e64},
	Less:         {op.S_CMP_LT_I32, op.Invalid, op.V_CMP_LT_I32_e64, op.V_CMP_LT_I64_e64},
	LessOrEqual:  {op.S_CMP_LE_I32, op.Invalid, op.V_CMP_LE_I32_e64, op.V_CMP_LE_I64_e64},
	Below:        {op.S_CMP_LT_U32, op.Invalid, op.V_CMP_LT_U32_e64, op.V_CMP_LT_U64_e64},
	BelowOrEqual: {op.S_CMP_LE_U32, op.Invalid, op.V_CMP_LE_U32_e64, op.V_CMP_LE_U64_e64},
}

// Compare sets SCC, or a lane mask, to whether a relation holds between two values of 32 or 64 bits.
// SCC needs scalar values, and for 64 bits Equal or NotEqual, for which GFX6 and GFX7 need a scratch pair of SGPRs.
func (b *Builder) Compare(dst, x amdgpu.Operand, relation Comparison, y amdgpu.Operand) {
	dst, x, y = dst.Value(), plain(x), plain(y)
	defer b.sequence(dst, x, y)()
	codes := compareCodes[min(relation, BelowOrEqual)]
	isWide := max(b.Function.Bits(x), b.Function.Bits(y)) == qwordBits
	if isWide {
		x, y = b.unambiguous(dst, x), b.unambiguous(dst, y)
	}
	switch toSCC := dst.Reg() == amdgpu.SCC; {
	case relation > BelowOrEqual:
		b.illegal("there is no relation %d", relation)
	case !toSCC && isWide:
		b.legal(codes.vector64, dst, x, y)
	case !toSCC:
		b.legal(codes.vector32, dst, x, y)
	case !b.isUniform(x) || !b.isUniform(y):
		b.illegal("SCC cannot hold a comparison that differs between lanes")
	case !isWide:
		b.legal(codes.scalar32, x, y)
	case codes.scalar64 == op.Invalid:
		b.illegal("the scalar unit cannot order 64-bit values: compare into a lane mask")
	case b.target().Supports(codes.scalar64):
		b.legal(codes.scalar64, x, y)
	default:
		difference := b.temp(b.target().LaneMaskClass())
		b.legal(op.S_XOR_B64, difference, x, y) // SCC says whether any bit differs
		if relation == Equal {
			same := b.reusing(difference.Part(amdgpu.Dwords(0, 1)))
			b.legal(op.S_CSELECT_B32, same, imm(0), imm(1))
			b.legal(op.S_CMP_LG_U32, same, imm(0))
		}
	}
}

// unambiguous moves a 64-bit constant into registers if its meaning as a literal would depend on how that is extended.
func (b *Builder) unambiguous(dst, o amdgpu.Operand) amdgpu.Operand {
	if !o.IsImm() || b.isInline(o.Imm(), amdgpu.Int64) || o.Imm()>>(dwordBits-1) == 0 {
		return o
	}
	bank := amdgpu.VGPRBank
	if dst.Reg() == amdgpu.SCC {
		bank = amdgpu.ScalarBank
	}
	moved := b.temp(b.target().ClassFor(bank, qwordBits))
	b.Constant(moved, o.Imm())
	return moved
}

// Add sets a vector register to the sum of two 32-bit values, and keeps no carry.
// Before GFX9 every addition writes one, which takes a scratch lane mask.
func (b *Builder) Add(dst, x, y amdgpu.Operand) {
	dst, x, y = dst.Value(), plain(x), plain(y)
	defer b.sequence(dst, x, y)()
	if b.bank(y) != amdgpu.VGPRBank {
		x, y = y, x
	}
	b.throughVGPR(dst, func(dst amdgpu.Operand) {
		switch {
		case b.fits(op.V_ADD_U32_e32, dst, x, y):
			b.legal(op.V_ADD_U32_e32, dst, x, y)
		case b.target().Supports(op.V_ADD_U32_e64):
			b.legal(op.V_ADD_U32_e64, dst, x, y)
		default:
			b.legal(op.V_ADD_CO_U32_e64, dst, b.temp(b.target().LaneMaskClass()).With(amdgpu.Dead), x, y)
		}
	})
}

// LaneID sets a VGPR to the number of each lane in its wave.
func (b *Builder) LaneID(dst amdgpu.Operand) {
	defer b.sequence(dst)()
	low := dst
	if b.target().WaveSize() > dwordBits {
		low = b.reusing(dst)
	}
	b.legal(op.V_MBCNT_LO_U32_B32_e64, low, imm(-1), imm(0))
	if b.target().WaveSize() > dwordBits {
		b.legal(op.V_MBCNT_HI_U32_B32_e64, dst, imm(-1), low)
	}
}
