package annotate

import (
	"fmt"
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/internal/ldssize"
)

// Occupancy says how many waves of a kernel a SIMD can hold at once, and why no more.
type Occupancy struct {
	Waves     int `json:"occupancy"`
	MostWaves int `json:"max_occupancy"` // of any kernel on the target
	// LimitedBy names the limits that allow no more than Waves. At MostWaves that is only [WaveSlots].
	LimitedBy []Resource `json:"limited_by"`
	// NextWaves is the occupancy once each of those is down to its NextStep. It is 0 where using less does not help.
	NextWaves int     `json:"next_occupancy,omitempty"`
	Limits    []Limit `json:"limits"`
	// Workgroups is how many whole workgroups fit on a compute unit, or on a WGP. It is nil where their size is open.
	Workgroups *int `json:"workgroups,omitempty"`
}

// A Resource is something of which waves can run out.
type Resource string

// The resources.
const (
	VGPRs     Resource = "vgprs" // with the AGPRs, where they share a file
	SGPRs     Resource = "sgprs"
	LDS       Resource = "lds"       // in bytes
	Workgroup Resource = "workgroup" // in work-items: whole workgroups may leave wave slots empty
	Barriers  Resource = "barriers"  // one for each workgroup of several waves
	WaveSlots Resource = "wave_slots"
)

// A Limit is what one resource allows.
type Limit struct {
	Resource Resource `json:"resource"`
	Used     int      `json:"used"`
	Waves    int      `json:"waves"`
	// Most is how far Used may grow before the occupancy drops, and NextStep how far it must shrink for one more wave.
	// Each is 0 where it does not apply.
	Most     int `json:"most,omitempty"`
	NextStep int `json:"next_step,omitempty"`

	wavesFor func(used int) int // nil unless using less allows more waves
	capacity int                // the most that can be used at all
	granule  int                // if not 0, advice is in whole multiples of this
}

func (o *Occupancy) limit(r Resource) Limit {
	l, _ := lo.Find(o.Limits, func(l Limit) bool { return l.Resource == r })
	return l
}

func (a *analysis) findOccupancy(named extent) {
	if a.Function.Kind == amdgpu.Callable || len(a.insts) == 0 {
		return
	}
	t, unit, bytes := a.target, newComputeUnit(a.Function), a.ldsBytes()
	vgprs, sgprs := a.allocatedRegisters(named)
	mostVGPRs, mostSGPRs := t.RegistersFor(1)
	limits := []Limit{
		{Resource: VGPRs, Used: vgprs, capacity: mostVGPRs, wavesFor: func(n int) int { return t.Occupancy(n, 0) }},
		{Resource: SGPRs, Used: min(sgprs, mostSGPRs), capacity: mostSGPRs, wavesFor: func(n int) int { return t.Occupancy(0, n) }},
	}
	items, isSettled := a.workgroupSize(unit, bytes)
	waves := ceilDiv(items, t.WaveSize())
	limits = append(limits,
		Limit{
			Resource: LDS, Used: bytes, capacity: ldssize.Most(t), granule: unit.ldsGranule,
			wavesFor: func(n int) int { return unit.perSIMD(unit.groupsByLDS(n), waves) },
		},
		Limit{Resource: Workgroup, Used: items, Waves: unit.perSIMD(unit.groupsBySlots(waves), waves)},
		Limit{Resource: Barriers, Used: min(waves-1, 1), Waves: unit.perSIMD(unit.groupsByBarriers(waves), waves)},
	)
	o, groups := newOccupancy(limits, t.MaxWaves()), unit.groups(waves, roundUp(bytes, unit.ldsGranule))
	if a.result.Occupancy = o; isSettled {
		byRegisters := min(o.limit(VGPRs).Waves, o.limit(SGPRs).Waves) * unit.simds / waves
		o.Workgroups = new(min(byRegisters, groups))
	}
	if fewer := unit.perSIMD(groups, waves); fewer < o.Waves {
		a.caveat(fmt.Sprintf("LDS is handed out in blocks of %d bytes, which llc's occupancy leaves out; then only %d waves fit", unit.ldsGranule, fewer))
	}
}

