package asm

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// A layout pairs edited functions with the result of writing and reading them, which says where their code has moved.
type layout struct {
	*rewriter
	result    *File
	twins     map[*amdgpu.Inst]*amdgpu.Inst
	moves     []move // sorted
	isSettled bool
}

// A move says where what jumped to an address must jump now.
type move struct {
	section  int32
	from, to int64
}

func compareMoves(a, b move) int {
	return cmp.Or(cmp.Compare(a.section, b.section), cmp.Compare(a.from, b.from))
}

func (r *rewriter) newLayout(result *File) (*layout, error) {
	l := &layout{rewriter: r, result: result, twins: map[*amdgpu.Inst]*amdgpu.Inst{}}
	var written []*amdgpu.Inst
	for _, f := range result.Functions {
		written = slices.AppendSeq(written, instructions(f))
	}
	const mismatch = "the edited source does not read as intended: a macro or a directive depends on what was changed"
	for _, f := range r.functions {
		for in := range instructions(f) {
			if len(written) == 0 || operation(written[0]) != operation(in) {
				return nil, r.original.errorAt(in.Pos, mismatch)
			}
			l.twins[in], written = written[0], written[1:]
		}
	}
	if len(written) > 0 {
		return nil, r.original.errorAt(0, mismatch)
	}
	l.findMoves()
	return l, nil
}

// operation is the same for opcodes that are written alike.
func operation(in *amdgpu.Inst) op.Code {
	if in.Op == op.S_SETPC_B64_return {
		return op.S_SETPC_B64
	}
	return in.Desc().Base()
}

// address returns where an instruction is now.
func (l *layout) address(in *amdgpu.Inst) int64 { return l.result.addressOf(l.twins[in].Pos) }

func (f *File) addressOf(pos diag.Pos) int64 { return int64(f.sites[pos].address) }

func (f *File) isInstruction(pos diag.Pos) bool {
	return int(pos) < len(f.sites) && f.sites[pos].isInstruction()
}

func (l *layout) findMoves() {
	targets := make([]int64, len(l.original.sites))
	for _, f := range l.functions {
		for _, b := range f.Blocks {
			start := int64(-1) // of what has been added at the start of the block
			for i := range b.Insts {
				in := &b.Insts[i]
				if i == 0 && takesRoom(in) {
					start = l.address(in)
				}
				if l.original.isInstruction(in.Pos) {
					targets[in.Pos], start = 1+lo.Ternary(start >= 0, start, l.address(in)), -1
				}
			}
		}
	}
	// What jumped to an instruction that has been removed now jumps to the next.
	next := map[int32]int64{}
	for pos, s := range slices.Backward(l.original.sites) {
		if next[s.section] = cmp.Or(targets[pos], next[s.section]); s.isInstruction() && next[s.section] > 0 {
			l.moves = append(l.moves, move{s.section, int64(s.address), next[s.section] - 1})
		}
	}
	slices.SortFunc(l.moves, compareMoves)
}

// moved returns the new place of an old address, in the section of an instruction that was read.
func (l *layout) moved(near *amdgpu.Inst, address int64) int64 {
	section := l.original.sites[near.Pos].section
	i, found := slices.BinarySearchFunc(l.moves, move{section: section, from: address}, compareMoves)
	if !found {
		i--
	}
	if i < 0 || l.moves[i].section != section {
		return address
	}
	return l.moves[i].to + address - l.moves[i].from
}

// blockAddresses returns where each block of a function starts, by ID.
func blockAddresses(f *amdgpu.Function, extent func(*amdgpu.Inst) site) []int64 {
	addresses := make([]int64, f.NumBlockIDs())
	var waiting []amdgpu.BlockID
	place := func(address int64) {
		for _, id := range waiting {
			addresses[id] = address
		}
		waiting = waiting[:0]
	}
	var last site
	for _, b := range f.Blocks {
		waiting = append(waiting, b.ID)
		for i := range b.Insts {
			if takesRoom(&b.Insts[i]) {
				last = extent(&b.Insts[i])
				place(int64(last.address))
			}
		}
	}
	place(int64(last.address) + int64(last.size))
	return addresses
}

// settle corrects the distances that the new layout has made wrong. Once there is none, it checks the jumps.
func (l *layout) settle(distances []span) (bool, error) {
	l.isSettled = true
	written := l.writtenTargets()
	if err := l.correctDistances(distances); err != nil {
		return false, err
	}
	jumps := map[*amdgpu.Inst][]int64{}
	for _, f := range l.functions {
		blocks := blockAddresses(f, func(in *amdgpu.Inst) site { return l.result.sites[l.twins[in].Pos] })
		for _, b := range f.Blocks {
			if last := lastInst(b); last != nil && last.Pos != 0 && (last.Op == op.S_SETPC_B64 || last.Op == op.S_SWAPPC_B64) {
				jumps[last] = addressesOf(b.Succs, blocks)
			}
		}
		if err := l.correctBranches(f, blocks, written); err != nil {
			return false, err
		}
	}
	if !l.isSettled {
		return false, nil
	}
	return true, l.checkJumps(jumps, written)
}

func lastInst(b *amdgpu.Block) *amdgpu.Inst {
	if len(b.Insts) == 0 || !takesRoom(&b.Insts[len(b.Insts)-1]) {
		return nil
	}
	return &b.Insts[len(b.Insts)-1]
}

func addressesOf(ids []amdgpu.BlockID, blocks []int64) []int64 {
	addresses := lo.Map(ids, func(id amdgpu.BlockID, _ int) int64 { return blocks[id] })
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// writtenTargets returns where each branch and jump of the result leads, as far as that is known.
func (l *layout) writtenTargets() map[*amdgpu.Inst][]int64 {
	targets := map[*amdgpu.Inst][]int64{}
	for _, f := range l.result.Functions {
		blocks := blockAddresses(f, func(in *amdgpu.Inst) site { return l.result.sites[in.Pos] })
		for _, b := range f.Blocks {
			for i := range b.Insts {
				in := &b.Insts[i]
				switch o := branchOperand(in); {
				case o != nil && o.Kind == amdgpu.KindBlock:
					targets[in] = []int64{blocks[o.Block()]}
				case o != nil && o.IsImm():
					targets[in] = []int64{branchDestination(l.result.addressOf(in.Pos), o.Imm())}
				case o == nil && i == len(b.Insts)-1:
					targets[in] = addressesOf(b.Succs, blocks)
				}
			}
		}
	}
	return targets
}

func branchOperand(in *amdgpu.Inst) *amdgpu.Operand {
	if i := in.Desc().TargetIndex(); i >= 0 && i < len(in.Args) {
		return &in.Args[i]
	}
	return nil
}

func branchDestination(address, offset int64) int64 {
	return address + (int64(int16(offset))+1)*wordSize
}

func branchOffset(address, destination int64) (words int64, reaches bool) {
	words = (destination-address)/wordSize - 1
	return words, words >= math.MinInt16 && words <= math.MaxInt16
}

func (l *layout) checkJumps(wanted, written map[*amdgpu.Inst][]int64) error {
	const kinds = amdgpu.Local | amdgpu.TailCall | amdgpu.Unresolved
	var astray []diag.Pos
	for in, targets := range wanted {
		if twin := l.twins[in]; twin.Flags&kinds != in.Flags&kinds || !slices.Equal(targets, written[twin]) {
			astray = append(astray, in.Pos)
		}
	}
	if len(astray) > 0 {
		return l.original.errorAt(slices.Min(astray), "the edits would move the target of this jump, and its distance cannot be rewritten")
	}
	return nil
}
