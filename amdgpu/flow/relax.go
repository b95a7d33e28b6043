package flow

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

const branchSize = 4

// InBranchRange reports whether a branch reaches a place that is some bytes from the branch's own start.
func InBranchRange(distance int64) bool {
	words := distance/branchSize - 1
	return distance%branchSize == 0 && words >= math.MinInt16 && words <= math.MaxInt16
}

// ErrNoScratch is returned when a sequence needs a scratch register that the caller has not supplied.
var ErrNoScratch = errors.New("no scratch register")

// Relax turns each branch that does not reach its target into a jump through registers, and returns how many it turned.
//
// The jumps overwrite the first two SGPRs of the tuple scratch, and a third if SCC may be live. They hold their
// distances as constants, so call Relax again after any edit that moves code: it corrects them.
// After an error the function still means the same, but some branches are out of range.
func Relax(f *amdgpu.Function, scratch amdgpu.Reg) (int, error) {
	if err := f.Validate(); err != nil {
		return 0, err
	}
	for total := 0; ; {
		addresses := blockAddresses(f)
		relaxed, err := relaxOnce(f, addresses, scratch)
		if total += relaxed; relaxed == 0 {
			aimLongJumps(f, addresses)
			return total, err
		}
	}
}

// blockAddresses returns where each block starts, by ID.
func blockAddresses(f *amdgpu.Function) []int64 {
	addresses := make([]int64, f.NumBlockIDs())
	var address int64
	for _, b := range f.Blocks {
		if align := int64(b.Align); align > 0 {
			address = (address + align - 1) / align * align
		}
		addresses[b.ID] = address
		address += sizeOf(f.Target, b.Insts)
	}
	return addresses
}

func sizeOf(t *amdgpu.Target, insts []amdgpu.Inst) (size int64) {
	for i := range insts {
		size += int64(t.Size(&insts[i]))
	}
	return size
}

type farBranch struct {
	block, index int
	keepsSCC     bool
}

func relaxOnce(f *amdgpu.Function, addresses []int64, scratch amdgpu.Reg) (int, error) {
	far := farBranches(f, addresses)
	if len(far) == 0 {
		return 0, nil
	}
	if err := checkSizesAreExact(f); err != nil {
		return 0, err
	}
	g := NewGraph(f)
	live := NewLiveness(f, g)
	for i := range far {
		in := &f.Blocks[far[i].block].Insts[far[i].index]
		target, _ := in.BranchTarget()
		far[i].keepsSCC = live.IsLive(amdgpu.SCC, g.Position(target), 0)
		switch {
		case conditionOf(in) == Never:
			return 0, fmt.Errorf("%s is out of range, and has no opposite with which to skip a long jump", in.Op)
		case !scratch.IsSGPR() || scratch.Number()%2 != 0 || scratch.Dwords() < 2:
			return 0, fmt.Errorf("%w: a long jump needs an aligned pair of SGPRs", ErrNoScratch)
		case far[i].keepsSCC && scratch.Dwords() < 3:
			return 0, fmt.Errorf("%w: a long jump needs a third SGPR to keep SCC", ErrNoScratch)
		}
	}
	for _, branch := range slices.Backward(far) {
		branch.lengthen(f, scratch)
	}
	return len(far), nil
}

func farBranches(f *amdgpu.Function, addresses []int64) (far []farBranch) {
	for position, b := range f.Blocks {
		address := addresses[b.ID]
		for i := range b.Insts {
			target, ok := b.Insts[i].BranchTarget()
			if ok && target >= 0 && int(target) < len(addresses) && !InBranchRange(addresses[target]-address) {
				far = append(far, farBranch{block: position, index: i})
			}
			address += int64(f.Target.Size(&b.Insts[i]))
		}
	}
	return far
}

func checkSizesAreExact(f *amdgpu.Function) error {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if d := in.Desc(); !f.Target.Encodes(in.Op) && !d.IsMeta() && !d.IsReturn() && !d.IsCall() && in.Op != op.BUNDLE {
				return fmt.Errorf("a branch is out of range, and the size of %s is not known", in.Op)
			}
		}
	}
	return nil
}

// lengthen puts a long jump in a block after the branch, which now skips it on the opposite condition.
func (far farBranch) lengthen(f *amdgpu.Function, scratch amdgpu.Reg) {
	b := f.Blocks[far.block]
	when := conditionOf(&b.Insts[far.index])
	target, _ := b.Insts[far.index].BranchTarget()
	rest := b.Insts[far.index+1:]
	b.Insts = slices.Clip(b.Insts[:far.index])
	jump := f.InsertBlock(far.block + 1)
	jump.Insts, jump.Succs = longJump(f, scratch, far.keepsSCC), []amdgpu.BlockID{target}
	if when != Always {
		if len(rest) > 0 || far.block+2 == len(f.Blocks) {
			f.InsertBlock(far.block + 2).Insts = rest
		}
		b.Insts = append(b.Insts, f.Build(branchCodes[when.Not()], f.Blocks[far.block+2].ID.Operand()))
	}
	b.Succs = nil
}

func longJump(f *amdgpu.Function, scratch amdgpu.Reg, keepsSCC bool) []amdgpu.Inst {
	pair, low, high := scratch.Slice(0, 2).Operand(), scratch.Slice(0, 1).Operand(), scratch.Slice(1, 1).Operand()
	zero := amdgpu.Imm(0)
	insts := []amdgpu.Inst{
		f.Build(op.S_GETPC_B64, pair),
		f.Build(op.S_ADD_U32, low, low, zero.With(amdgpu.ForcedLiteral)),
		f.Build(op.S_ADDC_U32, high, high, zero),
	}
	if saved := scratch.Slice(2, 1).Operand(); keepsSCC {
		insts = slices.Insert(insts, 0, f.Build(op.S_CSELECT_B32, saved, amdgpu.Imm(1), zero))
		insts = append(insts, f.Build(op.S_CMP_LG_U32, saved, zero))
	}
	jump := f.Build(op.S_SETPC_B64, pair)
	jump.Flags |= amdgpu.Local
	return append(insts, jump)
}

// aimLongJumps writes its distance into each jump that Relax has made. That changes no sizes.
func aimLongJumps(f *amdgpu.Function, addresses []int64) {
	for _, b := range f.Blocks {
		find := func(code op.Code) int {
			return slices.IndexFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Op == code && in.Pos == 0 })
		}
		if len(b.Succs) != 1 || len(b.Insts) == 0 || !b.Insts[len(b.Insts)-1].Is(amdgpu.Local) {
			continue
		}
		getPC, addLow, addHigh := find(op.S_GETPC_B64), find(op.S_ADD_U32), find(op.S_ADDC_U32)
		if min(getPC, addLow, addHigh) < 0 {
			continue
		}
		distance := addresses[b.Succs[0]] - addresses[b.ID] - sizeOf(f.Target, b.Insts[:getPC+1])
		b.Insts[addLow].SetArg(arg.Src1, amdgpu.Imm(distance).With(amdgpu.ForcedLiteral))
		b.Insts[addHigh].SetArg(arg.Src1, amdgpu.Imm(distance>>32))
	}
}
