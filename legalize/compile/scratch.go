package compile

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/compile/internal/lower"
	"github.com/siren/siren/legalize/compile/internal/regalloc"
)

func stackPointer() amdgpu.Reg { return amdgpu.SGPR(32, 1) }

// input returns the register in which a kernel finds what a field enables, or NoReg.
func (c *compiler) input(field launch.Field) amdgpu.Reg {
	found, _ := lo.Find(c.inputs(), func(input amdgpu.LaunchInput) bool { return input.Field == field })
	return found.Reg
}

// frame says how the function reaches scratch memory. A callable one makes no calls, so its frame starts at the stack pointer.
func (c *compiler) frame() build.Frame {
	switch {
	case c.f.Kind != amdgpu.Callable:
		return build.Frame{Descriptor: c.input(launch.PrivateSegmentBuffer)}
	case c.t.Has(feature.ArchitectedFlatScratch):
		return build.Frame{Pointer: stackPointer()}
	}
	return build.Frame{Descriptor: amdgpu.SGPR(0, 4), Pointer: stackPointer()}
}

func (c *compiler) lowerStack() error { return lower.StackSlots(c.f, c.frame()) }

// openScratch has a kernel ask for scratch memory, and start by adding its wave's offset to what reaches that.
func (c *compiler) openScratch() error {
	frame, flatInit := c.frame(), c.input(launch.FlatScratchInit)
	switch {
	case c.f.Kind == amdgpu.Callable:
		return nil
	case c.launch == nil || frame.Descriptor == amdgpu.NoReg && flatInit == amdgpu.NoReg && !c.t.Has(feature.ArchitectedFlatScratch):
		return refuse(c.f.Pos, "%s needs scratch memory, for its stack or for spills, but no descriptor provides any", c.f.Name)
	}
	if err := c.launch.Set(launch.PrivateSegment, 1); err != nil {
		return c.wrap(err)
	}
	b := &build.Builder{Function: c.f, Block: new(amdgpu.Block)}
	offset := c.input(launch.PrivateSegment).Operand()
	if frame.Descriptor != amdgpu.NoReg {
		addOffset(b, frame.Descriptor, frame.Descriptor, offset)
	}
	if flatInit != amdgpu.NoReg {
		openFlatScratch(b, flatInit, offset)
	}
	c.f.Blocks[0].Insts = slices.Concat(b.Block.Insts, c.f.Blocks[0].Insts)
	return c.wrap(b.Err())
}

func addOffset(b *build.Builder, sum, address amdgpu.Reg, offset amdgpu.Operand) {
	b.Emit(op.S_ADD_U32, sum.Slice(0, 1).Operand(), address.Slice(0, 1).Operand(), offset)
	b.Emit(op.S_ADDC_U32, sum.Slice(1, 1).Operand(), address.Slice(1, 1).Operand(), amdgpu.Imm(0))
}

// openFlatScratch follows "Flat Scratch" in LLVM's AMDGPUUsage.
func openFlatScratch(b *build.Builder, init amdgpu.Reg, offset amdgpu.Operand) {
	const lowRegister, all32Bits, unitShift = 20, 31 << 11, 8 // GFX10's hardware registers; GFX7's unit of 256 bytes
	low, high := init.Slice(0, 1).Operand(), init.Slice(1, 1).Operand()
	switch generation := b.Function.Target.Generation(); {
	case generation >= 10:
		addOffset(b, init, init, offset)
		b.Emit(op.S_SETREG_B32, low, amdgpu.Imm(all32Bits|lowRegister))
		b.Emit(op.S_SETREG_B32, high, amdgpu.Imm(all32Bits|(lowRegister+1)))
	case generation == 9:
		addOffset(b, amdgpu.FlatScratch, init, offset)
	default:
		b.Copy(amdgpu.FlatScratch.Slice(0, 1).Operand(), high)
		b.Emit(op.S_ADD_U32, low, low, offset)
		b.Emit(op.S_LSHR_B32, amdgpu.FlatScratch.Slice(1, 1).Operand(), low, amdgpu.Imm(unitShift))
	}
}

// spill puts an allocation's transfers into its function, and expands them together with the other pseudo-instructions.
func (c *compiler) spill(a *regalloc.Allocation) error {
	c.result.SpilledSGPRs, c.result.SpilledVGPRs = a.ScalarSlots, a.VectorSlots
	b := &build.Builder{Function: a.Function, Scratch: a.Spares, Frame: c.frame()}
	b.Frame.Lanes = a.Lanes
	newSlots := func(count int, like amdgpu.Reg) []amdgpu.StackSlot {
		return lo.Times(count, func(int) amdgpu.StackSlot { return b.NewSpillSlot(like.Operand()) })
	}
	s := spiller{Builder: b, pending: a.Transfers, scalar: newSlots(a.ScalarSlots, amdgpu.M0), vector: newSlots(a.VectorSlots, amdgpu.VGPR(0, 1))}
	if c.f.Kind == amdgpu.Callable {
		s.callers = newSlots(len(a.Lanes), amdgpu.VGPR(0, 1))
	}
	for block, old := range a.Function.Blocks {
		old.Insts = s.rewrite(block, old.Insts)
	}
	bytes, _ := build.LayOutFrame(a.Function)
	c.result.ScratchBytes = int(bytes)
	return b.Expand()
}

type spiller struct {
	*build.Builder
	pending        []regalloc.Transfer
	scalar, vector []amdgpu.StackSlot
	callers        []amdgpu.StackSlot // for what a caller has in the inactive lanes of Frame.Lanes
}

func (s *spiller) rewrite(block int, insts []amdgpu.Inst) []amdgpu.Inst {
	s.Block = &amdgpu.Block{Insts: make([]amdgpu.Inst, 0, len(insts))}
	if block == 0 {
		s.inOtherLanes(func(r amdgpu.Operand, slot amdgpu.StackSlot) { s.Spill(slot, r) })
	}
	for index, in := range insts {
		at := flow.Site{Block: int32(block), Index: int32(index)}
		if s.transfer(at, false); in.Desc().IsReturn() {
			s.inOtherLanes(s.Reload)
		}
		if in.Args = slices.DeleteFunc(in.Args, lower.IsGuard); in.Op != op.KILL {
			s.Block.Insts = append(s.Block.Insts, in)
		}
		s.transfer(at, true)
	}
	return s.Block.Insts
}

func (s *spiller) transfer(at flow.Site, isAfter bool) {
	for ; len(s.pending) > 0 && s.pending[0].At == at && s.pending[0].IsAfter == isAfter; s.pending = s.pending[1:] {
		t := s.pending[0]
		if slot := lo.Ternary(t.Reg.Bank() == amdgpu.ScalarBank, s.scalar, s.vector)[t.Slot]; t.IsStore {
			s.Spill(slot, t.Reg.Operand())
		} else {
			s.Reload(t.Reg.Operand(), slot)
		}
	}
}

func (s *spiller) inOtherLanes(move func(amdgpu.Operand, amdgpu.StackSlot)) {
	if len(s.callers) == 0 {
		return
	}
	t := s.Function.Target
	flip := func() { s.Emit(t.ForWave(op.S_NOT_B32, op.S_NOT_B64), t.EXEC().Operand(), t.EXEC().Operand()) }
	flip()
	for i, slot := range s.callers {
		move(s.Frame.Lanes[i].Operand(), slot)
	}
	flip()
}
