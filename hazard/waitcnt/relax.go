package waitcnt

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/engine"
)

// A relaxer weakens planned waits as far as it can without causing a conflict.
//
// Claims do not affect one another, so it need follow only those that a weaker wait would let pass.
type relaxer struct {
	walker        // goes through the function in order
	scout  walker // follows the claims that are on trial

	spared  state           // the claims on trial
	reached map[int32]state // where the scout has taken them
	queue   []int32
	culprit conflict // what ended the last failed trial
}

// trialBudget bounds the instructions that one trial follows, so that the work stays linear. Past it, the wait stays.
const trialBudget = 1 << 14

func newRelaxer(a *analysis) *relaxer {
	return &relaxer{walker: walker{analysis: a}, scout: walker{analysis: a, following: true}, reached: map[int32]state{}}
}

// each shows every planned wait of a solved function to a visitor, with the state before it.
func (r *relaxer) each(visit func(at site)) {
	for _, block := range r.Graph.Order {
		r.walkBlock(block, visitor{planned: visit})
	}
}

// weaken replaces the planned wait at the walker's site with the weakest that will do, but no weaker than floor.
func (r *relaxer) weaken(at site, floor counter.Wait) {
	for c, strict := range r.planAt(at).All() {
		for value := floor.Get(c); value > strict && !r.try(at, r.planAt(at).With(c, value)); {
			value = min(value-1, r.culpritNeeds(c, strict))
		}
	}
}

// culpritNeeds returns the value of a counter that would have ended the claim which failed the last trial.
func (r *relaxer) culpritNeeds(c counter.Counter, fallback int) int {
	i, found := r.spared.search(r.culprit.key())
	if !found || r.culprit.rule == nil {
		return fallback
	}
	return r.valueEnding(&r.spared.pending[i], c)
}

func (m *model) valueEnding(p *pending, c counter.Counter) int {
	if own, value := m.need(p); own == c {
		return value
	}
	return int(min(p.completionAge, m.Max(c)-1))
}

// try plans a weaker wait at the walker's site if that causes no conflict, and reports whether it did.
func (r *relaxer) try(at site, weaker counter.Wait) bool {
	planned := r.planAt(at)
	strict := *planned
	r.putOnTrial(&strict, &weaker)
	if *planned = weaker; !r.follow(at) {
		*planned = strict
		return false
	}
	for block, s := range r.reached {
		r.entries[block].join(&s, func(t engine.Trail) engine.Trail { return t })
	}
	return true
}

// putOnTrial spares the walker's claims that one wait ends, and a weaker one does not.
func (r *relaxer) putOnTrial(strict, weaker *counter.Wait) {
	r.spared = state{pending: append(r.spared.pending[:0], r.pending...), expert: r.expert}
	r.spared.keep(func(p *pending) bool { return r.ends(strict, p) && !r.ends(weaker, p) })
}

// follow takes the spared claims along every path from a site, and reports whether they hurt nothing.
func (r *relaxer) follow(from site) bool {
	if len(r.reached) > 0 {
		r.reached = map[int32]state{}
	}
	r.queue, r.culprit = r.queue[:0], conflict{}
	r.scout.visitor = visitor{conflict: r.blame}
	r.scout.Enter(int(from.Block), &r.spared)
	for spent := 0; spent <= trialBudget; r.queue = r.queue[1:] {
		r.scout.site = from
		if r.Walk(from, r.scout.Transfer, r.spread); r.scout.hasQuit || len(r.queue) == 0 {
			return !r.scout.hasQuit
		}
		spent += int(r.scout.site.Index-from.Index) + 1
		from = site{Block: r.queue[0]}
		s := r.reached[from.Block]
		r.scout.Enter(int(from.Block), &s)
	}
	return false
}

func (r *relaxer) blame() {
	r.culprit, r.scout.hasQuit = lo.Find(r.scout.conflicts, func(c conflict) bool { return c.severity == diag.SeverityError })
}

func (r *relaxer) spread(e flow.Edge) {
	to := int32(e.To)
	if s := r.reached[to]; !r.scout.hasQuit && len(r.scout.pending) > 0 && r.scout.Join(&s, e) {
		r.reached[to], r.queue = s, append(r.queue, to)
	}
}
