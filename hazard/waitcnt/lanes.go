package waitcnt

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// lanes says how the lanes of a load in flight lie to those that are active now.
type lanes uint8

const (
	activeLanes lanes = iota // all of them are active
	otherLanes               // none is, as in the next trip of a waterfall loop, or in the else after an if
	unknownLanes
)

// movesLanes reports whether an instruction writes EXEC.
func (m *model) movesLanes(in *amdgpu.Inst, d *amdgpu.Desc) bool {
	return (d.IsSALU() || d.IsCompare()) && (slices.ContainsFunc(d.ImplicitDefs(m.target), amdgpu.EXEC.Overlaps) ||
		d.NumResults() > 0 && len(in.Args) > 0 && in.Args[0].Reg().Overlaps(amdgpu.EXEC))
}

// followLanes carries the claims over a write of EXEC.
func (w *walker) followLanes() {
	next := [...]lanes{unknownLanes, unknownLanes, unknownLanes}
	switch {
	case w.leavesActiveLanes():
		next[activeLanes] = otherLanes
	case w.onlyDropsLanes():
		next[otherLanes] = otherLanes
	}
	for i := range w.pending {
		w.pending[i].lanes = next[w.pending[i].lanes]
	}
}

// leavesActiveLanes reports whether no lane is active both before and after the current instruction.
func (w *walker) leavesActiveLanes() bool {
	exec, first, second := w.target.EXEC(), w.inst.Arg(arg.Src0).Reg(), w.inst.Arg(arg.Src1).Reg()
	if w.inst.Arg(arg.SDst).Reg().Bits() != exec.Bits() {
		return false
	}
	switch w.desc.Base() {
	case op.S_ANDN2_WREXEC_B32, op.S_ANDN2_WREXEC_B64, op.S_ANDN2_SAVEEXEC_B32, op.S_ANDN2_SAVEEXEC_B64:
		return true
	case op.S_NOT_B32, op.S_NOT_B64:
		return first == exec
	case op.S_ANDN2_B32, op.S_ANDN2_B64:
		return second == exec
	case op.S_XOR_B32, op.S_XOR_B64:
		return first == exec && w.holdsActiveLanes(second) || second == exec && w.holdsActiveLanes(first)
	}
	return false
}

// holdsActiveLanes reports whether a register is what EXEC was before it last dropped lanes.
func (w *walker) holdsActiveLanes(mask amdgpu.Reg) bool {
	var buffer [4]amdgpu.Reg
	for _, in := range slices.Backward(w.Function.Blocks[w.site.Block].Insts[:w.site.Index]) {
		if defs := in.AppendDefs(buffer[:0], w.target); slices.ContainsFunc(defs, mask.Overlaps) || slices.ContainsFunc(defs, amdgpu.EXEC.Overlaps) {
			return (in.Op == op.S_AND_SAVEEXEC_B32 || in.Op == op.S_AND_SAVEEXEC_B64) && in.Arg(arg.SDst).Reg() == mask
		}
	}
	return false
}

// onlyDropsLanes reports whether the current instruction's write of EXEC makes no lane active.
func (w *walker) onlyDropsLanes() bool {
	exec := w.target.EXEC()
	switch w.desc.Base() {
	case op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64:
		return true
	case op.S_AND_B32, op.S_AND_B64:
		return w.inst.Arg(arg.Src0).Reg() == exec || w.inst.Arg(arg.Src1).Reg() == exec
	case op.S_ANDN2_B32, op.S_ANDN2_B64:
		return w.inst.Arg(arg.Src0).Reg() == exec
	}
	return w.desc.IsCompare()
}

// staysInItsLanes reports whether the current instruction touches only the active lanes of its vector registers.
func (w *walker) staysInItsLanes() bool {
	d := w.desc
	return d.Base() == op.V_READFIRSTLANE_B32 || d.IsCompare() && !d.IsDPP() ||
		!d.IsConvergent() && !d.IsDPP() && !d.IsMFMA() && !d.NeedsWQM() && slices.ContainsFunc(d.ImplicitUses(w.target), amdgpu.EXEC.Overlaps)
}
