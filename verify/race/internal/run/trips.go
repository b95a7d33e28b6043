package run

import (
	"math/bits"
	"slices"
)

// firstTrips is where an instruction, as some waves run it, starts on the first trips of its loop.
type firstTrips struct {
	waves     Waves
	addresses [usualTrips]int64
}

// noteAddress asks for other counts of trips if an access moves from trip to trip. Two buffers need an even count too,
// and a longer ring needs more trips to come round.
func (s *steering) noteAddress(step *step, a *Access) {
	known := &s.of(step).trips
	i := slices.IndexFunc(*known, func(t firstTrips) bool { return t.waves == a.Waves })
	if i < 0 {
		i, *known = len(*known), append(*known, firstTrips{waves: a.Waves})
	}
	seen := &(*known)[i].addresses
	if seen[a.Visit] = a.First; a.Visit == usualTrips-1 && seen[0] != seen[1] {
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
