package lower

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// Layout puts each block before its successors, but for loops, and drops those that nothing reaches. Afterwards no edge
// leads to the first block, and every edge is a branch, until [Branches] takes out the needless ones.
func Layout(f *amdgpu.Function) error {
	g := flow.NewGraph(f)
	reached := g.Order[:g.NumReachable]
	isReached, blocks := make([]bool, len(f.Blocks)), make([]*amdgpu.Block, 0, len(reached))
	for _, block := range reached {
		b := f.Blocks[block]
		if err := closeBlock(f, b, g.Succs[block]); err != nil {
			return err
		}
		b.Succs, b.LiveIns, b.Label = nil, nil, ""
		isReached[block], blocks = true, append(blocks, b)
	}
	for _, b := range blocks {
		for i := 0; i < len(b.Insts) && b.Insts[i].Op == op.PHI; i++ {
			keepInputs(&b.Insts[i], func(from amdgpu.BlockID) bool { return g.Position(from) >= 0 && isReached[g.Position(from)] })
		}
	}
	if f.Blocks = blocks; len(g.Preds[0]) > 0 {
		f.InsertBlock(0).Insts = []amdgpu.Inst{f.Build(op.S_BRANCH, blocks[0].ID.Operand())}
	}
	return nil
}

// closeBlock makes a block end with an instruction that never falls through.
func closeBlock(f *amdgpu.Function, b *amdgpu.Block, exits []flow.Edge) error {
	terminators := firstOfLast(b, (*amdgpu.Desc).IsTerminator)
	for i := range b.Insts {
		if d := b.Insts[i].Desc(); i < terminators && (d.IsBranch() || d.IsReturn()) {
			return refuse(&b.Insts[i], "%s must stand at the end of its block", b.Insts[i].Op)
		} else if d.NeverFallsThrough() || d.IsReturn() {
			b.Insts = b.Insts[:i+1]
			return nil
		}
	}
	end := f.Build(op.S_ENDPGM, imm(0))
	if i := slices.IndexFunc(exits, func(e flow.Edge) bool { return !e.Taken }); i >= 0 {
		end = f.Build(op.S_BRANCH, f.Blocks[exits[i].To].ID.Operand())
	} else if b.Succs == nil && f.Kind != amdgpu.Kernel { // else it is marked as a place that control never comes to
		return refuse(&amdgpu.Inst{Pos: b.Pos}, "%s does not end with a return", f.Name)
	}
	b.Insts = append(slices.Clip(b.Insts), end)
	return nil
}

func keepInputs(phi *amdgpu.Inst, isKept func(from amdgpu.BlockID) bool) {
	args := phi.Args[:1]
	for pair := range slices.Chunk(phi.Args[1:], 2) {
		if isKept(pair[1].Block()) {
			args = append(args, pair...)
		}
	}
	phi.Args = args
}

// Branches leads branches past the blocks that only jump on, and lets blocks fall through where they can.
// Registers must be allocated.
func Branches(f *amdgpu.Function) {
	onward := make([]amdgpu.BlockID, f.NumBlockIDs())
	for _, b := range f.Blocks {
		onward[b.ID] = b.ID
	}
	for _, b := range slices.Backward(f.Blocks) {
		if br, ok := flow.BranchOf(b); ok && br.When == flow.Always && len(b.Insts) == 1 && br.Taken != flow.Next {
			onward[b.ID] = onward[br.Taken]
		}
	}
	for _, b := range f.Blocks {
		for _, in := range b.Insts[firstOfLast(b, (*amdgpu.Desc).IsBranch):] {
			if target, ok := in.BranchTarget(); ok {
				in.Args[0] = onward[target].Operand()
			}
		}
	}
	g := flow.NewGraph(f)
	blocks := make([]*amdgpu.Block, g.NumReachable)
	for i, block := range slices.Sorted(slices.Values(g.Order[:g.NumReachable])) {
		blocks[i] = f.Blocks[block]
	}
	f.Blocks = blocks
	for i, b := range blocks[:len(blocks)-1] {
		fallInto(f, b, blocks[i+1].ID)
	}
}

func fallInto(f *amdgpu.Function, b *amdgpu.Block, next amdgpu.BlockID) {
	br, ok := flow.BranchOf(b)
	if !ok {
		return
	}
	if br.Taken == next {
		br.Taken = flow.Next
	}
	if br.Otherwise == next {
		br.Otherwise = flow.Next
	}
	flow.SetBranch(f, b, br)
}
