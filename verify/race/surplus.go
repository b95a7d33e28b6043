package race

import (
	"fmt"
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/race/internal/run"
)

// duties are what the barriers were seen to order.
type duties struct {
	choices map[flow.Site][]*choice // that each barrier is part of
	passed  map[flow.Site]bool
	isVoid  bool // something was not followed, which any barrier may order
}

// A choice is a set of barriers of which at least one must stay.
type choice struct{ left int }

func (d *duties) needOneOf(barriers ...flow.Site) {
	barriers = lo.Uniq(barriers)
	c := &choice{left: len(barriers)}
	for _, site := range barriers {
		d.choices[site] = append(d.choices[site], c)
	}
}

// surplus notes the barriers that order nothing. It is advice, so the function stays as it is.
func (c *checker) surplus(p *flow.Prepared, options pass.Options) (_ *amdgpu.Function, notes []pass.Finding) {
	k := scan(p, options)
	if k == nil || len(k.barriers) == 0 || k.flatAccesses > 0 {
		return p.Function, nil
	}
	d := duties{choices: map[flow.Site][]*choice{}, passed: map[flow.Site]bool{}}
	defer c.load(k)()
	s := k.survey(d.add)
	if s == nil || d.isVoid || s.isSpent || s.size.basis == guessed || slices.ContainsFunc(s.races, func(r *race) bool { return r.kind != sameWrite }) ||
		!lo.EveryBy(k.accesses, func(site flow.Site) bool { return *s.reached.At(site) }) {
		return p.Function, nil
	}
	for _, site := range slices.Backward(k.barriers) {
		isLast := func(choice *choice) bool { return choice.left == 1 }
		if in := k.Inst(site); d.passed[site] && !slices.ContainsFunc(d.choices[site], isLast) && !options.Skips(&surplusRule, in) {
			for _, choice := range d.choices[site] {
				choice.left--
			}
			notes = append(notes, s.surplusNote(in))
		}
	}
	slices.Reverse(notes)
	return p.Function, notes
}

func (s *survey) surplusNote(in *amdgpu.Inst) pass.Finding {
	message := fmt.Sprintf("this barrier orders no access on the %s run", lo.Ternary(s.paths == 1, "one path", fmt.Sprint(s.paths, " paths")))
	if s.size.basis != stated {
		message += fmt.Sprintf(" (workgroup of %v assumed)", s.size)
	}
	return pass.Finding{Inst: in, Finding: diag.Finding{
		Rule: &surplusRule, Severity: diag.SeverityNote, Message: message, At: in.Label(amdgpu.NoReg, ""),
		Cure: "remove it, unless it serves another path or keeps the waves in step for speed",
	}}
}

func (d *duties) add(s *survey, t *run.Trace) {
	signals := lo.MaxBy(t.Timelines, func(a, b *run.Timeline) bool { return len(a.Signals) > len(b.Signals) }).Signals
	for _, timeline := range lo.Uniq(t.Timelines) {
		for i, signal := range timeline.Signals {
			if d.passed[signal.Site] = true; signal.Site != signals[i].Site { // to remove one would put the waves out of step
				d.needOneOf(signal.Site)
				d.needOneOf(signals[i].Site)
			}
		}
		d.isVoid = d.isVoid || t.IsCut || len(timeline.Named) > 0
	}
	if len(t.Timelines) == 1 || d.isVoid {
		return
	}
	spans := map[[2]int32]bool{}
	accesses := lo.Filter(t.Accesses, func(a *run.Access, _ int) bool { return a.Footprint.IsPartial || len(a.Footprint.Spots) > 0 })
	slices.SortStableFunc(accesses, byTime)
	for _, a := range accesses {
		later := accesses[sort.Search(len(accesses), func(i int) bool { return accesses[i].Lo > a.Sent }):]
		if b, ok := lo.Find(later, func(b *run.Access) bool { return s.machine.Work < 0 || s.mayConflict(a, b) }); ok {
			spans[[2]int32{min(a.Hi, b.Lo-1), b.Lo}] = true
		}
	}
	globals := lo.Uniq(t.Global)
	slices.SortStableFunc(globals, func(a, b run.GlobalAccess) int { return int(a.Lo - b.Lo) })
	for i, a := range globals {
		if b, ok := lo.Find(globals[i:], func(b run.GlobalAccess) bool {
			s.machine.Work--
			return s.machine.Work < 0 || b.Lo > a.Hi && (a.IsStore || b.IsStore && a.Pointers&b.Pointers != 0)
		}); ok {
			spans[[2]int32{a.Hi, b.Lo}] = true
		}
	}
	for span := range spans {
		if s.machine.Work -= int(span[1] - span[0]); s.machine.Work > 0 {
			d.needOneOf(lo.Map(signals[span[0]:span[1]], func(s run.Signal, _ int) flow.Site { return s.Site })...)
		}
	}
}

func (s *survey) mayConflict(a, b *run.Access) bool {
	s.machine.Work--
	return (a.Kind != b.Kind || a.Kind == run.Write) && (a.Footprint.IsPartial || b.Footprint.IsPartial || s.overlapOf(a, b).betweenWaves)
}
