package regalloc

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// An operandKey tells apart the temporaries of an instruction. Operands that name the same dwords share one.
type operandKey struct {
	at           point
	reg          amdgpu.Reg
	first, count int
}

func (a *allocator) keyOf(site flow.Site, o amdgpu.Operand) operandKey {
	first, count := dwordsOf(a.f, o)
	return operandKey{a.pointOf(site), o.Reg(), first, count}
}

func (a *allocator) isSpilled(o amdgpu.Operand) bool {
	return o.Reg().IsVirtual() && a.homeOf(o).slots != nil
}

// needsNoCode reports whether an instruction only tells of lives, or copies a register to its own place.
func (a *allocator) needsNoCode(in *amdgpu.Inst) bool {
	if !isWholeCopy(a.f, in) {
		return in.Op == op.IMPLICIT_DEF
	}
	to, from := in.Args[0], in.Args[1]
	return to.Reg().IsVirtual() && from.Reg().IsVirtual() && a.homeOf(to) == a.homeOf(from)
}

// isTransfer reports whether an instruction is a copy between a slot and a register that the slot can reach.
func (a *allocator) isTransfer(in *amdgpu.Inst) bool {
	if !isWholeCopy(a.f, in) {
		return false
	}
	to, from := in.Args[0], in.Args[1]
	isPlain := func(o amdgpu.Operand) bool { return o.Reg().IsVirtual() || cellOf(o.Reg()) != noCell }
	isScalar := func(o amdgpu.Operand) bool { return a.f.Banks(o) == amdgpu.ScalarBank }
	return a.isSpilled(to) != a.isSpilled(from) && isScalar(to) == isScalar(from) && isPlain(to) && isPlain(from)
}

// makeTemporaries returns a bundle for each scalar, or each vector, operand that is spilled.
func (a *allocator) makeTemporaries(isScalar bool) (temporaries []*bundle) {
	for site, in := range a.insts() {
		for i, o := range in.Args {
			if !a.isSpilled(o) || a.homeOf(o).isScalar != isScalar || a.needsNoCode(in) || a.isTransfer(in) {
				continue
			}
			key := a.keyOf(site, o)
			b := a.temporary[key]
			if b == nil {
				b = a.newTemporary(key, o)
			}
			if !slices.Contains(temporaries[max(len(temporaries)-len(in.Args), 0):], b) {
				temporaries = append(temporaries, b)
			}
			life := &b.lives[0][0]
			if reads(a.f, o) || !o.Is(amdgpu.Def) || isEarlyClobber(in, i) {
				life.start = key.at
			}
			if o.Is(amdgpu.Def) {
				life.end = key.at + 2
			}
		}
	}
	return temporaries
}

func (a *allocator) newTemporary(key operandKey, o amdgpu.Operand) *bundle {
	class := a.f.Class(key.reg)
	if bits := key.count * dwordBits; bits != class.Bits() {
		class = a.f.Target.ClassFor(class.Banks(), bits)
	}
	life := []segment{{start: key.at + 1, end: key.at + 1}}
	a.temporary[key] = &bundle{
		lives: slices.Repeat([][]segment{life}, key.count), starts: a.startsFor(class),
		isScalar: a.homeOf(o).isScalar, isPinned: true, start: key.at,
	}
	return a.temporary[key]
}

func (a *allocator) rewrite(result *Allocation) {
	result.Function = a.f.Clone()
	for site, in := range a.insts() {
		out := &result.Function.Blocks[site.Block].Insts[site.Index]
		transfer := func(spilled amdgpu.Operand, r amdgpu.Reg, isAfter, isStore bool) {
			h := a.homeOf(spilled)
			for i := range r.Dwords() {
				next := Transfer{site, isAfter, isStore, r.Resize(r.Dwords()).Slice(i, 1), h.slots[h.offset+i]}
				if isNew(result.Transfers, next) {
					result.Transfers = append(result.Transfers, next)
				}
			}
		}
		switch {
		case a.needsNoCode(in):
			*out = amdgpu.Inst{Op: op.KILL}
		case a.isTransfer(in) && a.isSpilled(in.Args[0]):
			transfer(in.Args[0], a.physical(site, in.Args[1]), true, true)
			*out = amdgpu.Inst{Op: op.KILL}
		case a.isTransfer(in):
			transfer(in.Args[1], a.physical(site, in.Args[0]), true, false)
			*out = amdgpu.Inst{Op: op.KILL}
		default:
			a.replaceOperands(site, in, out, transfer)
		}
	}
	result.Function.SetStage(amdgpu.StageAllocated)
}

// isNew reports whether a transfer is not yet among those of its instruction.
func isNew(transfers []Transfer, next Transfer) bool {
	for i := len(transfers) - 1; i >= 0 && transfers[i].At == next.At; i-- {
		if transfers[i] == next {
			return false
		}
	}
	return true
}

func (a *allocator) replaceOperands(site flow.Site, in, out *amdgpu.Inst, transfer func(amdgpu.Operand, amdgpu.Reg, bool, bool)) {
	const notes = amdgpu.Killed | amdgpu.Renamable
	for i, o := range in.Args {
		if o.Reg().IsVirtual() {
			out.Args[i].Set(a.physical(site, o).Operand().With(o.Flags &^ notes))
		}
		if a.isSpilled(o) && reads(a.f, o) {
			transfer(o, out.Args[i].Reg(), false, false)
		}
	}
	for i, o := range in.Args {
		if a.isSpilled(o) && o.Is(amdgpu.Def) {
			transfer(o, out.Args[i].Reg(), true, true)
		}
	}
}

// physical returns the register that stands for an operand.
func (a *allocator) physical(site flow.Site, o amdgpu.Operand) amdgpu.Reg {
	if !o.Reg().IsVirtual() {
		return o.Reg()
	}
	h := a.homeOf(o)
	if h.slots != nil {
		h = home{bundle: a.temporary[a.keyOf(site, o)]}
	}
	_, count := dwordsOf(a.f, o)
	switch r := (h.cell + cell(h.offset)).reg(count); {
	case a.f.Bits(o) >= dwordBits:
		return r
	case o.Sub.BitOffset()%dwordBits == 0:
		return r.Sub(amdgpu.LowHalf)
	default:
		return r.Sub(amdgpu.HighHalf)
	}
}
