package regalloc

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

type mention struct {
	at      point
	block   int32
	isWrite bool
}

// A mentionTable holds the mentions of each value, in the order of their points.
type mentionTable struct {
	all    []mention
	starts []int32 // by value, and one more for the end
}

func (t mentionTable) of(v value) []mention { return t.all[t.starts[v]:t.starts[v+1]] }

// A sighting is a mention of a range of values.
type sighting struct {
	mention
	start, end value
}

// findMentions also lists the copies.
func (a *allocator) findMentions(count value) mentionTable {
	const usualRegisters = 3
	sightings := make([]sighting, 0, usualRegisters*a.f.NumInsts())
	for site, in := range a.insts() {
		if sightings = a.appendSightings(sightings, site, in); isWholeCopy(a.f, in) {
			a.copies = append(a.copies, copyAt{a.pointOf(site), site.Block, in.Args[0], in.Args[1]})
		}
	}
	starts := make([]int32, count+1)
	for _, s := range sightings {
		for v := s.start; v < s.end; v++ {
			starts[v]++
		}
	}
	for v := range count {
		starts[v+1] += starts[v]
	}
	// Each start is now its value's end, from which that fills backward.
	all := make([]mention, starts[count])
	for _, s := range slices.Backward(sightings) {
		for v := s.start; v < s.end; v++ {
			starts[v]--
			all[starts[v]] = s.mention
		}
	}
	return mentionTable{all, starts}
}

func (a *allocator) appendSightings(sightings []sighting, site flow.Site, in *amdgpu.Inst) []sighting {
	at := a.pointOf(site)
	note := func(o amdgpu.Operand, at point, isWrite bool) {
		if start, end := a.valuesOf(o); start < end {
			sightings = append(sightings, sighting{mention{at, site.Block, isWrite}, start, end})
		}
	}
	for _, o := range in.Args {
		if o.IsReg() && reads(a.f, o) {
			note(o, at, false)
		}
	}
	for _, r := range in.Desc().ImplicitUses(a.f.Target) {
		note(r.Operand(), at, false)
	}
	for i, o := range in.Args {
		if o.Is(amdgpu.Def) && isEarlyClobber(in, i) {
			note(o, at, true)
		}
		if o.Is(amdgpu.Def) {
			note(o, at+1, true)
		}
	}
	for _, r := range in.Desc().ImplicitDefs(a.f.Target) {
		note(r.Operand(), at+1, true)
	}
	return sightings
}
