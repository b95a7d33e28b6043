package waitstate

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A classTable has the class of each instruction of a function. There are few different ones, so it numbers them.
type classTable struct {
	distinct []class
	numbers  []uint16 // by instruction, in the order of the layout
	starts   []int32  // of each block's numbers, and then their end
}

// renew classifies the instructions of another function.
func (t *classTable) renew(f *amdgpu.Function) {
	const typicalClasses = 32
	count := f.NumInsts()
	t.distinct, t.numbers = append(slices.Grow(t.distinct[:0], typicalClasses), 0), slices.Grow(t.numbers[:0], count)[:count]
	t.starts = append(slices.Grow(t.starts[:0], len(f.Blocks)+1), 0)[:len(f.Blocks)+1]
	var recent recentClasses
	for block, b := range f.Blocks {
		t.starts[block+1] = t.starts[block] + int32(len(b.Insts))
		numbers := t.ofBlock(block)
		for i := recent.fill(numbers, b.Insts, 0); i < len(numbers); i = recent.fill(numbers, b.Insts, i+1) {
			in := &b.Insts[i]
			c, last := classify(f.Target, in), &recent[uint8(in.Op)]
			if t.distinct[last.number] != c {
				last.number = t.numberOf(c)
			}
			numbers[i], last.code, last.isFixed = last.number, in.Op, hasOneClass(f.Target, in.Desc())
		}
	}
}

// recentClasses has the class that some opcodes had last. The number 0 is of no class.
type recentClasses [1 << 8]struct {
	code    op.Code
	number  uint16
	isFixed bool // whether it is the same whatever the operands are, as for most
}

// fill numbers the instructions from i on, and returns the position of the first that must be classified, or their number.
func (r *recentClasses) fill(numbers []uint16, insts []amdgpu.Inst, i int) int {
	for insts = insts[:len(numbers)]; i < len(insts); i++ {
		last := &r[uint8(insts[i].Op)]
		if last.code != insts[i].Op || !last.isFixed {
			break
		}
		numbers[i] = last.number
	}
	return i
}

func (t *classTable) ofBlock(block int) []uint16 { return t.numbers[t.starts[block]:t.starts[block+1]] }

func (t *classTable) numberOf(c class) uint16 {
	if i := slices.Index(t.distinct, c); i >= 0 {
		return uint16(i)
	}
	t.distinct = append(t.distinct, c)
	return uint16(len(t.distinct) - 1)
}

func (t *classTable) set(at site, c class) { t.ofBlock(int(at.Block))[at.Index] = t.numberOf(c) }

// present returns all that the instructions are, between them.
func (t *classTable) present() (all class) {
	for _, c := range t.distinct {
		all |= c
	}
	return all
}
