package waitcnt

import (
	"slices"
	"sort"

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
	readsLDS                 // likewise, for a copy from there
	holdsGDS                 // an order that the operations which synchronize through GDS do not keep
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
	lanes              lanes
	isPastBarrier      bool // only for a load into LDS

	// fault numbers an error that the claim has passed on every path, with no wait on its counter since.
	// The wait that is missing there would have ended the claim too.
	fault      int32
	ageAtFault uint8
	certainty  certainty

	// These describe the path with the lowest age, for findings.
	lastWait uint8 // the last value waited for since age changed
	trail    engine.Trail
	origin   site

	units uint64 // of its span that a pool claims; 0 in any other claim
}

// untracked is the trail of a claim that has left its block while no trails were kept.
const untracked engine.Trail = -1

// certainty says on which of the paths to a point a claim is in flight.
type certainty uint8

const (
	onEveryPath certainty = iota
	withSeveralAges
	onSomePaths
)

// key orders claims. Of those with one key, the youngest stands for all.
func (p *pending) key() uint64 {
	key := uint64(p.span.first)<<48 | uint64(p.span.end)<<32 | uint64(p.claim)<<24 | uint64(p.event)<<16 | uint64(p.completion)<<8
	if p.isPastBarrier {
		key |= 1
	}
	if p.isPool() {
		key |= 2
	}
	return key
}

// A state is all that may be in flight at one point.
type state struct {
	pending   []pending // sorted by key
	expert    bool      // whether expert scheduling mode may be on
	isReached bool      // whether a path from the entry has come here
}

func (s *state) search(key uint64) (int, bool) {
	i := sort.Search(len(s.pending), func(i int) bool { return s.pending[i].key() >= key })
	return i, i < len(s.pending) && s.pending[i].key() == key
}

func (s *state) put(p pending) {
	if i, found := s.search(p.key()); found {
		if s.pending[i].lanes == unknownLanes { // the new one stands for the old one's lanes too
			p.lanes = unknownLanes
		}
		s.pending[i] = p
	} else {
		s.pending = slices.Insert(s.pending, i, p)
	}
}

// keep drops the claims that do not satisfy a condition.
func (s *state) keep(condition func(*pending) bool) {
	kept := 0
	for i := range s.pending {
		if !condition(&s.pending[i]) {
			continue
		}
		if kept != i {
			s.pending[kept] = s.pending[i]
		}
		kept++
	}
	s.pending = s.pending[:kept]
}

// join adds what arrives from a predecessor. It reports whether that is news, and whether a claim became less certain.
func (s *state) join(arriving *state, extend func(engine.Trail) engine.Trail) (changed, isLessCertain bool) {
	changed, isLessCertain = arriving.expert && !s.expert, arriving.isReached && !s.isReached
	areTwoPaths := s.isReached && arriving.isReached
	s.expert, s.isReached = s.expert || arriving.expert, s.isReached || arriving.isReached

	// The two lists are merged from their ends, so that it can be done in place.
	i, news := len(s.pending)-1, s.countNew(arriving.pending)
	s.pending = slices.Grow(s.pending, news)[:len(s.pending)+news]
	for j, to := len(arriving.pending)-1, len(s.pending)-1; to >= 0; to-- {
		p := &s.pending[to]
		switch {
		case i < 0 || j >= 0 && arriving.pending[j].key() > s.pending[i].key():
			*p = arriving.pending[j]
			if p.trail = extend(p.trail); areTwoPaths {
				p.certainty = onSomePaths
			}
			j--
			continue
		case to != i:
			*p = s.pending[i]
		}
		before := p.certainty
		if i--; j >= 0 && arriving.pending[j].key() == p.key() {
			changed = p.merge(&arriving.pending[j], extend) || changed
			j--
		} else if areTwoPaths {
			p.certainty = onSomePaths
		}
		isLessCertain = isLessCertain || p.certainty != before
	}
	return changed || news > 0, isLessCertain
}

// countNew returns how many of some sorted claims have no twin in the state.
func (s *state) countNew(claims []pending) int {
	count := len(claims)
	for i, j := 0, 0; i < len(s.pending) && j < len(claims); {
		switch own, other := s.pending[i].key(), claims[j].key(); {
		case own < other:
			i++
		case own > other:
			j++
		default:
			i, j, count = i+1, j+1, count-1
		}
	}
	return count
}

// merge makes a claim stand for its twin on another path too, and reports whether that can cause more conflicts.
func (p *pending) merge(twin *pending, extend func(engine.Trail) engine.Trail) bool {
	old := *p
	if twin.age < p.age || twin.age == p.age && twin.fault == 0 && p.fault != 0 {
		*p = *twin
		p.trail = extend(twin.trail)
	}
	p.completionAge, p.ageAtFault = min(old.completionAge, twin.completionAge), min(old.ageAtFault, twin.ageAtFault)
	if p.certainty = max(old.certainty, twin.certainty); old.age != twin.age {
		p.certainty = max(p.certainty, withSeveralAges)
	}
	if old.lanes != twin.lanes {
		p.lanes = unknownLanes
	}
	if p.fault = old.fault; twin.fault == 0 {
		p.fault = 0
	}
	p.units = old.units | twin.units
	return p.units != old.units || p.age != old.age || p.completionAge != old.completionAge || p.lanes != old.lanes || p.fault != old.fault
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
