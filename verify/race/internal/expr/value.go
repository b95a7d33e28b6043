package expr

// A Value is what one lane holds: a number, a symbol plus a constant, or a number of which only one half is known.
type Value struct {
	// Symbol is 0 for a number, and else a hash of how the value was made. Its two lowest bits tell the unknown halves.
	Symbol uint32
	Bits   uint32
}

const (
	lowUnknown, highUnknown, bothUnknown = 1, 2, 3

	halfBits = 16
	lowBits  = 1<<halfBits - 1
)

func symbol(hash uint64) Value { return Value{Symbol: uint32(hash>>32) | bothUnknown} }

// partly returns a value of which the given halves are unknown.
func partly(hash uint64, bits, unknown uint32) Value {
	if unknown == 0 {
		return Value{Bits: bits}
	}
	return Value{Symbol: uint32(hash>>32)&^bothUnknown | unknown, Bits: bits &^ unknownBits(unknown)}
}

func unknownBits(symbol uint32) uint32 {
	return [...]uint32{0, lowBits, lowBits << halfBits, 1<<32 - 1}[symbol&bothUnknown]
}

// IsKnown reports whether the value is a number.
func (v Value) IsKnown() bool { return v.Symbol == 0 }

// Knows reports whether some bits of the value are those of Bits.
func (v Value) Knows(bits uint32) bool { return unknownBits(v.Symbol)&bits == 0 }

func (v Value) hash() uint64 { return uint64(v.Symbol)<<32 | uint64(v.Bits) }

func hashOf(hash uint64, values []Value) uint64 {
	for _, v := range values {
		hash = Mix(hash, v.hash())
	}
	return hash
}

func (v Value) plus(constant uint32) Value {
	switch unknown := v.Symbol & bothUnknown; {
	case constant == 0, unknown == 0, unknown == bothUnknown:
		return Value{v.Symbol, v.Bits + constant}
	case unknown == highUnknown:
		return partly(Mix(v.hash(), uint64(constant)), v.Bits+constant, highUnknown)
	}
	return Value{v.whole().Symbol, constant}
}

// whole forgets a known half.
func (v Value) whole() Value {
	if v.IsKnown() || v.Symbol&bothUnknown == bothUnknown {
		return v
	}
	return symbol(Mix(v.hash(), 0))
}

// Lanes are the values of a wave.
type Lanes struct {
	values []Value // one if all lanes agree; none for 0
	offset uint32
	salt   uint32 // tells the parts of an unknown node apart
}

// At returns the value of a lane.
func (l Lanes) At(lane int) Value {
	if len(l.values) == 0 {
		return Value{Bits: l.offset}
	}
	v := l.values[lane&(len(l.values)-1)]
	if v.Symbol == 0 {
		return Value{Bits: v.Bits + l.offset}
	}
	v.Symbol ^= l.salt
	return v.plus(l.offset)
}

// A Mask is what is known of the lanes of a mask.
type Mask struct {
	Sure uint64
	May  uint64 // includes Sure
}

// IsKnown reports whether each lane is sure to be in the mask, or sure not to be.
func (m Mask) IsKnown() bool { return m.Sure == m.May }
