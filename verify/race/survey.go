package race

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/verify/internal/ldssize"
	"github.com/siren/siren/verify/race/internal/expr"
	"github.com/siren/siren/verify/race/internal/run"
)

// Up to usualPaths are run to see branches go both ways, and up to mostPaths while some access has not been reached.
const usualPaths, mostPaths = 8, 32

// smallWork is worth spending on paths that are unlikely to show anything new.
const smallWork = 20_000

// A survey is what some paths of one workgroup have shown.
type survey struct {
	*kernel
	machine  *run.Machine
	size     size
	likely   run.Likely
	limit    ldssize.Limit
	overlaps map[uint64]overlap // by a hash of all that they depend on. Loop trips and unrolled code repeat few of them.
	demands  [32]expr.Demand    // by wave; stale but for those of the current path

	paths   int
	isSpent bool
	// needsData says that a sketch has met something that only the whole code can judge.
	needsData bool
	races     []*race
	byPair    map[pair]*race
	outside   []outsider
	isOutside map[flow.Site]bool
	inside    run.BySite[run.Waves] // that have kept all of an instruction within LDS, the first time on some path
	// mayExceed says that a write goes past the end of LDS, if only in lanes that may be active.
	mayExceed bool
	fillsLDS  bool // some access ends where LDS does
	faults    []run.PhaseFault

	reached   run.BySite[bool] // on a path that was run to its end
	undecided run.BySite[bool]
	inputs    expr.Inputs // of all addresses
	guessable expr.Inputs // those that might decide more
}

func (k *kernel) newSurvey(size size, m *run.Machine) *survey {
	return &survey{
		kernel: k, machine: m, size: size, limit: ldssize.Of(k.Function, k.options),
		overlaps: map[uint64]overlap{}, byPair: map[pair]*race{}, isOutside: map[flow.Site]bool{},
		reached: run.NewBySite[bool](k.program), undecided: run.NewBySite[bool](k.program), inside: run.NewBySite[run.Waves](k.program),
	}
}

// cannotRace reports whether there is one wave, all of whose accesses stay in order.
func (s *survey) cannotRace() bool {
	return (s.isOneWave || s.size.items() <= s.Function.Target.WaveSize() && s.size.basis != guessed) && !s.hasTransfers
}

// cover runs the paths of a size, unless goesOn returns false after the first. A sketch will do for most kernels.
func (k *kernel) cover(size size, see func(*survey, *run.Trace), goesOn func(*survey) bool) (s *survey, wentOn bool) {
	if see == nil {
		s = k.newSurvey(size, k.program.NewSketch(size.extent, k.work, slices.Concat(k.accesses, k.barriers, k.clusterSignals)))
		if wentOn = s.cover(nil, goesOn); !s.needsData {
			return s, wentOn
		}
	}
	s = k.newSurvey(size, k.program.NewMachine(size.extent, k.work))
	return s, s.cover(see, goesOn)
}

func (s *survey) cover(see func(*survey, *run.Trace), goesOn func(*survey) bool) bool {
	goal := run.Goal{Sites: slices.Concat(s.accesses, s.clusterSignals), MostPaths: mostPaths, UsualPaths: usualPaths}
	if len(s.barriers)+len(s.clusterSignals) == 0 && !s.hasTransfers { // so no branch can skip what orders accesses
		goal.Reserve = s.work - smallWork
	} else {
		goal.VariesTrips = true
	}
	if see != nil {
		goal.Sites = append(goal.Sites, s.barriers...)
	}
	defer func() { s.work = s.machine.Work }()
	for t := range s.machine.Paths(goal) {
		if s.examine(t); s.needsData || s.paths == 1 && !goesOn(s) {
			return false
		}
		if see != nil {
			see(s, t)
		}
		if see == nil && s.cannotRace() && len(s.clusterSignals)+len(s.outside) == 0 {
			break
		}
	}
	s.isSpent = s.isSpent || s.machine.Work <= 0
	return true
}

func (s *survey) examine(t *run.Trace) *path {
	s.paths++
	s.needsData = t.IsRough || len(t.Faults) > 0 && s.machine.IsSketch()
	p := s.newPath(t)
	p.findRaces()
	isSpent := t.IsSpent || s.machine.Work <= 0
	s.isSpent, s.faults = s.isSpent || isSpent, append(s.faults, t.Faults...)
	for _, a := range t.Accesses {
		if !t.IsCut && !isSpent {
			*s.reached.At(a.Site) = true
		}
		f := a.Footprint
		if s.inputs |= f.AddressInputs | f.MaskInputs; f.IsPartial {
			s.needsData = s.needsData || f.AddressInputs&(run.FromSkipped|run.FromData) == run.FromSkipped
			s.leaveUndecided(a, f.AddressInputs)
		}
	}
	p.findOutsiders()
	return p
}

// leaveUndecided notes an access that some unknown inputs keep from being judged.
func (s *survey) leaveUndecided(a *run.Access, inputs expr.Inputs) {
	if *s.undecided.At(a.Site) = true; inputs&run.FromData == 0 {
		s.guessable |= inputs & run.Guessable
	}
}

// isPlausible reports whether the accesses stay within LDS, and the waves write to different places.
// Where they do not, the size that was tried is not the one that the kernel was made for.
func (s *survey) isPlausible() bool {
	return !s.exceeds() && !slices.ContainsFunc(s.races, (*race).isCollision) && (s.fillsLDS || !s.size.mustFill)
}

func (s *survey) exceeds() bool { return len(s.outside) > 0 || s.mayExceed }

func (s *survey) isDecided(site flow.Site) bool {
	return s.cannotRace() || s.size.basis != guessed && *s.reached.At(site) && !*s.undecided.At(site)
}

func (s *survey) numDecided() int { return lo.CountBy(s.accesses, s.isDecided) }

// tellOverlaps tells the check of counters which accesses the addresses have decided against their wave's own transfers.
func (s *survey) tellOverlaps() {
	overlaps := s.options.LDSOverlaps
	if overlaps == nil || !s.hasTransfers {
		return
	}
	if lo.EveryBy(s.accesses, func(site flow.Site) bool { return s.Inst(site).Desc().IsDS() || s.isDecided(site) }) {
		for _, site := range s.accesses {
			if s.isDecided(site) {
				overlaps[s.Inst(site)] = false
			}
		}
	}
	for _, r := range s.races {
		if r.kind == withinWave {
			overlaps[r.second.inst] = overlaps[r.second.inst] || !s.isDoubtWithinWave(r)
		}
	}
}
