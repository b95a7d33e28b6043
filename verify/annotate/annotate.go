// Package annotate works out what the author of a kernel would count by hand: the operations in flight, the live
// registers, bank conflicts, the issue slots of loops, and occupancy. It counts from the code, and measures nothing.
//
// [Bytes] annotates an input of any format, as `siren annotate` does. [Analyze] annotates one function.
package annotate

import (
	"cmp"
	"context"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/source"
)

// Options say how to read the code, and what to say of it.
type Options struct {
	// Options are those of the check. Surplus also asks where waits could move.
	check.Options
	// Free asks for the free registers before each instruction.
	Free bool
	// SkipBanks leaves out bank conflicts, for which a whole workgroup has to be run.
	SkipBanks bool
}

// A Function has the annotations of a kernel, a callable function or a fragment.
type Function struct {
	Name     string `json:"name"`
	Target   string `json:"target"`
	WaveSize int    `json:"wave_size"`
	// Occupancy is nil for a callable function, and before registers are allocated.
	*Occupancy
	// Counters has the names of the target's memory counters.
	Counters []string `json:"counters,omitempty"`
	// Caveats say what could not be counted, and what the counts assume.
	Caveats []string `json:"caveats,omitempty"`
	Loops   []Loop   `json:"loops,omitempty"`
	// Instructions are in the order of the input, with macros expanded.
	Instructions []Instruction `json:"instructions"`

	firstLine int // of the input itself
	isKernel  bool
}

// An Instruction has the annotations of one instruction. Its counts are taken before it runs.
type Instruction struct {
	// Place is the one that a finding would have: in a macro, that of the outermost call.
	Place
	// InMacro is the line of the macro that has the instruction, and nil outside macros.
	InMacro *Place `json:"in_macro,omitempty"`
	Text    string `json:"text"`
	// Live is nil before registers are allocated.
	*Live
	// Free has the runs of registers that hold no value, such as "v[4:7]", if the options ask for them.
	Free []string `json:"free,omitzero"`
	// InFlight has the most operations that any path has in flight, for each counter that has some.
	// It is nil where that is not known. Instructions share these maps.
	InFlight map[string]int `json:"in_flight"`
	// Counter is the counter that says when the instruction is complete, if any does.
	Counter string `json:"counter,omitempty"`
	// WaitsFor has the operations that a wait is the first to cover. It is nil unless the instruction waits for memory.
	WaitsFor []Ref `json:"waits_for,omitzero"`
	// Waits has the first waits to cover an operation, and Uses the first readers of what a load brings.
	Waits []Ref `json:"waits,omitempty"`
	Uses  []Ref `json:"uses,omitempty"`
	// CouldBecome has later waits that together would do the work of this one, if the options ask for surplus.
	CouldBecome []Rung `json:"could_become,omitempty"`
	// JumpsTo has the instructions that a branch may lead to.
	JumpsTo []Ref `json:"jumps_to,omitempty"`
	// Banks is nil unless the instruction accesses LDS.
	Banks *Conflicts `json:"bank_conflicts,omitempty"`

	label      string // of the block that it starts
	inputLine  int    // the line of the input itself that led to it, through macros and included files
	isExpanded bool   // so that line does not show it
	isIdle     bool   // a wait whose counters are low enough already
	landings   []landing
}

// A Place is a line of a text, an address in a binary, or both.
type Place struct {
	File    string  `json:"file,omitempty"`
	Line    int     `json:"line,omitempty"`
	Column  int     `json:"column,omitempty"`
	Address *uint64 `json:"address,omitempty"`
	// DebugFile is the file that Line is in, where a binary has debug information.
	DebugFile string `json:"debug_file,omitempty"`
}

func placeOf(l diag.Location) Place {
	p := Place{File: l.File, Line: l.Line, Column: l.Column, DebugFile: l.DebugFile}
	if l.HasAddress {
		p.Address = new(l.Address)
	}
	return p
}

