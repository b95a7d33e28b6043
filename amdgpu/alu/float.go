package alu

import "math"

// computes is an operation on numbers, whose result is rounded to its format.
func computes(r func(*lane) float64) operation {
	return does(func(l *lane) int64 { return l.result.encode(r(l)) })
}

func applies(function func(float64) float64) operation {
	return computes(func(l *lane) float64 { return function(l.x()) })
}

func floatOperation(m mnemonic) operation {
	switch m.stem {
	case stemADD:
		return computes(func(l *lane) float64 { return l.x() + l.y() })
	case stemSUB:
		return computes(func(l *lane) float64 { return l.x() - l.y() })
	case stemSUBREV:
		return computes(func(l *lane) float64 { return l.y() - l.x() })
	case stemMUL:
		return computes(func(l *lane) float64 { return l.x() * l.y() })
	case stemMUL_LEGACY:
		return computes(legacyProduct)
	case stemMAD, stemMAC, stemMADMK, stemMADAK:
		return computes(func(l *lane) float64 { return l.result.round(l.x()*l.y()) + l.z() })
	case stemMAD_LEGACY, stemMAC_LEGACY:
		return computes(func(l *lane) float64 { return l.result.round(legacyProduct(l)) + l.z() })
	case stemFMA, stemFMAC, stemFMAMK, stemFMAAK:
		return computes(fused)
	case stemFMA_MIX, stemFMA_MIXLO, stemFMA_MIXHI:
		return mixed(m, computes(fused))
	case stemMAD_MIX, stemMAD_MIXLO, stemMAD_MIXHI:
		return mixed(m, computes(func(l *lane) float64 { return single().round(l.x()*l.y()) + l.z() }))
	case stemLDEXP:
		return computes(func(l *lane) float64 { return math.Ldexp(l.x(), int(l.b)) }).
			reading(m.source, format{signed, min(m.source.bits, 32)})
	case stemDIV_SCALE:
		return flagged(scaleForDivision)
	case stemDIV_FMAS:
		return computes(unscaleQuotient).with(readsFlag)
	case stemDIV_FIXUP:
		return computes(fixQuotient)
	}
	for _, table := range [...]func(mnemonic) operation{floatSelection, floatFunction, conversion} {
		if o := table(m); o.rule != nil {
			return o
		}
	}
	return operation{}
}

func floatSelection(m mnemonic) operation {
	switch m.stem {
	case stemMIN:
		return computes(func(l *lane) float64 { return minNumber(l.x(), l.y()) })
	case stemMAX:
		return computes(func(l *lane) float64 { return maxNumber(l.x(), l.y()) })
	case stemMIN3:
		return computes(func(l *lane) float64 { return minNumber(minNumber(l.x(), l.y()), l.z()) })
	case stemMAX3:
		return computes(func(l *lane) float64 { return maxNumber(maxNumber(l.x(), l.y()), l.z()) })
	case stemMINMAX:
		return computes(func(l *lane) float64 { return maxNumber(minNumber(l.x(), l.y()), l.z()) })
	case stemMAXMIN:
		return computes(func(l *lane) float64 { return minNumber(maxNumber(l.x(), l.y()), l.z()) })
	case stemMED3:
		return computes(func(l *lane) float64 { return median(l.x(), l.y(), l.z()) })
	case stemMINIMUM:
		return computes(func(l *lane) float64 { return min(l.x(), l.y()) })
	case stemMAXIMUM:
		return computes(func(l *lane) float64 { return max(l.x(), l.y()) })
	case stemMINIMUM3:
		return computes(func(l *lane) float64 { return min(l.x(), l.y(), l.z()) })
	case stemMAXIMUM3:
		return computes(func(l *lane) float64 { return max(l.x(), l.y(), l.z()) })
	case stemMINIMUMMAXIMUM:
		return computes(func(l *lane) float64 { return max(min(l.x(), l.y()), l.z()) })
	case stemMAXIMUMMINIMUM:
		return computes(func(l *lane) float64 { return min(max(l.x(), l.y()), l.z()) })
	case stemMIN_LEGACY:
		return does(func(l *lane) int64 { return choose(l.x() < l.y(), l.a, l.b) })
	case stemMAX_LEGACY:
		return does(func(l *lane) int64 { return choose(l.x() >= l.y(), l.a, l.b) })
	}
	return operation{}
}

func floatFunction(m mnemonic) operation {
	switch m.stem {
	case stemTRUNC:
		return applies(math.Trunc)
	case stemCEIL:
		return applies(math.Ceil)
	case stemFLOOR:
		return applies(math.Floor)
	case stemRNDNE:
		return applies(math.RoundToEven)
	case stemFRACT:
		belowOne := m.result.number(m.result.encode(1) - 1)
		return applies(func(x float64) float64 { return min(x-math.Floor(x), belowOne) })
	case stemFREXP_MANT:
		return applies(func(x float64) float64 { mantissa, _ := math.Frexp(x); return mantissa })
	case stemFREXP_EXP:
		return applies(func(x float64) float64 { _, exponent := math.Frexp(x); return float64(exponent) })
	case stemRCP, stemRCP_IFLAG:
		return applies(func(x float64) float64 { return 1 / x })
	case stemSQRT:
		return applies(math.Sqrt)
	case stemRSQ:
		return applies(func(x float64) float64 { return 1 / math.Sqrt(x) })
	case stemEXP:
		return applies(math.Exp2)
	case stemLOG:
		return applies(math.Log2)
	case stemSIN:
		return applies(func(turns float64) float64 { return math.Sin(2 * math.Pi * turns) })
	case stemCOS:
		return applies(func(turns float64) float64 { return math.Cos(2 * math.Pi * turns) })
	}
	return operation{}
}

