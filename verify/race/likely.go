package race

import (
	"math/bits"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/verify/race/internal/run"
)

// trialWork is the part of the budget that one value gets.
const trialWork = budget / 32

// A trial is a survey with a value for some arguments.
type trial struct {
	*survey
	// isTelling says that waves share bytes through an access that the value has decided.
	isTelling bool
	waves     run.Waves // that make such accesses
}

// tryLikelyValues gives values to the arguments that left accesses undecided, and adds the races of the first value that
// makes sense: one with which the accesses stay within LDS, and the waves exchange data without overwriting each other's.
func (s *survey) tryLikelyValues() {
	if s.guessable == 0 || s.cannotRace() {
		return
	}
	goal := run.Goal{Sites: lo.Filter(s.accesses, func(site flow.Site, _ int) bool { return *s.undecided.At(site) }), MostPaths: 2}
	var collisions []*race // which count if no value avoids them
	// A shape was picked for its lack of collisions, but without these accesses. So another may well avoid them.
	isAvoidable := s.size.basis == guessed && s.inputs&run.FromShape != 0
	for _, value := range s.likelyValues() {
		if s.machine.Work < 2*trialWork || s.options.IsCancelled() {
			break
		}
		goal.Likely = run.Likely{Inputs: s.guessable, Value: uint32(value)}
		t := s.try(goal)
		if t.needsData {
			s.machine, s.overlaps = s.machine.Whole(), map[uint64]overlap{}
			t = s.try(goal)
		}
		races := lo.Filter(t.races, func(r *race, _ int) bool { return s.byPair[r.pair()] == nil })
		switch {
		case len(t.outside) > len(s.outside):
		case slices.ContainsFunc(races, (*race).isCollision):
			collisions = lo.CoalesceSliceOrEmpty(collisions, races)
		case t.isTelling, len(races) > 0:
			s.races = append(s.races, races...)
			return
		case bits.OnesCount32(t.waves) > 1:
			isAvoidable = true
		}
	}
	if !isAvoidable {
		s.races = append(s.races, collisions...)
	}
}

func (s *survey) likelyValues() []int {
	if len(s.machine.ArgumentNames(s.guessable)) == 0 {
		return []int{0}
	}
	items := s.size.items()
	return lo.Uniq([]int{items, 4 * items, items / 2, 16, 1})
}

func (s *survey) try(goal run.Goal) trial {
	t, rest := trial{survey: s.newSurvey(s.size, s.machine)}, s.machine.Work-trialWork
	t.likely, t.overlaps, s.machine.Work = goal.Likely, s.overlaps, trialWork
	for trace := range s.machine.Paths(goal) {
		p := t.examine(trace)
		if t.needsData {
			break
		}
		decided := lo.Filter(p.all, func(a *run.Access, _ int) bool { return *s.undecided.At(a.Site) })
		for _, a := range decided {
			t.waves |= a.Waves & a.Footprint.Waves
		}
		t.isTelling = t.isTelling || slices.ContainsFunc(decided, p.meetsOtherWave)
	}
	s.machine.Work += rest
	return t
}

// meetsOtherWave reports whether another wave writes what an access touches, or reads what it writes, at any time.
func (p *path) meetsOtherWave(a *run.Access) bool {
	others := lo.Ternary(a.Kind == run.Read, p.writes, p.all)
	for i, b := range others {
		if p.machine.Work <= 1 {
			p.machine.Work -= len(others) - i
			break
		}
		if p.machine.Work--; p.overlapOf(a, b).betweenWaves {
			return true
		}
	}
	return false
}
