package main

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"github.com/samber/lo"
)

const supplementFile = "llvm23.json.gz"

//go:embed llvm23.json.gz
var packedSupplement []byte

// A supplement is what LLVM 23 adds to LLVM 22, in the numbers that LLVM 22 gives opcodes, operands and classes.
type supplement struct {
	Opcodes    []*opcode // they follow LLVM 22's
	Processors []laterProcessor
}

// A laterProcessor is one that LLVM 22 lacks, or has with fewer instructions.
type laterProcessor struct {
	processor
	Like      string // the processor of LLVM 22 that it is told apart from; none if it is of a new generation
	Gained    []string
	Lost      []string         // features
	Additions map[int]addition // by wave size
}

// An addition turns one ISA into another.
type addition struct {
	Removed   []int // real opcodes
	Matches   []match
	Lowerings []lowering
	Layouts   []probedLayout
	Dialect   dialect // an alias without a meaning is removed
}

func committedSupplement() (*supplement, error) {
	text, err := gzip.NewReader(bytes.NewReader(packedSupplement))
	if err != nil {
		return nil, err
	}
	var s supplement
	return &s, json.NewDecoder(text).Decode(&s)
}

func writeSupplement(earlier *probe) error {
	s, err := makeSupplement(earlier)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(text).Encode(s), text.Close()); err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join("cmd", "isagen", supplementFile), packed.Bytes(), 0o644)
}

func (m *model) processorNamed(name string) *processor {
	p, _ := lo.Find(m.processors, func(p *processor) bool { return p.Name == name })
	return p
}

// extend adds a supplement. LLVM 22's processors keep their ISAs' numbers.
func (m *model) extend(s *supplement) {
	for _, o := range s.Opcodes {
		o.isSupplied, o.OperandsOf = true, len(m.opcodes)
		m.opcodes = append(m.opcodes, o)
	}
	for _, later := range s.Processors {
		p, like := m.processorNamed(later.Name), m.processorNamed(later.Like)
		if p != nil {
			for wave, added := range later.Additions {
				p.isas[wave].add(added)
			}
			continue
		}
		p = &later.processor
		p.isSupplied, p.isas = true, map[int]*isa{}
		for _, wave := range p.waveSizes() {
			set := &isa{wave: wave}
			if like != nil {
				p.features = append(lo.Without(like.features, later.Lost...), later.Gained...)
				set = new(*like.isas[wave])
				set.add(later.Additions[wave])
			}
			p.isas[wave] = m.share(set)
		}
		m.processors = append(m.processors, p)
	}
	m.sortProcessors()
}

func (set *isa) add(added addition) {
	removed := lo.Keyify(added.Removed)
	relowered := lo.KeyBy(added.Lowerings, func(l lowering) int { return l.Pseudo })
	set.added = added
	set.Matches = slices.Concat(lo.Reject(set.Matches, func(row match, _ int) bool { return lo.HasKey(removed, row.Real) }), added.Matches)
	set.Lowerings = slices.Concat(lo.Reject(set.Lowerings, func(l lowering, _ int) bool {
		return lo.HasKey(removed, l.Real) || lo.HasKey(relowered, l.Pseudo)
	}), added.Lowerings)
}