func newOccupancy(limits []Limit, mostWaves int) *Occupancy {
	o := &Occupancy{Waves: mostWaves, MostWaves: mostWaves, Limits: limits}
	for i := range limits {
		if l := &limits[i]; l.wavesFor != nil {
			l.Waves = l.wavesFor(l.Used)
		}
		o.Waves = min(o.Waves, limits[i].Waves)
	}
	next := mostWaves
	for i := range limits {
		l, allowed := &limits[i], limits[i].Waves
		l.Most = l.mostFor(o.Waves)
		if l.Waves == o.Waves && o.Waves < mostWaves {
			o.LimitedBy = append(o.LimitedBy, l.Resource)
			if l.NextStep = l.mostFor(o.Waves + 1); l.NextStep > 0 {
				allowed = l.wavesFor(l.NextStep)
			}
		}
		next = min(next, allowed)
	}
	if next > o.Waves {
		o.NextWaves = next
	}
	if o.Waves == mostWaves {
		o.LimitedBy = []Resource{WaveSlots}
	}
	return o
}

// mostFor returns the most of a resource that allows a number of waves, or 0.
func (l *Limit) mostFor(waves int) int {
	if l.wavesFor == nil {
		return 0
	}
	step := max(l.granule, 1)
	return step * sort.Search(l.capacity/step, func(i int) bool { return l.wavesFor(step*(i+1)) < waves })
}

// allocatedRegisters returns the counts by which the hardware gives a wave its registers.
func (a *analysis) allocatedRegisters(named extent) (vgprs, sgprs int) {
	const accumGranule = 4
	d := a.Function.Descriptor
	if d == nil {
		a.caveat("no descriptor gives the numbers of registers, so occupancy goes by the highest that the code names")
		d = &amdgpu.KernelDescriptor{VGPRs: named.vgprs, AGPRs: named.agprs, SGPRs: named.sgprs, ReservedSGPRs: named.reserved}
		if a.target.Has(feature.GFX90AInsts) {
			d.AccumOffset = roundUp(max(named.vgprs, 1), accumGranule)
		}
	}
	vgprs, sgprs = max(d.VGPRs, d.AGPRs), d.SGPRs+d.ReservedSGPRs
	if d.AGPRs > 0 && d.AccumOffset > 0 {
		vgprs = d.AccumOffset + d.AGPRs
	}
	// A binary's descriptor has whole blocks. Its metadata says how much of the last one is needed.
	if m := a.metadata(); d.Rounded && d.Launch != nil {
		exact := *d.Launch
		if m.VGPRs > 0 && exact.SetRegisters(m.VGPRs, 0) == nil && exact.Get(launch.VGPRBlocks) == d.Launch.Get(launch.VGPRBlocks) {
			vgprs = m.VGPRs + d.Launch.SharedVGPRs()
		}
		if m.SGPRs > 0 && m.SGPRs <= sgprs && a.target.Occupancy(0, m.SGPRs) == a.target.Occupancy(0, min(sgprs, a.target.NumSGPRs())) {
			sgprs = m.SGPRs
		}
	}
	return vgprs, sgprs
}

func (a *analysis) metadata() *launch.Metadata {
	if d := a.Function.Launch(); d != nil {
		if m, _ := d.Metadata(); m != nil { // the check reports what cannot be read
			return m
		}
	}
	return launch.NewMetadata()
}

func (a *analysis) ldsBytes() (bytes int) {
	if d := a.Function.Launch(); d != nil {
		bytes = d.Get(launch.GroupSegmentSize)
	}
	if a.options.Launch.HasLDS {
		return bytes + a.options.Launch.LDS
	}
	// With no end that it could trust, the check of addresses goes by the processor's.
	if ldssize.Of(a.Function, a.options).Bytes > bytes && slices.ContainsFunc(a.insts, lds.Touches) {
		missing := lo.Ternary(a.Function.Launch() == nil, "LDS, since no descriptor says how much there is", "the LDS that the launch adds")
		a.caveat("occupancy leaves out " + missing + "; give its size with --lds")
	}
	return bytes
}

func roundUp(n, step int) int { return ceilDiv(n, step) * step }

func ceilDiv(n, divisor int) int { return (n + divisor - 1) / divisor }
