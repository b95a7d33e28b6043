package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// An encoding is one way to encode one of siren's opcodes: a form, in package machine.
type encoding struct {
	encodingKey
	*layout
	isas  uint64 // those that encode the opcode this way
	index int
}

type encodingKey struct {
	opcode      *opcode
	firstWord   uint32
	layoutIndex int
}

// A reading is an encoding that one ISA decodes.
type reading struct {
	*encoding
	isPreferred bool // whether LLVM picks it among those with the same bits
}

type encodingTables struct {
	layoutTables
	encodings                     map[encodingKey]*encoding
	prefixes, buckets, candidates pool
}

func writeEncodings(s *source, m *model) error {
	answers := make([][]probedLayout, len(m.isas))
	err := inParallel(len(m.isas), func(i int) (err error) {
		answers[i], err = m.layoutsOf(m.isas[i])
		return err
	})
	if err != nil {
		return err
	}
	t := &encodingTables{encodings: map[encodingKey]*encoding{}}
	readings := make([][]reading, len(m.isas))
	for i, set := range m.isas {
		if readings[i], err = t.addISA(m, set, answers[i]); err != nil {
			return err
		}
	}
	if len(m.isas) > 64 || len(t.encodings) >= math.MaxUint16 {
		return fmt.Errorf("%d ISAs and %d forms overflow the tables' types", len(m.isas), len(t.encodings))
	}
	s.line("const maxOperands = %d\n", t.maxOperands)
	t.writeForms(s, m)
	s.array("layouts", "layout", t.layouts.rows)
	s.array("slots", "slot", t.slots.rows)
	s.array("fields", "field", t.fields.rows)
	t.candidates.add("0")
	s.array("firstPrefixes", "uint16", packRows(lo.Map(readings, func(r []reading, _ int) string { return t.addDecoder(r) })))
	s.longArray("prefixes", "prefix", len(t.prefixes.rows), packRows(t.prefixes.rows))
	s.array("buckets", "uint32", packRows(t.buckets.rows))
	s.array("candidates", "uint16", packRows(t.candidates.rows))
	return nil
}

func (m *model) layoutsOf(set *isa) ([]probedLayout, error) {
	if set.processor == nil {
		return nil, nil
	}
	own, err := ask[[]probedLayout](m.probe, layoutsQuestion, set.processor.Name, set.switches())
	return append(slices.DeleteFunc(own, func(l probedLayout) bool { return set.readAs[m.opcodes[l.Twin]] == nil }), set.added.Layouts...), err
}

func packRows(items []string) []string {
	return lo.Map(lo.Chunk(items, 16), func(row []string, _ int) string { return strings.Join(row, ", ") })
}

// addISA notes how an ISA encodes each opcode, and returns what it decodes, in the order in which to try it.
func (t *encodingTables) addISA(m *model, set *isa, answers []probedLayout) ([]reading, error) {
	encodes := map[*opcode][]*opcode{}
	for _, o := range slices.SortedFunc(maps.Keys(set.encodedAs), byName) {
		encodes[set.encodedAs[o]] = append(encodes[set.encodedAs[o]], o)
	}
	var readings []reading
	for _, probed := range answers {
		encoded, readAs := m.opcodes[probed.Real], set.readAs[m.opcodes[probed.Twin]]
		for _, o := range lo.Union(encodes[encoded], []*opcode{readAs}) {
			l, err := m.layOut(set, o, probed)
			if err != nil {
				return nil, err
			}
			e := t.encodingOf(o, l)
			if set.encodedAs[o] == encoded {
				e.isas |= 1 << set.index
			}
			// The assembler has some opcodes of other generations, which no text reaches.
			if shown := probed.Disassembled; o == readAs && (shown == nil || *shown >= 0) {
				readings = append(readings, reading{e, shown == nil || l.isSized || set.shows(encoded, m.opcodes[*shown])})
			}
		}
	}
	slices.SortStableFunc(readings, triedEarlier)
	return lo.UniqBy(readings, func(r reading) *encoding { return r.encoding }), nil
}

// shows reports whether LLVM by default disassembles a real opcode as itself, given what it made of it in the probe.
func (set *isa) shows(encoded, shown *opcode) bool {
	if set.hidesHalves && shown.namesHalves() {
		return !encoded.namesHalves()
	}
	return shown == encoded
}

