package machine

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// WordSize is the size in bytes of the words that instructions are made of.
const WordSize = 4

// MaxSize is the size in bytes of the longest instruction, with its literal.
const MaxSize = 6 * WordSize

type words [MaxSize / WordSize]uint32

// pair returns the first two words.
func (w *words) pair() uint64 { return uint64(w[0]) | uint64(w[1])<<32 }

// A form is one way to encode an opcode. Forms are sorted by opcode, and firstForms says where each opcode's start.
type form struct {
	code      op.Code
	layout    uint16
	firstWord uint32
	isas      uint64 // a bit for each ISA that encodes the opcode this way; others may still decode it
}

func (f *form) isUsualFor(t *amdgpu.Target) bool { return f.isas>>t.ISA()&1 != 0 }

func formOf(t *amdgpu.Target, code op.Code) *form {
	if int(code)+1 < len(firstForms) {
		for i := firstForms[code]; i < firstForms[code+1]; i++ {
			if forms[i].isUsualFor(t) {
				return &forms[i]
			}
		}
	}
	return nil
}

// A layout says where the operands of a form lie.
type layout struct {
	numWords uint8 // without a literal
	// isSized says that several opcodes have these bits, and that the controls decide how wide their registers are.
	isSized               bool
	numFields             uint8
	firstField, firstSlot uint16
	rare                  uint64 // the bits of the first two words that lie in fields, but not in a slot's main one
	base                  words  // the bits when all fields are 0, except for the form's first word
	fixed                 words  // which bits identify the form
	ignored               words  // which bits are neither fixed nor part of a field
}

func (l *layout) fields() []field { return fields[l.firstField:][:l.numFields] }

// A field puts a run of bits from an operand's value into one word.
type field struct{ operand, from, to, width uint8 }

func (f field) mask() uint64 { return 1<<(f.width&63) - 1 }

// A value is an operand as its fields see it: a number, or a source code with the bits below. Modifiers lie above.
type value uint64

const (
	codeMask       value = 1<<8 - 1
	vectorBit      value = 1 << 8
	accumulatorBit value = 1 << 9
	highHalfBit    value = 1 << 10
	scalarBit      value = 1 << 11 // SDWA marks scalars instead of vectors

	upperCodes    value = 1 << 7
	modifierShift       = 32
)

func (v value) isVector() bool { return v&(vectorBit|scalarBit) == vectorBit }

// A slot says how one operand relates to its value.
type slot struct {
	kind      slotKind
	repeats   uint8            // for a repeatSlot, which operand
	modifiers amdgpu.Modifiers // those that are encoded
	mainShift uint8            // where in the first two words its main field lies, which has the lowest bits of the value
	implied   uint16           // the bits of the value that the opcode stands for
	kept      uint32           // the bits of the value that fields hold
	mainMask  uint32
}

type slotKind uint8

const (
	sourceSlot     slotKind = iota // a register or a constant
	unsignedSlot                   // a number
	signedSlot                     // a number
	absentSlot                     // a control that is not encoded
	repeatSlot                     // a register that another operand encodes
	flagsSlot                      // bits of which the opcode has only some, and may imply others
	literalSlot                    // always in the literal
	low128Slot                     // a 16-bit source of a 32-bit encoding, whose eighth bit selects a half
	vccSlot                        // always VCC
	sdwaResultSlot                 // a scalar register if the eighth bit is set, else VCC
	dualResultSlot                 // a VGPR whose lowest bit is the opposite of the first result's
	dpp8Slot                       // the source code that selects DPP8
	exportedSlot                   // a VGPR, unless the export's mask leaves it out
)

// The values of a dpp8Slot.
const dpp8, dpp8FetchInactive = 0xe9, 0xea

// A prefix is what the top bits of the first word lead to: buckets, which other bits of the word choose from.
// A bucket is where a list of candidates starts. The list has the indices of forms, and ends with 0.
type prefix struct {
	shift, mask uint8
	firstBucket uint32
}

const prefixShift = 23

func firstCandidate(t *amdgpu.Target, word uint32) int {
	return int(buckets[prefixes[uint32(firstPrefixes[t.ISA()])+word>>prefixShift].bucketOf(word)])
}

func (p *prefix) bucketOf(word uint32) uint32 {
	return p.firstBucket + word>>(p.shift%32)&uint32(p.mask)
}
