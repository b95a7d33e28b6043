package emu

import (
	"math/bits"
	"strings"
)

// integerOperation knows what the scalar and the vector ALU have in common.
func integerOperation(stem string) operation {
	switch stem {
	case "MOV", "MOVK", "SEXT", "CVT", "INVERSE_BALLOT", "ACCVGPR_MOV", "ACCVGPR_READ", "ACCVGPR_WRITE":
		return does(func(l *lane) int64 { return l.a })
	case "NOT":
		return does(func(l *lane) int64 { return ^l.a })
	case "AND":
		return does(func(l *lane) int64 { return l.a & l.b })
	case "OR":
		return does(func(l *lane) int64 { return l.a | l.b })
	case "XOR":
		return does(func(l *lane) int64 { return l.a ^ l.b })
	case "NAND":
		return does(func(l *lane) int64 { return ^(l.a & l.b) })
	case "NOR":
		return does(func(l *lane) int64 { return ^(l.a | l.b) })
	case "XNOR":
		return does(func(l *lane) int64 { return ^(l.a ^ l.b) })
	case "ANDN1":
		return does(func(l *lane) int64 { return ^l.a & l.b })
	case "ANDN2":
		return does(func(l *lane) int64 { return l.a &^ l.b })
	case "ORN1":
		return does(func(l *lane) int64 { return ^l.a | l.b })
	case "ORN2":
		return does(func(l *lane) int64 { return l.a | ^l.b })
	case "LSHL":
		return does(func(l *lane) int64 { return l.a << l.amount(l.b) })
	case "LSHR", "ASHR":
		return does(func(l *lane) int64 { return l.shiftRight(l.a, l.b) })
	case "BFM":
		return does(func(l *lane) int64 { return (1<<l.amount(l.a) - 1) << l.amount(l.b) })
	case "BREV", "BFREV":
		return does(func(l *lane) int64 { return int64(bits.Reverse64(uint64(l.a)) >> (64 - l.source.bits)) })
	case "FF1", "FFBL":
		return does(func(l *lane) int64 { return lowestOne(l.a) })
	case "FLBIT", "FFBH":
		return does(highestSignificant)
	case "MUL", "MULK", "MUL_LO":
		return does(func(l *lane) int64 { return l.a * l.b })
	case "MUL_HI":
		return does(func(l *lane) int64 { return l.a * l.b >> 32 })
	}
	return operation{}
}

func scalarOperation(m mnemonic) operation {
	if logic, isExec := strings.CutSuffix(strings.Replace(m.stem, "_WREXEC", "_SAVEEXEC", 1), "_SAVEEXEC"); isExec {
		return integerOperation(logic)
	}
	switch m.stem {
	case "ADD", "ADDK", "UADDO":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b) })
	case "SUB", "USUBO":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b) })
	case "ADDC", "ADD_CO":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b + bit(l.flag)) }).with(readsFlag)
	case "SUBB", "SUB_CO":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b - bit(l.flag)) }).with(readsFlag)
	case "LSHL1_ADD", "LSHL2_ADD", "LSHL3_ADD", "LSHL4_ADD":
		shift := m.stem[len("LSHL")] - '0'
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a<<shift + l.b) })
	case "MIN":
		return flagged(func(l *lane) (int64, bool) { return min(l.a, l.b), l.a < l.b })
	case "MAX": // the manuals of different generations disagree about a tie
		return flagged(func(l *lane) (int64, bool) { return max(l.a, l.b), l.a > l.b || l.a == l.b && l.undefined })
	case "ABS":
		return does(func(l *lane) int64 { return max(l.a, -l.a) })
	case "ABSDIFF":
		return does(func(l *lane) int64 { return int64(max(int32(l.a-l.b), int32(l.b-l.a))) })
	case "CSELECT":
		return does(func(l *lane) int64 { return choose(l.flag, l.a, l.b) }).with(readsFlag)
	case "CMOV", "CMOVK":
		return does(func(l *lane) int64 { return choose(l.flag, l.a, l.old) }).with(readsFlag | readsOld)
	}
	return scalarBitOperation(m)
}

func scalarBitOperation(m mnemonic) operation {
	const widthShift, widthMask, quad = 16, 0x7f, 0xf
	switch m.stem {
	case "BFE":
		return does(func(l *lane) int64 { return l.field(l.b, l.b>>widthShift&widthMask) })
	case "BCNT0":
		return does(func(l *lane) int64 { return int64(l.source.bits) - countOnes(l.a) })
	case "BCNT1":
		return does(func(l *lane) int64 { return countOnes(l.a) })
	case "FF0":
		return does(func(l *lane) int64 { return lowestOne(l.source.extend(uint64(^l.a))) })
	case "BITSET0":
		return does(func(l *lane) int64 { return l.old &^ (1 << l.amount(l.a)) }).with(readsOld)
	case "BITSET1":
		return does(func(l *lane) int64 { return l.old | 1<<l.amount(l.a) }).with(readsOld)
	case "BITCMP0":
		return test(func(l *lane) bool { return l.a>>l.amount(l.b)&1 == 0 })
	case "BITCMP1":
		return test(func(l *lane) bool { return l.a>>l.amount(l.b)&1 != 0 })
	case "PACK_LL", "PACK_LH", "PACK_HL", "PACK_HH":
		low, high := 16*bit(m.stem[len("PACK_")] == 'H'), 16*bit(strings.HasSuffix(m.stem, "H"))
		return does(func(l *lane) int64 { return pack(l.a>>low, l.b>>high) }).reading(dword(), dword())
	case "BITREPLICATE":
		return eachBit(func(l *lane, i int) bool { return l.a>>(i/2)&1 != 0 })
	case "WQM":
		return eachBit(func(l *lane, i int) bool { return l.a>>(i&^3)&quad != 0 })
	case "QUADMASK":
		return eachBit(func(l *lane, i int) bool { return uint64(l.a)>>(4*i)&quad != 0 })
	}
	return integerOperation(m.stem)
}

