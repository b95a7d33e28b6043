package race

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/ldssize"
	"github.com/siren/siren/verify/race/internal/run"
)

// A race is two instructions that touch one byte in no fixed order, with the surest witness of it.
type race struct {
	kind          raceKind
	first, second party
	address       int64
	// interval is the last barrier before the second access, or noSite.
	interval flow.Site
	// isApart says that the two waves have parted, so that the accesses may lie far apart in the code.
	isApart bool
	// needs are the waits that cure it. The first is the witness's.
	needs []need

	// These make it less than certain.
	guesses    []run.Guess
	hasDrifted bool // the two waves pass different numbers of barriers, perhaps only because of guesses
	mayBeEqual bool // one instruction writes values that could not be told apart
	isGuessed  bool // the size of the workgroup is
	likely     run.Likely
}

type raceKind uint8

const (
	unordered raceKind = iota
	inFlight
	sameWrite
	withinWave
)

var noSite = flow.Site{Block: -1}

// A party is one side of a race.
type party struct {
	inst       *amdgpu.Inst
	kind       run.Kind
	wave, lane int
}

// A need is a wait that must stand before an instruction.
type need struct {
	site flow.Site
	wait counter.Wait
}

// cures are the earliest waits that one access has been found to need, which serve its later races too.
type cures struct{ atBarrier, withinWave *need }

type pair struct {
	kind          raceKind
	first, second *amdgpu.Inst
}

func (r *race) pair() pair { return pair{r.kind, r.first.inst, r.second.inst} }

func (r *race) doubts() int {
	return len(r.guesses) + lo.Count([]bool{r.hasDrifted, r.mayBeEqual, r.isGuessed, r.likely.Inputs != 0}, true)
}

func (r *race) isCertain() bool { return r.doubts() == 0 }

func (r *race) isCollision() bool {
	return r.kind != inFlight && r.kind != withinWave && r.first.kind == run.Write && r.second.kind == run.Write
}

// judge looks for a witness that two overlapping accesses race, between waves or within one.
func (p *path) judge(a, b *run.Access, isWithinWave bool, cures *cures) {
	r := race{kind: unordered, first: party{inst: a.Inst, kind: a.Kind}, second: party{inst: b.Inst, kind: b.Kind}}
	switch {
	case isWithinWave:
		r.kind = withinWave
	case a.Sent < b.Lo:
		r.kind = inFlight
	case a.Inst == b.Inst && a.Visit == b.Visit:
		r.kind = sameWrite
	}
	if known := p.byPair[r.pair()]; known != nil && known.isCertain() && len(known.needs) == 0 {
		return
	}
	for x, y := range p.meetings(a, b) {
		if (x.Wave == y.Wave) != isWithinWave || !isWithinWave && p.named.orders(a, x.Wave, b, y.Wave) {
			continue
		}
		if p.witness(&r, a, x, b, y) {
			if p.machine.Work > 0 {
				p.add(&r, a, b, cures)
			}
			return
		}
		if p.machine.Work <= 0 {
			return
		}
	}
}

