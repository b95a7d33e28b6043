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
	all := lo.Uniq(lo.FlatMap(m.processors, func(p *processor, _ int) []string { return p.features }))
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
	s.line(")\n\nconst spellings = `%s\n`", strings.Join(m.features(), "\n"))
	return nil
}

func writeProcessors(s *source, m *model) error {
	s.line("// NumISAs is one more than the highest [ISA].\nconst NumISAs = %d\n", len(m.isas))
	features := m.features()
	s.array("processors", "processor", lo.Map(m.processors, func(p *processor, _ int) string {
		var words [4]uint64
		for _, key := range p.features {
			bit := slices.Index(features, key)
			words[bit/64] |= 1 << (bit % 64)
		}
		isa := func(wave int) string {
			if set := p.isas[wave]; set != nil {
				return fmt.Sprint(set.index)
			}
			return "noISA"
		}
		return fmt.Sprintf("{%q, Version{%d, %d, %d}, %#x, %s, %s, featureSet{%#x, %#x, %#x, %#x}}",
			p.Name, p.Major, p.Minor, p.Stepping, p.ELFMachine, isa(32), isa(64), words[0], words[1], words[2], words[3])
	}))
	s.array("processorAliases", "processorAlias", lo.Map(slices.Sorted(maps.Keys(m.aliases)), func(alias string, _ int) string {
		return fmt.Sprintf("{%q, %q}", alias, m.aliases[alias])
	}))
	return nil
}
