package emu

import (
	"errors"
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
)

const (
	maxLanes = 64
	allLanes = ^uint64(0)

	defaultStepLimit = 100_000
)

// The reasons for which a wave stops early.
var (
	ErrUnsupported   = errors.New("the interpreter cannot run this instruction")
	ErrMalformed     = errors.New("the operands do not suit the opcode")
	ErrStepLimit     = errors.New("the step limit was reached")
	ErrLanesDisagree = errors.New("active lanes disagree about what must be one value for the wave")
)

// An Error says at which instruction a wave stopped early, and why.
type Error struct {
	Inst amdgpu.Inst
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%v: %v", e.Inst.Op, e.Err) }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// A Wave is the state of one wave: registers and memory.
type Wave struct {
	// StepLimit is how many instructions Run may execute.
	StepLimit int
	// Intercept, if set, sees each instruction before it runs, and returns true if it has done the work itself.
	// With it a caller can let waves take turns, and give them a memory in common.
	Intercept func(*amdgpu.Inst) bool

	*program
	*storage
	inputs inputs
	// undefined stands for all that the code may not rely on: unwritten virtual registers, clobbered flags, and the
	// order in which lanes reach memory.
	undefined     uint32
	assumeUniform bool
	brokePromise  bool // a copy to a scalar register had different values in active lanes

	scalars, vectors []*cell      // the physical registers, as far as they have been used
	touched          []amdgpu.Reg // those that have a cell
	virtual, merged  [][]*cell    // merged holds what is on its way to a PHI
	memory           map[location]uint32

	execPlace place
	exec      uint64
	parked    uint64 // the lanes that SI_IF and its kin have switched off
	thenLanes uint64 // the lanes that were active on entering a block that ends in SI_ELSE
	steps     int
	pcReadAt  int    // the step of the last s_getpc_b64
	indexMode uint64 // the operands that s_set_gpr_idx_on has indexed
	next      int    // the block that the last instruction jumped to, or noJump
	last      *amdgpu.Inst
	failure   error
}

// storage is what waves share if they run one at a time.
type storage struct {
	cells []*cell
	used  int // how many of the cells belong to some wave

	sources                   [3]vector
	result, flags, old, carry vector
	decoded                   alu.Inst
	dwords                    []vector
}

// NewWave returns a wave at the start of a function, with all lanes active.
// Other physical registers, and memory, hold values that depend only on the seed and on their place.
func NewWave(f *amdgpu.Function, seed uint64) *Wave {
	return newWave(newProgram(f, handlers{}), inputs{seed: seed}, allLanes, &storage{})
}

func newWave(p *program, in inputs, exec uint64, s *storage) *Wave {
	w := &Wave{
		StepLimit: defaultStepLimit, program: p, storage: s, inputs: in, undefined: uint32(mix(in.seed, 0)),
		memory:  map[location]uint32{},
		virtual: make([][]*cell, p.f.NumVirtuals()), merged: make([][]*cell, p.f.NumVirtuals()),
	}
	w.execPlace = w.place(amdgpu.EXEC.Operand())
	w.Set(amdgpu.EXEC, exec&p.laneMask)
	return w
}

// Set gives a register of up to 64 bits one value, in all lanes.
func (w *Wave) Set(r amdgpu.Reg, value uint64) {
	w.place(r.Operand()).store(w.result.fill(value), allLanes)
	w.noteExec()
}

// SetLane changes one lane of a register of up to 64 bits.
func (w *Wave) SetLane(r amdgpu.Reg, lane int, value uint64) {
	w.result.fill(value).perLane = true
	w.place(r.Operand()).store(&w.result, 1<<(uint(lane)%maxLanes))
}

// Get returns what a lane sees in a register of up to 64 bits. All lanes see the same in a true scalar.
func (w *Wave) Get(r amdgpu.Reg, lane int) uint64 {
	return w.read(r.Operand(), &w.result).lanes[uint(lane)%maxLanes]
}

// Load returns 32 bits of memory. The lane matters only for scratch memory.
func (w *Wave) Load(space Space, lane int, address uint64) uint32 {
	return w.load(space.at(lane, address), dwordBytes)
}

// Store changes 32 bits of memory. The lane matters only for scratch memory.
func (w *Wave) Store(space Space, lane int, address uint64, value uint32) {
	w.store(space.at(lane, address), dwordBytes, value)
}

// fail stops the wave once the current instruction is over.
func (w *Wave) fail(reason error) {
	if w.failure == nil {
		w.failure = reason
	}
}