// witness fills in a byte at which two spots surely race, and reports whether there is one.
func (p *path) witness(r *race, a *run.Access, x *run.Spot, b *run.Access, y *run.Spot) bool {
	const byteWork = 4
	end := min(a.Start(x)+int64(a.Bytes), b.Start(y)+int64(b.Bytes), int64(ldssize.Most(p.Function.Target)))
	for at := max(a.Start(x), b.Start(y), 0); at < end; at += stride(a, x, b, y, at) {
		p.machine.Work -= byteWork
		first, second := p.lanesThatMatter(a, x, at), p.lanesThatMatter(b, y, at)
		if first.May == 0 || second.May == 0 {
			continue
		}
		if (first.Sure == 0 || second.Sure == 0) && (first.Sure != 0 || *p.undecided.At(a.Site)) && (second.Sure != 0 || *p.undecided.At(b.Site)) {
			continue // there is nothing to learn
		}
		outcome := p.compare(a, x, b, y, at)
		if outcome == equal {
			continue
		}
		if isUnsure := r.kind != withinWave && p.named.isUnknown(); first.Sure == 0 || second.Sure == 0 || isUnsure {
			if first.Sure == 0 || isUnsure {
				p.leaveUndecided(a, a.Footprint.MaskInputs)
			}
			if second.Sure == 0 || isUnsure {
				p.leaveUndecided(b, b.Footprint.MaskInputs)
			}
			return false
		}
		r.first.wave, r.first.lane, r.second.wave, r.second.lane = int(x.Wave), lanes.First(first.Sure), int(y.Wave), lanes.First(second.Sure)
		r.address, r.mayBeEqual = at, a.Inst == b.Inst && r.kind != inFlight && outcome == unknown
		return true
	}
	return false
}

// add keeps a race, or what it adds to an earlier one of the same instructions.
func (p *path) add(r *race, a, b *run.Access, cures *cures) {
	const raceWork = 50
	p.machine.Work -= raceWork
	own, other := p.Timelines[r.first.wave], p.Timelines[r.second.wave]
	signal := p.named.overtaken(a, uint8(r.first.wave), b, uint8(r.second.wave))
	if r.kind == inFlight {
		signal = &own.Signals[b.Lo-1]
	} else if signal != nil && r.kind != withinWave {
		r.kind, r.mayBeEqual = inFlight, false
	}
	if p.options.Skips(r.rule(), b.Inst) {
		return
	}
	if r.interval = noSite; b.Lo > 0 {
		r.interval = other.Signals[b.Lo-1].Site
	}
	switch r.kind {
	case inFlight:
		if cures.atBarrier == nil {
			cures.atBarrier = &need{signal.Site, p.machine.WaitFor(a, &signal.Issued)}
		}
		r.needs = []need{*cures.atBarrier}
	case withinWave:
		if cures.withinWave == nil || a.Waves != b.Waves {
			cures.withinWave = &need{b.Site, p.machine.WaitFor(a, &b.Before)}
		}
		if r.needs = []need{*cures.withinWave}; a.Waves != b.Waves {
			cures.withinWave = nil
		}
	}
	r.guesses, r.likely, r.isApart = p.guessesBetween(a, own, b, other), p.likely, own != other
	r.hasDrifted = len(own.Signals) != len(other.Signals) && (own.HasDrifted || other.HasDrifted) && !p.IsCut
	r.isGuessed = p.size.basis == guessed && (r.kind != withinWave || r.first.wave > 0)
	if known := p.byPair[r.pair()]; known != nil {
		known.merge(r)
		return
	}
	kept := *r
	p.byPair[r.pair()], p.races = &kept, append(p.races, &kept)
}

// merge keeps the surer witness. A guess does not matter if the race is there whichever way it goes.
func (r *race) merge(other *race) {
	needs := slices.Concat(r.needs, other.needs)
	without := func(guesses, others []run.Guess) []run.Guess {
		return lo.Reject(guesses, func(g run.Guess, _ int) bool {
			return slices.ContainsFunc(others, func(o run.Guess) bool { return o.Site == g.Site && o.IsTaken != g.IsTaken })
		})
	}
	r.guesses, other.guesses = without(r.guesses, other.guesses), without(other.guesses, r.guesses)
	if other.doubts() < r.doubts() {
		*r = *other
		needs = slices.Concat(other.needs, needs)
	}
	r.needs = merged(needs)
}

// merged returns one need for each place.
func merged(needs []need) (all []need) {
	positions := map[flow.Site]int{}
	for _, n := range needs {
		if i, isKnown := positions[n.site]; isKnown {
			all[i].wait = all[i].wait.And(n.wait)
		} else {
			positions[n.site], all = len(all), append(all, n)
		}
	}
	return all
}
