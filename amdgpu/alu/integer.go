package alu

import "math/bits"

// integerOperation knows what the scalar and the vector ALU have in common.
func integerOperation(stem stem) operation {
	switch stem {
	case stemMOV, stemMOVK, stemSEXT, stemCVT, stemINVERSE_BALLOT, stemACCVGPR_MOV, stemACCVGPR_READ, stemACCVGPR_WRITE:
		return does(func(l *lane) int64 { return l.a }).is(Copy)
	case stemNOT:
		return does(func(l *lane) int64 { return ^l.a })
	case stemAND:
		return does(func(l *lane) int64 { return l.a & l.b }).is(And)
	case stemOR:
		return does(func(l *lane) int64 { return l.a | l.b }).is(Or)
	case stemXOR:
		return does(func(l *lane) int64 { return l.a ^ l.b })
	case stemNAND:
		return does(func(l *lane) int64 { return ^(l.a & l.b) })
	case stemNOR:
		return does(func(l *lane) int64 { return ^(l.a | l.b) })
	case stemXNOR:
		return does(func(l *lane) int64 { return ^(l.a ^ l.b) })
	case stemANDN1:
		return does(func(l *lane) int64 { return ^l.a & l.b })
	case stemANDN2:
		return does(func(l *lane) int64 { return l.a &^ l.b }).is(AndNot)
	case stemORN1:
		return does(func(l *lane) int64 { return ^l.a | l.b })
	case stemORN2:
		return does(func(l *lane) int64 { return l.a | ^l.b })
	case stemLSHL:
		return does(func(l *lane) int64 { return l.a << l.amount(l.b) }).is(ShiftLeft)
	case stemLSHR, stemASHR:
		return does(func(l *lane) int64 { return l.shiftRight(l.a, l.b) }).is(ShiftRight)
	case stemBFM:
		return does(func(l *lane) int64 { return (1<<l.amount(l.a) - 1) << l.amount(l.b) })
	case stemBREV, stemBFREV:
		return does(func(l *lane) int64 { return int64(bits.Reverse64(uint64(l.a)) >> (64 - l.source.bits)) })
	case stemFF1, stemFFBL:
		return does(func(l *lane) int64 { return lowestOne(l.a) })
	case stemFLBIT, stemFFBH:
		return does(highestSignificant)
	case stemMUL, stemMULK, stemMUL_LO:
		return does(func(l *lane) int64 { return l.a * l.b }).is(Product)
	case stemMUL_HI:
		return does(func(l *lane) int64 { return l.a * l.b >> 32 })
	}
	return operation{}
}

func scalarOperation(m mnemonic) operation {
	switch m.stem {
	case stemADD, stemADDK, stemUADDO:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b) }).is(Sum)
	case stemSUB, stemUSUBO:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b) }).is(Difference)
	case stemADDC, stemADD_CO:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b + bit(l.flag)) }).with(readsFlag).is(Sum)
	case stemSUBB, stemSUB_CO:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b - bit(l.flag)) }).with(readsFlag).is(Difference)
	case stemLSHL1_ADD, stemLSHL2_ADD, stemLSHL3_ADD, stemLSHL4_ADD:
		shift := 1 + m.stem - stemLSHL1_ADD
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a<<shift + l.b) })
	case stemMIN:
		return flagged(func(l *lane) (int64, bool) { return min(l.a, l.b), l.a < l.b }).is(Minimum)
	case stemMAX: // the manuals of different generations disagree about a tie
		return flagged(func(l *lane) (int64, bool) { return max(l.a, l.b), l.a > l.b || l.a == l.b && l.undefined })
	case stemABS:
		return does(func(l *lane) int64 { return max(l.a, -l.a) })
	case stemABSDIFF:
		return does(func(l *lane) int64 { return int64(max(int32(l.a-l.b), int32(l.b-l.a))) })
	case stemCSELECT:
		return does(func(l *lane) int64 { return choose(l.flag, l.a, l.b) }).with(readsFlag).is(Select)
	case stemCMOV, stemCMOVK:
		return does(func(l *lane) int64 { return choose(l.flag, l.a, l.old) }).with(readsFlag | readsOld)
	}
	return scalarBitOperation(m)
}

