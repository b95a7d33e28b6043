package asm

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
)

// A layout pairs edited functions with the result of writing and reading them, which says where their code has moved.
type layout struct {
	*rewriter
	result    *File
	twins     map[*amdgpu.Inst]*amdgpu.Inst
	labels    map[diag.Pos]diag.Pos // the twins of the labels
	gaps      []gap                 // the twins of the source's
	moves     []move                // sorted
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
	for _, f := range r.functions {
		for in := range instructions(f) {
			if len(written) == 0 || operation(written[0]) != operation(in) {
				return nil, r.original.errorAt(in.Pos, dependsOnEdits)
			}
			l.twins[in], written = written[0], written[1:]
		}
	}
	if l.pairLabels(); len(written) > 0 || !l.pairGaps() {
		return nil, r.original.errorAt(0, dependsOnEdits)
	}
	l.findMoves()
	return l, nil
}

// pairLabels passes over the labels that have been added.
func (l *layout) pairLabels() {
	l.labels = map[diag.Pos]diag.Pos{}
	for i, s := range l.source.reader.sections[:min(len(l.source.reader.sections), len(l.result.reader.sections))] {
		written := l.result.reader.sections[i].labels
		for _, old := range s.labels {
			if n := slices.IndexFunc(written, func(now label) bool { return now.name == old.name }); n >= 0 {
				l.labels[old.pos], written = written[n].pos, written[n+1:]
			}
		}
	}
}

// pairGaps passes over the alignments that have been added, and reports whether the source's own gaps are left.
func (l *layout) pairGaps() bool {
	added := lo.Keyify(lo.Map(l.realigned, func(pos diag.Pos, _ int) diag.Pos { return l.labels[pos] }))
	for _, g := range slices.Backward(l.result.reader.gaps) {
		if _, isAdded := added[g.next]; isAdded {
			delete(added, g.next)
		} else {
			l.gaps = append(l.gaps, g)
		}
	}
	slices.Reverse(l.gaps)
	return len(l.gaps) == len(l.source.reader.gaps)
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
	for _, s := range l.original.reader.sections {
		// What jumped to an instruction that has been removed now jumps to the next.
		var next int64
		for _, pos := range slices.Backward(s.order) {
			if next = cmp.Or(targets[pos], next); next > 0 && l.original.isInstruction(pos) {
				l.moves = append(l.moves, move{int32(s.number), l.original.addressOf(pos), next - 1})
			}
		}
	}
	// Data has only the labels and the gaps before it to go by. Of several at one address, the last counts.
	for _, s := range l.original.reader.sections {
		for _, old := range slices.Backward(s.labels) {
			if now, isKept := l.labels[old.pos]; isKept {
				l.moves = append(l.moves, move{int32(s.number), l.original.addressOf(old.pos), l.result.addressOf(now)})
			}
		}
	}
	for i, g := range slices.Backward(l.source.reader.gaps) {
		l.moves = append(l.moves, move{g.section, int64(g.end), int64(l.gaps[i].end)})
	}
	slices.SortStableFunc(l.moves, compareMoves)
	l.moves = slices.CompactFunc(l.moves, func(a, b move) bool { return compareMoves(a, b) == 0 })
}

// moved returns the new place of an old address.
func (l *layout) moved(section int32, address int64) int64 {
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
	if err := l.keepRelations(); err != nil || !l.isSettled {
		return false, err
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
					targets[in] = []int64{disasm.BranchDestination(l.result.addressOf(in.Pos), o.Imm())}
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
