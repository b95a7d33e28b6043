package machine

import (
	"math"
	"math/bits"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
)

// shortcuts are those of one target, as far as its instructions have come up.
type shortcuts struct {
	prefixes []prefix
	// lists holds, for each bucket that has come up, its candidates in their order, and then one that matches anything.
	lists    []shortcut
	byBucket [len(buckets)]uint16 // where its list starts; 0 before it has one

	meanings []meaning
	tables   map[tableKey]uint32 // where each table of meanings starts
	long     decoder
}

func newShortcuts(t *amdgpu.Target) *shortcuts {
	const typicalForms, typicalMeanings = 512, 8 << 10
	return &shortcuts{
		prefixes: prefixes[firstPrefixes[t.ISA()]:], lists: make([]shortcut, 1, typicalForms),
		meanings: make([]meaning, 0, typicalMeanings), tables: map[tableKey]uint32{}, long: decoder{target: t},
	}
}

// find returns the shortcut of the first form that two words match.
func (c *shortcuts) find(pair uint64) *shortcut {
	bucket := c.prefixes[uint32(pair)>>prefixShift].bucketOf(uint32(pair))
	i := int(c.byBucket[bucket])
	if i == 0 {
		i = c.list(bucket)
	}
	for pair&c.lists[i].fixedBits != c.lists[i].fixed {
		i++
	}
	return &c.lists[i]
}

// list leaves out the candidates after the first few, which only image operations have.
func (c *shortcuts) list(bucket uint32) (start int) {
	const mostCandidates = 6
	if start = len(c.lists); start > math.MaxUint16 {
		return 0
	}
	for i := buckets[bucket]; candidates[i] != 0 && len(c.lists) < start+mostCandidates; i++ {
		c.lists = append(c.lists, c.shortcutOf(&forms[candidates[i]]))
	}
	c.lists, c.byBucket[bucket] = append(c.lists, shortcut{}), uint16(start)
	return start
}

func (c *shortcuts) shortcutOf(f *form) shortcut {
	l, d, t := &layouts[f.layout], amdgpu.Describe(f.code), c.long.target
	s := shortcut{
		fixedBits: l.fixed.pair(), fixed: (uint64(f.firstWord) ^ l.base.pair()) & l.fixed.pair(),
		code: f.code, size: l.numWords * WordSize,
	}
	if l.numWords > 2 || l.isSized || !f.isUsualFor(t) || d.IsExport() || d.IsGWS() || d.IsSDWA() || d.IsDPP() {
		return s
	}
	for _, field := range l.fields() {
		if field.from >= modifierShift {
			field.from -= modifierShift
			s.modifiers, s.modifierBits = append(s.modifiers, field), s.modifierBits|field.mask()<<field.to
		} else {
			s.usualBits |= field.mask() << field.to & l.rare // also where it is a modifier too, as op_sel is for a half
		}
	}
	s.usualBits, s.usual = s.usualBits|l.ignored.pair(), usualBits(t, f)&l.ignored.pair()
	specs := d.Operands()
	steps := make([]step, len(specs))
	for i, slot := range slots[l.firstSlot:][:len(specs)] {
		switch slot.kind {
		case literalSlot, dpp8Slot, sdwaResultSlot, dualResultSlot:
			return s
		case repeatSlot:
			steps[i] = steps[slot.repeats]
		default:
			steps[i] = c.stepOf(d, &slot, &specs[i])
		}
		steps[i].flags = lo.Ternary(i < d.NumResults(), amdgpu.Def, 0)
	}
	s.steps = steps
	return s
}

// A tableKey is all that decides what a field means, unless it stands for a literal.
type tableKey struct {
	kind      slotKind
	typ       amdgpu.ValueType
	constants amdgpu.Constants
	class     amdgpu.RegClass
	implied   uint16
	codeMask  uint32
}

func (c *shortcuts) stepOf(d *amdgpu.Desc, s *slot, spec *amdgpu.OperandSpec) step {
	number := step{firstMeaning: uint32(len(c.meanings)), numberMask: s.mainMask, shift: s.mainShift}
	switch s.kind {
	case absentSlot:
		number.numberMask, c.meanings = 0, append(c.meanings, meaningOf(amdgpu.Imm(spec.Default())))
	case unsignedSlot, flagsSlot, signedSlot:
		var sign uint32 // flipping it and taking it away again extends it
		if s.kind == signedSlot {
			sign = 1 << (bits.Len32(s.kept) - 1)
		}
		number.flipped, c.meanings = sign|uint32(s.implied), append(c.meanings, meaningOf(amdgpu.Imm(-int64(sign))))
	default:
		return step{firstMeaning: c.tableOf(d, s, spec), codeMask: s.mainMask, shift: s.mainShift}
	}
	return number
}

// tableOf asks the long way for the meaning of each value of a field.
func (c *shortcuts) tableOf(d *amdgpu.Desc, s *slot, spec *amdgpu.OperandSpec) uint32 {
	key := tableKey{s.kind, spec.Type, spec.Constants, spec.Class(c.long.target), s.implied, s.mainMask}
	if start, isKnown := c.tables[key]; isKnown {
		return start
	}
	c.tables[key], c.long.desc = uint32(len(c.meanings)), d
	for field := range s.mainMask + 1 {
		c.long.isUnusual = false
		o := c.long.operand(s, spec, value(field|uint32(s.implied))) // no words are available, so a literal has no meaning
		c.meanings = append(c.meanings, lo.Ternary(c.long.isUnusual, 0, meaningOf(o)))
	}
	return c.tables[key]
}

// meaningOf returns 0 for no operand, and for a value that leaves no room for the kind.
func meaningOf(o amdgpu.Operand) meaning {
	n := o.Imm() | int64(o.Reg())
	if n<<kindBits>>kindBits != n {
		return 0
	}
	return meaning(n<<kindBits | int64(o.Kind))
}
