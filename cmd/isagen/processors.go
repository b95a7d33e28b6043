package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"
)

func (m *model) features() []string {
	all := lo.Uniq(lo.FlatMap(m.processors, func(p *processor, _ int) []string { return lo.Ternary(p.isSupplied, nil, p.features) }))
	slices.Sort(all)
	return all
}

var initialisms = strings.Fields(`bf16 bf8 bvh ci cmpx dl dpp dpp8 ds fma fmaf fp4 fp64 fp8 gcn3 gds gvs gws ieee lds mai mfma
	mimg msaa nsa prng qsad sad salu sdwa sgpr smem sramecc valu vgpr vgpr32 vmem vop1 vop2 vop3 vop3p vopc vopd xf32 xnack`)

// featureName turns "vop3-literal" into "VOP3Literal", and "16-bit-insts" into "With16BitInsts".
func featureName(key string) string {
	words := strings.FieldsFunc(key, func(r rune) bool { return r == '-' || r == '_' })
	name := strings.Join(lo.Map(words, func(word string, _ int) string {
		if singular, isPlural := strings.CutSuffix(word, "gprs"); isPlural {
			return strings.ToUpper(singular) + "GPRs"
		}
		if slices.Contains(initialisms, word) || strings.HasPrefix(word, "gfx") {
			return strings.ToUpper(word)
		}
		return strings.ToUpper(word[:1]) + word[1:]
	}), "")
	return lo.Ternary(unicode.IsDigit(rune(name[0])), "With", "") + name
}

func writeFeatures(s *source, m *model) error {
	s.line("// The features, each beside LLVM's name for it.\nconst (")
	for i, key := range m.features() {
		s.line("%s%s // %s", featureName(key), lo.Ternary(i == 0, " Feature = iota", ""), key)
	}
	s.line(")\n\n// The extra features.\nconst (")
	for i, e := range extras {
		s.line("%s%s // %s", e.name, lo.Ternary(i == 0, " Extra = iota", ""), e.meaning)
	}
	s.line(")\n\nconst spellings = `%s\n`", strings.Join(m.features(), "\n"))
	return nil
}

func writeProcessors(s *source, m *model) error {
	s.line("const numISAs, extraWords = %d, %d\n", len(m.isas), (len(extras)+63)/64)
	features := m.features()
	s.array("processors", "processor", lo.Map(m.processors, func(p *processor, _ int) string {
		isa := func(wave int) string {
			if set := p.isas[wave]; set != nil {
				return fmt.Sprint(set.index)
			}
			return "noISA"
		}
		return fmt.Sprintf("{%q, Version{%d, %d, %d}, %#x, %s, %s, featureSet{%s}, extraSet{%s}}",
			p.Name, p.Major, p.Minor, p.Stepping, p.ELFMachine, isa(32), isa(64),
			bitSet(features, p.has), bitSet(extras, func(e extra) bool { return e.holds(p) }))
	}))
	s.array("processorAliases", "processorAlias", lo.Map(slices.Sorted(maps.Keys(m.aliases)), func(alias string, _ int) string {
		return fmt.Sprintf("{%q, %q}", alias, m.aliases[alias])
	}))
	return nil
}

// bitSet returns the words that have a bit for each item that is in the set, as Go.
func bitSet[Item any](items []Item, isMember func(Item) bool) string {
	return strings.Join(lo.Map(lo.Chunk(items, 64), func(chunk []Item, _ int) string {
		return fmt.Sprintf("%#x", lo.Reduce(chunk, func(word uint64, item Item, bit int) uint64 {
			return word | lo.Ternary[uint64](isMember(item), 1<<bit, 0)
		}, 0))
	}), ", ")
}
