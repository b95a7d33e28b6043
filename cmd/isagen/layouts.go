package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A probedLayout is the probe's answer for one real opcode.
type probedLayout struct {
	Real, Twin    int // the opcode, and the one that the assembler has for it
	Base, Ignored []uint32
	Fields        [][4]int // operand, value bit, encoded bit, width
	Disassembled  *int     // the opcode that LLVM decodes Base as: -1 for none, nil if it cannot disassemble the ISA
}

// A layout says where one of siren's opcodes keeps its operands. The types here mirror those of package machine.
type layout struct {
	base, fixed, ignored []uint32
	slots                []slot
	fields               []field
	isSized              bool
}

type slot struct {
	kind          string
	kept, implied uint64
	repeats       int
}

type field struct{ operand, from, to, width int }

// Bits of an operand's value.
const (
	vectorBit      = 1 << 8
	accumulatorBit = 1 << 9
	highHalfShift  = 10
	modifierShift  = 32
)

// LLVM's operand types that need their own treatment.
const (
	barrierIDType  = 37
	literal32Type  = 38
	literal64Type  = 40
	sdwaResultType = 46
)

// layOut describes the opcode o, which the probed real opcode encodes.
func (m *model) layOut(set *isa, o *opcode, probed probedLayout) (*layout, error) {
	encoded := m.opcodes[probed.Real]
	l := &layout{base: slices.Clone(probed.Base), slots: make([]slot, o.position(len(o.Operands)))}
	for _, f := range probed.Fields {
		if f[1] < 0 {
			return nil, fmt.Errorf("%s: no bit of operand %d explains bit %d", encoded.Name, f[0], f[2])
		}
		if i := counterpart(encoded, o, f[0]); i >= 0 {
			l.addField(o, i, field{from: f[1], to: f[2], width: f[3]})
		}
	}
	l.addResultHalf(m, set, o)
	traits := o.traits
	for i, operand := range o.Operands {
		if !o.isFolded(i) {
			described := operand
			if j := counterpart(o, encoded, i); j >= 0 {
				described = encoded.Operands[j]
			}
			l.chooseKind(set, o, i, m.classOf(set, described), traits)
		}
	}
	if strings.HasSuffix(o.Name, "_pad_s_nop") {
		const nop = 0xbf800000
		l.base = append(l.base, nop)
	}
	l.isSized = o.index("dmask") >= 0 || strings.Contains(o.Name, "F8F6F4")
	l.findFixedBits(withUnusedBits(o, probed.Ignored), strings.Contains(o.Name, "_nsa_"))
	return l, nil
}

// unusedBits are those in which code that AMD ships differs from LLVM 22, whose disassembler insists on its own.
var unusedBits = []struct {
	names *regexp.Regexp
	words []uint32
}{
	{regexp.MustCompile(`^TENSOR_(LOAD|STORE)`), []uint32{1 | 1<<22, math.MaxUint32}},
	{regexp.MustCompile(`^V_WMMA_SCALE`), []uint32{0, 0x1ff << 18}},
	{regexp.MustCompile(`^V_WMMA_F32_32X16X128_F4`), []uint32{1 << 14}},
	{regexp.MustCompile(`^V_WMMA_SCALE.*_32X16X128_F4`), []uint32{0, 0, 1 << 14}},
}

func withUnusedBits(o *opcode, ignored []uint32) []uint32 {
	for _, unused := range unusedBits {
		if unused.names.MatchString(o.Name) {
			ignored = lo.ZipBy2(ignored, unused.words, func(a, b uint32) uint32 { return a | b })
		}
	}
	return ignored
}

// counterpart returns the operand of b that operand i of a stands for, or -1.
func counterpart(a, b *opcode, i int) int {
	if name := a.Operands[i].name; !sameOperands(a, b) && name != "" && b.index(name) >= 0 {
		return b.index(name)
	}
	if i < len(b.Operands) && (sameOperands(a, b) || b.Operands[i].name == "" || a.Operands[i].name == "") {
		return i
	}
	return -1
}

// addField gives modifiers to their source, and a tied source's register to its result.
func (l *layout) addField(o *opcode, i int, f field) {
	switch operand := o.Operands[i]; {
	case o.isFolded(i):
		f.from += modifierShift
	case operand.TiedTo >= 0:
		i = operand.TiedTo
	case operand.Type >= literal32Type && operand.Type <= literal64Type:
		l.base = l.base[:min(len(l.base), f.to/32)] // it is the literal that all sources share
		return
	case operand.name == "fi" && o.index("dpp8") >= 0:
		// fi is the whole source code that selects DPP8, 0xe9 or 0xea.
		const marker, varying = 0xe8, 2
		l.base[f.to/32] |= marker << (f.to % 32)
		l.slots[o.position(i)].implied, f.width = marker, varying
	case operand.Type == sdwaResultType:
		// The bit after the register says that there is one. Without it the result is VCC.
		l.base[f.to/32] &^= 1 << (f.to%32 + f.width)
		f.width++
	}
	f.operand = o.position(i)
	l.fields = append(l.fields, f)
	l.slots[f.operand].kept |= (1<<f.width - 1) << f.from
}

// addResultHalf lets the op_sel bit of a 16-bit result choose its half. For a few opcodes LLVM's encoder does not.
func (l *layout) addResultHalf(m *model, set *isa, o *opcode) {
	const resultHigh = modifierShift + 3 // among the first source's modifiers
	if o.Defs == 0 || o.index("src0") < 0 || l.slots[0].kept&(1<<highHalfShift) != 0 {
		return
	}
	c := m.classOf(set, o.Operands[0])
	f, found := lo.Find(l.fields, func(f field) bool { return f.operand == o.position(o.index("src0")) && f.from == resultHigh })
	if found && c != nil && c.Bits == 16 && o.index("op_sel_hi") < 0 {
		l.addField(o, 0, field{from: highHalfShift, to: f.to, width: 1})
	}
}

