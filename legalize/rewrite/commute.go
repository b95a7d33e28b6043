// Package rewrite changes single instructions into equivalent ones: it commutes sources, folds constants and
// chooses encodings.
//
// Each rewrite either succeeds, giving a legal instruction that computes the same values, or reports false and leaves
// the instruction untouched.
package rewrite

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// CommutedOpcode returns the opcode that computes the same with src0 and src1 exchanged: the opcode itself, or its
// reversed form, as v_subrev is to v_sub. It reports false if the target has none.
func CommutedOpcode(t *amdgpu.Target, code op.Code) (op.Code, bool) {
	d := amdgpu.Describe(code)
	if !d.IsCommutable() || !d.Has(arg.Src0) || !d.Has(arg.Src1) || sourcesDiffer(d) {
		return op.Invalid, false
	}
	if reversed, ok := d.Related(amdgpu.Reversed); ok {
		code = reversed
	}
	if !t.Supports(code) {
		return op.Invalid, false
	}
	return code, true
}

// sourcesDiffer picks out the opcodes that LLVM marks as commutable although their sources have different jobs.
func sourcesDiffer(d *amdgpu.Desc) bool {
	return d.IsDPP() || d.Has(arg.Attr) || d.Base() == op.V_PK_MOV_B32
}

// Commute exchanges src0 and src1 together with their modifiers, taking the reversed opcode where there is one.
// It fails if a source would not be legal in its new place, or if SCC would change and is not marked dead.
func Commute(f *amdgpu.Function, in *amdgpu.Inst) bool {
	code, ok := CommutedOpcode(f.Target, in.Op)
	d := amdgpu.Describe(code)
	if !ok || len(in.Args) < len(d.Operands()) || tellsWinner(in) {
		return false
	}
	commuted := amdgpu.Inst{Op: code, Args: slices.Clone(in.Args)}
	first, second := d.Index(arg.Src0), d.Index(arg.Src1)
	swapSources(d, &commuted.Args[first], &commuted.Args[second])
	if d.IsSDWA() {
		commuted.SetArg(arg.Src0Sel, in.Arg(arg.Src1Sel))
		commuted.SetArg(arg.Src1Sel, in.Arg(arg.Src0Sel))
	}
	for _, i := range [...]int{first, second} {
		o := commuted.Args[i]
		if o.Mods != 0 && !d.Operands()[i].HasModifiers || f.OperandFault(&commuted, i, o) != amdgpu.Legal {
			return false
		}
	}
	in.Op, in.Args = code, commuted.Args
	in.Flags |= amdgpu.Rewritten
	return true
}

// tellsWinner reports whether an instruction leaves in SCC, for a possible reader, which of its sources it chose.
func tellsWinner(in *amdgpu.Inst) bool {
	isDeadSCC := func(o amdgpu.Operand) bool { return o.Reg() == amdgpu.SCC && o.Is(amdgpu.Dead) }
	return slices.Contains([]op.Code{op.S_MIN_I32, op.S_MIN_U32, op.S_MAX_I32, op.S_MAX_U32}, in.Op) &&
		!slices.ContainsFunc(in.Args, isDeadSCC)
}

func swapSources(d *amdgpu.Desc, src0, src1 *amdgpu.Operand) {
	var ofResult amdgpu.Modifiers // kept on src0, though it says where the result goes
	if !d.IsVOP3P() {
		ofResult = src0.Mods & amdgpu.ResultHigh
	}
	src0.Mods &^= ofResult
	*src0, *src1 = *src1, *src0
	src0.Mods |= ofResult
}
