package run

import (
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/race/internal/expr"
)

// Addresses fills in where the lanes of a wave point. With hasBase they lack an unknown number that is the same for all:
// whatever stands in for the wave's unknown scalars, the lanes lie equally far apart.
func (m *Machine) Addresses(f *Footprint, wave int, addresses *[64]uint32) (active expr.Mask, isKnown, hasBase bool) {
	at := f.addressing
	if active = m.Quick.Mask(at.exec, wave); at.waves == 0 { // a tensor copy
		return active, false, false
	}
	if m.evaluateAddresses(&m.Quick, at, wave, addresses) {
		return active, true, false
	}
	trials, first := m.Trials(), lanes.First(active.May)
	for i := range trials {
		var moved [64]uint32
		if !m.evaluateAddresses(&trials[i], at, wave, &moved) {
			return active, false, false
		}
		if i == 0 {
			*addresses = moved
		}
		for lane := range lanes.Of(active.May) {
			if moved[lane]-moved[first] != addresses[lane]-addresses[first] {
				return active, false, false
			}
		}
	}
	return active, true, true
}

func (m *Machine) evaluateAddresses(e *expr.Evaluator, at addressing, wave int, addresses *[64]uint32) (isKnown bool) {
	*addresses = [64]uint32{}
	bases := e.Lanes(at.base, wave)
	for lane := range lanes.Of(m.Quick.Mask(at.exec, wave).May) {
		base := bases.At(lane)
		if !base.Knows(at.mask) {
			return false
		}
		addresses[lane] = base.Bits&at.mask + at.stride*uint32(lane)
	}
	return true
}
