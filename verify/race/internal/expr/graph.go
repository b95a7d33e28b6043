// Package expr says how each value of a workgroup was made, and works out its lanes only when they are asked for.
//
// Running an instruction adds a node, which stands for all waves at once. Equal nodes are shared, also between loop
// trips and paths. Few nodes ever reach an address or a branch, so few are evaluated.
package expr

import (
	"math"
	"math/bits"
	"slices"

	"github.com/siren/siren/verify/internal/lanes"
)

// A Ref is 32 bits in every lane: a part of a node, plus a constant. Without a node it is the constant alone.
type Ref uint64

const (
	partBits = 6
	// MaxParts is how many 32-bit values a node can have. The two parts above hold its mask.
	MaxParts = 1<<partBits - 2

	maskPart, maskHighPart = MaxParts, MaxParts + 1
)

// Const returns a constant.
func Const(value uint32) Ref { return Ref(value) }

// IsConst reports whether r has no node.
func (r Ref) IsConst() bool { return r>>32 == 0 }

// Offset returns the constant of r.
func (r Ref) Offset() uint32 { return uint32(r) }

// Base returns r without its constant.
func (r Ref) Base() Ref { return r >> 32 << 32 }

// Plus adds a constant.
func (r Ref) Plus(value uint32) Ref { return r.Base() | Ref(r.Offset()+value) }

// Part returns one of the values of r's node.
func (r Ref) Part(part int) Ref { return Ref(r.node()<<partBits|part) << 32 }

func (r Ref) node() int { return int(r >> (32 + partBits)) }

func (r Ref) part() int { return int(r>>32) & (1<<partBits - 1) }

// Inputs is a set of the things that a value depends on. The bits are the caller's to give out.
type Inputs uint64

// A Spread says between what a value may differ.
type Spread uint8

// The spreads.
const (
	ByWave Spread = 1 << iota
	ByLane
)

type kind uint8

const (
	table       kind = iota // given for each work-item
	opaque                  // an unknown function of what the lane holds in the operands
	opaqueWave              // an unknown function of all lanes of the operands
	private                 // unknown, and different in each lane
	computed                // by an Operation
	choice                  // mask, then, else
	moved                   // data, two selectors, EXEC; its mask is the lanes that take part
	laneOf                  // data, lane
	firstLaneOf             // data, EXEC
	highHalf                // data
	halves                  // low, high
	branching               // a mask: atom, then, else
	bitsOf                  // a mask: its low and its high 32 bits
	anyOf                   // a mask that is full if its operand has some lane
	onlyLane                // a mask with the lane that its operand names
)

type node struct {
	kind   kind
	spread Spread
	// isUnknown says that no lane is known, which spares evaluating it.
	isUnknown bool
	// hasCondition marks a mask that has an atom which is the same in all lanes, and which may not be known.
	hasCondition bool
	count, first int32 // in Graph.operands
	detail       int32 // in Graph.tables, operations or moves
	inputs       Inputs
	salt         uint64
	users        [2]memo
}

// A Graph holds the values of one workgroup.
type Graph struct {
	// Work is what is left of the budget, in units of about one lane's computation. Past it all values are unknown.
	Work int
	// Quick evaluates what is known. Exact also names what is not, so that equal values can be told.
	Quick, Exact Evaluator
	// Done, if set, is closed once nobody waits for the result.
	Done <-chan struct{}

	trials      []Evaluator
	waves, size int
	all         uint64 // the lanes of a wave
	nodes       []*[chunkNodes]node
	numNodes    int
	operands    []Ref
	overflow    memoTable // what its nodes have no room to remember
	settled     []*memoTable
	settling    int // how many of those are in use
	values      []*[chunkValues]Value
	numValues   int
	tables      []func(wave, lane int) uint32
	operations  []*Operation
	moves       []lanes.Move
	needs       needs // of the last wave whose demand was asked for
}

const nodeWork = 12

const chunkNodes, chunkValues = 512, 4096

// Reset empties the graph for a number of waves, and keeps its memory. A new graph needs it too.
func (g *Graph) Reset(waves, waveSize, work int) {
	g.Work, g.waves, g.size, g.all = work, waves, waveSize, 1<<waveSize-1
	g.operands, g.tables, g.operations, g.moves, g.trials = g.operands[:0], g.tables[:0], g.operations[:0], g.moves[:0], nil
	g.numNodes, g.numValues = 0, 1
	*g.newNode() = node{} // that of the constants
	g.overflow.reset(256)
	g.Quick.reset(g, false)
	g.Exact.reset(g, true)
}

