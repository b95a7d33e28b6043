package legalize

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

func bitwiseRecipe(code op.Code) recipe {
	type operand = amdgpu.Operand
	var operation func(x *translation, a, b operand) operand
	switch code {
	case op.S_NOT_B32, op.S_NOT_B64:
		return func(x *translation) operand { return x.inverse(x.a, x.bits) }
	case op.S_AND_B32, op.S_AND_B64:
		operation = (*translation).and
	case op.S_OR_B32, op.S_OR_B64:
		operation = (*translation).or
	case op.S_XOR_B32, op.S_XOR_B64:
		operation = (*translation).xor
	case op.S_NAND_B32, op.S_NAND_B64:
		operation = func(x *translation, a, b operand) operand { return x.not(x.and(a, b)) }
	case op.S_NOR_B32, op.S_NOR_B64:
		operation = func(x *translation, a, b operand) operand { return x.not(x.or(a, b)) }
	case op.S_XNOR_B32, op.S_XNOR_B64:
		operation = (*translation).xnor
	case op.S_ANDN2_B32, op.S_ANDN2_B64:
		operation = (*translation).andNot
	case op.S_ORN2_B32, op.S_ORN2_B64:
		operation = (*translation).orNot
	default:
		return nil
	}
	return func(x *translation) operand {
		return x.byHalves(x.bits, x.a, x.b, func(a, b operand) operand { return operation(x, a, b) })
	}
}

func (m *mover) and(a, b amdgpu.Operand) amdgpu.Operand { return m.compute(op.V_AND_B32_e64, a, b) }
func (m *mover) or(a, b amdgpu.Operand) amdgpu.Operand  { return m.compute(op.V_OR_B32_e64, a, b) }
func (m *mover) xor(a, b amdgpu.Operand) amdgpu.Operand { return m.compute(op.V_XOR_B32_e64, a, b) }

func (m *mover) not(o amdgpu.Operand) amdgpu.Operand {
	if constant, ok := m.plan.constantIn(o); ok {
		return low(imm(^constant.Imm()))
	}
	return m.compute(op.V_NOT_B32_e32, o)
}

func (m *mover) isConstant(o amdgpu.Operand) bool {
	_, ok := m.plan.constantIn(o)
	return ok
}

func (m *mover) inverse(o amdgpu.Operand, bits int) amdgpu.Operand {
	return m.byHalves(bits, o, o, func(half, _ amdgpu.Operand) amdgpu.Operand { return m.not(half) })
}

func (m *mover) xnor(a, b amdgpu.Operand) amdgpu.Operand {
	switch {
	case m.t.Supports(op.V_XNOR_B32_e64):
		return m.compute(op.V_XNOR_B32_e64, a, b)
	case m.isConstant(a):
		return m.xor(m.not(a), b)
	}
	return m.xor(a, m.not(b))
}

func (m *mover) andNot(a, b amdgpu.Operand) amdgpu.Operand {
	if m.isConstant(b) {
		return m.and(a, m.not(b))
	}
	return m.compute(op.V_BFI_B32_e64, b, imm(0), a)
}

func (m *mover) orNot(a, b amdgpu.Operand) amdgpu.Operand {
	if m.isConstant(b) {
		return m.or(a, m.not(b))
	}
	return m.compute(op.V_BFI_B32_e64, b, a, imm(-1))
}

// A direction is a kind of shift.
type direction uint8

const (
	left direction = iota
	logicalRight
	arithmeticRight
)

// shifts holds the opcodes for each direction. All but that of GFX6 and GFX7 take the distance first.
var shifts = [...]struct{ of32, of64, of64BeforeGFX8 op.Code }{
	left:            {op.V_LSHLREV_B32_e64, op.V_LSHLREV_B64_e64, op.V_LSHL_B64_e64},
	logicalRight:    {op.V_LSHRREV_B32_e64, op.V_LSHRREV_B64_e64, op.V_LSHR_B64_e64},
	arithmeticRight: {op.V_ASHRREV_I32_e64, op.V_ASHRREV_I64_e64, op.V_ASHR_I64_e64},
}

