package waitstate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard/internal/engine"
)

// A Tracker follows straight-line code as it is emitted.
type Tracker struct {
	target *amdgpu.Target
	judge  engine.Judge
	window window
	clause clause
	step   step
	found  []shortfall
}

// NewTracker returns a tracker with nothing in flight.
func NewTracker(t *amdgpu.Target, judge engine.Judge) *Tracker {
	return &Tracker{
		target: t, judge: judge, window: newWindow(t, judge.Profile),
		clause: clause{target: t, kinds: clauseKinds(t), first: 1, isLiteral: judge.Profile != diag.Default},
	}
}

// Needs returns the wait states that must go by before the instruction.
func (t *Tracker) Needs(in *amdgpu.Inst) int {
	c := classify(t.target, in)
	t.step.decode(t.window.book, t.target, in, c, match{ends: t.window.pending()})
	t.found = t.window.appendShortfalls(t.found[:0], &t.step, site{})
	t.clause.look(in, c)
	t.found = t.clause.appendShortfalls(t.found, in, c, site{})
	needed := 0
	for i := range t.found {
		if short := &t.found[i]; t.judge.Severity(short.row.basis) == diag.SeverityError {
			needed = max(needed, short.missing())
		}
	}
	return needed
}

// Emit moves on past an instruction.
func (t *Tracker) Emit(in *amdgpu.Inst) {
	c := classify(t.target, in)
	t.step.decode(t.window.book, t.target, in, c, match{starts: t.window.book.all})
	t.window.pass(&t.step)
	t.window.start(&t.step, site{})
	t.clause.look(in, c)
	t.clause.pass(c, site{})
}

// Wait lets wait states go by.
func (t *Tracker) Wait(states int) {
	if states > 0 {
		t.window.wait(states)
		t.clause.end()
	}
}
