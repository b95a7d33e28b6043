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

type mention struct {
	at      point
	block   int32
	isWrite bool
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
	for number := range a.f.NumVirtuals() {
		_, dwords := dwordsOf(a.f, amdgpu.Virtual(number).Operand())
		a.firstValue, count = append(a.firstValue, count), count+value(dwords)
	}
	mentions := make([][]mention, count)
	for site, in := range a.insts() {
		a.noteMentions(mentions, site, in)
	}
	t := newTracer(a)
	a.lives = make([][]segment, count)
	isStrict := make([]bool, count)
	for v := range count {
		a.lives[v], isStrict[v] = t.trace(v, mentions[v])
	}
	for _, c := range a.copies {
		a.passOrigins(c, isStrict)
	}
	a.dropUndefined(mentions)
}

func (a *allocator) noteMentions(mentions [][]mention, site flow.Site, in *amdgpu.Inst) {
	at := a.pointOf(site)
	note := func(o amdgpu.Operand, at point, isWrite bool) {
		for v, end := a.valuesOf(o); v < end; v++ {
			mentions[v] = append(mentions[v], mention{at, site.Block, isWrite})
		}
	}
	for _, o := range in.Args {
		if o.IsReg() && reads(a.f, o) {
			note(o, at, false)
		}
	}
	for _, r := range in.Desc().ImplicitUses(a.f.Target) {
		note(r.Operand(), at, false)
	}
	for i, o := range in.Args {
		if o.Is(amdgpu.Def) && isEarlyClobber(in, i) {
			note(o, at, true)
		}
		if o.Is(amdgpu.Def) {
			note(o, at+1, true)
		}
	}
	for _, r := range in.Desc().ImplicitDefs(a.f.Target) {
		note(r.Operand(), at+1, true)
	}
	if isWholeCopy(a.f, in) {
		a.copies = append(a.copies, copyAt{at, site.Block, in.Args[0], in.Args[1]})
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
func (a *allocator) dropUndefined(mentions [][]mention) {
	for site, in := range a.insts() {
		if in.Op != op.IMPLICIT_DEF {
			continue
		}
		for v, end := a.valuesOf(in.Args[0]); v < end; v++ {
			i := firstEndingAfter(a.lives[v], a.pointOf(site)+1)
			next, _ := slices.BinarySearchFunc(mentions[v], a.pointOf(site)+2, func(m mention, at point) int { return cmp.Compare(m.at, at) })
			if next == len(mentions[v]) || mentions[v][next].at >= a.lives[v][i].end {
				a.lives[v] = slices.Delete(a.lives[v], i, i+1)
			}
		}
	}
}

func firstEndingAfter(life []segment, at point) int {
	i, _ := slices.BinarySearchFunc(life, at+1, func(s segment, at point) int { return cmp.Compare(s.end, at) })
	return i
}

// A tracer follows one value at a time from its reads back to its writes, in time proportional to its life.
type tracer struct {
	*allocator
	// earliest is, for each block, the first in the layout that it may lead to.
	earliest               []int32
	isWritten, isIn, isOut []value // by block: the last value of which that was true, plus one
	origins                int32
}

func newTracer(a *allocator) *tracer {
	count := len(a.f.Blocks)
	t := &tracer{allocator: a, earliest: make([]int32, count), isWritten: make([]value, count), isIn: make([]value, count), isOut: make([]value, count)}
	lowest := int32(count)
	for block := count - 1; block >= 0; block-- {
		lowest = min(lowest, int32(block))
		for _, e := range a.p.Succs[block] {
			lowest = min(lowest, int32(e.To))
		}
		t.earliest[block] = lowest
	}
	for block, lowest := range t.earliest {
		t.earliest[block] = t.earliest[lowest]
	}
	return t
}

// trace returns a value's life, and whether it is strict: written once, on every path to its reads.
func (t *tracer) trace(v value, mentions []mention) (life []segment, isStrict bool) {
	blocks, isStrict := t.findBlocks(v, mentions)
	for _, block := range blocks {
		begin := func(at point) {
			if !isStrict || len(life) == 0 {
				t.origins++
			}
			life = append(life, segment{at, at + 1, t.origins})
		}
		if t.isIn[block] == v+1 {
			begin(t.first[block])
		}
		for ; len(mentions) > 0 && mentions[0].block == block; mentions = mentions[1:] {
			if m := mentions[0]; m.isWrite && (len(life) == 0 || life[len(life)-1].end <= m.at) {
				begin(m.at)
			} else {
				life[len(life)-1].end = m.at + 1
			}
		}
		if t.isOut[block] == v+1 {
			life[len(life)-1].end = t.first[block+1]
		}
	}
	return life, isStrict
}

// findBlocks marks the blocks of a value's life, and returns them in order. A life starts no earlier than a write can
// have happened, so a register that only some paths set is not live all the way from the function's start.
func (t *tracer) findBlocks(v value, mentions []mention) (blocks []int32, isStrict bool) {
	var pending []int32
	writes, earliest := 0, int32(len(t.earliest))
	for i, m := range mentions {
		if i == 0 || mentions[i-1].block != m.block {
			if blocks = append(blocks, m.block); !m.isWrite {
				t.isIn[m.block], pending = v+1, append(pending, m.block)
			}
		}
		if m.isWrite {
			t.isWritten[m.block], earliest, writes = v+1, min(earliest, t.earliest[m.block]), writes+1
		}
	}
	if int(v) < numCells {
		earliest = 0
	}
	isStrict = writes == 1
	for i := 0; i < len(pending); i++ {
		isStrict = isStrict && pending[i] != 0
		for _, e := range t.p.Preds[pending[i]] {
			from := int32(e.From)
			if from < earliest {
				isStrict = false
				continue
			}
			if t.isOut[from] = v + 1; t.isWritten[from] != v+1 && t.isIn[from] != v+1 {
				t.isIn[from], pending, blocks = v+1, append(pending, from), append(blocks, from)
			}
		}
	}
	slices.Sort(blocks)
	return blocks, isStrict
}