func (m *mover) shift(way direction, value, distance amdgpu.Operand, bits int) amdgpu.Operand {
	if distance.IsImm() {
		distance = imm(distance.Imm() & int64(bits-1))
	}
	switch codes := shifts[way]; {
	case bits == dwordBits:
		return m.compute(codes.of32, distance, value)
	case m.t.Supports(codes.of64BeforeGFX8):
		return m.compute(codes.of64BeforeGFX8, value, distance)
	default:
		return m.compute(m.firstSupported(codes.of64, op.V_LSHLREV_B64_pseudo_e64), distance, value)
	}
}

// bitAt returns 1 or 0 for one bit of a value.
func (m *mover) bitAt(value, position amdgpu.Operand, bits int) amdgpu.Operand {
	if bits == dwordBits {
		return m.compute(op.V_BFE_U32_e64, value, position, imm(1))
	}
	return m.and(imm(1), low(m.shift(logicalRight, value, position, bits)))
}

// The selectors for v_perm_b32 of each half of the first and of the second source.
const lowOfA, highOfA, lowOfB, highOfB = 0x0100, 0x0302, 0x0504 << halfBits, 0x0706 << halfBits

func bitFieldRecipe(code op.Code) recipe {
	shiftBy := func(way direction) recipe {
		return func(x *translation) amdgpu.Operand { return x.shift(way, x.a, x.b, x.bits) }
	}
	pack := func(selector int64) recipe {
		return func(x *translation) amdgpu.Operand { return x.compute(op.V_PERM_B32_e64, x.b, x.a, imm(selector)) }
	}
	switch code {
	case op.S_LSHL_B32, op.S_LSHL_B64:
		return shiftBy(left)
	case op.S_LSHR_B32, op.S_LSHR_B64:
		return shiftBy(logicalRight)
	case op.S_ASHR_I32, op.S_ASHR_I64:
		return shiftBy(arithmeticRight)
	case op.S_BFE_U32, op.S_BFE_U64:
		return func(x *translation) amdgpu.Operand { return x.extract(op.V_BFE_U32_e64, logicalRight) }
	case op.S_BFE_I32, op.S_BFE_I64:
		return func(x *translation) amdgpu.Operand { return x.extract(op.V_BFE_I32_e64, arithmeticRight) }
	case op.S_SEXT_I32_I8:
		return direct(op.V_BFE_I32_e64, imm(0), imm(8))
	case op.S_SEXT_I32_I16:
		return direct(op.V_BFE_I32_e64, imm(0), imm(halfBits))
	case op.S_BFM_B32:
		return direct(op.V_BFM_B32_e64)
	case op.S_BFM_B64:
		return func(x *translation) amdgpu.Operand {
			return x.shift(left, x.inverse(x.shift(left, imm(-1), x.a, qwordBits), qwordBits), x.b, qwordBits)
		}
	case op.S_BITSET0_B32, op.S_BITSET0_B64:
		return func(x *translation) amdgpu.Operand {
			return x.byHalves(x.bits, x.b, x.shift(left, imm(1), x.a, x.bits), x.andNot)
		}
	case op.S_BITSET1_B32, op.S_BITSET1_B64:
		return func(x *translation) amdgpu.Operand {
			return x.byHalves(x.bits, x.b, x.shift(left, imm(1), x.a, x.bits), x.or)
		}
	case op.S_BITCMP0_B32, op.S_BITCMP0_B64:
		return testBit(op.V_CMP_EQ_U32_e64)
	case op.S_BITCMP1_B32, op.S_BITCMP1_B64:
		return testBit(op.V_CMP_NE_U32_e64)
	case op.S_PACK_LL_B32_B16:
		return pack(lowOfA | lowOfB)
	case op.S_PACK_LH_B32_B16:
		return pack(lowOfA | highOfB)
	case op.S_PACK_HL_B32_B16:
		return pack(highOfA | lowOfB)
	case op.S_PACK_HH_B32_B16:
		return pack(highOfA | highOfB)
	}
	return nil
}

