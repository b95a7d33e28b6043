package alu

import "math"

// A kind is the letter that a type has in a mnemonic.
type kind byte

const (
	untyped  kind = 'B'
	unsigned kind = 'U'
	signed   kind = 'I'
	floating kind = 'F'
)

// A format is a type of number.
type format struct {
	kind kind
	bits int
}

func dword() format  { return format{untyped, 32} }
func half() format   { return format{floating, 16} }
func single() format { return format{floating, 32} }

// extend widens the format's bits of a value.
func (f format) extend(value uint64) int64 {
	spare := uint(64-f.bits) % 64
	if f.kind == signed {
		return int64(value<<spare) >> spare
	}
	return int64(value << spare >> spare)
}

// saturate returns the nearest value that an integer format of up to 32 bits holds.
func (f format) saturate(value int64) int64 {
	if f.kind == signed {
		return min(max(value, -1<<(f.bits-1)), 1<<(f.bits-1)-1)
	}
	return min(max(value, 0), 1<<f.bits-1)
}

// fraction returns how many bits of a float follow its exponent.
func (f format) fraction() int {
	switch f.bits {
	case 16:
		return 10
	case 32:
		return 23
	}
	return 52
}

func (f format) bias() int { return 1<<(f.bits-f.fraction()-2) - 1 }

func (f format) smallestNormal() float64 { return math.Ldexp(1, 1-f.bias()) }

func (f format) signBit() uint64 { return 1 << (f.bits - 1) }

func (f format) infinity() uint64 { return ones(f.bits-1) &^ ones(f.fraction()) }

// number returns what some bits stand for.
func (f format) number(bits int64) float64 {
	switch {
	case f.kind != floating:
		return float64(bits)
	case f.bits == 64:
		return math.Float64frombits(uint64(bits))
	case f.bits == 32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	sign, magnitude := 1-2*float64(bits>>(f.bits-1)&1), uint64(bits)&ones(f.bits-1)
	switch {
	case magnitude > f.infinity():
		return math.NaN()
	case magnitude == f.infinity():
		return math.Inf(int(sign))
	}
	exponent := max(int(magnitude>>f.fraction()), 1)
	return sign * math.Ldexp(float64(magnitude-uint64(exponent-1)<<f.fraction()), exponent-f.bias()-f.fraction())
}

// encode returns the bits for a number. A float rounds to nearest, and all NaNs are one. An integer truncates.
func (f format) encode(x float64) int64 {
	const beyondAnyInteger = 1 << 40
	switch {
	case f.kind != floating && math.IsNaN(x):
		return 0
	case f.kind != floating:
		return f.saturate(int64(min(max(x, -beyondAnyInteger), beyondAnyInteger)))
	case math.IsNaN(x):
		return int64(f.infinity() | 1<<(f.fraction()-1))
	case f.bits == 64:
		return int64(math.Float64bits(x))
	case f.bits == 32:
		return int64(math.Float32bits(float32(x)))
	}
	return f.narrow(x, math.RoundToEven, f.infinity())
}

// narrow encodes a number that is no NaN as a float of fewer bits. Finite numbers give at most the limit.
func (f format) narrow(x float64, round func(float64) float64, limit uint64) int64 {
	magnitude := f.infinity()
	if !math.IsInf(x, 0) {
		_, exponent := math.Frexp(max(math.Abs(x), f.smallestNormal()))
		significand := round(math.Ldexp(math.Abs(x), f.fraction()+1-exponent))
		magnitude = min(uint64(exponent+f.bias()-2)<<f.fraction()+uint64(significand), limit)
	}
	return int64(magnitude) | bit(math.Signbit(x))<<(f.bits-1)
}

func (f format) round(x float64) float64 { return f.number(f.encode(x)) }

func (f format) isDenormal(x float64) bool { return x != 0 && math.Abs(x) < f.smallestNormal() }

// class returns the number of the bit that v_cmp_class tests for a float.
func (f format) class(bits int64) int {
	const signalingNaN, negativeInfinity, positiveInfinity = 0, 2, 9
	magnitude := uint64(bits) & ones(f.bits-1)
	if magnitude > f.infinity() {
		return signalingNaN + int(magnitude>>(f.fraction()-1)&1)
	}
	belowInfinity := int(bit(magnitude < f.infinity()) + bit(magnitude>>f.fraction() == 0) + bit(magnitude == 0))
	if uint64(bits)&f.signBit() != 0 {
		return negativeInfinity + belowInfinity
	}
	return positiveInfinity - belowInfinity
}

func ones(count int) uint64 { return 1<<uint(count) - 1 }

func bit(condition bool) int64 { return choose(condition, 1, 0) }
