package run

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/race/internal/expr"
)

// A Footprint is where the lanes of some waves point. Accesses that differ only by a constant share one.
type Footprint struct {
	ID    int32
	Spots []Spot // by address, then by wave
	Waves Waves  // that have a spot
	// bands has the first and the last address of each wave, if the waves are not interleaved.
	bands []band
	// IsPartial says that some lane that may be active has an unknown address.
	IsPartial bool
	// AddressInputs is what the addresses depend on, and MaskInputs what EXEC does.
	AddressInputs, MaskInputs expr.Inputs

	addressing addressing
}

// A Spot is an address, and the lanes of one wave that have it. It may be negative, until an offset is added.
type Spot struct {
	Address int32
	Wave    uint8
	Lanes   expr.Mask
}

type band struct {
	first, last int32
	wave        uint8
}

func bandsOf(spots []Spot) (bands []band) {
	var seen Waves
	for _, s := range spots {
		switch last := len(bands) - 1; {
		case last >= 0 && bands[last].wave == s.Wave:
			bands[last].last = s.Address
		case seen>>s.Wave&1 != 0:
			return nil
		default:
			bands, seen = append(bands, band{s.Address, s.Address, s.Wave}), seen|1<<s.Wave
		}
	}
	return bands
}

// KeepsApart reports whether it is quick to see that no wave of one access meets another wave of the other.
func (a *Access) KeepsApart(b *Access) bool {
	xs, ys, shift := a.Footprint.bands, b.Footprint.bands, int64(b.Offset)-int64(a.Offset)
	if xs == nil || ys == nil {
		return false
	}
	for _, x := range xs {
		for len(ys) > 0 && int64(ys[0].last)+shift+int64(b.Bytes) <= int64(x.first) {
			ys = ys[1:]
		}
		for i := 0; i < len(ys) && int64(ys[i].first)+shift < int64(x.last)+int64(a.Bytes); i++ {
			if ys[i].wave != x.wave {
				return false
			}
		}
	}
	return true
}

// An addressing gives each lane (base & mask) + stride * lane.
type addressing struct {
	base, exec   expr.Ref
	mask, stride uint32
	waves        Waves
}

func (m *Machine) footprint(a addressing) *Footprint {
	if f := m.footprints[a]; f != nil {
		return f
	}
	// Masks that differ only in what is unknown give the same spots.
	key := expr.Mix(uint64(a.base), uint64(a.mask)<<32|uint64(a.stride))
	for wave := range lanes.Of(uint64(a.waves)) {
		active := m.Quick.Mask(a.exec, wave)
		key = expr.Mix(expr.Mix(key, active.May), active.Sure+uint64(wave))
	}
	if key = expr.Mix(key, uint64(m.Inputs(a.exec))); m.alike[key] == nil {
		m.alike[key] = m.spread(a)
	}
	m.footprints[a] = m.alike[key]
	return m.alike[key]
}

func (m *Machine) spread(a addressing) *Footprint {
	f := m.newFootprint()
	f.addressing, f.AddressInputs, f.MaskInputs = a, m.Inputs(a.base), m.Inputs(a.exec)
	spots := m.packed[:0]
	for wave := range lanes.Of(uint64(a.waves)) {
		active := m.Quick.Mask(a.exec, wave)
		if active.May == 0 {
			continue
		}
		f.Waves |= 1 << wave
		bases := m.Quick.Lanes(a.base, wave)
		for rest := active.May; rest != 0; rest &= rest - 1 {
			lane := bits.TrailingZeros64(rest)
			base := bases.At(lane)
			if !base.Knows(a.mask) {
				f.IsPartial = true
				continue
			}
			spots = append(spots, uint64(base.Bits&a.mask+a.stride*uint32(lane)^1<<31)<<32|uint64(wave)<<8|uint64(lane)<<1|active.Sure>>lane&1)
		}
	}
	slices.Sort(spots)
	m.Work -= 3 * len(spots)
	m.packed = spots
	count := 0
	for i, packed := range spots {
		count += side(i == 0 || packed>>8 != spots[i-1]>>8)
	}
	f.Spots = m.spots.Take(count)[:0]
	for i, packed := range spots {
		if i == 0 || packed>>8 != spots[i-1]>>8 {
			f.Spots = append(f.Spots, Spot{Address: int32(packed>>32 ^ 1<<31), Wave: uint8(packed >> 8)})
		}
		lane, last := uint8(packed)>>1, &f.Spots[len(f.Spots)-1].Lanes
		last.May, last.Sure = last.May|1<<lane, last.Sure|packed&1<<lane
	}
	f.bands = bandsOf(f.Spots)
	return f
}

func (m *Machine) newFootprint() *Footprint {
	m.numFootprints++
	return &Footprint{ID: m.numFootprints}
}

// Start returns the first byte that an access touches at one of its spots.
func (a *Access) Start(s *Spot) int64 { return int64(s.Address) + int64(a.Offset) }

// From returns the spots of an access that end after a byte.
func (a *Access) From(address int64) []Spot {
	spots, first := a.Footprint.Spots, address-int64(a.Offset)-int64(a.Bytes)+1
	return spots[sort.Search(len(spots), func(i int) bool { return int64(spots[i].Address) >= first }):]
}

// Has reports whether a wave is among those that made an access.
func (a *Access) Has(wave uint8) bool { return a.Waves>>wave&1 != 0 }
