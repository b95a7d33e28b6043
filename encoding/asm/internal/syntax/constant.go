package syntax

import (
	"math"
	"strconv"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

// A floatFormat is a binary floating-point format.
type floatFormat struct{ exponentBits, fractionBits int }

// formatOf returns the format into which the assembler converts a float for an operand.
func formatOf(spec *amdgpu.OperandSpec) floatFormat {
	switch spec.Type {
	case amdgpu.Float16, amdgpu.PackedFloat16, amdgpu.SplatFloat16:
		return floatFormat{5, 10}
	case amdgpu.BFloat16, amdgpu.PackedBFloat16:
		return bfloat16()
	case amdgpu.Int64, amdgpu.Float64:
		return floatFormat{11, 52}
	case amdgpu.Int16:
		if spec.Constants == amdgpu.LiteralOnlyConstants { // the K of v_madak_f16
			return floatFormat{5, 10}
		}
	}
	return floatFormat{8, 23}
}

func bfloat16() floatFormat { return floatFormat{8, 7} }

const inverseTwoPi = 0.15915494

func (f floatFormat) signBit() int64 { return 1 << (f.exponentBits + f.fractionBits) }

// round returns the bits of the nearest number of the format, and whether the value is within its range.
func (f floatFormat) round(value float64) (bits int64, inRange bool) {
	if math.Signbit(value) {
		bits, inRange = f.round(-value)
		return bits | f.signBit(), inRange
	}
	if value == 0 {
		return 0, true
	}
	bias := 1<<(f.exponentBits-1) - 1
	_, exponent := math.Frexp(value)
	biased := max(exponent-1+bias, 1)
	exact := math.Ldexp(value, f.fractionBits+bias-biased)
	significand := math.RoundToEven(exact)
	// The leading one of the significand carries into the exponent.
	bits = int64(biased-1)<<f.fractionBits + int64(significand)
	infinity := int64(2*bias+1) << f.fractionBits
	underflows := bits>>f.fractionBits == 0 && significand != exact
	return min(bits, infinity), bits < infinity && !underflows
}

// constant returns the bit pattern that a number stands for in an operand.
func (p *Parser) constant(o *operand, d *amdgpu.Desc, spec *amdgpu.OperandSpec) (value int64, inRange bool) {
	value, inRange = o.n, true
	if o.kind == float {
		value, inRange = formatOf(spec).round(math.Float64frombits(uint64(o.n)))
	}
	// The inline 1/(2π) of bfloat16 is rounded down.
	if o.kind == float && formatOf(spec) == bfloat16() && math.Float64frombits(uint64(o.n)) == inverseTwoPi {
		value--
	}
	// llc prints a negative 16-bit field with 32 bits.
	if signed := value - 1<<32; spec.Name == arg.SImm16 && d.IsSOPP() && signed >= math.MinInt16 && signed < 0 {
		value = signed
	}
	if o.kind == integer && spec.Type == amdgpu.Int16 {
		inRange = value >= math.MinInt16 && value <= math.MaxUint16
	}
	if spec.Type.Bits() != 64 {
		return value, inRange
	}
	// The literal of a 64-bit float is its high word.
	switch isInline := o.literal == 0 && p.target.IsInline(amdgpu.Imm(value), spec); {
	case spec.Type == amdgpu.Int64:
		inRange = inRange && (o.kind != float || isInline || !p.target.Has(feature.With64BitLiterals))
	case isInline, o.literal&amdgpu.WideLiteral != 0:
	case o.kind == float && !p.target.IsWideLiteral(d, amdgpu.Imm(value), spec):
		value &^= math.MaxUint32
	case o.kind == integer && value >= math.MinInt32 && value <= math.MaxUint32:
		value <<= 32
	}
	return value, inRange
}

// withSign applies neg and abs to a constant, for an encoding that has no modifiers.
func withSign(value int64, mods amdgpu.Modifiers, spec *amdgpu.OperandSpec) int64 {
	sign := formatOf(spec).signBit()
	if value < 0 && value >= -sign && sign > 0 {
		value &= 2*sign - 1 // the sign is one bit, not its extension
	}
	value &= sign | (sign - 1)
	if mods&amdgpu.Abs != 0 {
		value &^= sign
	}
	if mods&amdgpu.Neg != 0 {
		value ^= sign
	}
	return value
}

// The source-operand code of the first inline float.
const firstFloatCode = 240

func appendConstant(text []byte, t *amdgpu.Target, o amdgpu.Operand, spec *amdgpu.OperandSpec) []byte {
	value := o.Imm()
	code, isInline := t.InlineCode(value, spec.Type)
	isInline = isInline && spec.Constants != amdgpu.LiteralOnlyConstants
	switch {
	case needsLit64(o, spec, isInline) && t.Has(feature.With64BitLiterals):
		return append(appendHex(append(text, "lit64("...), uint64(value)), ')')
	case isInline && o.Is(amdgpu.ForcedLiteral):
		word, _ := amdgpu.LiteralWord(value, spec.Type)
		return append(appendHex(append(text, "lit("...), uint64(word)), ')')
	case isInline && code < firstFloatCode:
		value, _ = t.InlineValue(code, spec.Type)
		return strconv.AppendInt(text, value, 10)
	case isInline:
		names := [...]string{"0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"}
		if int(code-firstFloatCode) == len(names)-1 && spec.Type.Bits() == 64 {
			return append(text, "0.15915494309189532"...)
		}
		return append(text, names[code-firstFloatCode]...)
	}
	if word, exact := amdgpu.LiteralWord(value, spec.Type); exact && spec.Type != amdgpu.Int64 {
		return appendHex(text, uint64(word))
	}
	return appendHex(text, uint64(value))
}

// needsLit64 reports whether the plain number would be read as another value, or get a shorter literal.
func needsLit64(o amdgpu.Operand, spec *amdgpu.OperandSpec, isInline bool) bool {
	high, low := o.Imm()>>32, uint32(o.Imm())
	if spec.Type != amdgpu.Float64 {
		return o.Is(amdgpu.WideLiteral) && (high == 0 || isInline)
	}
	fitsWord := high == 0 || high == -1 && int32(low) < 0
	return fitsWord && low != 0 && !isInline || o.Is(amdgpu.WideLiteral) && (fitsWord || low == 0 || isInline)
}

func appendHex(text []byte, value uint64) []byte {
	return strconv.AppendUint(append(text, "0x"...), value, 16)
}

func appendSignedHex(text []byte, value int64) []byte {
	if value < 0 {
		return appendHex(append(text, '-'), uint64(-value))
	}
	return appendHex(text, uint64(value))
}
