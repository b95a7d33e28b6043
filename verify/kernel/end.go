package kernel

import (
	"slices"

	"github.com/samber/lo"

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
	end := flow.Site{Block: int32(block), Index: int32(len(c.Function.Blocks[block].Insts))}
	if len(c.sites[padding]) > 0 {
		end = c.sites[padding][0]
	} else if !c.isReached[block] || !c.fallsOff(block) {
		return
	}
	at, last := c.lastToRun(end)
	// A compiler puts nothing after a trap, or after a call that does not return.
	if last == nil || last.Op == op.S_TRAP || hiddenBanks(last) == allBanks {
		return
	}
	// It also branches to the end where the source says that control never comes.
	target, isBranch := last.BranchTarget()
	jumpsThere := isBranch && c.Position(target) > int(at.Block)
	if jumpsThere && last.Is(amdgpu.Unresolved) { // into data, which may hold the end
		return
	}
	// A reader states the successors where a compiler ended the kernel. Work at its very end may have been edited, or
	// may be followed by "unreachable".
	isCompiled := c.Function.Blocks[block].Succs != nil && len(c.sites[padding]) == 0
	if isCompiled && (isBranch && c.hasEnd() || !isWork(last)) {
		return
	}
	// Padding hides who wrote a kernel.
	mayBeCompiled := isCompiled || len(c.sites[padding]) > 0 && jumpsThere && c.hasEnd()
	c.findf(!mayBeCompiled, &endRule, last, amdgpu.NoReg, "after this, a wave runs off the end of the kernel").cure("end the kernel with `s_endpgm`")
}

// lastToRun returns an instruction that is the last to do any work on some path to a site. Failing that it returns
// padding, or nil.
func (c *checker) lastToRun(at flow.Site) (_ flow.Site, last *amdgpu.Inst) {
	for range nearby {
		for at.Index > 0 {
			if at.Index--; isWork(c.Inst(at)) {
				return at, c.Inst(at)
			}
			last = c.Inst(at)
		}
		e, hasEdge := lo.Find(c.Preds[at.Block], func(e flow.Edge) bool { return c.isReached[e.From] })
		if !hasEdge {
			break
		}
		at = flow.Site{Block: int32(e.From), Index: int32(e.Exit)}
	}
	return at, last
}

// isWork tells instructions from what pads the end of a kernel.
func isWork(in *amdgpu.Inst) bool {
	return in.Op != op.S_NOP && in.Op != op.S_CODE_END && !in.Desc().IsMeta()
}

func (c *checker) hasEnd() bool {
	return slices.ContainsFunc(c.Function.Blocks, func(b *amdgpu.Block) bool {
		return len(b.Insts) > 0 && b.Insts[len(b.Insts)-1].Op == op.S_ENDPGM
	})
}
