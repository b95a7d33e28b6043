package run

import (
	"math/bits"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/verify/race/internal/expr"
	"github.com/siren/siren/verify/race/internal/slab"
)

// What a path gains by passing a block or an edge.
const (
	accessGain = 1
	edgeGain   = 1 << 8
	unseenGain = 1 << 16
	aimGain    = 1 << 48
)

// usualTrips is how often a loop runs whose count is not known. Earlier assumptions can make that up to mostTrips.
const usualTrips, mostTrips = 3, 64

// A fork is a conditional branch that has been reached. Its sides are not taken, then taken.
type fork struct {
	sides [2]forkSide
	// exit is the side that leaves the loop while the other stays in it, or -1.
	exit int
	// lastPath is the last path that has guessed at it.
	lastPath int
	// retracePath is the last path that is to go the way retraces says, since that led to its aim.
	retracePath int
	retraces    bool
}

type forkSide struct {
	edges           []flow.Edge
	isSeen, isTried bool
	wish            wish
	hasWish         bool
}

// A wish is what to assume from the start of a path, so that a branch goes one way.
type wish struct {
	mask              expr.Ref
	wave              int
	isSome, isUniform bool
	route             []turn // that led to the branch
}

// A turn is the first guess of a path at a fork.
type turn struct {
	fork    *fork
	isTaken bool
}

// steering picks the paths: first those that reach the most accesses, then those that take other sides of branches.
type steering struct {
	*Program
	goal      Goal
	paths     int
	hasPinned bool  // whether branches have left one number for some value
	trips     int32 // on this path
	// Sets of the counts of trips that are worth a path, and that have had one.
	otherTrips, triedTrips uint8
	steps                  []stepNotes // by step.counted
	unseen                 BySite[bool]
	worth                  []int64 // by block: what a path gains by its accesses
	matters                []bool  // by block: whether an access of the goal may follow
	order                  []*fork
	best                   []int64   // by block: what a path from there can gain, without going round a loop
	bonuses                [][]bonus // by block
	route                  []turn    // of this path
}

// stepNotes are what the paths have shown of a step.
type stepNotes struct {
	fork  *fork
	trips []firstTrips
}

// A bonus is what a path gains by an edge.
type bonus struct {
	edge flow.Edge
	gain int64
}

func newSteering(p *Program, goal Goal) *steering {
	s := &steering{
		Program: p, goal: goal, unseen: NewBySite[bool](p), matters: p.leadingTo(goal.Sites),
		worth: make([]int64, len(p.Succs)), best: make([]int64, len(p.Succs)), bonuses: make([][]bonus, len(p.Succs)),
	}
	for _, site := range goal.Sites {
		*s.unseen.At(site) = true
		s.worth[site.Block] += accessGain + unseenGain
	}
	return s
}

// leadingTo returns, for each block, whether one of some sites may follow its start.
func (p *Program) leadingTo(sites []flow.Site) []bool {
	leads, blocks := make([]bool, len(p.Succs)), lo.Map(sites, func(site flow.Site, _ int) int { return int(site.Block) })
	for len(blocks) > 0 {
		block := blocks[len(blocks)-1]
		if blocks = blocks[:len(blocks)-1]; !leads[block] {
			leads[block] = true
			for _, e := range p.Preds[block] {
				blocks = append(blocks, e.From)
			}
		}
	}
	return leads
}

func (s *steering) reach(site flow.Site) {
	if isUnseen := s.unseen.At(site); *isUnseen {
		*isUnseen = false
		s.worth[site.Block] -= unseenGain
	}
}

func (s *steering) of(step *step) *stepNotes {
	if int(step.counted) >= len(s.steps) {
		s.steps = slab.Extend(s.steps, int(step.counted)+1)
	}
	return &s.steps[step.counted]
}

func (s *steering) forkAt(branch *step, taken flow.Edge) *fork {
	f := s.of(branch).fork
	if f == nil {
		f = &fork{exit: -1}
		f.sides[1].edges = []flow.Edge{taken}
		f.sides[0].edges = lo.Filter(s.Succs[taken.From], func(e flow.Edge, _ int) bool { return e.Exit > taken.Exit || !e.Taken })
		stays := func(e flow.Edge) bool { return s.loops.contains(s.loops.innermost[e.From], e.To) }
		if staysIfTaken := stays(taken); staysIfTaken != slices.ContainsFunc(f.sides[0].edges, stays) {
			f.exit = side(!staysIfTaken)
		}
		s.of(branch).fork, s.order = f, append(s.order, f)
	}
	return f
}

