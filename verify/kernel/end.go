package kernel

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// fallsOff reports whether control goes on behind a block although the graph has no edge for that.
func (c *checker) fallsOff(block int) bool {
	insts := c.Function.Blocks[block].Insts
	if slices.ContainsFunc(c.Succs[block], func(e flow.Edge) bool { return !e.Taken }) {
		return false
	}
	for i := len(insts) - 1; i >= 0 && (i == len(insts)-1 || insts[i].Desc().IsTerminator()); i-- {
		if d := insts[i].Desc(); d.NeverFallsThrough() || d.IsReturn() || insts[i].Is(amdgpu.Local) {
			return false
		}
	}
	return true
}

// checkEnd reports the last instruction of a kernel if a wave can get past it.
func (c *checker) checkEnd() {
	block := len(c.Function.Blocks) - 1
	// A reader states the successors where it knows that a compiler ended the kernel.
	if !c.isReached[block] || c.Function.Blocks[block].Succs != nil || !c.fallsOff(block) {
		return
	}
	last := c.lastToRun(block)
	// A compiler puts nothing after a trap, or after a call that does not return.
	if last == nil || last.Op == op.S_TRAP || hiddenBanks(last) == allBanks || last.Is(amdgpu.Unresolved) {
		return
	}
	// It also branches to the end where the source says that control never comes.
	_, isBranch := last.BranchTarget()
	mayNeverRun := isBranch && c.hasEnd() && !slices.ContainsFunc(c.Function.Blocks[block].Insts, isWork)
	c.findf(!mayNeverRun, &endRule, last, amdgpu.NoReg, "after this, a wave runs off the end of the kernel").cure("end the kernel with `s_endpgm`")
}

// lastToRun returns an instruction that is the last to do any work on some path to the end of a block, or nil.
func (c *checker) lastToRun(block int) (last *amdgpu.Inst) {
	end := len(c.Function.Blocks[block].Insts)
	for range nearby {
		for i := end - 1; i >= 0; i-- {
			if last = &c.Function.Blocks[block].Insts[i]; isWork(*last) {
				return last
			}
		}
		i := slices.IndexFunc(c.Preds[block], func(e flow.Edge) bool { return c.isReached[e.From] })
		if i < 0 {
			break
		}
		block, end = c.Preds[block][i].From, c.Preds[block][i].Exit
	}
	return last
}

// isWork tells instructions from what pads the end of a kernel.
func isWork(in amdgpu.Inst) bool {
	return in.Op != op.S_NOP && in.Op != op.S_CODE_END && !in.Desc().IsMeta()
}

func (c *checker) hasEnd() bool {
	return slices.ContainsFunc(c.Function.Blocks, func(b *amdgpu.Block) bool {
		return len(b.Insts) > 0 && b.Insts[len(b.Insts)-1].Desc().IsReturn()
	})
}
