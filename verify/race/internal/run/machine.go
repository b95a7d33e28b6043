package run

import (
	"iter"
	"slices"
	"sort"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race/internal/expr"
	"github.com/siren/siren/verify/race/internal/slab"
)

// A Machine runs one kernel with one size of workgroup.
type Machine struct {
	*Program
	*Memory
	environment

	descriptor *launch.Descriptor // may be nil
	numWaves   int
	inputs     []amdgpu.LaunchInput
	fixed      map[amdgpu.Reg]expr.Ref // at the start of each run
	rubbish    expr.Ref                // in vector registers that nothing has set

	sketch     *sketch // nil if all instructions are run
	skipped    struct{ vector, scalar, flag expr.Ref }
	decoded    [][]step // by block, once it is reached
	numCounted int      // steps that have a counter of visits
	shifted    map[shift]*step

	footprints    map[addressing]*Footprint
	alike         map[uint64]*Footprint // by a hash of their lanes
	numFootprints int32

	// The rest belongs to the current path.
	likely   Likely
	assumed  assumptions
	steering *steering
	waiting  []*group
	floor    int // of Work
}

// Memory is what a machine leaves to the next, which may run another kernel. The zero value is ready for use.
type Memory struct {
	expr.Graph
	trace      Trace
	steps      slab.Slab[step]
	operations slab.Slab[expr.Operation]
	layouts    slab.Slab[lds.Layout]
	slots      slab.Slab[int16]
	spots      slab.Slab[Spot]
	packed     []uint64 // spots that are being sorted
	// These hold only the current path.
	accesses      slab.Slab[Access]
	registerFiles slab.Slab[expr.Ref]
}

// A Program is what all runs of a kernel share. It has one machine at a time: a new one voids the last.
type Program struct {
	*flow.Prepared
	target     *amdgpu.Target
	model      counter.Model
	counters   [numQueues]counter.Counter
	capacities Issued // of the counters
	loops      loops
	callees    map[*amdgpu.Function]*effects
	memory     *Memory
	firstInsts []int32 // by block, and then their count
}

// NewProgram prepares a kernel. Its runs end soon after done, which may be nil, is closed.
func NewProgram(p *flow.Prepared, memory *Memory, done <-chan struct{}) *Program {
	t := p.Function.Target
	program := &Program{Prepared: p, target: t, model: counter.NewModel(t), loops: findLoops(p.Graph), callees: map[*amdgpu.Function]*effects{}, memory: memory}
	memory.Done, program.firstInsts = done, make([]int32, len(p.Function.Blocks)+1)
	for i, b := range p.Function.Blocks {
		program.firstInsts[i+1] = program.firstInsts[i] + int32(len(b.Insts))
	}
	for q, event := range queueEvents {
		program.counters[q] = program.model.Counter(event)
		program.capacities[q] = int32(program.model.Max(program.counters[q]))
	}
	return program
}

// NewSketch returns a machine that runs only what decides the addresses and the order of some accesses and barriers.
// Its traces have neither data nor uses. It returns a whole machine for a kernel that needs one.
func (p *Program) NewSketch(size [3]int, work int, sites []flow.Site) *Machine {
	m := p.NewMachine(size, work)
	if m.sketch = p.newSketch(sites); m.sketch != nil {
		m.skipped.vector = m.Unknown(expr.Unknown{Name: 1, Inputs: FromSkipped, Spread: expr.ByWave | expr.ByLane})
		m.skipped.scalar = m.FirstLane(m.skipped.vector, expr.Full)
		m.skipped.flag = m.Any(m.AsMask(m.skipped.scalar, 0))
	}
	return m
}

// Whole returns a machine that runs every instruction, with what is left of the budget. It numbers the inputs alike.
func (m *Machine) Whole() *Machine {
	whole := m.NewMachine(m.size, m.Work)
	whole.arguments, whole.nextInput = m.arguments, m.nextInput
	return whole
}

// IsSketch reports whether the machine leaves instructions out.
func (m *Machine) IsSketch() bool { return m.sketch != nil }

