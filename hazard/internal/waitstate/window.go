package waitstate

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/engine"
)

type site = flow.Site

// A cause is all that decides what a producer demands. Where paths join, the youngest event of each cause survives.
type cause struct {
	starts  rowSet
	crossed class // what has run since, of the classes that the rulebook watches
	reg     amdgpu.Reg
	role    role
	isRead  bool // whether the SALU has read the register since, for which it waits
	operation
	hindsight
}

// An event is an access that later instructions may still come too close to.
type event struct {
	cause
	at    site
	trail engine.Trail
	age   int16 // wait states since
	reach int16 // the age at which no row cares any more
}

// A shortfall is a consumer that follows a producer too closely on some path.
type shortfall struct {
	row                *row
	producer, consumer endpoint
	trail              engine.Trail
	passes             int8
	present, needed    int
}

type endpoint struct {
	at   site
	reg  amdgpu.Reg
	role role
}

func (s *shortfall) missing() int { return s.needed - s.present }

// A window is the events in flight at one point of the code.
type window struct {
	book *rulebook
	// mimic asks for the quirks of LLVM 22.
	mimic bool
	live  []event
}

func newWindow(t *amdgpu.Target, profile diag.Profile) window {
	return window{book: rulebookFor(t, profile), mimic: profile == diag.LLVM22}
}

// pending returns the rows whose producer is in flight.
func (w *window) pending() (rows rowSet) {
	for i := range w.live {
		rows = rows.or(w.live[i].starts)
	}
	return rows
}

// appendShortfalls appends what would be missing if the step came next.
func (w *window) appendShortfalls(found []shortfall, s *step, at site) []shortfall {
	if len(s.accesses) == 0 {
		return found
	}
	for i := range w.live {
		e := &w.live[i]
		for j := range s.accesses {
			a := &s.accesses[j]
			rows := e.starts.and(a.ends)
			if rows.isEmpty() {
				continue
			}
			if !e.reg.Overlaps(a.reg) {
				rows = rows.and(w.book.apart)
			}
			for r := 0; !rows.isEmpty(); {
				r, rows = rows.pop()
				row := w.book.rows[r]
				if needed := w.demand(row, e, s, a); needed > int(e.age) {
					found = append(found, shortfall{
						row: row, producer: endpoint{e.at, e.reg, e.role}, consumer: endpoint{at, a.reg, a.role},
						trail: e.trail, passes: e.passes, present: int(e.age), needed: needed,
					})
				}
			}
		}
	}
	return found
}

// demand returns the wait states that a row asks between an event and an access that fit its sides.
func (w *window) demand(r *row, e *event, s *step, a *access) int {
	switch {
	case r.across != 0 && e.crossed&r.across == 0, e.crossed&r.endedBy != 0:
		return 0
	case !r.producer.admits(e.code), !r.consumer.admits(s.code), r.condition != nil && !r.condition(pair{e.operation, s.operation, e.reg, a.reg}):
		return 0
	case w.mimic:
		return w.demandOfLLVM22(r, e, a)
	}
	return r.wait.after(e.passes)
}

// pass moves the window past a step, without adding the step's own events.
func (w *window) pass(s *step) {
	if crossed := s.class & w.book.watched; crossed != 0 {
		for i := range w.live {
			w.live[i].crossed |= crossed
		}
	}
	if s.class&salu != 0 && len(w.live) > 0 && w.book.profile == diag.Default {
		w.passScalar(s)
	}
	if w.mimic && s.class&mfma != 0 {
		w.updateHindsight(s)
	}
	w.wait(s.states)
}

// passScalar ends a VALU's write of a register that the SALU has read and then rewritten: later readers get the SALU's
// result. LLVM pads them all the same.
func (w *window) passScalar(s *step) {
	for i := range w.live {
		e := &w.live[i]
		if e.role&anyWrite == 0 || fileOf(e.reg)&scalars == 0 || !amdgpu.Describe(e.code).IsVALU() {
			continue
		}
		var buffer [8]amdgpu.Reg
		e.isRead = e.isRead || slices.ContainsFunc(s.inst.AppendUses(buffer[:0], s.target), e.reg.Overlaps)
		for _, written := range s.inst.AppendDefs(buffer[:0], s.target) {
			switch {
			case !e.isRead || !written.Overlaps(e.reg):
			case written.Contains(e.reg):
				e.reach = 0
			case e.reg.Dwords() == 2 && written.Dwords() == 1:
				e.reg = e.reg.Slice(lo.Ternary(written == e.reg.Slice(0, 1), 1, 0), 1)
			}
		}
	}
}

// wait lets wait states go by.
func (w *window) wait(states int) {
	kept := 0
	for i := range w.live {
		e := &w.live[i]
		if states < int(e.reach-e.age) {
			e.age += int16(states)
			if kept != i {
				w.live[kept] = *e
			}
			kept++
		}
	}
	w.live = w.live[:kept]
}

// start adds the events of the step that the window has just passed.
func (w *window) start(s *step, at site) {
	for i := range s.accesses {
		a := &s.accesses[i]
		if a.starts.isEmpty() {
			continue
		}
		passes := s.passes
		if w.mimic && !a.starts.and(w.book.longest).isEmpty() {
			passes = mostPasses
		}
		e := event{at: at, reach: int16(w.book.reach(a.starts, passes))}
		e.starts, e.reg, e.role, e.operation = a.starts, a.reg, a.role, s.operation
		switch {
		case e.reach <= 0:
		case s.states == 0: // nothing ages, so a long run of these must not pile up
			w.live, _ = admit(w.live, &e)
		default:
			w.live = append(w.live, e)
		}
	}
}

// admit adds an event to a set, unless the set has one of the same cause that is no older.
// It returns the set, and where the event now stands or nil.
func admit(set []event, e *event) ([]event, *event) {
	for i := range set {
		if known := &set[i]; known.reg == e.reg && known.cause == e.cause {
			if known.age <= e.age {
				return set, nil
			}
			*known = *e
			return set, known
		}
	}
	set = append(set, *e)
	return set, &set[len(set)-1]
}

// outstanding returns the wait states after which nothing is in flight.
func (w *window) outstanding() int {
	most := 0
	for i := range w.live {
		most = max(most, int(w.live[i].reach-w.live[i].age))
	}
	return most
}