func scalarBitOperation(m mnemonic) operation {
	const widthShift, widthMask, quad = 16, 0x7f, 0xf
	switch m.stem {
	case stemBFE:
		return does(func(l *lane) int64 { return l.field(l.b, l.b>>widthShift&widthMask) }).is(BitField)
	case stemBCNT0:
		return does(func(l *lane) int64 { return int64(l.source.bits) - countOnes(l.a) })
	case stemBCNT1:
		return does(func(l *lane) int64 { return countOnes(l.a) })
	case stemFF0:
		return does(func(l *lane) int64 { return lowestOne(l.source.extend(uint64(^l.a))) })
	case stemBITSET0:
		return does(func(l *lane) int64 { return l.old &^ (1 << l.amount(l.a)) }).with(readsOld)
	case stemBITSET1:
		return does(func(l *lane) int64 { return l.old | 1<<l.amount(l.a) }).with(readsOld)
	case stemBITCMP0:
		return test(func(l *lane) bool { return l.a>>l.amount(l.b)&1 == 0 })
	case stemBITCMP1:
		return test(func(l *lane) bool { return l.a>>l.amount(l.b)&1 != 0 })
	case stemPACK_LL, stemPACK_LH, stemPACK_HL, stemPACK_HH:
		low, high := 16*bit(m.stem == stemPACK_HL || m.stem == stemPACK_HH), 16*bit(m.stem == stemPACK_LH || m.stem == stemPACK_HH)
		return does(func(l *lane) int64 { return pack(l.a>>low, l.b>>high) }).reading(dword(), dword())
	case stemBITREPLICATE:
		return eachBit(func(l *lane, i int) bool { return l.a>>(i/2)&1 != 0 })
	case stemWQM:
		return eachBit(func(l *lane, i int) bool { return l.a>>(i&^3)&quad != 0 })
	case stemQUADMASK:
		return eachBit(func(l *lane, i int) bool { return uint64(l.a)>>(4*i)&quad != 0 })
	}
	return integerOperation(m.stem)
}

func vectorOperation(m mnemonic) operation {
	switch m.stem {
	case stemADD, stemADD_NC, stemADD_CO:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b) }).is(Sum)
	case stemSUB, stemSUB_NC, stemSUB_CO:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b) }).is(Difference)
	case stemSUBREV, stemSUBREV_CO:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.b - l.a) })
	case stemADDC:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b + bit(l.flag)) }).with(readsFlag).is(Sum)
	case stemSUBB:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b - bit(l.flag)) }).with(readsFlag).is(Difference)
	case stemSUBBREV:
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.b - l.a - bit(l.flag)) }).with(readsFlag)
	case stemADD3:
		return does(func(l *lane) int64 { return l.a + l.b + l.c })
	case stemMAD:
		return flagged(multiplyAdd).reading(m.source, m.source, m.result)
	case stemSAD, stemSAD_HI, stemMSAD:
		return sumOfDifferences(m)
	case stemCNDMASK:
		return does(func(l *lane) int64 { return choose(l.flag, l.b, l.a) }).with(readsFlag)
	case stemMIN:
		return does(func(l *lane) int64 { return choose(l.isBelow(l.a, l.b), l.a, l.b) }).is(Minimum)
	case stemMAX:
		return does(func(l *lane) int64 { return choose(l.isBelow(l.a, l.b), l.b, l.a) })
	case stemMIN3:
		return does(func(l *lane) int64 { return min(l.a, l.b, l.c) })
	case stemMAX3:
		return does(func(l *lane) int64 { return max(l.a, l.b, l.c) })
	case stemMED3:
		return does(func(l *lane) int64 { return max(min(l.a, l.b), min(max(l.a, l.b), l.c)) })
	case stemMINMAX:
		return does(func(l *lane) int64 { return max(min(l.a, l.b), l.c) })
	case stemMAXMIN:
		return does(func(l *lane) int64 { return min(max(l.a, l.b), l.c) })
	case stemCVT_PK:
		return does(func(l *lane) int64 { return pack(m.result.saturate(l.a), m.result.saturate(l.b)) }).giving(dword())
	}
	return vectorBitOperation(m)
}

