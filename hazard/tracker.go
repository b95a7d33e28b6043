package hazard

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
	"github.com/siren/siren/hazard/internal/waitstate"
)

// A Tracker tells a scheduler how many wait states an instruction needs after those emitted so far.
//
// It follows one path, by the same rules as [Check]. It knows nothing of counters or of RDNA's dependency waits,
// which no choice of distance is sure to settle: run [Repair] on the finished function.
type Tracker struct{ tracker *waitstate.Tracker }

// NewTracker returns a tracker with nothing in flight.
func NewTracker(t *amdgpu.Target, profile diag.Profile) *Tracker {
	return &Tracker{waitstate.NewTracker(t, engine.ForRepair(pass.Options{Profile: profile}))}
}

// Needs returns the wait states that must go by before the instruction, for [Repair] to add none.
// Asking changes nothing, so a scheduler can try each of its candidates.
func (t *Tracker) Needs(in *amdgpu.Inst) int { return t.tracker.Needs(in) }

// Emit records that the instruction comes next. It is a wait state itself, or as an s_nop, several.
func (t *Tracker) Emit(in *amdgpu.Inst) { t.tracker.Emit(in) }

// Wait records wait states, as emitting s_nop would.
func (t *Tracker) Wait(states int) { t.tracker.Wait(states) }
