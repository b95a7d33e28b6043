package verify

import (
	"math"
	"math/bits"

	"github.com/siren/siren/amdgpu"
)

// Nearly every operand of machine code is a register or a small constant out of a few runs. For the opcodes that come
// up often, a checker asks once which runs are legal, and then needs no rule for the operands that lie in them.

// A plainForm says which operands of an opcode break no rule of [checker.checkOperands], whatever the others are.
type plainForm struct {
	places      []*plainPlace
	freeScalars int // how many more than the opcode itself reads the constant bus can carry
	ownRules    []ownRule
	tied, tie   int // two operands that must be equal; both 0 if there are none
}

// A plainPlace has a run for each sort of operand; see sorts.
type plainPlace struct {
	runs      [8]run
	badMods   amdgpu.Modifiers
	takesWord bool // whether any constant of 32 bits may stand here, as a literal if need be
}

// A run is the values that lie a power of two apart from a first one on. The zero value is empty.
type run struct {
	first    int64
	count    uint64
	rotation uint8 // 64 less the bits of the step
	scalars  uint8 // 1 if they take the constant bus
}

// has rotates what a step does not divide into the high bits, so that one comparison tests all.
func (r *run) has(value int64) bool {
	return bits.RotateLeft64(uint64(value-r.first), int(r.rotation)) < r.count
}

// The sorts of operand.
const (
	others = iota
	sgprs
	specials
	vgprs
	constants
	blocks
)

// sorts goes by an operand's kind, and by the bits of its payload that tell registers apart in sixty-fours.
// An operand that it misses only goes the long way.
var sorts = [8][16]uint8{
	amdgpu.KindReg:   {sgprs, sgprs, specials, 8: vgprs, vgprs, vgprs, vgprs},
	amdgpu.KindImm:   {constants, constants, 15: constants},
	amdgpu.KindBlock: {blocks},
}

const sortShift = 15

// admits reports whether all of an instruction's operands are plain.
func (p *plainForm) admits(args []amdgpu.Operand) bool {
	if len(args) != len(p.places) {
		return false
	}
	free, places, hasLiteral := p.freeScalars, p.places[:len(args)], false
	for i, place := range places {
		o := &args[i]
		r := &place.runs[sorts[o.Kind%8][o.Payload()>>sortShift&15]%8]
		switch {
		case o.Mods&place.badMods != 0 || o.Flags > amdgpu.Def:
			return false
		case r.has(o.Payload()):
			free -= int(r.scalars)
		case place.takesWord && o.IsImm() && o.Payload() >= math.MinInt32 && o.Payload() <= math.MaxUint32 && !hasLiteral:
			free, hasLiteral = free-1, true
		default:
			return false
		}
	}
	return free >= 0 && (p.tied == p.tie || args[p.tied].Value() == args[p.tie].Value())
}
