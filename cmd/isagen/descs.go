package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

func writeCodes(s *source, m *model) error {
	s.line("// The opcodes. Those that exist on a single generation, such as images, have no constant: use [Lookup].")
	s.line("const (\nInvalid Code = iota")
	for _, o := range m.kept {
		if o.isPseudo() && !strings.HasPrefix(o.Name, "G_") {
			s.line("%s", o.Name)
		} else {
			s.line("_ // %s", o.Name)
		}
	}
	s.line(")\n\n// The codes before firstLate are sorted by name, and so are those from there on.")
	s.line("const firstLate, count = %d, %d\n", lo.CountBy(m.kept, func(o *opcode) bool { return !o.isLate })+firstCode, len(m.kept)+firstCode)
	names := append([]string{"INVALID"}, lo.Map(m.kept, func(o *opcode, _ int) string { return o.Name })...)
	s.line("const names = `%s\n`\n", strings.Join(names, "\n"))
	starts, start := make([]string, 0, len(names)+1), 0
	for _, name := range append(names, "") {
		starts = append(starts, strconv.Itoa(start))
		start += len(name) + 1
	}
	s.array("nameStarts", "uint32", lo.Map(lo.Chunk(starts, 16), func(row []string, _ int) string {
		return strings.Join(row, ", ")
	}))
	return nil
}

type namedTrait struct {
	trait string
	names *regexp.Regexp
}

// namedTraits are the traits that LLVM decides by listing opcodes.
var namedTraits = []namedTrait{
	{"alwaysGDS", regexp.MustCompile(`^DS_(ORDERED_COUNT|GWS_|(ADD|SUB)_GS_REG_RTN)`)},
	{"sopkUnsigned", regexp.MustCompile(`^S_(CMPK_.._U32|GETREG_B32)`)},
	{"accumulatorMove", regexp.MustCompile(`^V_ACCVGPR_`)},
	{"vopd", regexp.MustCompile(`^V_DUAL_`)},
	{"scalarBuffer", regexp.MustCompile(`^S_(BUFFER_|ATC_PROBE_BUFFER)`)},
}

var predicateTraits = map[string]string{
	"getMAIIsDGEMM": "dgemm", "getMAIIsGFX940XDL": "xdl", "isTrue16Inst": "true16",
}

func (o *opcode) findTraits() []string {
	var traits []string
	for bit, name := range bitNames(targetFlagNames) {
		if o.TargetFlags&bit != 0 {
			traits = append(traits, name)
		}
	}
	for bit, name := range bitNames(flagNames) {
		if o.Flags&bit != 0 && name != "pseudo" {
			traits = append(traits, name)
		}
	}
	for _, predicate := range o.Predicates {
		traits = append(traits, predicateTraits[predicate])
	}
	for _, named := range namedTraits {
		if named.names.MatchString(o.Name) {
			traits = append(traits, named.trait)
		}
	}
	return traits
}

// descTables holds the rows that descriptors share.
type descTables struct {
	traits, facts, specs, implicit, byISA pool
	traitNames                            []string
}

func writeDescs(s *source, m *model) error {
	var t descTables
	absent := t.byISA.add("{}")
	descs := []string{fmt.Sprintf("{0, 0, %d, 0, 0, 0, 0, 0, 0, 0, 0, %d, %d} // INVALID", t.facts.add("{}"), absent, absent)}
	latencies := lo.Map(m.isas, func(set *isa, _ int) map[*opcode]int {
		return lo.Associate(set.Lowerings, func(l lowering) (*opcode, int) { return m.opcodes[l.Pseudo], l.Latency })
	})
	for _, o := range m.kept {
		specs := m.operandSpecs(o)
		implicit := slices.Concat(o.ImplicitDefs, o.ImplicitUses)
		descs = append(descs, fmt.Sprintf("{%s, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d} // %s",
			t.addTraits(o), t.facts.add(o.factRow()), o.code, o.base.code,
			t.specs.add(specs...), len(specs), o.Defs,
			t.implicit.add(implicitRows(implicit)...), len(o.ImplicitDefs), len(o.ImplicitUses),
			t.addByISA(m, func(set *isa) int { return set.support(o) }),
			t.addByISA(m, func(set *isa) int { return latencies[set.index][o] }), o.Name))
	}
	s.line(`import "github.com/siren/siren/amdgpu/arg"`)
	s.line("\nconst (")
	for i, name := range t.traitNames {
		s.line("%s%s", traitConstant(name), lo.Ternary(i == 0, " trait = iota", ""))
	}
	s.line(")\n")
	s.line("// The sets of traits that opcodes share.\nconst (")
	for i, row := range t.traits.rows {
		s.line("%s = %s", traitSetNames(i), row)
	}
	s.line(")\n")
	s.longArray("descs", "Desc", len(descs), descs)
	s.array("opcodeFacts", "factRow", t.facts.rows)
	s.longArray("operandSpecs", "OperandSpec", len(t.specs.rows), t.specs.rows)
	s.array("implicitRegs", "Reg", t.implicit.rows)
	s.array("valuesByISA", "[numISAs]uint8", t.byISA.rows)
	return nil
}

func traitConstant(name string) string { return name + "Trait" }

func traitSetNames(row int) string { return fmt.Sprintf("low%d, high%d", row, row) }

// addTraits returns the two words of an opcode's traits, as Go.
func (t *descTables) addTraits(o *opcode) string {
	var words [2]uint64
	traits := o.traits
	for _, name := range traits {
		if !slices.Contains(t.traitNames, name) {
			t.traitNames = append(t.traitNames, name)
		}
		bit := slices.Index(t.traitNames, name)
		words[bit/64] |= 1 << (bit % 64)
	}
	if len(traits) == 0 {
		return "0, 0"
	}
	return traitSetNames(t.traits.add(fmt.Sprintf("%#016x, %#08x // %s", words[0], words[1], strings.Join(traits, " "))))
}

func (t *descTables) addByISA(m *model, value func(*isa) int) int {
	values := lo.Map(m.isas, func(set *isa, _ int) string { return strconv.Itoa(value(set)) })
	values = lo.DropRightWhile(values, func(v string) bool { return v == "0" })
	return t.byISA.add("{" + strings.Join(values, ", ") + "}")
}

// implicitRows lists registers twice: as they are in wave64, then in wave32.
func implicitRows(names []string) []string {
	wave32 := lo.ReplaceAll(names, "vcc", "vcc_lo")
	return lo.Map(slices.Concat(names, wave32), func(name string, _ int) string { return registerExpression(name) })
}

// Bits of a support value, beside the size in words. They match the constants in package amdgpu.
const (
	supportPresent = 0x40
	supportEncoded = 0x80
)

func (set *isa) support(o *opcode) int {
	encoded := set.encodedAs[o]
	switch {
	case encoded == nil && o.isPseudo() && o.TargetFlags == 0 && len(o.Related) == 0:
		return supportPresent // COPY and its kin belong to no target
	case encoded == nil:
		return 0
	case encoded.isPseudo():
		return supportPresent | min(o.Size/4, supportPresent-1)
	}
	size := max(encoded.Size, lo.Ternary(strings.HasSuffix(o.Name, "_pad_s_nop"), 8, 0))
	if strings.Contains(o.Name, "_nsa_") {
		// LLVM's size leaves out the bytes that name each address register after the first.
		addresses := lo.CountBy(o.Operands, func(a operand) bool { return strings.HasPrefix(a.name, "vaddr") })
		size += addresses - 1
	}
	return supportPresent | supportEncoded | (size+3)/4
}
