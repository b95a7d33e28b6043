package amdgpu

import (
	"slices"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// The arena grows by doubling between these sizes, so small functions stay small.
const minArena, maxArena = 64, 8192

// NewInst returns an instruction with exactly these operands, copied into the function's storage.
// It marks the descriptor's results as Def.
func (f *Function) NewInst(code op.Code, args ...Operand) Inst {
	stored := f.NewOperands(len(args))
	copy(stored, args)
	for i := range stored[:min(len(stored), Describe(code).NumResults())] {
		stored[i].Flags |= Def
	}
	return Inst{Op: code, Args: stored}
}

// NewOperands returns room for operands in the function's storage. The caller must set every one.
func (f *Function) NewOperands(count int) []Operand {
	if cap(f.arena)-len(f.arena) < count {
		f.outgrown += len(f.arena)
		f.arena = make([]Operand, 0, max(count, min(max(2*cap(f.arena), minArena), maxArena)))
	}
	start := len(f.arena)
	f.arena = f.arena[:start+count]
	return f.arena[start:][:count:count]
}

// Reset empties the function. It keeps room for as many operands as it had, so its old instructions must not be used again.
func (f *Function) Reset() {
	arena := f.arena[:0]
	if f.outgrown > 0 {
		arena = slices.Grow(arena, f.outgrown+cap(arena))
	}
	*f = Function{arena: arena}
}

// Recycle is like [Function.Reset], but also keeps the blocks to make new ones of. So they must not be used again either.
func (f *Function) Recycle() {
	f.spareBlocks = append(f.spareBlocks, f.Blocks...)
	spare, blocks := f.spareBlocks, f.Blocks[:0]
	f.Reset()
	f.spareBlocks, f.Blocks = spare, blocks
}

// Build returns an instruction from the operands that matter, in the descriptor's order.
//
// Given fewer operands than the descriptor lists, it fills in the rest, last first: a control gets its default, and
// a tied source repeats its result. Packed sources without modifiers get the default op_sel_hi.
func (f *Function) Build(code op.Code, operands ...Operand) Inst {
	d := Describe(code)
	specs := d.Operands()
	args := make([]Operand, len(specs), max(len(specs), len(operands)))
	missing := len(specs) - len(operands)
	for _, optional := range []func(*OperandSpec) bool{isDefaultable, isTied} {
		for i := len(specs) - 1; i >= 0 && missing > 0; i-- {
			if optional(&specs[i]) {
				args[i], missing = Imm(specs[i].Default()), missing-1
			}
		}
	}
	for i := range specs {
		switch {
		case args[i].Kind != KindNone && isTied(&specs[i]):
			args[i] = args[specs[i].TiedTo()].Value()
		case args[i].Kind == KindNone && len(operands) > 0:
			args[i], operands = operands[0], operands[1:]
		}
		if d.IsPacked() && !d.IsMFMA() && specs[i].HasModifiers && args[i].Mods == 0 {
			args[i].Mods = SelectHighForHigh
		}
	}
	return f.NewInst(code, append(args, operands...)...)
}

func isTied(s *OperandSpec) bool { return s.TiedTo() >= 0 }

func isDefaultable(s *OperandSpec) bool {
	return s.Role == RoleControl || s.Role == RoleOffset && s.class == 0
}

// Default returns the value that a control has when assembly leaves it out.
func (s *OperandSpec) Default() int64 {
	const allLanes, wholeDword = 0xf, 6
	switch s.Name {
	case arg.RowMask, arg.BankMask:
		return allLanes
	case arg.DstSel, arg.Src0Sel, arg.Src1Sel:
		return wholeDword
	}
	return 0
}