func testBit(compare op.Code) recipe {
	return func(x *translation) amdgpu.Operand {
		x.scc = x.compute(compare, imm(0), x.bitAt(x.a, x.b, x.sourceBits()))
		return amdgpu.Operand{}
	}
}

// sourceBits returns the width of the first source.
func (x *translation) sourceBits() int {
	d := x.in.Desc()
	return d.Operands()[d.NumResults()].Class(x.t).Bits()
}

// The second source of s_bfe holds the field's offset in its low bits, and its width here.
// That may be the whole value or more, which v_bfe cannot express.
const fieldWidthShift, fieldWidthBits = 16, 7

func (x *translation) extract(vector op.Code, way direction) amdgpu.Operand {
	if field, ok := x.plan.constantIn(x.b); ok {
		return x.extractKnown(vector, way, field.Imm()&int64(x.bits-1), field.Imm()>>fieldWidthShift&(1<<fieldWidthBits-1))
	}
	width := x.compute(op.V_BFE_U32_e64, x.b, imm(fieldWidthShift), imm(fieldWidthBits))
	shifted := x.shift(way, x.a, x.b, x.bits)
	if x.bits == dwordBits {
		return x.choose(x.compute(op.V_CMP_GT_U32_e64, imm(dwordBits), width), x.compute(vector, x.a, x.b, width), shifted, x.bits)
	}
	above := x.sub32(imm(qwordBits), x.compute(op.V_MIN_U32_e64, imm(qwordBits), width))
	field := x.shift(way, x.shift(left, shifted, above, x.bits), above, x.bits)
	return x.choose(x.compute(op.V_CMP_NE_U32_e64, imm(0), width), field, imm(0), x.bits)
}

func (x *translation) extractKnown(vector op.Code, way direction, offset, width int64) amdgpu.Operand {
	bits := int64(x.bits)
	switch {
	case width == 0:
		return imm(0)
	case offset+width >= bits:
		return x.shift(way, x.a, imm(offset), x.bits)
	case bits == dwordBits:
		return x.compute(vector, x.a, imm(offset), imm(width))
	case offset%dwordBits+width > dwordBits:
		return x.shift(way, x.shift(left, x.a, imm(bits-offset-width), x.bits), imm(bits-width), x.bits)
	}
	field := dword(x.a, int(offset/dwordBits))
	if width < dwordBits {
		field = x.compute(vector, field, imm(offset%dwordBits), imm(width))
	}
	if way == logicalRight {
		return x.pair(field, imm(0))
	}
	return x.pair(field, x.signOf(field))
}

func (m *mover) signOf(o amdgpu.Operand) amdgpu.Operand {
	return m.shift(arithmeticRight, o, imm(dwordBits-1), dwordBits)
}

