package waitstate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// A Tracker follows straight-line code as it is emitted.
type Tracker struct {
	target *amdgpu.Target
	window window
	clause *clause // nil if the target replays nothing
	step   step
	found  []shortfall
}

// NewTracker returns a tracker with nothing in flight.
func NewTracker(t *amdgpu.Target, profile diag.Profile) *Tracker {
	return &Tracker{target: t, window: newWindow(t, profile), clause: newClause(t)}
}

// Needs returns the wait states that must go by before the instruction.
func (t *Tracker) Needs(in *amdgpu.Inst) int {
	t.step.decode(t.window.book, t.target, in)
	t.found = t.window.appendShortfalls(t.found[:0], &t.step, site{})
	if t.clause != nil {
		t.found = t.clause.appendShortfalls(t.found, in, site{})
	}
	needed := 0
	for i := range t.found {
		if short := &t.found[i]; t.window.book.profile.Severity(short.row.basis) == diag.SeverityError {
			needed = max(needed, short.missing())
		}
	}
	return needed
}

// Emit moves on past an instruction.
func (t *Tracker) Emit(in *amdgpu.Inst) {
	t.step.decode(t.window.book, t.target, in)
	t.window.pass(&t.step)
	t.window.start(&t.step, site{})
	if t.clause != nil {
		t.clause.pass(in, site{})
	}
}

// Wait lets wait states go by.
func (t *Tracker) Wait(states int) {
	if states <= 0 {
		return
	}
	t.window.wait(states)
	if t.clause != nil {
		t.clause.end()
	}
}
