package waitcnt

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/engine"
)

// A Timeline says what a function has in flight. It leaves out what a caller or a callee has issued.
type Timeline struct {
	// Counters lists the target's memory counters. [counter.Counter.Name] gives their names.
	Counters []counter.Counter
	// Steps has a step for each instruction, by block and then by index.
	Steps [][]Step
}

// A Step is what the counters have to do with one instruction.
// Its lists hold what is so on some path, as far as 8,192 instructions from the operation.
// An operation is linked to no more than the nearest 16 waits and 16 uses.
type Step struct {
	// InFlight is, by counter, the most operations that any path has in flight before the instruction.
	// It stops at the highest value that the counter holds.
	InFlight Tally
	// WaitsFor lists the operations that a wait is the first to cover, in the order of the layout.
	WaitsFor []*amdgpu.Inst
	// Waits lists the waits that are the first to cover an operation.
	Waits []*amdgpu.Inst
	// Uses lists the instructions that are the first to read what a load brings.
	Uses []*amdgpu.Inst
}

// A Tally has a number for each memory counter.
type Tally [counter.VALUVDst]uint8

// Trace returns the timeline of a function, or nil where [Check] could not check its counters.
func Trace(p *flow.Prepared) *Timeline {
	if !engine.Covers(p.Function) {
		return nil
	}
	t := newTracer(p)
	flow.Forward(p, make([]Tally, len(p.Function.Blocks)), t)
	t.linkAll()
	return &Timeline{Steps: t.steps, Counters: lo.Filter(lo.RangeFrom(counter.Load, len(Tally{})), func(c counter.Counter, _ int) bool {
		return c.On(t.target) == c && len(counter.For(c, 0).Split(t.target)) > 0
	})}
}

// An effect is what one instruction does to the counters.
type effect struct {
	events [3]counter.Event
	// wait is what the instruction waits for, and drains is what is complete after it without a wait.
	wait, drains counter.Wait
	// matters says that any of those is set.
	matters bool
}

// A tracer fills in the steps of a function.
type tracer struct {
	model
	*flow.Prepared
	effects [][]effect
	steps   [][]Step
	awaited counter.Wait // by any instruction
	tally   Tally
}

func newTracer(p *flow.Prepared) *tracer {
	f := p.Function
	t := &tracer{model: newModel(f.Target, engine.Judge{}), Prepared: p, effects: perInst[effect](f, 0), steps: perInst[Step](f, 0)}
	for block, b := range f.Blocks {
		for i := range b.Insts {
			e := t.effectOf(&b.Insts[i])
			e.matters = e != effect{}
			t.effects[block][i], t.awaited = e, t.awaited.And(e.wait)
		}
	}
	return t
}

// perInst returns a value for each instruction, by block and index, and some more at the end of each block.
func perInst[T any](f *amdgpu.Function, more int) [][]T {
	blocks, all := make([][]T, len(f.Blocks)), make([]T, f.NumInsts()+more*len(f.Blocks))
	for i, b := range f.Blocks {
		n := len(b.Insts) + more
		blocks[i], all = all[:n:n], all[n:]
	}
	return blocks
}

func (t *tracer) effectOf(in *amdgpu.Inst) effect {
	o := t.classify(in)
	e := effect{events: [...]counter.Event{o.Main, o.Second, o.Sources}, wait: counter.Of(t.target, in)}
	switch d := in.Desc(); {
	case d.IsCall() && !in.Is(amdgpu.Local):
		for c := range counter.Count {
			e.drains = e.drains.With(c, 0)
		}
	case d.IsSALU() && drainsTranslations(d):
		e.drains = counter.For(counter.Translation, 0)
	}
	return e
}

// Enter starts a block with the given tally.
func (t *tracer) Enter(_ int, entry *Tally) { t.tally = *entry }

// Transfer notes the tally before each of a run of instructions.
func (t *tracer) Transfer(from site, end int) {
	for i := int(from.Index); i < end; i++ {
		t.steps[from.Block][i].InFlight = t.tally
		if e := &t.effects[from.Block][i]; e.matters {
			t.count(e)
		}
	}
}

func (t *tracer) count(e *effect) {
	tally := &t.tally
	for c := range counter.Counter(len(tally)) {
		tally[c] = uint8(min(int(tally[c]), e.wait.Get(c), e.drains.Get(c)))
	}
	for _, event := range e.events {
		if c := t.Counter(event); event != counter.NoEvent {
			tally[c] = min(tally[c]+1, t.Max(c))
		}
	}
	// What is complete has had its address translated.
	tally[counter.Translation] = min(tally[counter.Translation], tally[counter.Load]+tally[counter.Store]+tally[counter.Scalar])
}

// Join raises the tally at the start of a block to the current one.
func (t *tracer) Join(entry *Tally, _ flow.Edge) bool {
	before := *entry
	for c, n := range t.tally {
		entry[c] = max(entry[c], n)
	}
	return *entry != before
}
