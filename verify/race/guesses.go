package race

import (
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/verify/race/internal/run"
)

// guessesBetween returns the guesses that either wave made since the barrier before the first access, and before its own,
// but for those that both made. For an access in flight it adds those on the way to the barrier.
func (p *path) guessesBetween(a *run.Access, own *run.Timeline, b *run.Access, other *run.Timeline) []run.Guess {
	const most = 64
	p.machine.Work -= (len(own.Guesses) + len(other.Guesses)) / 4
	first, second := between(own.Guesses, a.Lo, a.Issue), between(other.Guesses, a.Lo, b.Issue)
	for len(first) > 0 && len(second) > 0 && first[0].Site == second[0].Site && first[0].IsTaken == second[0].IsTaken {
		first, second = first[1:], second[1:]
	}
	onTheWay := own.Guesses[sort.Search(len(own.Guesses), func(i int) bool { return own.Guesses[i].Time > a.Issue }):]
	onTheWay = onTheWay[:sort.Search(len(onTheWay), func(i int) bool { return onTheWay[i].Waits >= b.Lo })]
	guesses := slices.DeleteFunc(p.firstOfEach(first, onTheWay, second), func(g run.Guess) bool { return p.isOnlyWay(g, a.Site, b.Site) })
	return guesses[:min(len(guesses), most)]
}

// firstOfEach returns the first guess for each way of each branch. Loops repeat a few of them many times.
func (k *kernel) firstOfEach(lists ...[]run.Guess) (distinct []run.Guess) {
	if k.waysSeen == nil {
		k.waysSeen = new(run.NewBySite[uint8](k.program))
	}
	for _, guesses := range lists {
		for _, g := range guesses {
			if seen, way := k.waysSeen.At(g.Site), lo.Ternary[uint8](g.IsTaken, 1, 2); *seen&way == 0 {
				*seen, distinct = *seen|way, append(distinct, g)
			}
		}
	}
	for _, g := range distinct {
		*k.waysSeen.At(g.Site) = 0
	}
	return distinct
}

// between returns the guesses after some barriers, and before a time.
func between(guesses []run.Guess, waits, time int32) []run.Guess {
	guesses = guesses[sort.Search(len(guesses), func(i int) bool { return guesses[i].Waits >= waits }):]
	return guesses[:sort.Search(len(guesses), func(i int) bool { return guesses[i].Time >= time })]
}

// isOnlyWay reports whether every run of the second access comes after the first, and has taken a guess's way since.
// Such a guess assumes no more than that the second access is ever reached.
func (s *survey) isOnlyWay(g run.Guess, first, second flow.Site) bool {
	if s.dominators == nil {
		s.dominators, s.approaches = s.Dominators(), map[[2]int32][]bool{}
	}
	if !s.dominators.Dominates(int(first.Block), int(second.Block)) {
		return false
	}
	leads := s.approach(first.Block, second.Block)
	return !slices.ContainsFunc(s.Succs[g.Site.Block], func(e flow.Edge) bool {
		isJump := e.Taken && e.Exit == int(g.Site.Index)+1
		isOtherWay := e.Exit > int(g.Site.Index) && (isJump != g.IsTaken || isJump && s.Inst(g.Site).Is(amdgpu.Local))
		return isOtherWay && leads[e.To]
	})
}

// approach returns, for each block, whether it leads to the second block without passing the first.
func (s *survey) approach(first, second int32) []bool {
	key := [2]int32{first, second}
	if s.approaches[key] == nil {
		leads := make([]bool, len(s.Preds))
		leads[second] = true
		for blocks := []int{int(second)}; len(blocks) > 0; blocks = blocks[1:] {
			for _, e := range s.Preds[blocks[0]] {
				if !leads[e.From] && e.From != int(first) {
					leads[e.From], blocks = true, append(blocks, e.From)
				}
			}
		}
		s.approaches[key] = leads
		s.machine.Work -= len(leads)
	}
	return s.approaches[key]
}
