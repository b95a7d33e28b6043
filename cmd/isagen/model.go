package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A model is LLVM's facts, rearranged into siren's opcodes.
//
// LLVM has a pseudo opcode for each operation and a real one for each of its encodings. siren keeps the pseudos, and
// only those real opcodes that no pseudo with the same operands lowers to: images, DPP8, VOPD and a few more.
type model struct {
	probe      *probe
	opcodes    []*opcode          // by LLVM's number
	kept       []*opcode          // siren's opcodes, by name; kept[i].code is i+firstCode
	named      map[string]*opcode // siren's opcodes
	classes    []class
	processors []*processor // one for each canonical name
	aliases    map[string]string
	isas       []*isa

	numReleasedISAs int // those of LLVM 22, which come first
}

// firstCode leaves room for op.Invalid.
const firstCode = 1

// An isa is a repertoire that one or more processors share.
type isa struct {
	repertoire
	index     int
	processor *processor // the first that has it
	wave      int
	readAs    map[*opcode]*opcode // from each real opcode that the assembler has, to siren's
	encodedAs map[*opcode]*opcode // from each of siren's opcodes that the ISA has, to the real one or itself
	// hidesHalves says that the hardware has 16-bit registers, but LLVM names them only when asked to.
	hidesHalves bool
	// added is what a later LLVM adds to the answers for processor. An ISA without a processor is empty.
	added addition
}

// switches returns the features with which LLVM has all of the ISA.
func (set *isa) switches() string {
	return fmt.Sprint("+wavefrontsize", set.wave, lo.Ternary(set.hidesHalves, ",+real-true16", ""))
}

// load asks for the repertoire. The features stay the processor's own.
func (set *isa) load(p *probe) (err error) {
	if set.repertoire, err = ask[repertoire](p, repertoireQuestion, set.processor.Name, set.switches()); err != nil {
		return err
	}
	features := set.Features
	if set.hidesHalves = slices.Contains(features, "true16") && !slices.Contains(features, "real-true16"); set.hidesHalves {
		set.repertoire, err = ask[repertoire](p, repertoireQuestion, set.processor.Name, set.switches())
		set.Features = features
	}
	return err
}

// anyProcessor answers the questions that do not depend on one.
const anyProcessor = "gfx900"

// loadModel returns LLVM 22's facts with what a later release adds to them.
func loadModel(p *probe, added *supplement) (*model, error) {
	m, err := loadRelease(p)
	if err != nil {
		return nil, err
	}
	if err := m.loadProcessors(); err != nil {
		return nil, err
	}
	m.numReleasedISAs = len(m.isas)
	m.extend(added)
	for _, o := range m.opcodes {
		nameOperands(o)
		o.traits, o.stem = o.findTraits(), stem(o.Name)
	}
	_ = inParallel(len(m.isas), func(i int) error {
		m.pairOpcodes(m.isas[i])
		return nil
	})
	m.numberOpcodes()
	m.findBases()
	return m, nil
}

// loadRelease returns a model with only the opcodes and classes, as the probe numbers them.
func loadRelease(p *probe) (m *model, err error) {
	m = &model{probe: p, aliases: map[string]string{}}
	if m.opcodes, err = ask[[]*opcode](p, question{"opcodes", "opcodes.cpp"}, anyProcessor, ""); err != nil {
		return nil, err
	}
	for _, o := range m.opcodes {
		o.Operands = slices.Clone(m.opcodes[o.OperandsOf].Operands)
	}
	m.classes, err = ask[[]class](p, question{"classes", "opcodes.cpp"}, anyProcessor, "")
	return m, err
}

func (m *model) loadProcessors() error {
	all, err := ask[[]*processor](m.probe, processorsQuestion, anyProcessor, "")
	if err != nil {
		return err
	}
	var candidates []*isa
	for _, p := range all {
		if p.Name != p.Canonical {
			m.aliases[p.Name] = p.Canonical
			continue
		}
		m.processors = append(m.processors, p)
	}
	m.sortProcessors()
	for _, p := range m.processors {
		p.isas = map[int]*isa{}
		for _, wave := range p.waveSizes() {
			candidates = append(candidates, &isa{processor: p, wave: wave})
		}
	}
	err = inParallel(len(candidates), func(i int) error { return candidates[i].load(m.probe) })
	for _, set := range candidates {
		p := set.processor
		p.features = lo.Without(set.Features, "wavefrontsize32", "wavefrontsize64")
		p.isas[set.wave] = m.share(set)
	}
	return err
}

func (m *model) sortProcessors() {
	slices.SortStableFunc(m.processors, func(a, b *processor) int {
		isGeneric := func(p *processor) int { return strings.Count(p.Name, "generic") }
		return cmp.Or(isGeneric(a)-isGeneric(b), a.Major-b.Major, strings.Compare(a.Name, b.Name))
	})
}

func (p *processor) waveSizes() []int {
	switch {
	case p.Major < 10:
		return []int{64}
	case p.Major == 12 && p.Minor >= 5:
		return []int{32}
	}
	return []int{32, 64}
}

// share returns the known ISA that equals set, or else adds set.
func (m *model) share(set *isa) *isa {
	for i, l := range set.Lowerings {
		if m.opcodes[l.Pseudo].TargetFlags&maiFlag == 0 {
			set.Lowerings[i].Latency = 0
		}
	}
	for _, known := range m.isas {
		if known.wave == set.wave && slices.Equal(known.Matches, set.Matches) &&
			slices.Equal(known.Lowerings, set.Lowerings) && maps.Equal(known.ModeClasses, set.ModeClasses) {
			return known
		}
	}
	set.index = len(m.isas)
	m.isas = append(m.isas, set)
	return set
}

var twinSuffix = regexp.MustCompile(`(_pad_s_nop|_return|_w32|_w64)?(_vi|_gfx\d+a?|_gfx6_gfx7)?$`)

var encodingSuffix = regexp.MustCompile(`_(e32|e64|sdwa|dpp8?|t16|fake16|nosdst|vgprcd|mac|gfx9|gfx11|ec|exact|VBUFFER|term|soft|pad_s_nop)\b`)
