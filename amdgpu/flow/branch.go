package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A Condition says when the whole wave takes a branch.
type Condition uint8

// The conditions. Opposites stand together.
const (
	Never Condition = iota
	Always
	IfSCCZero
	IfSCCNotZero
	IfVCCZero
	IfVCCNotZero
	IfEXECZero
	IfEXECNotZero
)

var branchCodes = [...]op.Code{
	Always:    op.S_BRANCH,
	IfSCCZero: op.S_CBRANCH_SCC0, IfSCCNotZero: op.S_CBRANCH_SCC1,
	IfVCCZero: op.S_CBRANCH_VCCZ, IfVCCNotZero: op.S_CBRANCH_VCCNZ,
	IfEXECZero: op.S_CBRANCH_EXECZ, IfEXECNotZero: op.S_CBRANCH_EXECNZ,
}

// Not returns the opposite condition.
func (c Condition) Not() Condition { return c ^ 1 }

// conditionOf returns when an instruction branches to a block, and Never if it is no plain branch.
func conditionOf(in *amdgpu.Inst) Condition {
	if _, ok := in.BranchTarget(); !ok {
		return Never
	}
	return Condition(max(slices.Index(branchCodes[:], in.Op), 0))
}

// Next stands, in a [Branch], for the block that follows in the layout.
const Next amdgpu.BlockID = -1

// A Branch is how a block ends: control goes to Taken when the condition holds, and else to Otherwise.
// An Otherwise of 0 is the block with that ID, not [Next].
type Branch struct {
	When             Condition
	Taken, Otherwise amdgpu.BlockID
}

// Jump returns the branch that always goes to a block.
func Jump(to amdgpu.BlockID) Branch { return Branch{When: Always, Taken: to, Otherwise: Next} }

// JumpIf returns the branch that goes to a block on a condition, and else falls through.
func JumpIf(when Condition, to amdgpu.BlockID) Branch {
	return Branch{When: when, Taken: to, Otherwise: Next}
}

// Reversed returns the branch that does the same with the opposite condition.
func (br Branch) Reversed() Branch { return Branch{br.When.Not(), br.Otherwise, br.Taken} }

// BranchOf returns how a block ends. One that falls through has Jump(Next). It reports false for a block that ends in
// some other way: with a return, an indirect jump, a per-lane branch, or more than one condition.
func BranchOf(b *amdgpu.Block) (Branch, bool) {
	first := firstBranch(b)
	if slices.ContainsFunc(b.Insts[:first], func(in amdgpu.Inst) bool { return leavesBlock(&in) }) {
		return Branch{}, false
	}
	branches := b.Insts[first:]
	if len(branches) == 0 {
		return Jump(Next), b.Succs == nil || len(b.Succs) == 1
	}
	br := Branch{When: conditionOf(&branches[0]), Otherwise: Next}
	br.Taken, _ = branches[0].BranchTarget()
	if br.When == Always || len(branches) == 1 {
		return br, true
	}
	br.Otherwise, _ = branches[1].BranchTarget()
	return br, conditionOf(&branches[1]) == Always
}

// firstBranch returns the position at which the plain branches at a block's end start.
func firstBranch(b *amdgpu.Block) int {
	first := len(b.Insts)
	for first > 0 && conditionOf(&b.Insts[first-1]) != Never {
		first--
	}
	return first
}

func leavesBlock(in *amdgpu.Inst) bool {
	_, hasTarget := in.BranchTarget()
	d := in.Desc()
	return hasTarget || d.IsBranch() || d.IsReturn() || d.NeverFallsThrough() || in.Is(amdgpu.Local)
}

// SetBranch replaces the branches at a block's end, and its Succs if it has any. Jump(Next) removes them.
// It reports false, and changes nothing, where [BranchOf] does. PHIs are the caller's concern.
func SetBranch(f *amdgpu.Function, b *amdgpu.Block, br Branch) bool {
	if _, ok := BranchOf(b); !ok || int(br.When) >= len(branchCodes) {
		return false
	}
	if br.When == Never || br.When != Always && br.Taken == Next {
		br = br.Reversed()
	}
	if br.When == Always || br.Taken == br.Otherwise {
		br = Jump(br.Taken)
	}
	b.Insts = slices.Clip(b.Insts[:firstBranch(b)])
	if br.Taken != Next {
		b.Insts = append(b.Insts, f.Build(branchCodes[br.When], br.Taken.Operand()))
	}
	if br.Otherwise != Next {
		b.Insts = append(b.Insts, f.Build(op.S_BRANCH, br.Otherwise.Operand()))
	}
	if b.Succs != nil {
		b.Succs = successorsOf(f, b, br)
	}
	return true
}

// successorsOf lists where a branch leads. If that is where the block led before, the order stays too.
func successorsOf(f *amdgpu.Function, b *amdgpu.Block, br Branch) []amdgpu.BlockID {
	succs := []amdgpu.BlockID{resolveNext(f, b, br.Taken)}
	if br.When != Always {
		succs = append(succs, resolveNext(f, b, br.Otherwise))
	}
	succs = slices.DeleteFunc(slices.Compact(succs), func(id amdgpu.BlockID) bool { return id == Next })
	if slices.Equal(slices.Sorted(slices.Values(succs)), slices.Sorted(slices.Values(b.Succs))) {
		return b.Succs
	}
	return succs
}

// resolveNext replaces Next by the block that follows b, if one does.
func resolveNext(f *amdgpu.Function, b *amdgpu.Block, id amdgpu.BlockID) amdgpu.BlockID {
	if id == Next {
		if next := slices.Index(f.Blocks, b) + 1; next > 0 && next < len(f.Blocks) {
			return f.Blocks[next].ID
		}
	}
	return id
}