func vectorBitOperation(m mnemonic) operation {
	const maxWideShift = 7
	switch m.stem {
	case stemLSHLREV:
		return does(func(l *lane) int64 { return l.b << l.amount(l.a) }).is(ShiftLeftReversed)
	case stemLSHRREV, stemASHRREV:
		return does(func(l *lane) int64 { return l.shiftRight(l.b, l.a) }).is(ShiftRightReversed)
	case stemLSHL_ADD:
		return does(func(l *lane) int64 { return l.a<<(l.b&choose(l.source.bits == 64, maxWideShift, 31)) + l.c })
	case stemADD_LSHL:
		return does(func(l *lane) int64 { return (l.a + l.b) << l.amount(l.c) })
	case stemLSHL_OR:
		return does(func(l *lane) int64 { return l.a<<l.amount(l.b) | l.c })
	case stemAND_OR:
		return does(func(l *lane) int64 { return l.a&l.b | l.c })
	case stemOR3:
		return does(func(l *lane) int64 { return l.a | l.b | l.c })
	case stemXOR3:
		return does(func(l *lane) int64 { return l.a ^ l.b ^ l.c })
	case stemXAD:
		return does(func(l *lane) int64 { return l.a ^ l.b + l.c })
	case stemBITOP3:
		return eachBit(func(l *lane, i int) bool { return l.table>>(l.a>>i&1<<2|l.b>>i&1<<1|l.c>>i&1)&1 != 0 })
	case stemBFE:
		return does(func(l *lane) int64 { return l.field(l.b, int64(l.amount(l.c))) })
	case stemBFI:
		return does(func(l *lane) int64 { return l.a&l.b | ^l.a&l.c })
	case stemALIGNBIT:
		return does(func(l *lane) int64 { return (l.a<<32 | l.b) >> l.amount(l.c) })
	case stemALIGNBYTE:
		return does(func(l *lane) int64 { return (l.a<<32 | l.b) >> l.amount(8*l.c) })
	case stemPERM:
		return does(permuteBytes)
	case stemBCNT:
		return does(func(l *lane) int64 { return countOnes(l.a) + l.b })
	case stemMBCNT_LO:
		return does(func(l *lane) int64 { return countOnes(l.a&int64(ones(l.id))) + l.b })
	case stemMBCNT_HI:
		return does(func(l *lane) int64 { return countOnes(l.a&int64(ones(l.id)>>32)) + l.b })
	}
	return integerOperation(m.stem)
}

func eachBit(isSet func(l *lane, position int) bool) operation {
	return does(func(l *lane) (result int64) {
		for position := range l.result.bits {
			result |= bit(isSet(l, position)) << position
		}
		return result
	})
}

func pack(low, high int64) int64 { return int64(uint16(low)) | int64(uint16(high))<<16 }

func countOnes(value int64) int64 { return int64(bits.OnesCount64(uint64(value))) }

func lowestOne(value int64) int64 {
	return choose(value == 0, -1, int64(bits.TrailingZeros64(uint64(value))))
}

// highestSignificant counts the leading zeros, or of a signed source the leading copies of its sign. All gives -1.
func highestSignificant(l *lane) int64 {
	value := choose(l.source.kind == signed && l.a < 0, ^l.a, l.a)
	return choose(value == 0, -1, int64(l.source.bits-bits.Len64(uint64(value))))
}

// multiplyAdd also returns bit 64 of the exact result.
func multiplyAdd(l *lane) (int64, bool) {
	product := l.a * l.b
	sum, carry := bits.Add64(uint64(product), uint64(l.c), 0)
	if l.source.kind == signed {
		carry ^= uint64(product^l.c) >> 63
	}
	return int64(sum), carry != 0
}

func sumOfDifferences(m mnemonic) operation {
	element, shift := m.source, 16*bit(m.stem == stemSAD_HI)
	return does(func(l *lane) int64 {
		sum := l.c
		for at := 0; at < 32; at += element.bits {
			if a, b := element.extend(uint64(l.a>>at)), element.extend(uint64(l.b>>at)); b != 0 || m.stem != stemMSAD {
				sum += max(a-b, b-a) << shift
			}
		}
		return sum
	}).reading(dword(), dword(), dword()).giving(format{unsigned, 32})
}

func permuteBytes(l *lane) (result int64) {
	const firstSign, zeros = 8, 12
	both := l.a<<32 | l.b
	for at := 0; at < 32; at += 8 {
		var picked int64
		switch selector := uint8(l.c >> at); {
		case selector < firstSign:
			picked = both >> (8 * selector)
		case selector < zeros:
			picked = -(both >> (16*(selector-firstSign) + 15) & 1)
		case selector > zeros:
			picked = -1
		}
		result |= int64(uint8(picked)) << at
	}
	return result
}
