package waitcnt

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/engine"
)

type site = flow.Site

// caller is the origin of what was in flight when the function was called.
var caller = site{Block: -1}

// A claim is what an operation in flight has yet to do.
type claim uint8

const (
	writes      claim = iota // its span
	mayWrite                 // its span, if a flat address points at LDS after all
	reads                    // its span
	fillsLDS                 // the area that its span numbers; see ldsAreas
	accesses                 // memory; tracked only to judge surplus waits
	synchronize              // like accesses, for a store or a coherent load
)

// A pending value is one claim of an operation that may be in flight.
type pending struct {
	span  span
	claim claim
	event counter.Event
	// completion is the operation's main event, where event is another. Its end implies the end of event.
	completion counter.Event
	// The ages count the younger operations that cannot leave the counter first, on the path that has fewest.
	age, completionAge uint8

	// The rest describes that path, for findings.
	lastWait uint8 // the last value waited for since age changed
	trail    engine.Trail
	origin   site
}

// key orders claims. Of those with one key, the youngest stands for all.
func (p *pending) key() uint64 {
	return uint64(p.span.first)<<40 | uint64(p.span.end)<<24 | uint64(p.claim)<<16 | uint64(p.event)<<8 | uint64(p.completion)
}

// A state is all that may be in flight at one point.
type state struct {
	pending []pending // sorted by key
	expert  bool      // whether expert scheduling mode may be on
}

func (s *state) search(key uint64) (int, bool) {
	return slices.BinarySearchFunc(s.pending, key, func(p pending, key uint64) int { return cmp.Compare(p.key(), key) })
}

func (s *state) put(p pending) {
	if i, found := s.search(p.key()); found {
		s.pending[i] = p
	} else {
		s.pending = slices.Insert(s.pending, i, p)
	}
}

// keep drops the claims that do not satisfy a condition.
func (s *state) keep(condition func(*pending) bool) {
	kept := 0
	for i := range s.pending {
		if condition(&s.pending[i]) {
			s.pending[kept] = s.pending[i]
			kept++
		}
	}
	s.pending = s.pending[:kept]
}

// join adds what arrives from a predecessor, and reports whether that is news.
func (s *state) join(arriving *state, extend func(engine.Trail) engine.Trail) bool {
	changed := arriving.expert && !s.expert
	s.expert = s.expert || arriving.expert
	known, i := len(s.pending), 0
	if known == 0 {
		s.pending = slices.Grow(s.pending, len(arriving.pending))
	}
	for _, p := range arriving.pending {
		for i < known && s.pending[i].key() < p.key() {
			i++
		}
		if i == known || s.pending[i].key() != p.key() {
			p.trail = extend(p.trail)
			s.pending = append(s.pending, p)
			continue
		}
		old := &s.pending[i]
		changed = changed || p.age < old.age || p.completionAge < old.completionAge
		p.completionAge = min(p.completionAge, old.completionAge)
		if old.completionAge = p.completionAge; p.age < old.age {
			p.trail = extend(p.trail)
			*old = p
		}
	}
	if known > 0 && len(s.pending) > known {
		slices.SortFunc(s.pending, func(a, b pending) int { return cmp.Compare(a.key(), b.key()) })
	}
	return changed || len(s.pending) > known
}

// need returns the weakest wait that ends a claim.
func (m *model) need(p *pending) (counter.Counter, int) {
	c := m.Counter(p.event)
	return c, int(min(p.age, m.Max(c)-1))
}

// ends reports whether a wait ends a claim.
func (m *model) ends(w *counter.Wait, p *pending) bool {
	return w.Get(m.Counter(p.event)) <= int(p.age) ||
		p.completion != counter.NoEvent && w.Get(m.Counter(p.completion)) <= int(p.completionAge)
}

// isOverrun reports whether more operations have followed a claim than its counter can hold beside it.
func (m *model) isOverrun(p *pending) bool { return p.age >= m.Max(m.Counter(p.event)) }
