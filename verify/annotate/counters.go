package annotate

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/hazard/waitcnt"
)

// A Rung is a wait to put directly before an instruction.
type Rung struct {
	Wait   string `json:"wait"` // as assembly
	Before Ref    `json:"before"`
}

// A landing is a rung, as seen from the instruction that it would precede.
type landing struct {
	wait string
	from Ref
}

func (a *analysis) findLadders() {
	ladders := hazard.Ladders(a.Prepared, a.options.Profile)
	for _, wait := range a.insts {
		for _, rung := range ladders[wait] {
			text, from, to := strings.Join(rung.Wait.Assembly(a.target), "\n"), a.of(wait), a.of(rung.Before)
			from.CouldBecome = append(from.CouldBecome, Rung{text, a.ref(rung.Before)})
			to.landings = append(to.landings, landing{text, a.ref(wait)})
		}
	}
}

func (a *analysis) traceCounters() {
	timeline := waitcnt.Trace(a.Prepared)
	if timeline == nil {
		a.caveat("siren cannot follow the counters of this function")
		return
	}
	a.result.Counters = lo.Map(timeline.Counters, func(c counter.Counter, _ int) string { return c.Name(a.target) })
	model, tallies := counter.NewModel(a.target), map[waitcnt.Tally]map[string]int{}
	for block, steps := range timeline.Steps {
		for i := range steps {
			step, inst := &steps[i], &a.Function.Blocks[block].Insts[i]
			if tallies[step.InFlight] == nil {
				tallies[step.InFlight] = a.byName(step.InFlight, timeline.Counters)
			}
			in := a.of(inst)
			in.InFlight, in.Waits, in.Uses = tallies[step.InFlight], a.refs(step.Waits), a.refs(step.Uses)
			if event := model.Raises(inst).Main; event != counter.NoEvent {
				in.Counter = model.Counter(event).Name(a.target)
			}
			a.explainWait(inst, step)
		}
	}
}

func (a *analysis) byName(tally waitcnt.Tally, counters []counter.Counter) map[string]int {
	named := map[string]int{}
	for _, c := range counters {
		if tally[c] > 0 {
			named[c.Name(a.target)] = int(tally[c])
		}
	}
	return named
}

func (a *analysis) explainWait(inst *amdgpu.Inst, step *waitcnt.Step) {
	isWait, isIdle := false, true
	for c, value := range counter.Of(a.target, inst).All() {
		if c.IsMemory() {
			isWait, isIdle = true, isIdle && int(step.InFlight[c]) <= value
		}
	}
	if in := a.of(inst); len(step.WaitsFor) > 0 || isWait && counter.IsWait(inst) {
		in.WaitsFor, in.isIdle = a.refs(step.WaitsFor), isIdle
	}
}

// refs points to some instructions, in the order of the listing.
func (a *analysis) refs(insts []*amdgpu.Inst) []Ref {
	refs := lo.Map(insts, func(in *amdgpu.Inst, _ int) Ref { return a.ref(in) })
	slices.SortFunc(refs, func(x, y Ref) int { return x.Index - y.Index })
	return refs
}