func bitScanRecipe(code op.Code) recipe {
	type operand = amdgpu.Operand
	switch code {
	case op.S_BCNT1_I32_B32, op.S_BCNT1_I32_B64:
		return func(x *translation) operand { return x.countOnes(x.a) }
	case op.S_BCNT0_I32_B32, op.S_BCNT0_I32_B64:
		return func(x *translation) operand { return x.sub32(imm(int64(x.sourceBits())), x.countOnes(x.a)) }
	case op.S_FF1_I32_B32:
		return direct(op.V_FFBL_B32_e64)
	case op.S_FF0_I32_B32:
		return func(x *translation) operand { return x.compute(op.V_FFBL_B32_e64, x.not(x.a)) }
	case op.S_FLBIT_I32_B32:
		return direct(op.V_FFBH_U32_e64)
	case op.S_FLBIT_I32:
		return direct(op.V_FFBH_I32_e64)
	case op.S_FF1_I32_B64:
		return func(x *translation) operand { return x.scan64(op.V_FFBL_B32_e64, low(x.a), high(x.a)) }
	case op.S_FF0_I32_B64:
		return func(x *translation) operand { return x.scan64(op.V_FFBL_B32_e64, x.not(low(x.a)), x.not(high(x.a))) }
	case op.S_FLBIT_I32_B64:
		return func(x *translation) operand { return x.scan64(op.V_FFBH_U32_e64, high(x.a), low(x.a)) }
	case op.S_FLBIT_I32_I64:
		return func(x *translation) operand {
			sign := x.signOf(high(x.a))
			return x.scan64(op.V_FFBH_U32_e64, x.xor(high(x.a), sign), x.xor(low(x.a), sign))
		}
	case op.S_BREV_B32:
		return direct(op.V_BFREV_B32_e64)
	case op.S_BREV_B64:
		return func(x *translation) operand {
			return x.pair(x.compute(op.V_BFREV_B32_e64, high(x.a)), x.compute(op.V_BFREV_B32_e64, low(x.a)))
		}
	case op.S_WQM_B32, op.S_WQM_B64:
		return func(x *translation) operand {
			return x.byHalves(x.bits, x.a, x.a, func(half, _ operand) operand { return x.smear(left, x.anyInQuad(half), 1, 2) })
		}
	case op.S_QUADMASK_B32:
		return func(x *translation) operand { return x.quadMask(x.a) }
	case op.S_QUADMASK_B64:
		return func(x *translation) operand {
			return x.pair(x.or(x.quadMask(low(x.a)), x.shift(left, x.quadMask(high(x.a)), imm(8), dwordBits)), imm(0))
		}
	case op.S_BITREPLICATE_B64_B32:
		return func(x *translation) operand { return x.pair(x.doubleBits(0), x.doubleBits(halfBits)) }
	}
	return nil
}

func (x *translation) countOnes(o amdgpu.Operand) amdgpu.Operand {
	if x.sourceBits() == dwordBits {
		return x.compute(op.V_BCNT_U32_B32_e64, o, imm(0))
	}
	return x.compute(op.V_BCNT_U32_B32_e64, high(o), x.compute(op.V_BCNT_U32_B32_e64, low(o), imm(0)))
}

// scan64 looks for a bit in one half and then in the other. A scan that finds none gives -1, which survives both the
// OR that adds 32 and the unsigned minimum.
func (x *translation) scan64(scan op.Code, first, second amdgpu.Operand) amdgpu.Operand {
	return x.compute(op.V_MIN_U32_e64, x.compute(scan, first), x.or(imm(dwordBits), x.compute(scan, second)))
}

// smear ORs a value with itself shifted, by each distance in turn.
func (x *translation) smear(way direction, o amdgpu.Operand, distances ...int64) amdgpu.Operand {
	for _, distance := range distances {
		o = x.or(o, x.shift(way, o, imm(distance), dwordBits))
	}
	return o
}

// anyInQuad leaves the lowest bit of each group of four set if any of the group was.
func (x *translation) anyInQuad(o amdgpu.Operand) amdgpu.Operand {
	return x.and(imm(0x11111111), x.smear(logicalRight, o, 1, 2))
}

// quadMask gathers one bit for each group of four.
func (x *translation) quadMask(o amdgpu.Operand) amdgpu.Operand {
	nibbles := x.and(imm(0x000f000f), x.smear(logicalRight, x.anyInQuad(o), 3, 6))
	return x.and(imm(0xff), x.smear(logicalRight, nibbles, 12))
}

// doubleBits repeats each of 16 bits of the source.
func (x *translation) doubleBits(first int64) amdgpu.Operand {
	spread := x.compute(op.V_BFE_U32_e64, x.a, imm(first), imm(halfBits))
	for i, mask := range [...]int64{0x00ff00ff, 0x0f0f0f0f, 0x33333333, 0x55555555} {
		spread = x.and(imm(mask), x.smear(left, spread, 8>>i))
	}
	return x.smear(left, spread, 1)
}
