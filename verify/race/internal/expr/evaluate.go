package expr

import (
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/race/internal/slab"
)

// An Evaluator works out lanes, and remembers them.
type Evaluator struct {
	*Graph
	isExact bool
	trial   int     // from 1, in one of Graph.Trials
	first   []int32 // by node: where its results start, plus one
	results []result
	depth   int
}

type result struct {
	mask   Mask
	parts  [2]stored
	isDone bool
}

// stored is the place of a node's lanes among Graph.values, or 0.
type stored int32

func (e *Evaluator) reset(g *Graph, isExact bool) {
	*e = Evaluator{Graph: g, isExact: isExact, first: e.first[:0], results: e.results[:0]}
}

// deepest bounds the chain of nodes that is followed at once, and so the stack.
const deepest = 4000

// unnamed is all that the quick evaluator says of a value that is not known.
var unnamed = [...]Value{{Symbol: bothUnknown}}

// Lanes returns the values of a wave.
func (e *Evaluator) Lanes(r Ref, wave int) Lanes {
	l := Lanes{offset: r.Offset()}
	switch n, part := e.of(r), r.part(); {
	case r.IsConst():
	case part >= maskPart:
		l.values = e.maskAsNumber(r, wave)
	case n.isUnknown && !e.isExact:
		l.values = unnamed[:]
	case e.trial > 0 && n.hasStandIn():
		l.offset += e.standIn(r)
	case n.kind == computed:
		l.values = e.load(n, e.result(r, wave).parts[part])
	default:
		l.values, l.salt = e.load(n, e.result(r, wave).parts[0]), uint32(part)*0x9e3779b1<<2
	}
	return l
}

func (e *Evaluator) maskAsNumber(r Ref, wave int) []Value {
	m, shift := e.Mask(r.Part(maskPart), wave), 32*(r.part()-maskPart)
	values, _ := e.room(1)
	if e.of(r).spread&ByWave == 0 {
		wave = 0
	}
	if values[0] = (Value{Bits: uint32(m.Sure >> shift)}); uint32((m.May^m.Sure)>>shift) != 0 {
		values[0] = symbol(Mix(uint64(r.Base()), uint64(wave)))
	}
	return values
}

// Mask returns the lanes of a mask in a wave.
func (e *Evaluator) Mask(r Ref, wave int) Mask {
	switch n := e.of(r); {
	case r.IsConst():
		return e.uniform(r == Full, r == Full)
	case n.isUnknown && n.kind != moved:
		return e.uniform(false, true)
	case n.kind == moved:
		return e.Quick.takingPart(n, wave)
	}
	return e.Quick.result(r, wave).mask
}

func (g *Graph) uniform(isSure, may bool) (m Mask) {
	if isSure {
		m.Sure = g.all
	}
	if may {
		m.May = g.all
	}
	return m
}

// result is valid until the next evaluation.
func (e *Evaluator) result(r Ref, wave int) *result {
	const resultWork = 6
	n, count := e.of(r), e.waves
	if n.spread&ByWave == 0 {
		wave, count = 0, 1
	}
	if r.node() >= len(e.first) {
		e.first = slab.Extend(e.first, e.numNodes+chunkNodes)
	}
	if e.first[r.node()] == 0 {
		e.first[r.node()] = int32(len(e.results) + 1)
		e.results = slab.Extend(e.results, len(e.results)+count)
		e.Work -= resultWork * count
	}
	at := int(e.first[r.node()]) - 1 + wave
	if !e.results[at].isDone {
		e.depth++
		done := e.evaluate(r, wave)
		e.depth--
		done.isDone = true
		e.results[at] = done
	}
	return &e.results[at]
}

// room returns values to fill in, and their place.
func (g *Graph) room(count int) ([]Value, stored) {
	if left := chunkValues - g.numValues%chunkValues; left < count {
		g.numValues += left
	}
	if g.numValues >= len(g.values)*chunkValues {
		g.values = append(g.values, new([chunkValues]Value))
	}
	at := g.numValues
	g.numValues, g.Work = at+count, g.Work-count
	return g.values[at/chunkValues][at%chunkValues:][:count], stored(at)
}

func (e *Evaluator) load(n *node, at stored) []Value {
	if at == 0 {
		return nil
	}
	return e.values[uint(at)/chunkValues][uint(at)%chunkValues:][:e.width(n)]
}

func (e *Evaluator) width(n *node) int {
	if n.spread&ByLane != 0 {
		return e.size
	}
	return 1
}

// each returns a result that has one value.
func (e *Evaluator) each(n *node, of func(lane int) Value) result {
	values, at := e.room(e.width(n))
	for lane := range values {
		values[lane] = of(lane)
	}
	return result{parts: [2]stored{at}}
}

func place(wave, lane int) uint64 { return uint64(wave<<8 | lane) }

