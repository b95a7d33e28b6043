package emu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/verify/internal/lanes"
)

const (
	defaultTrials = 16
	// A waterfall loop repeats a few instructions for each lane, so a rewrite may take this many times the steps.
	slowdown = 32 * maxLanes
	// witnesses is how many more runs of the original must agree before one of its values counts as defined.
	witnesses = 32
)

// Options say how two functions are compared. The zero value is ready to use.
type Options struct {
	Trials int // how many random states to try; 16 if 0
	Seed   uint64
	// AssumeUniform is the promise that each copy from a vector to a scalar register carries one value for all active
	// lanes. A state that breaks it proves no difference, and is tried again with the same inputs in all lanes.
	AssumeUniform bool
	// Ignore lists physical registers that may differ, such as the scratch registers of a rewrite.
	Ignore []amdgpu.Reg
	// IgnoreScratch leaves scratch memory out, for a rewrite that spills or lays out the stack.
	IgnoreScratch bool
	// StepLimit bounds each run of the original; 100,000 if 0.
	StepLimit int
}

// A Report says what a comparison found.
type Report struct {
	Difference *Difference // the first one, or nil
	Trials     int         // on how many states both functions ran to their end
	Values     int         // how many 32-bit results were compared in all; 0 means that nothing was observable
}

// A Difference is a result that a rewrite changed.
type Difference struct {
	Place         string // a register, or a place in memory
	Lane          int    // -1 for a true scalar, and for memory that lanes share
	Before, After uint32
	Trial         int
	Exec          uint64 // the lanes that were active at the start
	// Stopped is why the rewritten function did not reach its end, if that is the difference.
	Stopped error
}

func (d *Difference) String() string {
	state := fmt.Sprintf("(trial %d, EXEC %#x)", d.Trial, d.Exec)
	switch {
	case d.Stopped != nil:
		return fmt.Sprintf("only the rewritten code stops early: %v %s", d.Stopped, state)
	case d.Lane < 0:
		return fmt.Sprintf("%s was %#x and is %#x %s", d.Place, d.Before, d.After, state)
	}
	return fmt.Sprintf("lane %d of %s was %#x and is %#x %s", d.Lane, d.Place, d.Before, d.After, state)
}

// ErrPromiseBroken says that no state was found in which the copies to scalar registers are uniform.
var ErrPromiseBroken = errors.New("a copy to a scalar register is not uniform, even with the same inputs in all lanes")

// Compare runs a function and its rewrite on the same random states, most of them with only some lanes
// active. It compares memory, EXEC, and the registers that the last instruction lists. Unless the program ends,
// it also compares the physical registers; before register allocation, only if the code runs off its end, and only
// those that the original uses. A result that depends on an undefined value in the original may be anything.
//
// The error says why nothing could be compared: one function needs what the interpreter lacks, or no state let the
// original reach its end.
func Compare(before, after *amdgpu.Function, opts Options) (Report, error) {
	if err := cmp.Or(before.Validate(), after.Validate()); err != nil {
		return Report{}, err
	}
	if before.Target.WaveSize() != after.Target.WaveSize() {
		return Report{}, errors.New("the functions have different wave sizes")
	}
	known := handlers{}
	c := comparer{Options: opts, before: newProgram(before, known), after: newProgram(after, known)}
	var obstacle error
	for number := 0; number < cmp.Or(opts.Trials, defaultTrials) && c.report.Difference == nil; number++ {
		t := c.newTrial(number)
		err := t.run()
		if errors.Is(err, ErrPromiseBroken) || errors.Is(err, ErrLanesDisagree) {
			t.inputs.uniform = true
			err = t.run()
		}
		if errors.Is(err, ErrUnsupported) || errors.Is(err, ErrMalformed) {
			return c.report, err
		}
		obstacle = cmp.Or(obstacle, err)
	}
	if c.report.Trials == 0 && c.report.Difference == nil {
		return c.report, obstacle
	}
	return c.report, nil
}

type comparer struct {
	Options
	before, after *program
	report        Report
	storage       storage
}

// A trial is one state to start from.
type trial struct {
	*comparer
	number int
	inputs inputs
	exec   uint64
	others []*Wave // runs of the original with other undefined values, once they are needed
}

func (c *comparer) newTrial(number int) *trial {
	seed := mix(c.Seed, uint64(number))
	t := &trial{comparer: c, number: number, inputs: inputs{seed: seed, small: number%4 == 3}, exec: mix(seed, 1)}
	switch random := mix(seed, 2); {
	case number == 1, random%8 == 1:
		t.exec = allLanes
	case random%4 == 0:
		t.exec &= mix(seed, 3) & mix(seed, 4)
	}
	t.exec = (t.exec | 1<<(seed%uint64(c.before.size))) & c.before.laneMask
	return t
}

func (t *trial) start(p *program) *Wave {
	w := newWave(p, t.inputs, t.exec, &t.storage)
	w.StepLimit, w.assumeUniform = cmp.Or(t.StepLimit, defaultStepLimit), t.AssumeUniform
	return w
}

func (t *trial) run() error {
	t.others, t.storage.used = nil, 0
	before, after := t.start(t.before), t.start(t.after)
	if err := before.Run(); err != nil {
		return err
	}
	after.StepLimit = slowdown * (before.steps + 1)
	var difference *Difference
	switch err := after.Run(); {
	case errors.Is(err, ErrUnsupported):
		return err
	case err != nil:
		difference = &Difference{Stopped: err}
	default:
		difference = t.firstDifference(before, after)
	}
	if difference != nil && before.brokePromise {
		return ErrPromiseBroken
	}
	if t.report.Trials++; difference != nil {
		difference.Trial, difference.Exec = t.number, t.exec
		t.report.Difference = difference
	}
	return nil
}

func (t *trial) firstDifference(before, after *Wave) *Difference {
	was, is := new(vector), new(vector)
	for r := range results(before, after, &t.Options) {
		r.read(before, was)
		r.read(after, is)
		isShared := !was.perLane && !is.perLane
		if isShared {
			r.lanes &= -r.lanes
		}
		var changed uint64
		for lane := range lanes.Of(r.lanes) {
			t.report.Values++
			changed |= uint64(bit(was.lanes[lane] != is.lanes[lane])) << lane
		}
		if !before.brokePromise { // else the state is given up anyway
			changed = t.definedLanes(r, was, changed)
		}
		if changed != 0 {
			lane := lanes.First(changed)
			return &Difference{
				Place: r.name.String(), Lane: int(choose(isShared, none, int64(lane))),
				Before: uint32(was.lanes[lane]), After: uint32(is.lanes[lane]),
			}
		}
	}
	return nil
}

// definedLanes returns those of some lanes in which the original gives a value whatever its undefined values are.
func (t *trial) definedLanes(r result, value *vector, among uint64) uint64 {
	for i := 0; i < witnesses && among != 0; i++ {
		if i == len(t.others) {
			w := t.start(t.before)
			if w.undefined = uint32(mix(t.inputs.seed, uint64(i)<<32)); i < 3 {
				w.undefined = uint32(i - 1)
			}
			_ = w.Run() // a run that stops early leaves other results, as it should
			t.others = append(t.others, w)
		}
		other := r.read(t.others[i], &t.storage.result)
		for lane := range lanes.Of(among) {
			among &^= uint64(bit(other.lanes[lane] != value.lanes[lane])) << lane
		}
	}
	return among
}
