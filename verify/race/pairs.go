package race

import (
	"cmp"
	"iter"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/verify/race/internal/expr"
	"github.com/siren/siren/verify/race/internal/run"
)

// A path is a trace that is being examined.
type path struct {
	*survey
	*run.Trace
	// all has the accesses with some known address, by their barriers and then by time. writes includes the atomics.
	all, writes []*run.Access

	hasDemand run.Waves
	named     *namedOrder // nil without named barriers
	origins   map[readByte]origin
}

func byTime(a, b *run.Access) int {
	return cmp.Or(int(a.Lo-b.Lo), int(a.Issue-b.Issue))
}

func (s *survey) newPath(t *run.Trace) *path {
	p := &path{survey: s, Trace: t, named: orderOfNamed(t.Timelines)}
	p.all = lo.Filter(t.Accesses, func(a *run.Access, _ int) bool { return a.Waves != 0 && len(a.Footprint.Spots) > 0 })
	if !slices.IsSortedFunc(p.all, byTime) {
		slices.SortStableFunc(p.all, byTime)
	}
	p.writes = lo.Filter(p.all, func(a *run.Access, _ int) bool { return a.Kind != run.Read })
	return p
}

// manyAccesses between two barriers are worth remembering, so that the search does not grow with their square.
const manyAccesses = 16

// findRaces judges each pair of accesses that barriers leave unordered.
func (p *path) findRaces() {
	if p.cannotRace() {
		return
	}
	// For accesses that are alike, this has how many were left behind the last one that is sure not to meet them.
	unmet := map[uint64]int{}
	writes := p.writes
	for i, a := range p.all {
		later := writes
		if a.Kind != run.Read {
			later, writes = p.all[i:], writes[1:]
		}
		if len(later) <= manyAccesses || later[manyAccesses].Lo > a.Hi {
			p.judgeAll(a, later)
		} else {
			key := expr.Mix(shapeOf(a), uint64(uint32(a.Offset))<<16|uint64(a.Queue)<<8|uint64(a.Kind))
			if left, isKnown := unmet[key]; isKnown {
				later = later[max(len(later)-left, 0):]
			}
			unmet[key] = len(later) - p.judgeAll(a, later)
		}
		if p.machine.Poll(); p.needsData {
			return
		}
	}
}

// judgeAll holds an access against later ones, up to a barrier that orders them. It returns how many, from the first on,
// would not meet it at any time.
func (p *path) judgeAll(a *run.Access, later []*run.Access) (unmet int) {
	var cures cures
	unmet = len(later)
	for i, b := range later {
		if p.machine.Work--; b.Lo > a.Hi || p.machine.Work < 0 {
			return min(unmet, i)
		}
		if b.First >= a.End || a.First >= b.End || a.Kind == run.Atomic && b.Kind == run.Atomic {
			continue
		}
		o := p.overlapOf(a, b)
		if o.withinWave = o.withinWave && a.Queue != b.Queue; o == (overlap{}) {
			continue
		}
		unmet, o.withinWave = min(unmet, i), o.withinWave && b.Issue < a.Done
		if o != (overlap{}) && p.machine.IsSketch() {
			p.needsData = true
			return unmet
		}
		if o.betweenWaves {
			p.judge(a, b, false, &cures)
		}
		if o.withinWave {
			p.judge(a, b, true, &cures)
		}
	}
	return unmet
}

// An overlap says whether two accesses touch a byte in common.
type overlap struct{ betweenWaves, withinWave bool }

func shapeOf(a *run.Access) uint64 {
	return expr.Mix(uint64(a.Footprint.ID)<<32|uint64(a.Bytes), uint64(a.Waves))
}

func (s *survey) overlapOf(a, b *run.Access) overlap {
	const lookupWork = 3
	if a.Queue == b.Queue && a.KeepsApart(b) {
		return overlap{}
	}
	key := expr.Mix(expr.Mix(shapeOf(a), uint64(b.Offset-a.Offset)), shapeOf(b))
	o, isKnown := s.overlaps[key]
	if s.machine.Work -= lookupWork; isKnown {
		return o
	}
	if len(a.Footprint.Spots) > len(b.Footprint.Spots) {
		a, b = b, a
	}
	for x, y := range s.meetings(a, b) {
		o.betweenWaves, o.withinWave = o.betweenWaves || x.Wave != y.Wave, o.withinWave || x.Wave == y.Wave
		if o.betweenWaves && (o.withinWave || !s.hasTransfers) {
			break
		}
	}
	s.overlaps[key] = o
	return o
}

// meetings yields the spots of two accesses that share a byte.
func (s *survey) meetings(a, b *run.Access) iter.Seq2[*run.Spot, *run.Spot] {
	return func(yield func(x, y *run.Spot) bool) {
		const leap = 16 // spots, from which on a search is quicker than a walk
		xs, ys, steps := a.From(b.First), b.Footprint.Spots, 0
		defer func() { s.machine.Work -= steps / 2 }()
		for i := 0; i < len(xs) && len(ys) > 0; i++ {
			x := &xs[i]
			start := a.Start(x)
			if len(ys) > leap && b.Start(&ys[leap]) < start {
				ys, steps = b.From(start), steps+leap
			}
			for steps++; len(ys) > 0 && b.Start(&ys[0])+int64(b.Bytes) <= start; steps++ {
				ys = ys[1:]
			}
			for j := 0; j < len(ys) && b.Start(&ys[j]) < start+int64(a.Bytes); j++ {
				if steps++; a.Has(x.Wave) && b.Has(ys[j].Wave) && !yield(x, &ys[j]) {
					return
				}
			}
		}
	}
}