func conversion(m mnemonic) operation {
	switch m.stem {
	case stemCVT:
		return computes((*lane).x)
	case stemCVT_FLR:
		return applies(math.Floor)
	case stemCVT_RPI:
		return applies(func(x float64) float64 { return math.Floor(x + 0.5) })
	case stemCVT_HI:
		return computes(func(l *lane) float64 { return half().number(l.a >> 16) }).reading(dword())
	case stemCVT_UBYTE0, stemCVT_UBYTE1, stemCVT_UBYTE2, stemCVT_UBYTE3:
		shift := 8 * (m.stem - stemCVT_UBYTE0)
		return computes(func(l *lane) float64 { return float64(uint8(l.a >> shift)) }).reading(dword())
	case stemPACK:
		return does(func(l *lane) int64 { return pack(l.a, l.b) })
	case stemCVT_PK:
		return does(func(l *lane) int64 { return pack(m.result.encode(l.x()), m.result.encode(l.y())) }).giving(dword())
	case stemCVT_PKRTZ, stemCVT_PK_RTZ:
		return does(func(l *lane) int64 { return pack(truncateToHalf(l.x()), truncateToHalf(l.y())) }).giving(dword())
	}
	return operation{}
}

func mixed(m mnemonic, o operation) operation {
	if m.stem == stemFMA_MIXHI || m.stem == stemMAD_MIXHI {
		o = o.with(resultHigh)
	}
	return o.with(mixesWidths).reading(single(), single(), single())
}

func legacyProduct(l *lane) float64 {
	if l.x() == 0 || l.y() == 0 {
		return 0
	}
	return l.x() * l.y()
}

// fused multiplies and adds. For a narrower result it rounds to odd, so that rounding again does no harm.
func fused(l *lane) float64 {
	sum := math.FMA(l.x(), l.y(), l.z())
	if l.result.bits == 64 {
		return sum
	}
	product := l.x() * l.y() // exact
	added := sum - product
	if lost := (product - (sum - added)) + (l.z() - added); math.Abs(lost) > 0 && math.Float64bits(sum)&1 == 0 {
		return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return sum
}

func minNumber(x, y float64) float64 {
	switch {
	case math.IsNaN(x):
		return y
	case math.IsNaN(y):
		return x
	}
	return min(x, y)
}

func maxNumber(x, y float64) float64 { return -minNumber(-x, -y) }

func median(x, y, z float64) float64 {
	if math.IsNaN(x) || math.IsNaN(y) || math.IsNaN(z) {
		return minNumber(minNumber(x, y), z)
	}
	return max(min(x, y), min(max(x, y), z))
}

func truncateToHalf(x float64) int64 {
	if math.IsNaN(x) {
		return half().encode(x)
	}
	return half().narrow(x, math.Trunc, half().infinity()-1)
}

// divisionScale returns the power of two by which a division's operands are moved away from the ends of the range.
func divisionScale(f format) int { return 2 * f.bits }

// scaleForDivision scales x, which is the denominator y or the numerator z. The flag says that only one of them is.
func scaleForDivision(l *lane) (int64, bool) {
	f, x, denominator, numerator := l.source, l.x(), l.y(), l.z()
	exponent := func(bits int64) int { return int(uint64(bits) & f.infinity() >> f.fraction()) }
	scaled := func(applies bool, direction int) int64 {
		return f.encode(math.Ldexp(x, int(bit(applies))*direction*divisionScale(f)))
	}
	tinyInverse, tinyQuotient := f.isDenormal(1/denominator), f.isDenormal(numerator/denominator)
	switch {
	case numerator == 0 || denominator == 0:
		return f.encode(math.NaN()), false
	case exponent(l.c)-exponent(l.b) >= (f.bias()+1)*3/4:
		return scaled(x == denominator, 1), true
	case f.isDenormal(denominator):
		return scaled(true, 1), false
	case tinyInverse:
		return scaled(x == denominator || !tinyQuotient, -1), tinyQuotient
	case tinyQuotient:
		return scaled(x == numerator, 1), true
	}
	return scaled(exponent(l.c) <= f.fraction()+1, 1), false
}

func unscaleQuotient(l *lane) float64 {
	direction := choose(math.Abs(l.z()) >= 1, 1, -1) * bit(l.flag)
	return math.Ldexp(fused(l), int(direction)*divisionScale(l.source))
}

// fixQuotient gives the quotient x of z by y its sign, and handles the special cases.
func fixQuotient(l *lane) float64 {
	exact := l.z() / l.y()
	if rounded := l.result.round(exact); rounded == 0 || math.IsInf(rounded, 0) || math.IsNaN(rounded) {
		return rounded
	}
	return math.Copysign(l.x(), exact)
}