func (m *model) classOf(set *isa, o operand) *class {
	number := lo.Ternary(o.ClassByMode, set.ModeClasses[o.Class], o.Class)
	if number < 0 {
		return nil
	}
	return &m.classes[number]
}

func (l *layout) chooseKind(set *isa, o *opcode, i int, c *class, traits []string) {
	operand, s := o.Operands[i], &l.slots[o.position(i)]
	has := func(names ...string) bool { return lo.Some(traits, names) }
	isKept, generation := uint32(s.kept) != 0, set.processor.Major
	switch {
	case operand.Type >= literal32Type && operand.Type <= literal64Type:
		s.kind = "literal"
	case c != nil && !isKept && operand.name == "sdst":
		s.kind = "vcc"
	case c != nil && !isKept:
		s.kind, s.repeats = "repeat", o.position(max(operand.TiedTo, 0))
	case operand.Type == sdwaResultType:
		s.kind = "sdwaResult"
	case c != nil:
		s.chooseRegisterKind(c, has("export"), operand.name == "vdstY")
	case operand.Type == barrierIDType:
		s.kind = "source"
	case s.implied != 0:
		s.kind = "dpp8"
	case operand.name == "cpol":
		const glc = 1
		s.kind, s.implied = "flags", lo.Ternary[uint64](has("atomicReturn") && s.kept&glc == 0, glc, 0)
	case !isKept && operand.name == "a16" && strings.Contains(o.Name, "_a16"):
		s.kind, s.implied = "flags", 1
	case !isKept:
		s.kind = "absent"
	case operand.Type == branchTargetType, operand.name == "offset" && (has("flatGlobal", "flatScratch") ||
		has("smem") && generation >= 9 || has("flat", "mubuf", "mtbuf") && generation >= 12):
		s.kind = "signed"
	default:
		s.kind = "unsigned"
	}
}

func (s *slot) chooseRegisterKind(c *class, isExported, isSecondResult bool) {
	hasVGPRs, hasAGPRs := c.has("vgpr"), c.has("agpr")
	if (hasVGPRs || hasAGPRs) && s.kept&vectorBit == 0 {
		s.implied |= vectorBit
	}
	if hasAGPRs && !hasVGPRs {
		s.implied |= accumulatorBit
	}
	switch {
	case isExported:
		s.kind = "exported"
	case isSecondResult && s.kept&1 == 0:
		s.kind = "dualResult"
	case strings.Contains(c.Name, "lo128"):
		s.kind = "low128"
	default:
		s.kind = "source"
	}
}

// has reports whether the class has members in a register file.
func (c *class) has(file string) bool {
	found, known := c.files[file]
	if !known {
		found = slices.ContainsFunc(c.Members, func(name string) bool { return strings.HasPrefix(name, file) })
		c.files = lo.Assign(c.files, map[string]bool{file: found})
	}
	return found
}

func (l *layout) findFixedBits(ignored []uint32, listsAddresses bool) {
	l.ignored = make([]uint32, len(l.base))
	copy(l.ignored, ignored)
	const firstAddressWord = 2
	for i := firstAddressWord; listsAddresses && i < len(l.ignored); i++ {
		l.ignored[i] = math.MaxUint32 // the bytes after the last address
	}
	l.fixed = lo.Map(l.ignored, func(word uint32, _ int) uint32 { return ^word })
	for _, f := range l.fields {
		covered := uint32(1<<f.width-1) << (f.to % 32)
		l.fixed[f.to/32] &^= covered
		l.ignored[f.to/32] &^= covered
	}
}

// layoutTables holds the rows that forms share.
type layoutTables struct {
	layouts, slots, fields pool
	maxOperands            int
}

// add returns the index of a layout, which leaves the first word's bits to its form.
func (t *layoutTables) add(l *layout) int {
	t.maxOperands = max(t.maxOperands, len(l.slots))
	var rare uint64
	for _, f := range l.fields {
		if f.to < 64 && f != l.mainField(f.operand) {
			rare |= (1<<f.width - 1) << f.to
		}
	}
	slots := lo.Map(l.slots, func(s slot, operand int) string {
		main := l.mainField(operand)
		return fmt.Sprintf("{%sSlot, %d, %#x, %d, %#x, %#x, %#x}",
			s.kind, s.repeats, s.kept>>modifierShift, main.to, s.implied, uint32(s.kept), 1<<main.width-1)
	})
	fields := lo.Map(l.fields, func(f field, _ int) string {
		return fmt.Sprintf("{%d, %d, %d, %d}", f.operand, f.from, f.to, f.width)
	})
	return t.layouts.add(fmt.Sprintf("{%d, %t, %d, %d, %d, %#x, %s, %s, %s}",
		len(l.base), l.isSized, len(fields), t.fields.add(fields...), t.slots.add(slots...), rare,
		wordsRow(append([]uint32{0}, l.base[1:]...)), wordsRow(l.fixed), wordsRow(l.ignored)))
}

// mainField returns the field in the first two words that holds an operand's lowest bits, or an empty one.
func (l *layout) mainField(operand int) field {
	main, _ := lo.Find(l.fields, func(f field) bool { return f.operand == operand && f.from == 0 && f.to < 64 })
	return main
}

func wordsRow(words []uint32) string {
	words = lo.DropRightWhile(words, func(word uint32) bool { return word == 0 })
	return "words{" + strings.Join(lo.Map(words, func(word uint32, _ int) string { return fmt.Sprintf("%#x", word) }), ", ") + "}"
}
