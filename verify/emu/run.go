package emu

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// What Wave.next holds instead of a block.
const (
	noJump = -1
	ended  = -2
)

// A program is a function made ready to run.
type program struct {
	f        *amdgpu.Function
	size     int
	laneMask uint64
	handlers handlers
	blocks   []blockPlan
	position map[amdgpu.BlockID]int
	// constants holds the vector registers that are only ever a constant. Instruction selection copies them to lane
	// masks, whose bits matter in inactive lanes too.
	constants map[amdgpu.Operand]amdgpu.Operand
}

type blockPlan struct {
	phis    []amdgpu.Operand // their results
	outflow []phiInput
	orElse  *amdgpu.Inst // the SI_ELSE that ends the block
}

type phiInput struct{ result, value amdgpu.Operand }

func newProgram(f *amdgpu.Function, h handlers) *program {
	p := &program{
		f: f, size: f.Target.WaveSize(), laneMask: ones(f.Target.WaveSize()), handlers: h,
		blocks: make([]blockPlan, len(f.Blocks)), position: map[amdgpu.BlockID]int{},
		constants: map[amdgpu.Operand]amdgpu.Operand{},
	}
	for i, b := range f.Blocks {
		p.position[b.ID] = i
	}
	for i, b := range f.Blocks {
		for j := range b.Insts {
			p.plan(&p.blocks[i], &b.Insts[j])
		}
	}
	return p
}

func (p *program) plan(b *blockPlan, in *amdgpu.Inst) {
	switch {
	case in.Op == op.SI_ELSE && len(in.Args) > 1:
		b.orElse = in
	case (in.Op == op.V_MOV_B32_e32 || in.Op == op.V_MOV_B64_PSEUDO) && p.f.IsSSA && len(in.Args) > 1:
		if in.Args[0].Reg().IsVirtual() && in.Args[1].IsImm() {
			p.constants[in.Args[0].Value()] = in.Args[1]
		}
	case in.Op == op.PHI && len(in.Args) > 0:
		b.phis = append(b.phis, in.Args[0])
		for i := 1; i+1 < len(in.Args); i += 2 {
			if from, found := p.position[in.Args[i+1].Block()]; found {
				p.blocks[from].outflow = append(p.blocks[from].outflow, phiInput{in.Args[0], in.Args[i]})
			}
		}
	}
}

// Run executes the function until it returns, ends the program or runs off its end. An error is an [*Error].
func (w *Wave) Run() error {
	for block := 0; block >= 0 && block < len(w.blocks); {
		if block = w.runBlock(block); w.failure != nil {
			stop := &Error{Err: w.failure}
			if w.last != nil {
				stop.Inst = *w.last
			}
			return stop
		}
	}
	return nil
}

// runBlock returns the block that follows.
//
// A PHI acts as the copies that it is lowered to: one before the terminators of each predecessor, and one for each
// lane as soon as that lane is active in the PHI's own block.
func (w *Wave) runBlock(block int) int {
	plan, insts := &w.blocks[block], w.f.Blocks[block].Insts
	for _, result := range plan.phis {
		w.copy(w.place(result), w.virtualPlace(result, w.merged))
	}
	arrived := w.exec
	if plan.orElse != nil {
		w.thenLanes = w.exec
		w.setExec(w.exec | w.readMask(plan.orElse.Args[1]))
	}
	arrived = w.admit(plan, arrived)
	exec, parked := w.exec, w.parked
	w.next = noJump
	for i := 0; i < len(insts) && w.next == noJump && w.failure == nil; i++ {
		w.step(&insts[i])
		if !insts[i].Desc().IsTerminator() {
			arrived = w.admit(plan, arrived)
			exec, parked = w.exec, w.parked
		}
	}
	exec, parked, w.exec, w.parked = w.exec, w.parked, exec, parked
	for _, input := range plan.outflow {
		w.copyOperand(w.virtualPlace(input.result, w.merged), input.value)
	}
	w.exec, w.parked = exec, parked
	if w.next == noJump {
		return block + 1
	}
	return w.next
}

// admit gives the lanes that have just become active their values of the block's PHIs.
func (w *Wave) admit(plan *blockPlan, arrived uint64) uint64 {
	if newcomers := w.exec &^ arrived; newcomers != 0 {
		for _, result := range plan.phis {
			to, from := w.place(result), w.virtualPlace(result, w.merged)
			for i := range to.dwords() {
				if to.cells[i].perLane {
					to.dword(i).store(from.dword(i).load(&w.result), newcomers)
				}
			}
		}
	}
	return arrived | w.exec
}

func (w *Wave) step(in *amdgpu.Inst) {
	w.last = in
	w.steps++
	switch run := w.handlers.lookup(in.Op); {
	case w.Intercept != nil && w.steps <= w.StepLimit && w.Intercept(in):
	case run == nil:
		w.fail(ErrUnsupported)
	case len(in.Args) < len(in.Desc().Operands()), slices.ContainsFunc(in.Args, isRagged):
		w.fail(ErrMalformed)
	case w.steps > w.StepLimit:
		w.fail(ErrStepLimit)
	case w.indexMode != 0 && in.Desc().IsVALU():
		w.runInIndexMode(in)
	default:
		run(w, in)
		w.noteExec()
	}
}

// isRagged reports whether a register is neither a half nor a whole number of 32-bit registers.
func isRagged(o amdgpu.Operand) bool {
	isOdd := func(offset, bits int) bool { return bits > 16 && (offset%32 != 0 || bits%32 != 0) }
	first, end := o.Reg().Units()
	return end > amdgpu.NumUnits || isOdd(o.Sub.BitOffset(), o.Sub.Bits()) || isOdd(16*first, o.Reg().Bits())
}
