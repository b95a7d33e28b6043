package waitcnt

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
)

// A claim is overrun once more operations have followed it than its counter holds. If it outlives that, every register
// can have a claim at once, in every block. But overrun claims differ only in their registers, and the default profile
// reports one in a function. So it keeps them in pools: claims with a bit for each unit, and with no true origin.
// Where a finding rests on a pool, the function is solved again with the claims on that register kept apart.

func (p *pending) isPool() bool { return p.units != 0 }

// overlaps reports whether a claim on registers reaches into a span.
func (p *pending) overlaps(s span) bool {
	return p.span.overlaps(s) && (!p.isPool() || p.units&s.within(p.span) != 0)
}

// isOverrun reports whether more operations have followed a claim than its counter can hold beside it.
func (m *model) isOverrun(p *pending) bool { return p.age >= m.Max(m.Counter(p.event)) }

// outlivesOverrun reports whether the profile doubts that a full counter stalls the wave.
func (m *model) outlivesOverrun(p *pending) bool {
	return (m.Profile == diag.Strict || m.Profile == diag.Default && p.origin != caller) && p.claim == writes &&
		m.Counter(p.event) != counter.Export && !isExpert(p.event)
}

// retireOverrun ends or pools the claims that are overrun.
func (w *walker) retireOverrun() {
	var buffer [4]pending
	pooled := buffer[:0]
	w.keep(func(p *pending) bool {
		switch {
		case !w.isOverrun(p) || p.isPool():
			return true
		case !w.outlivesOverrun(p):
			return false
		case w.Profile == diag.Strict || w.apart.overlaps(p.span):
			return true
		case p.fault == 0: // or else an error stands for it, until a wait ends it
			pooled = append(pooled, *p)
		}
		return false
	})
	for i := range pooled {
		w.pool(&pooled[i])
	}
}

func (w *walker) pool(p *pending) {
	for word, end := p.span.words(); word < end; word++ {
		pool := *p
		pool.span, pool.units = span{uint16(64 * word), uint16(64 * (word + 1))}, p.span.bitsIn(word)
		pool.lanes, pool.certainty = unknownLanes, onSomePaths // so that neither can cost a round
		if i, found := w.search(pool.key()); found {
			w.pending[i].units |= pool.units
		} else {
			w.pending = slices.Insert(w.pending, i, pool)
		}
	}
}

// pooledSpan returns the part of a pool that a conflict is about.
func (c *conflict) pooledSpan() span {
	if c.reg == amdgpu.NoReg {
		return c.span
	}
	return spanOf(c.reg).whole()
}

// keepApart asks for the function to be solved again, with no claim on a span in a pool.
func (a *analysis) keepApart(s span) {
	a.apart.add(s)
	a.keepsTrails, a.lacksDetail = true, true
}
