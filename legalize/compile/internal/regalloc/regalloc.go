// Package regalloc gives virtual registers physical ones.
//
// It follows each 32-bit part of a register on its own, so the dead parts of a tuple cost nothing. Registers that copies
// join become one bundle, and each bundle takes the lowest registers that are free for all of its life. A bundle that
// finds none lives in spill slots, and comes into registers for one instruction at a time.
//
// The input has no PHIs, both operands of a tie are the same register, and only branches follow a block's first branch.
// A write ends the life of the old value: where that must survive in inactive lanes, the instruction also reads it.
package regalloc

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize"
)

// Options say what may be handed out.
type Options struct {
	// IsUsable is asked about each 32-bit register.
	IsUsable func(amdgpu.Reg) bool
	// Pinned lists the virtual registers that must not be spilled.
	Pinned []amdgpu.Reg
	// Spares is how many VGPRs must stay free throughout.
	Spares int
}

// An Allocation is a function with physical registers, and the spills that it needs.
type Allocation struct {
	// Function has an instruction for each of the input's. One that needs no code is a KILL without operands.
	Function *amdgpu.Function
	// Transfers are in the order in which they run.
	Transfers []Transfer
	// ScalarSlots and VectorSlots count the spill slots, of 32 bits each.
	ScalarSlots, VectorSlots int
	// VGPRs and AGPRs are one more than the highest of each that is taken.
	VGPRs, AGPRs int
	// Lanes is the VGPRs that are free to hold the scalar slots, and Spares those that Options asked for.
	Lanes, Spares []amdgpu.Reg
}

// A Transfer moves 32 bits between a register and a spill slot of its kind, scalar or vector.
type Transfer struct {
	At      flow.Site
	IsAfter bool // whether it follows the instruction there
	IsStore bool
	Reg     amdgpu.Reg
	Slot    int
}

type allocator struct {
	f       *amdgpu.Function
	p       *flow.Prepared
	first   []point   // of each block, and then of the end
	weights []float64 // how often each block is taken to run

	firstValue []value     // of each virtual register
	lives      [][]segment // by value
	copies     []copyAt

	homes       []home // by virtual register
	bundles     []*bundle
	usable      cellSet
	startsOf    map[amdgpu.RegClass]*cellSet
	taken       [numCells]pointSet
	named, used cellSet   // the cells that the input names, and those that are taken anywhere
	ordered     []*bundle // reused by assign
	crowded     point     // see pointSet.overlaps
	temporary   map[operandKey]*bundle
}

// Allocate allocates the registers of a function, which it leaves as it is. Its error is a [*legalize.Error].
func Allocate(f *amdgpu.Function, opts Options) (*Allocation, error) {
	a := &allocator{f: f, p: flow.Prepare(f), startsOf: map[amdgpu.RegClass]*cellSet{}, temporary: map[operandKey]*bundle{}}
	for c := range cell(numCells) {
		if r := c.reg(1); r != amdgpu.NoReg && f.Target.HasReg(r) && opts.IsUsable(r) {
			a.usable.add(c)
		}
	}
	a.findLives()
	a.makeBundles(opts.Pinned)
	a.coalesce()

	var result Allocation
	var err error
	if result.ScalarSlots, err = a.settle(true, a.usable); err != nil {
		return nil, err
	}
	lanes := (result.ScalarSlots + f.Target.WaveSize() - 1) / f.Target.WaveSize()
	idle, rest := a.idleVGPRs(), a.usable
	if len(idle) < lanes+opts.Spares {
		return nil, a.shortage(0, "VGPRs")
	}
	for _, r := range idle[len(idle)-lanes-opts.Spares:] {
		rest.remove(cellOf(r))
	}
	if result.VectorSlots, err = a.settle(false, rest); err != nil {
		return nil, err
	}
	idle = a.idleVGPRs()
	result.Lanes, result.Spares = idle[:lanes], idle[lanes:][:opts.Spares]
	result.VGPRs, result.AGPRs = a.vectorsUsed()
	if setAside := lanes + opts.Spares; setAside > 0 {
		result.VGPRs = max(result.VGPRs, idle[setAside-1].Number()+1)
	}
	a.rewrite(&result)
	return &result, nil
}

// idleVGPRs returns the usable VGPRs that hold nothing so far.
func (a *allocator) idleVGPRs() []amdgpu.Reg {
	var idle []amdgpu.Reg
	for c := range a.usable.all() {
		if c.bank() == amdgpu.VGPRBank && !a.used.has(c) {
			idle = append(idle, c.reg(1))
		}
	}
	return idle
}

func (a *allocator) shortage(at point, kind string) error {
	failure := &legalize.Error{Pos: a.f.Pos, Cause: fmt.Sprintf("the limit leaves too few %s", kind)}
	if in := a.instAt(at); in != nil && in.Op != op.COPY {
		failure.Pos, failure.Cause = in.Pos, fmt.Sprintf("%s for %s, even with spills", failure.Cause, in.Op)
	}
	return failure
}
