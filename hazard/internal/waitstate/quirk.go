package waitstate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// A quirk is a way in which LLVM 22 applies a row that the hardware does not call for.
// Only the llvm22 profile follows it, so as to demand exactly what llc pads.
type quirk uint8

const (
	// nearestOnly: of the MFMAs that touch a consumer's register, LLVM looks only at the last.
	nearestOnly quirk = 1 << iota
	// longestOnTheWay: LLVM takes the passes of the longest MFMA since the producer, however unrelated.
	longestOnTheWay
)

const mostPasses = 16

// hindsight is what LLVM 22, searching back from a consumer, would have met before it reached an event.
type hindsight struct {
	longest int8
	// eclipsed has a bit for each register around the event's that a later MFMA has touched in the same way.
	eclipsed uint64
}

func (w *window) updateHindsight(s *step) {
	for i := range w.live {
		e := &w.live[i]
		if !e.starts.and(w.book.longest).isEmpty() {
			e.longest = max(e.longest, s.passes)
		}
		for _, a := range s.accesses {
			if a.role == e.role && !a.starts.and(w.book.nearest).isEmpty() && e.passes != 0 {
				e.eclipsed |= registersAround(e.reg, a.reg)
			}
		}
	}
}

func (w *window) demandOfLLVM22(r *row, e *event, a *access) int {
	switch {
	case r.quirks&nearestOnly != 0 && w.book.profile == diag.LLVM22 && e.eclipsed&registersAround(e.reg, a.reg) != 0:
		return 0
	case r.quirks&longestOnTheWay != 0:
		return r.wait.after(max(e.passes, e.longest))
	}
	return r.wait.after(e.passes)
}

// registersAround returns which of the 64 registers centred on a tuple belong to r.
func registersAround(center, r amdgpu.Reg) uint64 {
	centerFirst, centerEnd := center.Units()
	first, end := r.Units()
	origin := (centerFirst+centerEnd)/4 - 32
	below := func(unit int) uint64 { return 1<<max(unit/2-origin, 0) - 1 }
	return below(end) &^ below(first)
}