func (t *encodingTables) encodingOf(o *opcode, l *layout) *encoding {
	key := encodingKey{o, l.base[0], t.add(l)}
	if t.encodings[key] == nil {
		t.encodings[key] = &encoding{encodingKey: key, layout: l}
	}
	return t.encodings[key]
}

// triedEarlier puts LLVM's choice first, and then special cases before the general ones.
func triedEarlier(a, b reading) int {
	rank := func(r reading) int { return lo.Ternary(r.isPreferred, 0, 1) }
	fixedBits := func(r reading) int { return lo.SumBy(r.fixed, bits.OnesCount32) }
	return cmp.Or(rank(a)-rank(b), fixedBits(b)-fixedBits(a), len(a.opcode.Name)-len(b.opcode.Name), byName(a.opcode, b.opcode))
}

func (t *encodingTables) writeForms(s *source, m *model) {
	sorted := slices.SortedFunc(maps.Values(t.encodings), func(a, b *encoding) int {
		return cmp.Or(a.opcode.code-b.opcode.code, cmp.Compare(a.firstWord, b.firstWord), a.layoutIndex-b.layoutIndex)
	})
	rows := []string{"{} // ends a list of candidates"}
	var firsts []string
	for _, e := range sorted {
		e.index = len(rows)
		for len(firsts) <= e.opcode.code {
			firsts = append(firsts, strconv.Itoa(e.index))
		}
		rows = append(rows, fmt.Sprintf("{%d, %d, %#08x, %#x} // %s", e.opcode.code, e.layoutIndex, e.firstWord, e.isas, e.opcode.Name))
	}
	for len(firsts) <= firstCode+len(m.kept) {
		firsts = append(firsts, strconv.Itoa(len(rows)))
	}
	s.longArray("forms", "form", len(rows), rows)
	s.array("firstForms", "uint16", packRows(firsts))
}

// The decoder looks at this many bits at the top of the first word, and then at a window of the others.
const prefixBits, maxWindowBits = 9, 8

// addDecoder returns where an ISA's prefixes start.
func (t *encodingTables) addDecoder(readings []reading) string {
	prefixes := make([]string, 1<<prefixBits)
	for prefix := range prefixes {
		group := matching(readings, window{32 - prefixBits, prefixBits}, prefix)
		w := bestWindow(group)
		buckets := make([]string, 1<<w.width)
		for value := range buckets {
			indices := lo.Map(matching(group, w, value), func(r reading, _ int) string { return strconv.Itoa(r.index) })
			buckets[value] = strconv.Itoa(t.candidates.add(append(indices, "0")...))
		}
		prefixes[prefix] = fmt.Sprintf("{%d, %d, %d}", w.shift, len(buckets)-1, t.buckets.add(buckets...))
	}
	return strconv.Itoa(t.prefixes.add(prefixes...))
}

// A window is a run of bits in the first word.
type window struct{ shift, width int }

func (w window) mask() uint32 { return (1<<w.width - 1) << w.shift }

func matching(readings []reading, w window, value int) []reading {
	var found []reading
	for _, r := range readings {
		if (r.firstWord^uint32(value)<<w.shift)&r.fixed[0]&w.mask() == 0 {
			found = append(found, r)
		}
	}
	return found
}

// bestWindow returns the narrowest of the runs of fixed bits that spread the readings most evenly.
func bestWindow(readings []reading) window {
	fixed := lo.Reduce(readings, func(all uint32, r reading, _ int) uint32 { return all & r.fixed[0] }, math.MaxUint32)
	best, fewest := window{}, math.MaxInt
	for width := range maxWindowBits + 1 {
		for shift := range 32 - prefixBits - width + 1 {
			w := window{shift, width}
			if w.mask()&^fixed != 0 {
				continue
			}
			var sizes [1 << maxWindowBits]int
			collisions := 0
			for _, r := range readings {
				size := &sizes[r.firstWord&w.mask()>>shift]
				collisions, *size = collisions+*size, *size+1
			}
			if collisions < fewest {
				best, fewest = w, collisions
			}
		}
	}
	return best
}
