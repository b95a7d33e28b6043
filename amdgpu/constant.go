package amdgpu

import (
	"math"
	"slices"

	"github.com/siren/siren/amdgpu/feature"
)

// The inline integers, and the source-operand codes at which each kind of inline constant starts.
const (
	minInlineInteger, maxInlineInteger = -16, 64

	zeroCode       = 128
	minusOneCode   = 193
	firstFloatCode = 240
)

// The bit patterns of ±0.5, ±1, ±2, ±4 and 1/(2π).
var (
	inlineHalves  = [...]uint64{0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118}
	inlineBFloats = [...]uint64{0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22}
	inlineSplats  = [...]uint64{
		0x38003800, 0xb800b800, 0x3c003c00, 0xbc00bc00, 0x40004000, 0xc000c000, 0x44004400, 0xc400c400, 0x31183118,
	}
	inlineSingles = [...]uint64{
		0x3f000000, 0xbf000000, 0x3f800000, 0xbf800000, 0x40000000, 0xc0000000, 0x40800000, 0xc0800000, 0x3e22f983,
	}
	inlineDoubles = [...]uint64{
		0x3fe << 52, 0xbfe << 52, 0x3ff << 52, 0xbff << 52, 0x400 << 52, 0xc00 << 52, 0x401 << 52, 0xc01 << 52,
		0x3fc45f306dc9c882,
	}
)

// inlineFloats returns the target's inline floats as a type reads them, in the order of their codes.
func (t *Target) inlineFloats(typ ValueType) []uint64 {
	floats := inlineSingles[:] // integer operands, even of 16 bits, get these too
	switch {
	case typ == SplatFloat16 && t.Generation() >= 11:
		floats = inlineSplats[:]
	case typ == Float16, typ == PackedFloat16, typ == SplatFloat16:
		floats = inlineHalves[:]
	case typ == BFloat16, typ == PackedBFloat16:
		floats = inlineBFloats[:]
	case typ == Int64, typ == Float64:
		floats = inlineDoubles[:]
	}
	if !t.Has(feature.Inv2piInlineImm) {
		return floats[:len(floats)-1]
	}
	return floats
}

// Bits returns the width of a constant of this type. A packed 32-bit operand repeats one 32-bit constant.
func (typ ValueType) Bits() int {
	switch typ {
	case Int16, Float16, BFloat16:
		return 16
	case Int64, Float64:
		return 64
	}
	return 32
}

// fits reports whether value is a signed or an unsigned number of the given width.
func fits(value int64, bits int) bool {
	return bits == 64 || value>>bits == 0 || value>>(bits-1) == -1
}

// InlineCode returns the source-operand code that stands for a value, if one does.
func (t *Target) InlineCode(value int64, typ ValueType) (code uint8, ok bool) {
	bits := typ.Bits()
	if typ == Int16 {
		bits = 32 // the constant is delivered at this width, so 0xffff is not -1
	}
	if !fits(value, bits) {
		return 0, false
	}
	switch extended := value << (64 - bits) >> (64 - bits); {
	case extended >= 0 && extended <= maxInlineInteger:
		return uint8(zeroCode + extended), true
	case extended < 0 && extended >= minInlineInteger:
		return uint8(minusOneCode - 1 - extended), true
	}
	i := slices.Index(t.inlineFloats(typ), uint64(value)<<(64-bits)>>(64-bits))
	return uint8(firstFloatCode + i), i >= 0
}

// InlineValue returns the value for which a source-operand code stands, if it is an inline constant.
func (t *Target) InlineValue(code uint8, typ ValueType) (value int64, ok bool) {
	switch code := int(code); {
	case code >= zeroCode && code < minusOneCode:
		return int64(code - zeroCode), true
	case code >= minusOneCode && code < minusOneCode-minInlineInteger:
		return int64(minusOneCode - 1 - code), true
	case code >= firstFloatCode && code < firstFloatCode+len(t.inlineFloats(typ)):
		return int64(t.inlineFloats(typ)[code-firstFloatCode]), true
	}
	return 0, false
}

// IsInline reports whether an operand is encoded as an inline constant in this place.
func (t *Target) IsInline(o Operand, spec *OperandSpec) bool {
	if !o.IsImm() || o.Is(ForcedLiteral) || spec.Constants != InlineConstants && spec.Constants != LiteralConstants {
		return false
	}
	if minInlineInteger <= o.value && o.value <= maxInlineInteger {
		return true
	}
	_, ok := t.InlineCode(o.value, spec.Type)
	return ok
}

// IsLiteral reports whether an operand needs a literal in this place: a constant without an inline code,
// or an address that is not known yet.
func (t *Target) IsLiteral(o Operand, spec *OperandSpec) bool {
	return spec.Constants != NoConstants && o.Kind != KindReg && o.Kind != KindNone && !t.IsInline(o, spec)
}

// LiteralWord returns the 32-bit literal that encodes a value, and whether it does so exactly.
// A 64-bit float keeps its high word, and a 64-bit integer its low one.
func LiteralWord(value int64, typ ValueType) (word uint32, exact bool) {
	if typ == Float64 {
		return uint32(value >> 32), value&math.MaxUint32 == 0
	}
	if typ.Bits() == 16 && fits(value, 16) {
		return uint32(uint16(value)), true
	}
	if typ == Int16 { // an inline float reaches it at 32 bits, and a forced literal stands for the same
		return uint32(value), slices.Contains(inlineSingles[:], uint64(value))
	}
	return uint32(value), typ.Bits() != 16 && fits(value, 32)
}
