package run

import (
	"maps"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/race/internal/expr"
)

// A group is waves that have taken the same branches, and so have the same state.
type group struct {
	*Machine
	*Timeline
	waves     Waves
	at        flow.Site // the next step
	isOver    bool
	hasParted bool
	isLate    bool // whether other waves have run on since it parted from them

	registers []expr.Ref // by slot, as far as they are set
	exec, scc expr.Ref   // as masks
	indexMode indexMode
	skipping  skipping
	scratch   map[expr.Ref]expr.Ref // by address
	returns   map[amdgpu.BlockID][]amdgpu.BlockID
	visits    []int32
	// learnt has the ranges that follow from the group's own branches. Those of the path may come from further on in the code.
	learnt assumptions

	time, waits int32
	issued      Issued
	pending     []*Access
	barriers    barrierState
}

const stepWork, pollSteps = 5, 256

func (g *group) run() {
	for !g.isOver {
		if g.Work < g.floor {
			g.isOver, g.trace.IsCut, g.trace.IsSpent = true, true, true
			return
		}
		block := g.at.Block
		if g.sketch != nil && !g.sketch.matters[block] {
			return
		}
		steps := g.stepsOf(block)
		if g.at.Index == 0 {
			g.enter(block)
		}
		for !g.isOver && int(g.at.Index) < len(steps) && g.at.Block == block && g.Work >= g.floor {
			s := &steps[g.at.Index]
			g.Work -= stepWork
			g.at.Index++
			if g.time++; g.time%pollSteps == 0 {
				g.Poll()
			}
			if g.execute(s); g.at.Index == 0 {
				break
			}
		}
		if !g.isOver && g.at.Block == block && int(g.at.Index) == len(steps) {
			g.fallThrough()
		}
	}
}

func (g *group) execute(s *step) {
	switch {
	case g.skipping != skipsNothing && !s.Desc().IsScalarUnit():
		if g.skipping == skipsVectors {
			return
		}
		g.runMaybe(s)
	case s.run == nil:
	case s.isVector && g.indexMode != 0:
		g.runIndexed(s, g.indexMode, s.Op)
	default:
		s.run(g, s)
	}
	g.issued[s.queues[0]]++
	g.issued[s.queues[1]]++
}

// skipping is what s_setvskip has set.
type skipping uint8

const (
	skipsNothing skipping = iota
	skipsVectors
	maySkipVectors
)

func (g *group) setSkipping(s *step) {
	bits, knowsBits := g.number(g.whole(s.Args[0], 0))
	if position := g.whole(s.Args[1], 0); knowsBits && position.IsConst() {
		g.skipping = skipping(bits >> (position.Offset() % 32) & 1)
	} else {
		g.skipping = maySkipVectors
	}
}

// runMaybe runs a vector instruction in lanes of which none is sure to be active.
func (g *group) runMaybe(s *step) {
	if exec := g.exec; s.run != nil {
		g.exec = g.And(exec, g.unknownCondition(uint64(g.time)))
		s.run(g, s)
		g.exec = g.readMask(g.target.EXEC().Operand())
	}
}

// giveUp stops at what cannot be followed.
func (g *group) giveUp(*step) { g.isOver, g.trace.IsCut = true, true }

// part leaves some waves behind, to go on later from the current instruction.
func (g *group) part(waves Waves) *group {
	const partWork = 200
	g.Work -= partWork + len(g.registers)/4 + len(g.scratch) + len(g.visits)/8
	g.waves, g.hasParted = g.waves&^waves, true
	g.Signals, g.Named, g.Guesses = slices.Clip(g.Signals), slices.Clip(g.Named), slices.Clip(g.Guesses)
	other, timeline := *g, *g.Timeline
	other.waves, other.Timeline, other.pending, other.isLate = waves, &timeline, nil, true
	other.registers, other.visits = g.registerFiles.Take(cap(g.registers))[:len(g.registers)], slices.Clone(g.visits)
	copy(other.registers, g.registers)
	other.learnt.ranges = maps.Clone(g.learnt.ranges)
	other.scratch, other.returns = maps.Clone(g.scratch), maps.Clone(g.returns)
	for _, a := range g.pending {
		twin := g.newAccess(a)
		if twin.Waves, a.Waves = a.Waves&waves, a.Waves&^waves; twin.Waves != 0 {
			other.pending = append(other.pending, twin)
		}
	}
	g.waiting = append(g.waiting, &other)
	return &other
}

// number returns what a scalar holds, if that is known. Waves in which it differs are left to run the instruction again,
// so call it before any change.
func (g *group) number(r expr.Ref) (uint32, bool) {
	value, others := g.Quick.Lanes(r, g.firstWave()).At(0), Waves(0)
	for wave := range lanes.Of(uint64(g.waves)) {
		if g.Quick.Lanes(r, wave).At(0) != value {
			others |= 1 << wave
		}
	}
	if others != 0 && value.IsKnown() {
		other := g.part(others)
		other.at.Index--
		other.time--
	}
	return value.Bits, value.IsKnown()
}

func (g *group) firstWave() int { return lanes.First(uint64(g.waves)) }

// visit counts a run of a step, and returns how many came before.
func (g *group) visit(s *step) int32 {
	if int(s.counted) >= len(g.visits) {
		g.visits = append(g.visits, make([]int32, g.numCounted-len(g.visits))...)
	}
	g.visits[s.counted]++
	return g.visits[s.counted] - 1
}

// use notes that values have an effect.
func (g *group) use(mask expr.Ref, values ...expr.Ref) {
	for _, r := range values {
		if g.sketch == nil && g.Inputs(r)&FromData != 0 {
			g.trace.Uses = append(g.trace.Uses, expr.Use{Value: r, Mask: mask, Waves: g.waves})
			g.Work--
		}
	}
}
