package race

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/race/internal/run"
)

// A namedOrder is the order that named barriers give, which only some waves take part in. A nil one orders nothing.
type namedOrder struct {
	timelines []*run.Timeline
	// clocks has, for each wave and each of its events, the last signal of each wave that is known to come before.
	clocks [][]clock
	// isLost says that the phases could not be worked out, as when a barrier counts fewer waves than signal it.
	isLost bool
}

// A clock holds, for each wave, one more than the position of an event.
type clock [32]int32

// A namedBarrier knows who signals it, and when.
type namedBarrier struct {
	members   int
	signalers run.Waves
	signals   [32][]int // by wave: positions among its events
	waits     [32]int
}

func orderOfNamed(timelines []*run.Timeline) *namedOrder {
	const mostEvents = 1 << 14
	if !slices.ContainsFunc(timelines, func(t *run.Timeline) bool { return len(t.Named) > 0 }) {
		return nil
	}
	o := &namedOrder{timelines: timelines, clocks: make([][]clock, len(timelines))}
	barriers := map[int]*namedBarrier{}
	for wave, t := range timelines {
		for i, e := range t.Named {
			if barriers[e.Barrier] == nil {
				barriers[e.Barrier] = &namedBarrier{}
			}
			b := barriers[e.Barrier]
			if o.isLost = o.isLost || i > mostEvents || e.Members != 0 && b.members != 0 && e.Members != b.members; e.Members != 0 {
				b.members = e.Members
			}
			if !e.IsWait && !e.IsInit {
				b.signalers, b.signals[wave] = b.signalers|1<<wave, append(b.signals[wave], i)
			}
		}
	}
	for _, b := range barriers {
		o.isLost = o.isLost || b.signalers != 0 && b.members != bits.OnesCount32(b.signalers)
	}
	for isMoving := !o.isLost; isMoving; {
		isMoving = false
		for wave := range timelines {
			for o.advance(wave, barriers) {
				isMoving = true
			}
		}
	}
	for wave, t := range timelines {
		o.isLost = o.isLost || len(o.clocks[wave]) < len(t.Named)
	}
	return o
}

// advance takes a wave over its next event, unless it has to wait.
func (o *namedOrder) advance(wave int, barriers map[int]*namedBarrier) bool {
	var now clock
	position, events := len(o.clocks[wave]), o.timelines[wave].Named
	if position == len(events) {
		return false
	} else if position > 0 {
		now = o.clocks[wave][position-1]
	}
	if b := barriers[events[position].Barrier]; events[position].IsWait {
		phase := max(b.waits[wave], sort.SearchInts(b.signals[wave], position)-1)
		for other := range lanes.Of(uint64(b.signalers)) {
			if phase >= len(b.signals[other]) || b.signals[other][phase] >= len(o.clocks[other]) {
				return false
			}
			for i, known := range o.clocks[other][b.signals[other][phase]] {
				now[i] = max(now[i], known)
			}
		}
		b.waits[wave] = phase + 1
	} else {
		now[wave] = int32(position + 1)
	}
	o.clocks[wave] = append(o.clocks[wave], now)
	return true
}

func (o *namedOrder) isUnknown() bool { return o != nil && o.isLost }

// lastSignal returns the last signal of a wave that comes before an access of another, or nil.
func (o *namedOrder) lastSignal(wave uint8, later *run.Access, other uint8) *run.NamedEvent {
	if o == nil || o.isLost {
		return nil
	}
	events := o.timelines[other].Named
	passed := sort.Search(len(events), func(i int) bool { return events[i].Time > later.Issue })
	if passed == 0 || o.clocks[other][passed-1][wave] == 0 {
		return nil
	}
	return &o.timelines[wave].Named[o.clocks[other][passed-1][wave]-1]
}

// orders reports whether one of two accesses is complete before the other is issued.
func (o *namedOrder) orders(a *run.Access, x uint8, b *run.Access, y uint8) bool {
	first, second := o.lastSignal(x, b, y), o.lastSignal(y, a, x)
	return first != nil && first.Time >= a.Done || second != nil && second.Time >= b.Done
}

// overtaken returns the signal at which the first access would have to be complete to come before the second, or nil.
func (o *namedOrder) overtaken(a *run.Access, x uint8, b *run.Access, y uint8) *run.Signal {
	if e := o.lastSignal(x, b, y); e != nil && e.Time > a.Issue {
		return &e.Signal
	}
	return nil
}