// IsLarge reports whether the graph holds more memory than is worth keeping for the next.
func (g *Graph) IsLarge() bool {
	const most = 1 << 19
	return len(g.nodes)*chunkNodes > most || len(g.values)*chunkValues > 8*most
}

func (g *Graph) newNode() *node {
	if g.numNodes == len(g.nodes)*chunkNodes {
		g.nodes = append(g.nodes, new([chunkNodes]node))
	}
	g.numNodes++
	return g.at(g.numNodes - 1)
}

// Poll takes all of the budget away if nobody waits for the result.
func (g *Graph) Poll() {
	select {
	case <-g.Done:
		g.Work = math.MinInt32 / 2
	default:
	}
}

// Mix returns a hash of two numbers.
func Mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
	return high ^ low + a
}

func (g *Graph) of(r Ref) *node { return g.at(r.node()) }

func (g *Graph) at(i int) *node { return &g.nodes[uint(i)/chunkNodes][uint(i)%chunkNodes] }

func (g *Graph) operandsOf(n *node) []Ref { return g.operands[n.first:][:n.count] }

// Inputs returns what a value depends on.
func (g *Graph) Inputs(r Ref) Inputs { return g.of(r).inputs }

// AddInputs says that a value which has just been made depends on more.
func (g *Graph) AddInputs(r Ref, inputs Inputs) {
	if !r.IsConst() {
		g.of(r).inputs |= inputs
	}
}

// Spread returns between what a value may differ. A mask that is read as a number is one for the wave.
func (g *Graph) Spread(r Ref) Spread {
	if r.part() >= maskPart {
		return g.of(r).spread &^ ByLane
	}
	return g.of(r).spread
}

func (g *Graph) find(k kind, key uint64, operands []Ref) (Ref, lookup) {
	l := lookup{key: key + uint64(k)}
	for _, r := range operands {
		l = lookup{Mix(l.key, uint64(r)), max(l.youngest, r)}
	}
	r, _ := g.recall(l)
	return r, l
}

// add appends a node that inherits the inputs and the spread of its operands.
func (g *Graph) add(l lookup, made node, operands []Ref) (Ref, *node) {
	r, first := Ref(g.numNodes)<<(32+partBits), len(g.operands)
	n := g.newNode()
	*n = made
	n.first, n.count = int32(first), int32(len(operands))
	if first+len(operands) > cap(g.operands) {
		g.operands = slices.Grow(g.operands, first+len(operands))
	}
	g.operands = g.operands[:first+len(operands)]
	for i, operand := range operands {
		g.operands[first+i], n.inputs, n.spread = operand, n.inputs|g.Inputs(operand), n.spread|g.Spread(operand)
	}
	g.remember(l, r)
	g.Work -= nodeWork + len(operands)
	return r, n
}

// make returns the node of a kind that its operands say all about. It shows a new one to finish.
func (g *Graph) make(k kind, finish func(*node), operands ...Ref) Ref {
	r, key := g.find(k, 0, operands)
	if r == 0 {
		var n *node
		r, n = g.add(key, node{kind: k}, operands)
		finish(n)
	}
	return r
}

// Table returns a value that is known in each lane of each wave.
func (g *Graph) Table(spread Spread, inputs Inputs, at func(wave, lane int) uint32) Ref {
	g.tables = append(g.tables, at)
	r, _ := g.add(lookup{key: uint64(len(g.tables))}, node{kind: table, spread: spread, inputs: inputs, detail: int32(len(g.tables) - 1)}, nil)
	return r
}

// An Unknown describes values that cannot be computed. Two are equal if they have equal names and operands.
type Unknown struct {
	Name   uint64
	Inputs Inputs
	// Spread is where it differs although its operands do not.
	Spread Spread
	// Tag keeps equal values in nodes of their own, so that their uses can be told apart.
	Tag uint64
	// MixesLanes says that each lane's value depends on all lanes of the operands.
	MixesLanes bool
}

