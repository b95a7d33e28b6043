package alu

// A lane is what one lane of an ALU instruction works with.
type lane struct {
	a, b, c        int64 // the sources, widened as their formats say
	old            int64 // the result's earlier value, if the operation asks for it
	flag           bool  // SCC, or the lane's bit of a mask: read and written in place
	id             int
	table          int64 // the truth table of v_bitop3
	undefined      bool  // for a flag that the manuals leave open
	source, result format
}

// A rule computes one lane's result. Bits that the result's format lacks are dropped, unless it is clamped.
type rule func(*lane) int64

// An operation is what an ALU opcode means, apart from its encoding.
type operation struct {
	rule     rule
	sources  [3]format // as the mnemonic says, where these are not set
	result   format
	features features
	kind     Kind
}

type features uint8

const (
	readsFlag features = 1 << iota
	setsFlag           // otherwise SCC, if it is written, says whether the result is not zero
	readsOld
	mixesWidths // each source's modifiers choose between 16 and 32 bits
	resultHigh  // a 16-bit result goes to the upper half
)

func (o operation) has(f features) bool { return o.features&f != 0 }

func (o operation) with(f features) operation {
	o.features |= f
	return o
}

func (o operation) is(kind Kind) operation {
	o.kind = kind
	return o
}

// reading sets the formats of the sources. The zero format leaves one as the mnemonic says.
func (o operation) reading(sources ...format) operation {
	copy(o.sources[:], sources)
	return o
}

func (o operation) giving(result format) operation {
	o.result = result
	return o
}

func does(r rule) operation { return operation{rule: r} }

// flagged is an operation with a result and a flag.
func flagged(r func(*lane) (int64, bool)) operation {
	return does(func(l *lane) (result int64) {
		result, l.flag = r(l)
		return result
	}).with(setsFlag)
}

// test is an operation with only a flag.
func test(holds func(*lane) bool) operation {
	return flagged(func(l *lane) (int64, bool) { return 0, holds(l) })
}

// meaning returns a mnemonic's operation, which has no rule if it is unknown.
func meaning(m mnemonic) operation {
	var o operation
	switch {
	case m.source.bits == 0, m.stem == stemCVT_PK && m.result.bits != 16:
	case m.stem == stemCLASS:
		o = test(func(l *lane) bool { return l.b>>l.source.class(l.a)&1 != 0 }).reading(m.source, dword())
	case m.stem == stemCMP:
		o = comparison(m)
	case m.source.kind == floating, m.result.kind == floating:
		o = floatOperation(m)
	case m.is(scalarUnit):
		o = scalarOperation(m)
	default:
		o = vectorOperation(m)
	}
	for i, f := range o.sources {
		if f.bits == 0 {
			o.sources[i] = m.source
		}
	}
	if o.result.bits == 0 {
		o.result = m.result
	}
	return o
}

func comparison(m mnemonic) operation {
	return test(func(l *lane) bool {
		isLess, isEqual, isGreater := l.isBelow(l.a, l.b), l.a == l.b, l.isBelow(l.b, l.a)
		if m.source.kind == floating {
			isLess, isEqual, isGreater = l.x() < l.y(), l.x() == l.y(), l.x() > l.y()
		}
		switch {
		case isLess:
			return m.is(less)
		case isEqual:
			return m.is(equal)
		case isGreater:
			return m.is(greater)
		}
		return m.is(unordered)
	}).is(Comparison)
}

// x, y and z return the sources as numbers.
func (l *lane) x() float64 { return l.source.number(l.a) }
func (l *lane) y() float64 { return l.source.number(l.b) }
func (l *lane) z() float64 { return l.source.number(l.c) }

func (l *lane) isBelow(a, b int64) bool {
	if l.source.kind == signed {
		return a < b
	}
	return uint64(a) < uint64(b)
}

// amount returns the bits of a source that count as a shift or a bit's position.
func (l *lane) amount(source int64) uint { return uint(source) & uint(l.source.bits-1) }

// shiftRight shifts in copies of the sign bit if the source is signed, and zeros otherwise.
func (l *lane) shiftRight(value, by int64) int64 {
	if l.source.kind == signed {
		return value >> l.amount(by)
	}
	return int64(uint64(value) >> l.amount(by))
}

// field extracts bits of the first source.
func (l *lane) field(offset, width int64) int64 {
	if width == 0 {
		return 0
	}
	return format{l.source.kind, min(int(width), 64)}.extend(uint64(l.shiftRight(l.a, offset)))
}

// fitting returns an exact result, and whether it is too large or too small for the result's format.
func (l *lane) fitting(exact int64) (int64, bool) {
	return exact, exact != l.result.extend(uint64(exact))
}

func choose(condition bool, a, b int64) int64 {
	if condition {
		return a
	}
	return b
}
