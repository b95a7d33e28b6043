package flow

import "github.com/siren/siren/amdgpu"

// A Value is what is known of a 32-bit register at one point, on every path and in every lane.
// The zero value says nothing.
type Value struct {
	term
	words  words
	origin origin
	name   symbol // the linker's, for an address elsewhere
	// first is the number that the first work-item of a group holds, where lanes differ and knowsFirst is set.
	first      uint32
	knowsFirst bool
	// link is one more than the index of the instruction that took this address, while it may be returned to.
	link      int32
	hasServed bool // whether a jump has gone through the link
	// born is the rank of the block that computed the value. Copies keep it.
	born  int32
	entry amdgpu.Reg // the register whose first content the symbol stands for, if it does
}

// A term is a symbol plus a constant. Equal terms are equal numbers, unless they have no symbol.
type term struct {
	symbol symbol
	offset uint32
}

// An origin tells addresses of code from other numbers. An address goes by its low word alone, which is enough to find
// an instruction and needs no carries.
type origin uint8

const (
	data      origin = iota
	elsewhere        // computed from a symbol of the linker, or loaded from a table of them
	code             // computed from the program counter
	partCode         // on some paths code, with the words of those
	lostCode         // computed from the program counter in a way that could not be followed
)

func constant(w uint32) Value { return Value{words: word(w)} }

// Constant returns the number that the register holds, if it is always the same.
func (v Value) Constant() (uint32, bool) {
	w, ok := v.words.single()
	return w, ok && v.origin == data
}

// Range returns the least and the greatest number that the register may hold, taken as unsigned.
func (v Value) Range() (low, high uint32) {
	l := v.numbers().limits(false)
	return uint32(l.low), uint32(l.high)
}

// InFirstWorkItem returns what the first work-item of a group holds, if that is known.
func (v Value) InFirstWorkItem() (uint32, bool) {
	if v.knowsFirst {
		return v.first, true
	}
	return v.Constant()
}

// Entry reports whether the value is what some 32-bit register held at the start of the function, plus a constant.
// So the kernarg pointer, the return address and any argument are known wherever they have been moved.
func (v Value) Entry() (r amdgpu.Reg, offset int32, ok bool) {
	return v.entry, int32(v.offset), v.entry != amdgpu.NoReg
}

// numbers leaves out addresses, which the loader moves.
func (v Value) numbers() words {
	if v.origin != data {
		return words{}
	}
	return v.words
}

// identity returns a term that only an equal number has, and false if there is none.
func (v Value) identity() (term, bool) {
	if w, ok := v.Constant(); ok {
		return term{offset: w}, true
	}
	return v.term, v.symbol != noSymbol
}

func (v Value) equals(other Value) bool {
	return v.term == other.term && v.origin == other.origin && v.name == other.name && v.link == other.link && v.hasServed == other.hasServed && v.born == other.born &&
		v.knowsFirst == other.knowsFirst && v.first == other.first && v.words.equals(other.words)
}

// or returns what allows for both values.
func (v Value) or(other Value) Value {
	either := Value{origin: max(v.origin, other.origin), born: max(v.born, other.born)}
	if v.term == other.term {
		either.term, either.entry = v.term, v.entry
	}
	if v.name == other.name {
		either.name = v.name
	}
	if v.link == other.link {
		either.link, either.hasServed = v.link, v.hasServed || other.hasServed
	}
	switch {
	case either.origin == lostCode:
	case v.origin >= code && other.origin >= code:
		if either.words = v.words.union(other.words, maxTargets); either.words.count() > maxTargets {
			either.origin, either.words = lostCode, words{}
		}
	case v.origin >= code:
		either.origin, either.words = partCode, v.words
	case other.origin >= code:
		either.origin, either.words = partCode, other.words
	case v.origin != other.origin:
		either.origin = data
	default:
		either.words = v.words.union(other.words, maxComputed)
		first, isKnown := v.InFirstWorkItem()
		if second, ok := other.InFirstWorkItem(); isKnown && ok && first == second && either.words.count() > 1 {
			either.first, either.knowsFirst = first, true
		}
	}
	return either
}