// Unknown returns the first of up to MaxParts unknown values.
func (g *Graph) Unknown(u Unknown, operands ...Ref) Ref {
	k := opaque
	if u.MixesLanes {
		k = opaqueWave
	} else if u.Spread != 0 {
		k = private
	}
	r, key := g.find(k, Mix(u.Name, u.Tag), operands)
	if r == 0 {
		r, _ = g.add(key, node{kind: k, spread: u.Spread, isUnknown: true, inputs: u.Inputs, salt: u.Name}, operands)
	}
	return r
}

// Choose returns one value in the lanes of a mask, and another in the rest.
func (g *Graph) Choose(mask, then, otherwise Ref) Ref {
	switch {
	case mask == Full, then == otherwise:
		return then
	case mask == Empty:
		return otherwise
	}
	if n := g.of(otherwise); n.kind == choice && otherwise.Offset() == 0 && g.operands[n.first] == mask {
		otherwise = g.operands[n.first+2]
	}
	return g.make(choice, func(n *node) {
		n.spread |= g.of(mask).spread
		n.isUnknown = g.of(mask).isUnknown || g.of(then).isUnknown && g.of(otherwise).isUnknown
	}, mask, then, otherwise)
}

// Within returns the simplest value that equals r in the lanes of a mask. So what was written under an unknown EXEC is
// known while that EXEC lasts.
func (g *Graph) Within(mask, r Ref) Ref {
	const deepest = 4
	for range deepest {
		n := g.of(r)
		if n.kind != choice || mask == Full {
			break
		}
		switch o := g.operandsOf(n); g.And(mask, o[0]) {
		case mask:
			r = o[1].Plus(r.Offset())
		case Empty:
			r = o[2].Plus(r.Offset())
		default:
			return r
		}
	}
	return r
}

// AddMove returns the number by which Move knows a way to move values between lanes.
func (g *Graph) AddMove(m lanes.Move) int {
	g.moves = append(g.moves, m)
	return len(g.moves) - 1
}

// MoveOf returns the move that has a number.
func (g *Graph) MoveOf(move int) *lanes.Move { return &g.moves[move] }

// Move returns what each lane gets from another, and the lanes that take part.
func (g *Graph) Move(move int, data Ref, selectors [2]Ref, exec Ref) (value, taking Ref) {
	operands := [...]Ref{data, selectors[0], selectors[1], exec}
	r, key := g.find(moved, uint64(move)<<8, operands[:])
	if r == 0 {
		r, _ = g.add(key, node{kind: moved, spread: ByLane, isUnknown: g.of(data).isUnknown, detail: int32(move)}, operands[:])
	}
	if !g.moves[move].MayKeep() {
		return r, Full
	}
	return r, r.Part(maskPart)
}

// Lane returns what one lane holds. It sees through writes of single lanes, which is how SGPRs are spilled.
func (g *Graph) Lane(data, lane Ref) Ref {
	for n := g.of(data); n.kind == choice && lane.IsConst() && data.Offset() == 0; n = g.of(data) {
		o := g.operandsOf(n)
		written := g.of(o[0])
		if written.kind != onlyLane || !g.operands[written.first].IsConst() {
			break
		}
		if data = o[2]; (g.operands[written.first]^lane).Offset()%uint32(g.size) == 0 {
			return o[1]
		}
		g.Work--
	}
	return g.oneLane(laneOf, data, lane)
}

// FirstLane returns what the first active lane holds.
func (g *Graph) FirstLane(data, exec Ref) Ref { return g.oneLane(firstLaneOf, data, exec) }

func (g *Graph) oneLane(k kind, data, which Ref) Ref {
	if g.Spread(data)&ByLane == 0 {
		return data
	}
	return g.make(k, func(n *node) { n.spread, n.isUnknown = n.spread&^ByLane, g.of(data).isUnknown }, data, which)
}

// HighHalf returns the upper 16 bits of a value, as its lower ones.
func (g *Graph) HighHalf(r Ref) Ref {
	if r.IsConst() {
		return r >> halfBits
	}
	return g.make(highHalf, func(n *node) { n.isUnknown = g.of(r).isUnknown }, r)
}

// Halves puts the lower 16 bits of two values together.
func (g *Graph) Halves(low, high Ref) Ref {
	if low.IsConst() && high.IsConst() {
		return Const(low.Offset()&lowBits | high.Offset()<<halfBits)
	}
	return g.make(halves, func(n *node) { n.isUnknown = g.of(low).isUnknown && g.of(high).isUnknown }, low, high)
}
