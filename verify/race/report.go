package race

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/race/internal/run"
)

// A cause is what races have in common if one finding stands for them all.
type cause struct {
	kind    raceKind
	opcodes [2]op.Code
	place   flow.Site // where the wait belongs, or else the barrier that starts the interval
}

// isDoubtWithinWave tells the warnings about a wave's own transfers, of which a function gets at most one.
func (k *kernel) isDoubtWithinWave(r *race) bool {
	return r.kind == withinWave && k.severity(r.isCertain()) != diag.SeverityError
}

func (k *kernel) cause(r *race) cause {
	switch {
	case k.isDoubtWithinWave(r):
		return cause{kind: r.kind, place: noSite}
	case len(r.needs) > 0:
		return cause{kind: r.kind, place: r.needs[0].site}
	}
	return cause{r.kind, [2]op.Code{r.first.inst.Op, r.second.inst.Op}, r.interval}
}

func (r *race) rule() *diag.Rule {
	if r.kind == withinWave {
		return ldsLoadRule()
	}
	return [...]*diag.Rule{unordered: &missingBarrierRule, inFlight: &inFlightRule, sameWrite: &sameWriteRule}[r.kind]
}

func (k *kernel) severity(isCertain bool) diag.Severity {
	return k.options.Profile.Severity(lo.Ternary(isCertain, diag.Documented, diag.Suspected))
}

func (s *survey) findings() (findings []pass.Finding) {
	crossing := lo.FilterSliceToMap(s.races, func(r *race) (*amdgpu.Inst, bool, bool) { return r.first.inst, true, r.kind == inFlight })
	reported := lo.Reject(s.races, func(r *race, _ int) bool { // the wait before the barrier cures these too
		between := s.byPair[pair{inFlight, r.first.inst, r.second.inst}]
		return s.isDoubtWithinWave(r) && crossing[r.first.inst] || r.kind == withinWave && between != nil && between.doubts() <= r.doubts()
	})
	for _, races := range lo.PartitionBy(reported, s.cause) {
		findings = append(findings, s.raceFinding(races))
	}
	for _, fault := range lo.UniqBy(s.faults, func(f run.PhaseFault) flow.Site { return f.Second }) {
		if !s.options.Skips(&phaseRule, s.Inst(fault.Second)) {
			findings = append(findings, s.phaseFinding(fault))
		}
	}
	findings = append(findings, s.outsideFindings()...)
	if left := lo.Reject(s.accesses, func(site flow.Site, _ int) bool { return s.isDecided(site) }); s.isSpent && len(left) > 0 {
		in := s.Inst(left[0])
		findings = append(findings, pass.Finding{Inst: in, Finding: diag.Finding{
			Rule: &budgetRule, Severity: diag.SeverityNote, At: in.Label(amdgpu.NoReg, "not decided"),
			Message: fmt.Sprintf("the race check spent its budget on this kernel, and left %d of its %d LDS accesses undecided", len(left), len(s.accesses)),
		}})
	}
	return findings
}

func (p party) verb() string {
	return [...]string{run.Read: "reads", run.Write: "writes", run.Atomic: "updates"}[p.kind]
}

func (p party) noun() string {
	if !p.inst.Desc().IsDS() {
		return lo.Ternary(p.kind == run.Read, "store from LDS", "load into LDS")
	}
	return [...]string{run.Read: "read", run.Write: "write", run.Atomic: "atomic"}[p.kind]
}

func (p party) label(address int64) diag.Label {
	return p.inst.Label(amdgpu.NoReg, fmt.Sprintf("wave %d, lane %d %s byte %d", p.wave, p.lane, p.verb(), address))
}

