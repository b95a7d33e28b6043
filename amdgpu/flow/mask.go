package flow

import (
	"errors"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// MaskIf makes the blocks after head and before join run only in the lanes that are set in the mask cond.
//
// So far head must lead only into those blocks, and they only to join. saved is a lane-mask register, physical or
// virtual, that they leave alone. SCC is lost. Join gains head as a predecessor, for which its PHIs need a value.
// An else is a second MaskIf, on the opposite mask.
func MaskIf(f *amdgpu.Function, head, join *amdgpu.Block, cond, saved amdgpu.Operand) error {
	body, ok := onlySuccessor(head)
	if !ok || !dominates(f, head, join) {
		return errors.New("the head of an if must end without a condition, and lie on every path to the join")
	}
	t := f.Target
	narrow := t.ForWave(op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64)
	if f.IsSSA {
		narrow = t.ForWave(op.S_AND_SAVEEXEC_B32_term, op.S_AND_SAVEEXEC_B64_term)
	}
	head.Insts = slices.Insert(slices.Clip(head.Insts), firstBranch(head), f.Build(narrow, saved, cond))
	SetBranch(f, head, Branch{IfEXECZero, join.ID, body})
	restoreLanes(f, join, saved)
	return nil
}

// MaskLoop makes the blocks after preheader, up to latch, repeat in each lane until that lane is clear in the mask again.
//
// So far the blocks must run once: preheader leads only to the first, and latch only to the exit. saved is as for
// [MaskIf]. The first block gains latch as a predecessor, for which its PHIs need a value.
func MaskLoop(f *amdgpu.Function, preheader, latch *amdgpu.Block, again, saved amdgpu.Operand) error {
	header, entersOnce := onlySuccessor(preheader)
	exit, leavesOnce := onlySuccessor(latch)
	header = resolveNext(f, preheader, header)
	exitID := resolveNext(f, latch, exit)
	position := slices.IndexFunc(f.Blocks, func(b *amdgpu.Block) bool { return b.ID == exitID })
	if !entersOnce || !leavesOnce || position < 0 || !dominates(f, preheader, latch) || !dominates(f, latch, f.Blocks[position]) {
		return errors.New("a loop's preheader and latch must end without a condition, and lie on every path to its exit")
	}
	t, exec := f.Target, f.Target.EXEC().Operand()
	save := f.Build(t.ForWave(op.S_MOV_B32, op.S_MOV_B64), saved, exec)
	preheader.Insts = slices.Insert(slices.Clip(preheader.Insts), firstTerminator(preheader), save)
	narrow := t.ForWave(op.S_AND_B32, op.S_AND_B64)
	if f.IsSSA {
		narrow = t.ForWave(op.S_AND_B32_term, op.S_AND_B64_term)
	}
	latch.Insts = slices.Insert(slices.Clip(latch.Insts), firstBranch(latch), f.Build(narrow, exec, exec, again))
	SetBranch(f, latch, Branch{IfEXECNotZero, header, exit})
	restoreLanes(f, f.Blocks[position], saved)
	return nil
}

func onlySuccessor(b *amdgpu.Block) (amdgpu.BlockID, bool) {
	if b == nil {
		return Next, false
	}
	br, ok := BranchOf(b)
	return br.Taken, ok && br.When == Always
}

func dominates(f *amdgpu.Function, a, b *amdgpu.Block) bool {
	from, to := slices.Index(f.Blocks, a), slices.Index(f.Blocks, b)
	return from >= 0 && to >= 0 && from != to && NewGraph(f).Dominators().Dominates(from, to)
}

func firstTerminator(b *amdgpu.Block) int {
	first := len(b.Insts)
	for first > 0 && b.Insts[first-1].Desc().IsTerminator() {
		first--
	}
	return first
}

func restoreLanes(f *amdgpu.Function, b *amdgpu.Block, saved amdgpu.Operand) {
	first, exec := 0, f.Target.EXEC().Operand()
	for first < len(b.Insts) && b.Insts[first].Op == op.PHI {
		first++
	}
	restore := f.Build(f.Target.ForWave(op.S_OR_B32, op.S_OR_B64), exec, exec, saved)
	b.Insts = slices.Insert(slices.Clip(b.Insts), first, restore)
}

// IsPerLaneBranch reports whether lanes may go different ways at an instruction, which has yet to be put in EXEC-mask form.
func IsPerLaneBranch(in *amdgpu.Inst) bool {
	return in.Op == op.SI_IF || in.Op == op.SI_ELSE || in.Op == op.SI_LOOP
}

// KillTerminator returns the form that ends a block of an opcode that kills lanes, and false for any other opcode.
func KillTerminator(code op.Code) (op.Code, bool) {
	switch code {
	case op.SI_KILL_I1_PSEUDO, op.SI_KILL_I1_TERMINATOR:
		return op.SI_KILL_I1_TERMINATOR, true
	case op.SI_KILL_F32_COND_IMM_PSEUDO, op.SI_KILL_F32_COND_IMM_TERMINATOR:
		return op.SI_KILL_F32_COND_IMM_TERMINATOR, true
	}
	return op.Invalid, false
}

// PrologueLen returns how many instructions at a block's start set EXEC up for the rest: its PHIs, the instructions
// that write EXEC, and the scalar reloads that come before those. Vector code that is added must go after them.
func PrologueLen(f *amdgpu.Function, b *amdgpu.Block) int {
	length := 0
	for i := range b.Insts {
		in := &b.Insts[i]
		switch d := in.Desc(); {
		case d.IsTerminator(), in.Op == op.COPY:
			return length
		case in.Op == op.PHI, changeOfExec(in, f.Target) != keepsLanes:
			length = i + 1
		case !d.IsSGPRSpill() && !d.IsMeta() && in.Op != op.SI_RESTORE_S32_FROM_VGPR:
			return length
		}
	}
	return length
}

// NeedsActiveLanes reports whether an instruction does harm, or reads garbage, when EXEC is empty.
// A branch must then skip it, however short its block is.
func NeedsActiveLanes(f *amdgpu.Function, in *amdgpu.Inst) bool {
	d := in.Desc()
	switch d.Base() {
	case op.S_SENDMSG, op.S_SENDMSGHALT, op.S_SENDMSG_RTN_B32, op.S_SENDMSG_RTN_B64, op.S_TRAP, op.S_SETHALT,
		op.DS_ORDERED_COUNT, op.INLINEASM, op.INLINEASM_BR, op.Invalid,
		op.S_BARRIER, op.S_BARRIER_WAIT, op.S_BARRIER_SIGNAL_IMM, op.S_BARRIER_SIGNAL_M0,
		op.S_BARRIER_SIGNAL_ISFIRST_IMM, op.S_BARRIER_SIGNAL_ISFIRST_M0, op.S_BARRIER_LEAVE,
		op.S_SETREG_B32, op.S_SETREG_IMM32_B32,
		op.V_READFIRSTLANE_B32, op.V_READLANE_B32, op.V_WRITELANE_B32, op.SI_SPILL_S32_TO_VGPR, op.SI_RESTORE_S32_FROM_VGPR:
		return true
	}
	return d.IsSMEM() && d.MayStore() || d.IsReturn() || d.IsCall() || d.IsExport() || d.IsGWS() ||
		slices.Contains(d.ImplicitDefs(f.Target), amdgpu.Mode)
}
