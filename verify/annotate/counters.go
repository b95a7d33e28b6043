package annotate

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/hazard/waitcnt"
)

// A Rung is a wait to put directly before an instruction.
type Rung struct {
	Wait   string `json:"wait"` // as assembly
	Before Ref    `json:"before"`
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

func (a *analysis) refs(insts []*amdgpu.Inst) []Ref {
	return lo.Map(insts, func(in *amdgpu.Inst, _ int) Ref { return a.ref(in) })
}