// raceFinding reports races of one cause by the surest, and of those by one that is easy to follow.
func (s *survey) raceFinding(races []*race) pass.Finding {
	r := lo.MinBy(races, func(a, b *race) bool {
		return a.doubts() < b.doubts() || a.doubts() == b.doubts() && !a.isApart && b.isApart
	})
	first, second, t := r.first, r.second, s.Function.Target
	f := pass.Finding{Inst: second.inst, Producer: first.inst, Finding: diag.Finding{
		Rule: r.rule(), Severity: s.severity(r.isCertain()), At: second.label(r.address), Related: []diag.Label{first.label(r.address)},
	}}
	f.Message = fmt.Sprintf("wave %d %s byte %d of LDS", second.wave, second.verb(), r.address)
	switch r.kind {
	case unordered:
		f.Message += fmt.Sprintf(", which wave %d %s, with no barrier between", first.wave, first.verb())
		f.Cure = fmt.Sprintf("put a barrier between the two, and wait for the %s before it", first.noun())
	case sameWrite:
		f.Message = fmt.Sprintf("waves %d and %d write %s to byte %d of LDS", first.wave, second.wave,
			lo.Ternary(r.mayBeEqual, "values that may differ", "different values"), r.address)
		f.Cure = "give each wave a place of its own, or let only one write"
	default:
		wait := merged(lo.FlatMap(append([]*race{r}, races...), func(r *race, _ int) []need { return r.needs[:1] }))[0].wait
		if place := s.Inst(r.needs[0].site); r.kind == inFlight {
			f.Message += fmt.Sprintf(" after a barrier at which the %s of wave %d is still in flight", first.noun(), first.wave)
			f.Related = append(f.Related, place.Label(amdgpu.NoReg, "this barrier does not wait for it"))
			f.Cure = fmt.Sprintf("insert %s before the barrier", wait.Quote(t))
		} else if f.Message += fmt.Sprintf(" while its own %s is still in flight", first.noun()); place == second.inst {
			f.Cure, f.Insert, f.Remedy = fmt.Sprintf("insert %s before this instruction", wait.Quote(t)), wait.Assembly(t), wait.Insts
		} else {
			f.Related = append(f.Related, place.Label(amdgpu.NoReg, "the first access that meets it"))
			f.Cure = fmt.Sprintf("insert %s before the first access that meets it", wait.Quote(t))
		}
	}
	s.addGuesses(&f, r.guesses)
	if remarks := s.remarks(r, len(races)); len(remarks) > 0 {
		f.Message += " (" + strings.Join(remarks, "; ") + ")"
	}
	return f
}

func (k *kernel) addGuesses(f *pass.Finding, guesses []run.Guess) {
	const mostShown = 4
	for _, g := range guesses[:min(len(guesses), mostShown)] {
		f.Related = append(f.Related, k.Inst(g.Site).Label(amdgpu.NoReg, "assuming that this branch is "+lo.Ternary(g.IsTaken, "taken", "not taken")))
		f.Branches = append(f.Branches, k.Inst(g.Site))
	}
}

// remarks says what a race rests on, and how many more its finding stands for.
func (s *survey) remarks(r *race, pairs int) (remarks []string) {
	if names := s.machine.ArgumentNames(r.likely.Inputs); len(names) > 0 {
		sorted := lo.Map(slices.Sorted(maps.Keys(names)), func(offset, _ int) string { return names[offset] })
		remarks = append(remarks, fmt.Sprintf("if %s %s %d", strings.Join(sorted, " and "), lo.Ternary(len(names) > 1, "are", "is"), r.likely.Value))
	}
	if r.likely.Inputs&run.FromGrid != 0 {
		remarks = append(remarks, "in the first workgroup")
	}
	if r.hasDrifted {
		remarks = append(remarks, "on a path where the two pass different numbers of barriers")
	}
	if s.size.basis != stated && r.kind != withinWave {
		remarks = append(remarks, fmt.Sprintf("workgroup of %v %s", s.size, lo.Ternary(s.size.basis == assumed, "assumed", "guessed: set it with --workgroup")))
	}
	if pairs > 1 {
		remarks = append(remarks, fmt.Sprintf("one of %d such pairs", pairs))
	}
	return remarks
}

func (s *survey) phaseFinding(fault run.PhaseFault) pass.Finding {
	first, second := s.Inst(fault.First), s.Inst(fault.Second)
	f := pass.Finding{Inst: second, Producer: first, Finding: diag.Finding{
		Rule: &phaseRule, Severity: diag.SeverityError, At: second.Label(amdgpu.NoReg, "signalled again"),
		Message: fmt.Sprintf("wave %d signals the barrier of its %s a second time without having waited for it",
			fault.Wave, lo.Ternary(fault.Barrier == run.ClusterBarrier, "cluster", "workgroup")),
		Related: []diag.Label{first.Label(amdgpu.NoReg, "signalled here")},
		Cure:    fmt.Sprintf("put `s_barrier_wait %d` on every path between the two", fault.Barrier),
	}}
	s.addGuesses(&f, fault.Guesses)
	return f
}
