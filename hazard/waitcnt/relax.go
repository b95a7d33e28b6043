package waitcnt

import (
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard/internal/trace"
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

// each solves the function, and then shows every planned wait to a function, with the state before it.
func (r *relaxer) each(visit func(at site)) {
	r.solve(&r.walker, nil)
	for _, block := range r.graph.Order {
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
	r.spared.pending, r.spared.expert = append(r.spared.pending[:0], r.pending...), r.expert
	r.spared.keep(func(p *pending) bool { return r.ends(&strict, p) && !r.ends(&weaker, p) })
	if *planned = weaker; !r.follow(at) {
		*planned = strict
		return false
	}
	for block, s := range r.reached {
		r.entries[block].join(&s, trace.Local)
	}
	return true
}

// follow takes the spared claims along every path from a site, and reports whether they hurt nothing.
func (r *relaxer) follow(from site) bool {
	if len(r.reached) > 0 {
		r.reached = map[int32]state{}
	}
	r.queue, r.culprit = r.queue[:0], conflict{}
	v := visitor{conflict: r.blame, leave: r.reach}
	r.scout.start(&r.spared)
	for spent := 0; r.scout.walk(from, v); r.queue = r.queue[1:] {
		if spent += int(r.scout.site.Index-from.Index) + 1; len(r.queue) == 0 || spent > trialBudget {
			return len(r.queue) == 0
		}
		from = site{Block: r.queue[0]}
		s := r.reached[from.Block]
		r.scout.start(&s)
	}
	return false
}

func (r *relaxer) blame() bool {
	for _, c := range r.scout.conflicts {
		if c.severity == diag.SeverityError {
			r.culprit = c
			return false
		}
	}
	return true
}

func (r *relaxer) reach(e trace.Exit) {
	if s := r.reached[e.To]; len(r.scout.pending) > 0 && s.join(&r.scout.state, e.Via) {
		r.reached[e.To], r.queue = s, append(r.queue, e.To)
	}
}