func (p *Place) inBinary() bool { return p.Address != nil && (p.Line == 0 || p.DebugFile != "") }

// A Ref points to another instruction of the same function.
type Ref struct {
	Index   int     `json:"index"` // in [Function.Instructions]
	Line    int     `json:"line,omitempty"`
	Address *uint64 `json:"address,omitempty"`
}

// Analyze annotates a function, and checks no rule. The locator is that of its input, and nil for code that was built.
// Of the options of the check, only Launch, Profile and Surplus count.
func Analyze(ctx context.Context, f *amdgpu.Function, locator diag.Locator, opts Options) (*Function, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	a := &analysis{
		Prepared: flow.Prepare(f), target: f.Target,
		options: pass.Options{Profile: opts.Profile, Launch: opts.Launch, SparesDisputed: true, Done: ctx.Done()},
		result:  &Function{Name: f.Name, Target: f.Target.String(), WaveSize: f.Target.WaveSize(), isKernel: f.Kind == amdgpu.Kernel},
	}
	a.list(locator)
	if f.Stage() == amdgpu.StageAllocated {
		named := namedRegisters(f)
		a.countLive(named, opts.Free)
		a.findOccupancy(named)
		a.traceCounters()
		if opts.Surplus {
			a.findLadders()
		}
	} else {
		a.caveat("registers are not allocated yet, so live registers, counters and occupancy are not known")
	}
	a.followBranches()
	a.countLoops()
	if !opts.SkipBanks {
		a.countConflicts()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return a.result, nil
}

// An analysis fills in the annotations of one function.
type analysis struct {
	*flow.Prepared
	target  *amdgpu.Target
	options pass.Options
	result  *Function
	insts   []*amdgpu.Inst // in the order of the result
	indices map[*amdgpu.Inst]int
}

func (a *analysis) of(in *amdgpu.Inst) *Instruction { return &a.result.Instructions[a.indices[in]] }

func (a *analysis) ref(in *amdgpu.Inst) Ref {
	return Ref{Index: a.indices[in], Line: a.of(in).Line, Address: a.of(in).Address}
}

func (a *analysis) caveat(text string) { a.result.Caveats = append(a.result.Caveats, text) }

// list gives each instruction its place in the result.
func (a *analysis) list(locator diag.Locator) {
	f := a.Function
	a.insts, a.indices = make([]*amdgpu.Inst, 0, f.NumInsts()), make(map[*amdgpu.Inst]int, f.NumInsts())
	for _, b := range f.Blocks {
		for i := range b.Insts {
			a.insts = append(a.insts, &b.Insts[i])
		}
	}
	slices.SortStableFunc(a.insts, func(x, y *amdgpu.Inst) int { return cmp.Compare(x.Pos, y.Pos) })
	a.result.Instructions = make([]Instruction, len(a.insts))
	for i, in := range a.insts {
		if a.indices[in] = i; locator == nil {
			a.result.Instructions[i].Text = asm.Format(f, in)
		} else {
			a.result.Instructions[i] = instructionAt(locator.Locate(in.Pos))
		}
	}
	for _, b := range f.Blocks {
		if len(b.Insts) > 0 {
			a.of(&b.Insts[0]).label = b.Label
		}
	}
	if locator != nil && len(f.Blocks) > 0 {
		start := f.Pos
		if f.IsMIR { // whose body follows many lines of settings
			start = f.Blocks[0].Pos
		}
		a.result.firstLine = source.Root(locator.Locate(start)).Line
	}
}

func instructionAt(l diag.Location) Instruction {
	call, isInMacro := source.Call(l)
	start, end := source.Statement(l)
	in := Instruction{
		Place: placeOf(call), Text: source.Excerpt(l.Text[start:end]), inputLine: source.Root(l).Line, isExpanded: len(l.Expansions) > 0,
	}
	if isInMacro {
		in.InMacro = new(placeOf(l))
	}
	return in
}