func vectorOperation(m mnemonic) operation {
	switch m.stem {
	case "ADD", "ADD_NC", "ADD_CO":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b) })
	case "SUB", "SUB_NC", "SUB_CO":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b) })
	case "SUBREV", "SUBREV_CO":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.b - l.a) })
	case "ADDC":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a + l.b + bit(l.flag)) }).with(readsFlag)
	case "SUBB":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.a - l.b - bit(l.flag)) }).with(readsFlag)
	case "SUBBREV":
		return flagged(func(l *lane) (int64, bool) { return l.fitting(l.b - l.a - bit(l.flag)) }).with(readsFlag)
	case "ADD3":
		return does(func(l *lane) int64 { return l.a + l.b + l.c })
	case "MAD":
		return flagged(multiplyAdd).reading(m.source, m.source, m.result)
	case "SAD", "SAD_HI", "MSAD":
		return sumOfDifferences(m)
	case "CNDMASK":
		return does(func(l *lane) int64 { return choose(l.flag, l.b, l.a) }).with(readsFlag)
	case "MIN":
		return does(func(l *lane) int64 { return choose(l.isBelow(l.a, l.b), l.a, l.b) })
	case "MAX":
		return does(func(l *lane) int64 { return choose(l.isBelow(l.a, l.b), l.b, l.a) })
	case "MIN3":
		return does(func(l *lane) int64 { return min(l.a, l.b, l.c) })
	case "MAX3":
		return does(func(l *lane) int64 { return max(l.a, l.b, l.c) })
	case "MED3":
		return does(func(l *lane) int64 { return max(min(l.a, l.b), min(max(l.a, l.b), l.c)) })
	case "MINMAX":
		return does(func(l *lane) int64 { return max(min(l.a, l.b), l.c) })
	case "MAXMIN":
		return does(func(l *lane) int64 { return min(max(l.a, l.b), l.c) })
	case "CVT_PK":
		return does(func(l *lane) int64 { return pack(m.result.saturate(l.a), m.result.saturate(l.b)) }).giving(dword())
	}
	return vectorBitOperation(m)
}

func vectorBitOperation(m mnemonic) operation {
	const maxWideShift = 7
	switch m.stem {
	case "LSHLREV":
		return does(func(l *lane) int64 { return l.b << l.amount(l.a) })
	case "LSHRREV", "ASHRREV":
		return does(func(l *lane) int64 { return l.shiftRight(l.b, l.a) })
	case "LSHL_ADD":
		return does(func(l *lane) int64 { return l.a<<(l.b&choose(l.source.bits == 64, maxWideShift, 31)) + l.c })
	case "ADD_LSHL":
		return does(func(l *lane) int64 { return (l.a + l.b) << l.amount(l.c) })
	case "LSHL_OR":
		return does(func(l *lane) int64 { return l.a<<l.amount(l.b) | l.c })
	case "AND_OR":
		return does(func(l *lane) int64 { return l.a&l.b | l.c })
	case "OR3":
		return does(func(l *lane) int64 { return l.a | l.b | l.c })
	case "XOR3":
		return does(func(l *lane) int64 { return l.a ^ l.b ^ l.c })
	case "XAD":
		return does(func(l *lane) int64 { return l.a ^ l.b + l.c })
	case "BITOP3":
		return eachBit(func(l *lane, i int) bool { return l.table>>(l.a>>i&1<<2|l.b>>i&1<<1|l.c>>i&1)&1 != 0 })
	case "BFE":
		return does(func(l *lane) int64 { return l.field(l.b, int64(l.amount(l.c))) })
	case "BFI":
		return does(func(l *lane) int64 { return l.a&l.b | ^l.a&l.c })
	case "ALIGNBIT":
		return does(func(l *lane) int64 { return (l.a<<32 | l.b) >> l.amount(l.c) })
	case "ALIGNBYTE":
		return does(func(l *lane) int64 { return (l.a<<32 | l.b) >> l.amount(8*l.c) })
	case "PERM":
		return does(permuteBytes)
	case "BCNT":
		return does(func(l *lane) int64 { return countOnes(l.a) + l.b })
	case "MBCNT_LO":
		return does(func(l *lane) int64 { return countOnes(l.a&int64(ones(l.id))) + l.b })
	case "MBCNT_HI":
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
	element, shift := m.source, 16*bit(m.stem == "SAD_HI")
	return does(func(l *lane) int64 {
		sum := l.c
		for at := 0; at < 32; at += element.bits {
			if a, b := element.extend(uint64(l.a>>at)), element.extend(uint64(l.b>>at)); b != 0 || m.stem != "MSAD" {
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
