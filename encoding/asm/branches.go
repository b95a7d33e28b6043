package asm

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
)

// correctBranches gives a new offset to each branch that does not lead where it should.
func (l *layout) correctBranches(f *amdgpu.Function, blocks []int64, written map[*amdgpu.Inst][]int64) error {
	var tooFar []*amdgpu.Inst
	for in := range instructions(f) {
		o := branchOperand(in)
		destination, isKnown := l.destination(in, o, blocks)
		if !isKnown {
			continue
		}
		switch words, reaches := branchOffset(l.address(in), destination); {
		case !reaches && o.Kind == amdgpu.KindBlock:
			tooFar = append(tooFar, in)
		case !reaches:
			return l.original.errorAt(in.Pos, "after the edits this branch no longer reaches its target in another function")
		case !slices.Equal(written[l.twins[in]], []int64{destination}):
			l.offsets[o] = words
			in.Flags |= amdgpu.Rewritten
			l.isSettled = false
		}
	}
	if len(tooFar) == 0 {
		return nil
	}
	l.isSettled = false
	return l.addStops(f, tooFar, blocks)
}

// destination returns where a branch should lead, unless it leads to a symbol.
func (l *layout) destination(in *amdgpu.Inst, o *amdgpu.Operand, blocks []int64) (int64, bool) {
	switch {
	case o == nil:
	case o.Kind == amdgpu.KindBlock && o.Block() >= 0 && int(o.Block()) < len(blocks):
		return blocks[o.Block()], true
	case o.IsImm() && l.original.isInstruction(in.Pos):
		return l.moved(l.original.sites[in.Pos].section, disasm.BranchDestination(l.original.addressOf(in.Pos), o.Imm())), true
	}
	return 0, false
}

// addStops sends each branch that is too long to a stop: an s_branch on its way. That needs no register, and leaves SCC alone.
func (l *layout) addStops(f *amdgpu.Function, branches []*amdgpu.Inst, blocks []int64) error {
	places := l.stopPlaces(f)
	operands := map[*amdgpu.Inst][]*amdgpu.Operand{} // of the branches, by the instruction that follows their stops
	for _, in := range branches {
		o := branchOperand(in)
		before := l.findStop(places, l.address(in), blocks[o.Block()])
		if before == nil {
			return l.original.errorAt(in.Pos, "after the edits this branch no longer reaches, and there is no place for a stop on its way")
		}
		operands[before] = append(operands[before], o)
		in.Flags |= amdgpu.Rewritten
	}
	for position, b := range slices.Backward(slices.Clone(f.Blocks)) {
		for i := range slices.Backward(b.Insts) {
			if list := operands[&b.Insts[i]]; list != nil {
				l.insertStops(f, position, i, list)
			}
		}
	}
	return nil
}

// stopPlaces returns the instructions before which branches may be put: first those to which nothing falls through,
// where a stop costs other paths nothing, and then the others that are outside any clause.
func (l *layout) stopPlaces(f *amdgpu.Function) (places [2][]*amdgpu.Inst) {
	var previous *amdgpu.Inst
	for in := range instructions(f) {
		switch {
		case previous == nil || !l.source.sites[in.Pos].InRoot():
		case !disasm.Continues(previous):
			places[0] = append(places[0], in)
		case previous.Desc().IsSOPP() && previous.Op != op.S_CLAUSE && previous.Op != op.S_DELAY_ALU,
			previous.Desc().IsVALU() && !previous.Desc().IsVMEM() && f.Target.Generation() < 10:
			places[1] = append(places[1], in)
		}
		previous = in
	}
	return places
}

// findStop returns the best place in the middle half of a way, or nil.
func (l *layout) findStop(places [2][]*amdgpu.Inst, from, to int64) *amdgpu.Inst {
	low, quarter := min(from, to), max(to-from, from-to)/4
	for _, list := range places {
		i := sort.Search(len(list), func(i int) bool { return l.address(list[i]) >= low+quarter })
		if i < len(list) && l.address(list[i]) < low+3*quarter {
			return list[i]
		}
	}
	return nil
}

// insertStops splits a block, and puts a stop for each branch operand between its parts.
func (l *layout) insertStops(f *amdgpu.Function, position, index int, operands []*amdgpu.Operand) {
	newBlock := func() *amdgpu.Block {
		b := f.InsertBlock(position + 1)
		b.Label = l.newLabel()
		return b
	}
	b := f.Blocks[position]
	rest := newBlock()
	rest.Insts, rest.Succs, b.Insts, b.Succs = b.Insts[index:], b.Succs, slices.Clip(b.Insts[:index]), nil
	for _, o := range operands {
		stop := newBlock()
		stop.Insts = append(stop.Insts, f.NewInst(op.S_BRANCH, *o))
		*o = stop.ID.Operand()
		delete(l.offsets, o)
	}
	if index == 0 && position > 0 {
		b = f.Blocks[position-1]
	}
	if last := lastInst(b); last != nil && !disasm.Continues(last) {
		return
	}
	skip := f.InsertBlock(position + 1)
	skip.Insts = append(skip.Insts, f.NewInst(op.S_BRANCH, rest.ID.Operand()))
}

func (r *rewriter) newLabel() string {
	if r.numLabels == 0 {
		for r.labelPrefix = ".Lstop"; strings.Contains(r.source.text, r.labelPrefix); {
			r.labelPrefix += "_"
		}
	}
	r.numLabels++
	return fmt.Sprint(r.labelPrefix, r.numLabels)
}
