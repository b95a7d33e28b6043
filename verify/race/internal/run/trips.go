package run

import (
	"math/bits"
	"slices"
)

// An access is an instruction as some waves run it.
type access struct {
	step  *step
	waves Waves
}

// noteAddress asks for other counts of trips if an access moves from trip to trip. Two buffers need an even count too,
// and a longer ring needs more trips to come round.
func (s *steering) noteAddress(step *step, a *Access) {
	key := access{step, a.Waves}
	seen := s.addresses[key]
	seen[a.Visit], _ = a.Span()
	if s.addresses[key] = seen; a.Visit == usualTrips-1 && seen[0] != seen[1] {
		if s.otherTrips |= 1 << 2; seen[2] != seen[0] {
			s.otherTrips |= 1<<4 | 1<<5
		}
	}
}

// varyTrips gives the next path a count of trips that has not been tried, and reports whether one is worth it.
func (s *steering) varyTrips() bool {
	if s.hasPinned && s.best[0] >= unseenGain { // what follows a loop may depend on its count
		s.otherTrips |= 1<<1 | 1<<2 | 1<<4
	}
	left := s.otherTrips &^ s.triedTrips
	if left == 0 || !slices.ContainsFunc(s.order, func(f *fork) bool { return f.exit >= 0 && f.lastPath > 0 }) {
		return false
	}
	s.trips = int32(bits.TrailingZeros8(left))
	s.triedTrips |= 1 << s.trips
	return true
}
