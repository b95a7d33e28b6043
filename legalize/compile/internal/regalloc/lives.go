package regalloc

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A point is a moment in the layout. An instruction reads at an even one and writes at the next.
// Each block starts with two points of its own.
type point int32

// A value is 32 bits of a register: first the cells, then the parts of the virtual registers.
type value int32

// A segment is a part of a value's life within one block. Segments of equal origin hold the same bits where they overlap.
type segment struct {
	start, end point
	origin     int32
}

// A copyAt is a COPY of whole 32-bit registers.
type copyAt struct {
	at       point
	block    int32
	to, from amdgpu.Operand
}

const dwordBits = 32

// dwordsOf returns the 32-bit registers that an operand touches: the first, within a virtual register, and how many.
func dwordsOf(f *amdgpu.Function, o amdgpu.Operand) (first, count int) {
	return o.Sub.BitOffset() / dwordBits, (f.Bits(o) + dwordBits - 1) / dwordBits
}

func isWholeCopy(f *amdgpu.Function, in *amdgpu.Inst) bool {
	return in.Op == op.COPY && len(in.Args) == 2 && f.Bits(in.Args[0]) >= dwordBits && f.Bits(in.Args[0]) == f.Bits(in.Args[1]) && !in.Args[1].Is(amdgpu.Undef)
}

// reads reports whether an operand needs its register's old bits, as the write of a half does.
func reads(f *amdgpu.Function, o amdgpu.Operand) bool {
	return !o.Is(amdgpu.Undef) && (!o.Is(amdgpu.Def) || f.Bits(o) < dwordBits)
}

func isEarlyClobber(in *amdgpu.Inst, i int) bool {
	specs := in.Desc().Operands()
	return in.Args[i].Is(amdgpu.EarlyClobber) || i < len(specs) && specs[i].EarlyClobber
}

// valuesOf returns the range of values that an operand names, which is empty if they are never handed out.
func (a *allocator) valuesOf(o amdgpu.Operand) (start, end value) {
	first, count := dwordsOf(a.f, o)
	if r := o.Reg(); r.IsVirtual() {
		start = a.firstValue[r.Number()] + value(first)
	} else if start = value(cellOf(r)); start < 0 {
		return 0, 0
	}
	return start, start + value(count)
}

func (a *allocator) pointOf(at flow.Site) point { return a.first[at.Block] + 2*point(at.Index+1) }

func (a *allocator) instAt(at point) *amdgpu.Inst {
	block, _ := slices.BinarySearch(a.first, at+1)
	if index := int(at-a.first[block-1])/2 - 1; index >= 0 {
		return &a.f.Blocks[block-1].Insts[index]
	}
	return nil
}

func (a *allocator) insts() iter.Seq2[flow.Site, *amdgpu.Inst] {
	return func(yield func(flow.Site, *amdgpu.Inst) bool) {
		for block, b := range a.f.Blocks {
			for index := range b.Insts {
				if !yield(flow.Site{Block: int32(block), Index: int32(index)}, &b.Insts[index]) {
					return
				}
			}
		}
	}
}

func (a *allocator) findLives() {
	const roundsPerLoop, deepestCounted = 8, 10
	nest := a.p.Loops()
	a.first = []point{0}
	for block, b := range a.f.Blocks {
		a.first = append(a.first, a.first[block]+2*point(len(b.Insts)+1))
		a.weights = append(a.weights, math.Pow(roundsPerLoop, float64(min(nest.Depth(block), deepestCounted))))
	}
	count := value(numCells)
	a.firstValue = make([]value, 0, a.f.NumVirtuals())
	for number := range a.f.NumVirtuals() {
		_, dwords := dwordsOf(a.f, amdgpu.Virtual(number).Operand())
		a.firstValue, count = append(a.firstValue, count), count+value(dwords)
	}
	mentions := a.findMentions(count)
	t := newTracer(a)
	a.lives = make([][]segment, count)
	isStrict := make([]bool, count)
	for v := range count {
		if own := mentions.of(v); len(own) > 0 {
			a.lives[v], isStrict[v] = t.trace(v, own)
		}
	}
	for _, c := range a.copies {
		a.passOrigins(c, isStrict)
	}
	a.dropUndefined(mentions)
	for c := range cell(numCells) {
		if len(mentions.of(value(c))) > 0 {
			a.named.add(c)
		}
	}
}

// passOrigins notes that the result of a copy holds what its source does, so the two may share a register while both live.
func (a *allocator) passOrigins(c copyAt, isStrict []bool) {
	from, _ := a.valuesOf(c.from)
	if !c.from.Reg().IsVirtual() || !c.to.Reg().IsVirtual() {
		return
	}
	for to, end := a.valuesOf(c.to); to < end; to, from = to+1, from+1 {
		heirs := a.lives[to]
		if !isStrict[to] {
			heirs = heirs[firstEndingAfter(heirs, c.at+1):][:1]
		}
		origin := a.lives[from][firstEndingAfter(a.lives[from], c.at)].origin
		for i := range heirs {
			heirs[i].origin = origin
		}
	}
}

// dropUndefined frees the register of an undefined value that only leaves its block, as a PHI's input may.
func (a *allocator) dropUndefined(mentions mentionTable) {
	for site, in := range a.insts() {
		if in.Op != op.IMPLICIT_DEF {
			continue
		}
		for v, end := a.valuesOf(in.Args[0]); v < end; v++ {
			i := firstEndingAfter(a.lives[v], a.pointOf(site)+1)
			next, _ := slices.BinarySearchFunc(mentions.of(v), a.pointOf(site)+2, func(m mention, at point) int { return cmp.Compare(m.at, at) })
			if next == len(mentions.of(v)) || mentions.of(v)[next].at >= a.lives[v][i].end {
				a.lives[v] = slices.Delete(a.lives[v], i, i+1)
			}
		}
	}
}

func firstEndingAfter(life []segment, at point) int {
	i, _ := slices.BinarySearchFunc(life, at+1, func(s segment, at point) int { return cmp.Compare(s.end, at) })
	return i
}