func (e *Evaluator) evaluate(r Ref, wave int) result {
	n := e.of(r)
	o := e.operandsOf(n)
	if e.Poll(); e.depth > deepest || e.Work < 0 {
		lost := e.each(n, func(lane int) Value { return symbol(Mix(uint64(r), place(wave, lane))) })
		return result{parts: [2]stored{lost.parts[0], lost.parts[0]}, mask: e.uniform(false, true)}
	}
	switch n.kind {
	case table:
		return e.each(n, func(lane int) Value { return Value{Bits: e.tables[n.detail](wave, lane)} })
	case opaque, opaqueWave, private:
		return e.unknown(n, wave)
	case computed:
		return e.compute(n, wave)
	case choice:
		return e.choose(n, wave)
	case moved:
		return e.move(n, wave)
	case laneOf, firstLaneOf:
		return e.pickLane(n, wave)
	case highHalf:
		whole := e.Lanes(o[0], wave)
		return e.each(n, func(lane int) Value {
			v := whole.At(lane)
			return partly(Mix(v.hash(), halfBits), v.Bits>>halfBits, v.Symbol&highUnknown>>1)
		})
	case halves:
		lows, highs := e.Lanes(o[0], wave), e.Lanes(o[1], wave)
		return e.each(n, func(lane int) Value {
			low, high := lows.At(lane), highs.At(lane)
			return partly(Mix(low.hash(), high.hash()), low.Bits&lowBits|high.Bits<<halfBits, low.Symbol&lowUnknown|high.Symbol&lowUnknown<<1)
		})
	}
	return result{mask: e.evaluateMask(n.kind, o, wave)}
}

func (e *Evaluator) evaluateMask(k kind, o []Ref, wave int) (m Mask) {
	switch k {
	case branching:
		atom, then, otherwise := e.Mask(o[0], wave), e.Mask(o[1], wave), e.Mask(o[2], wave)
		return Mask{
			Sure: atom.Sure&then.Sure | ^atom.May&otherwise.Sure | then.Sure&otherwise.Sure,
			May:  atom.May&then.May | ^atom.Sure&otherwise.May,
		}
	case anyOf:
		some := e.Mask(o[0], wave)
		return e.uniform(some.Sure != 0, some.May != 0)
	case onlyLane:
		if lane := e.Lanes(o[0], wave).At(0); lane.IsKnown() {
			bit := uint64(1) << (lane.Bits % uint32(e.size))
			return Mask{bit, bit}
		}
		return e.uniform(false, true)
	}
	for i, r := range o {
		v := e.Lanes(r, wave).At(0)
		m.Sure |= uint64(v.Bits&^unknownBits(v.Symbol)) << (32 * i)
		m.May |= uint64(v.Bits|unknownBits(v.Symbol)) << (32 * i)
	}
	return m
}

func (e *Evaluator) unknown(n *node, wave int) result {
	var hashes [64]uint64
	width, common, previous := e.width(n), n.salt, Ref(0)
	for _, r := range e.operandsOf(n) {
		if k := e.of(r).kind; r.node() == previous.node() && k >= opaque && k <= private { // its lanes are in the hash already
			common = Mix(common, uint64(r-previous))
			continue
		}
		l := e.Lanes(r, wave)
		if previous = r; len(l.values) <= 1 {
			common = Mix(common, l.At(0).hash())
			continue
		}
		e.Work -= width / 4
		for lane := range e.size {
			hashes[lane] = Mix(hashes[lane], l.At(lane).hash())
		}
	}
	switch n.kind {
	case private:
		common = Mix(common, uint64(wave))
	case opaqueWave:
		for _, hash := range hashes[:e.size] {
			common = Mix(common, hash)
		}
	}
	return e.each(n, func(lane int) Value {
		if n.kind == opaque {
			return symbol(Mix(common, hashes[lane]))
		}
		return symbol(Mix(common, uint64(lane)))
	})
}

func (e *Evaluator) choose(n *node, wave int) result {
	o := e.operandsOf(n)
	var then, otherwise, conditions Lanes
	mask := e.Mask(o[0], wave)
	if e.trial > 0 && !mask.IsKnown() && e.IsUniform(o[0]) {
		mask = e.standInMask(o[0])
	}
	if mask.May != 0 {
		then = e.Lanes(o[1], wave)
	}
	if mask.Sure != e.all {
		otherwise = e.Lanes(o[2], wave)
	}
	if !mask.IsKnown() && e.isExact {
		conditions = e.conditions(o[0], wave)
	}
	return e.each(n, func(lane int) Value {
		switch {
		case lanes.Has(mask.Sure, lane):
			return then.At(lane)
		case !lanes.Has(mask.May, lane), then.At(lane) == otherwise.At(lane) && (e.isExact || then.At(lane).IsKnown()):
			return otherwise.At(lane)
		}
		return symbol(hashOf(0, []Value{conditions.At(lane), then.At(lane), otherwise.At(lane)}))
	})
}

// conditions names each lane's bit of a mask, so that equal choices in different waves give equal values.
func (e *Evaluator) conditions(mask Ref, wave int) Lanes {
	if mask.IsConst() {
		return Lanes{offset: mask.Offset()}
	}
	n := e.of(mask)
	if n.kind == computed {
		return Lanes{values: e.load(n, e.result(mask, wave).parts[0])}
	}
	if n.kind != branching || e.depth > deepest || e.Work < 0 {
		return Lanes{values: e.load(n, e.each(n, func(lane int) Value {
			return symbol(Mix(e.Lanes(mask, wave).At(0).hash(), Mix(e.Lanes(mask.Part(maskHighPart), wave).At(0).hash(), uint64(lane))))
		}).parts[0])}
	}
	if named := e.result(mask, wave).parts[0]; named != 0 {
		return Lanes{values: e.load(n, named)}
	}
	var sides [3]Lanes
	e.depth++
	for i, r := range e.operandsOf(n) {
		sides[i] = e.conditions(r, wave)
	}
	e.depth--
	named := e.each(n, func(lane int) Value {
		return symbol(hashOf(1, []Value{sides[0].At(lane), sides[1].At(lane), sides[2].At(lane)}))
	}).parts[0]
	e.result(mask, wave).parts[0] = named
	return Lanes{values: e.load(n, named)}
}
