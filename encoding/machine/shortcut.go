package machine

import (
	"encoding/binary"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A Decoder decodes one instruction after another, faster than [Decode] does. It needs [Decoder.Use] first.
//
// Most instructions have one field for each operand, and no literal. For those it works out once how a form is read.
type Decoder struct {
	long      decoder
	decoded   int // instructions, until there are shortcuts
	shortcuts *shortcuts
	byTarget  map[amdgpu.Target]*shortcuts
}

// leastForShortcuts is how many instructions make up for working them out.
const leastForShortcuts = 1 << 11

// Use makes the decoder work for a function's target, and store operands in that function.
func (d *Decoder) Use(f *amdgpu.Function) {
	d.long.f, d.long.target, d.shortcuts = f, f.Target, d.byTarget[*f.Target]
}

// Decode is like the function [Decode], and overwrites an instruction with the result.
func (d *Decoder) Decode(in *amdgpu.Inst, code []byte) (size int) {
	if d.shortcuts == nil || len(code) < 2*WordSize {
		return d.decodeLong(in, code)
	}
	pair := binary.LittleEndian.Uint64(code)
	s := d.shortcuts.find(pair)
	if s.steps == nil || pair&s.usualBits != s.usual {
		return d.decodeLong(in, code)
	}
	args := d.long.f.NewOperands(len(s.steps))
	if !readSteps(args, s.steps, pair, d.shortcuts.meanings) {
		return d.decodeLong(in, code)
	}
	if pair&s.modifierBits != 0 {
		s.addModifiers(args, pair)
	}
	in.Op, in.Flags, in.Pos, in.Args, in.Extra = s.code, 0, 0, args, nil
	return int(s.size)
}

func (d *Decoder) decodeLong(in *amdgpu.Inst, code []byte) (size int) {
	if d.decoded++; d.shortcuts == nil && d.decoded > leastForShortcuts {
		if d.byTarget == nil {
			d.byTarget = map[amdgpu.Target]*shortcuts{}
		}
		d.shortcuts = newShortcuts(d.long.target)
		d.decoded, d.byTarget[*d.long.target] = 0, d.shortcuts
	}
	*in = amdgpu.Inst{}
	return d.long.decode(in, code)
}

// A shortcut reads the usual instances of one form.
type shortcut struct {
	fixedBits, fixed uint64 // of the first two words: which bits identify the form, and what they are
	usualBits, usual uint64 // likewise for those that the steps leave out
	modifierBits     uint64
	steps            []step  // one for each operand; nil if there is no shortcut
	modifiers        []field // the fields of modifierBits, counted from the lowest modifier
	code             op.Code
	size             uint8 // in bytes
}

// A step reads an operand from its main field: either the field selects a meaning, or it is a number to add to one.
type step struct {
	firstMeaning         uint32
	codeMask, numberMask uint32
	flipped              uint32 // the bits of the number that the opcode implies, and its sign
	flags                amdgpu.OperandFlags
	shift                uint8
}

// A meaning is an operand's value above its kind, which is none where the long way must decide.
type meaning int64

const kindBits = 8

// readSteps reports whether every field has a meaning.
func readSteps(args []amdgpu.Operand, steps []step, pair uint64, meanings []meaning) bool {
	args = args[:len(steps)]
	for i := range steps {
		s := &steps[i]
		field := uint32(pair >> (s.shift % 64))
		m := meanings[s.firstMeaning+field&s.codeMask]
		if m == 0 {
			return false
		}
		args[i] = amdgpu.Imm(int64(m>>kindBits) + int64(field&s.numberMask^s.flipped))
		args[i].Kind, args[i].Flags = amdgpu.OperandKind(m), s.flags
	}
	return true
}

func (s *shortcut) addModifiers(args []amdgpu.Operand, pair uint64) {
	for _, f := range s.modifiers {
		args[f.operand].Mods |= amdgpu.Modifiers(pair >> (f.to % 64) & f.mask() << (f.from % 64))
	}
}