// guessed notes the way that a branch went, and how it could be made to go the other.
func (s *steering) guessed(f *fork, isTaken bool, w wish) {
	if other := &f.sides[side(!isTaken)]; !other.hasWish {
		w.route = s.route
		other.wish, other.hasWish = w, true
	}
	if f.lastPath != s.paths {
		f.lastPath, s.route = s.paths, append(s.route, turn{f, isTaken})
	}
}

// isOpen reports whether a side has yet to be taken, and could make a difference.
func (s *steering) isOpen(side *forkSide) bool {
	return side.hasWish && !side.isSeen && s.leads(side)
}

// leadsOn reports whether an access of the goal may follow a fork.
func (s *steering) leadsOn(f *fork) bool { return s.leads(&f.sides[0]) || s.leads(&f.sides[1]) }

func (s *steering) leads(side *forkSide) bool {
	return slices.ContainsFunc(side.edges, func(e flow.Edge) bool { return s.matters[e.To] })
}

// aim prepares the next path, and reports whether there is to be one.
func (s *steering) aim(a *assumptions) bool {
	if s.paths++; s.paths > s.goal.MostPaths {
		return false
	}
	a.Work -= len(s.best) + len(s.goal.Sites) + len(s.order)
	for block := range s.bonuses {
		s.bonuses[block] = s.bonuses[block][:0]
	}
	s.route, s.trips = nil, usualTrips
	var open []*forkSide
	for _, f := range s.order {
		for i := range f.sides {
			if side := &f.sides[i]; s.isOpen(side) && !side.isTried {
				open = append(open, side)
			}
		}
	}
	if s.score(); s.paths == 1 {
		return true
	}
	// Of the sides before the same accesses, the last is the likeliest to lead to them.
	aim := lo.MaxBy(open, func(a, b *forkSide) bool { return s.gain(a.edges)/unseenGain >= s.gain(b.edges)/unseenGain })
	open = lo.Filter(open, func(side *forkSide, _ int) bool { return side.wish.isUniform })
	if aim == nil || s.gain(aim.edges) < unseenGain {
		if s.varyTrips() {
			return true
		}
		if len(open) == 0 || s.paths-bits.OnesCount8(s.triedTrips) > s.goal.UsualPaths || a.Work < s.goal.Reserve {
			return false
		}
		aim = open[0]
	} else {
		for _, t := range aim.wish.route {
			t.fork.retracePath, t.fork.retraces = s.paths, t.isTaken
		}
	}
	for _, side := range open {
		s.reward(side, edgeGain)
	}
	s.reward(aim, aimGain)
	s.score()
	aim.isTried = true
	a.some(aim.wish.mask, aim.wish.wave, aim.wish.isSome)
	return true
}

func (s *steering) reward(side *forkSide, gain int64) {
	for _, e := range side.edges {
		s.bonuses[e.From] = append(s.bonuses[e.From], bonus{e, gain})
	}
}

func (s *steering) score() {
	copy(s.best, s.worth)
	for _, block := range slices.Backward(s.Order) {
		s.best[block] += s.gain(s.Succs[block])
	}
}

func (s *steering) gain(edges []flow.Edge) (most int64) {
	for _, e := range edges {
		var own int64
		for _, b := range s.bonuses[e.From] {
			if b.edge == e {
				own = b.gain
			}
		}
		most = max(most, own+s.best[e.To]*int64(side(!s.loops.isBack(e))))
	}
	return most
}

func (s *steering) pick(edges []flow.Edge) flow.Edge {
	return lo.MaxBy(edges, func(a, b flow.Edge) bool { return s.gain([]flow.Edge{a}) > s.gain([]flow.Edge{b}) })
}

// prefers returns whether to take a branch that has been guessed at some times before on this path.
func (s *steering) prefers(f *fork, visits int32, isUniform, takenIfSome bool) bool {
	gains := [2]int64{s.gain(f.sides[0].edges), s.gain(f.sides[1].edges)}
	if f.exit >= 0 {
		stays := visits < s.trips-1 || visits < s.trips+1 && gains[1-f.exit] >= aimGain && gains[f.exit] < aimGain
		return stays != (f.exit == 1)
	}
	isTaken := f.retraces
	if f.retracePath != s.paths {
		isTaken = gains[1] > gains[0] || gains[1] == gains[0] && takenIfSome && !isUniform
	}
	switch {
	case !isUniform, visits < usualTrips-1:
		return isTaken
	case visits == usualTrips-1: // a loop may end by a flag that is set here
		return !isTaken
	}
	return expr.Mix(uint64(visits), uint64(f.sides[1].edges[0].From))>>32&1 == 0
}