// NewMachine returns a machine that may do so much work. The workgroup has at most 32 waves.
func (p *Program) NewMachine(size [3]int, work int) *Machine {
	waveSize := p.target.WaveSize()
	waves := (size[0]*size[1]*size[2] + waveSize - 1) / waveSize
	p.memory.reset(waves, waveSize, work)
	m := &Machine{
		Memory: p.memory, Program: p, numWaves: waves,
		environment: environment{size: size, arguments: map[int]argument{}, nextInput: firstArgument},
		fixed:       map[amdgpu.Reg]expr.Ref{}, decoded: make([][]step, len(p.Function.Blocks)),
		shifted: map[shift]*step{}, footprints: map[addressing]*Footprint{}, alike: map[uint64]*Footprint{},
	}
	m.assumed, m.rubbish = newAssumptions(&m.Graph), m.Unknown(expr.Unknown{Inputs: fromNothing, Spread: expr.ByWave | expr.ByLane})
	if m.descriptor = p.Function.Launch(); m.descriptor != nil {
		m.readArguments(m.descriptor)
	}
	m.inputs = m.launchInputs()
	m.makeIDs()
	return m
}

func (m *Memory) reset(waves, waveSize, work int) {
	m.Reset(waves, waveSize, work)
	m.steps.Reset()
	m.operations.Reset()
	m.layouts.Reset()
	m.slots.Reset()
	m.spots.Reset()
}

// A Goal says which paths are worth running.
type Goal struct {
	// Sites are the accesses to reach. Up to MostPaths are run while some are not reached.
	Sites     []flow.Site
	MostPaths int
	// Up to UsualPaths are run in order to see each branch go both ways, while more work than Reserve is left.
	UsualPaths, Reserve int
	// VariesTrips asks for other counts of trips where a loop goes from buffer to buffer.
	VariesTrips bool
	Likely      Likely
}

// Paths runs the workgroup once for each path that it picks.
func (m *Machine) Paths(goal Goal) iter.Seq[*Trace] {
	return func(yield func(*Trace) bool) {
		m.likely, m.steering = goal.Likely, newSteering(m.Program, goal)
		for m.Poll(); m.Work > 0; m.Poll() {
			m.assumed.reset()
			if !m.steering.aim(&m.assumed) || !yield(m.runPath()) {
				return
			}
		}
	}
}

func (m *Machine) runPath() *Trace {
	t := &m.trace
	m.accesses.Reset()
	m.registerFiles.Reset()
	*t = Trace{Accesses: t.Accesses[:0], Uses: t.Uses[:0], Global: t.Global[:0], Timelines: make([]*Timeline, m.numWaves)}
	first := &group{Machine: m, waves: 1<<m.numWaves - 1, at: m.entry(), Timeline: &Timeline{}}
	first.learnt = assumptions{Graph: &m.Graph, ranges: map[uint32][]interval{}}
	first.start()
	if steps := m.stepsOf(first.at.Block); first.at.Index > 0 {
		first.at.Index = int32(sort.Search(len(steps), func(i int) bool { return steps[i].site.Index >= first.at.Index }))
	}
	// A path that would spin leaves something for its other waves, and for other paths.
	for m.waiting = append(m.waiting[:0], first); len(m.waiting) > 0; {
		g := m.waiting[len(m.waiting)-1]
		m.waiting, m.floor = m.waiting[:len(m.waiting)-1], m.Work/2
		g.run()
		g.time++
		g.completeAll()
		for wave := range lanes.Of(uint64(g.waves)) {
			t.Timelines[wave] = g.Timeline
		}
	}
	return t
}

// entry skips the trap that stands before some kernels whose arguments are preloaded. Those start 256 bytes in.
func (m *Machine) entry() flow.Site {
	const preloadedEntry = 256
	blocks := m.Function.Blocks
	if m.descriptor == nil || !m.descriptor.Has(launch.PreloadLength) || len(blocks[0].Insts) == 0 ||
		!slices.Contains([]op.Code{op.S_TRAP, op.S_ENDPGM}, blocks[0].Insts[0].Op) {
		return flow.Site{}
	}
	offset := 0
	for block, b := range blocks {
		if block > 0 && b.Align > 0 {
			offset = (offset + b.Align - 1) &^ (b.Align - 1)
		}
		for i := range b.Insts {
			if offset >= preloadedEntry {
				return flow.Site{Block: int32(block), Index: int32(i)}
			}
			offset += m.target.Size(&b.Insts[i])
		}
	}
	return flow.Site{}
}
