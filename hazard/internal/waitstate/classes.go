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

func newClassTable(f *amdgpu.Function) *classTable {
	const typicalClasses = 32
	t := &classTable{distinct: make([]class, 1, typicalClasses), numbers: make([]uint16, f.NumInsts()), starts: make([]int32, len(f.Blocks)+1)}
	// Most opcodes have one class whatever their operands are. The number 0 is of no class, and marks a free entry.
	var recent [256]struct {
		code   op.Code
		number uint16
	}
	for block, b := range f.Blocks {
		t.starts[block+1] = t.starts[block] + int32(len(b.Insts))
		for i, numbers := 0, t.ofBlock(block); i < len(numbers); i++ {
			in := &b.Insts[i]
			known := &recent[uint8(in.Op)]
			if numbers[i] = known.number; known.code == in.Op && known.number != 0 {
				continue
			}
			c := classify(f.Target, in)
			if numbers[i] = t.numberOf(c); c&counterWait != 0 || c&(valu|mfma) == valu && !choosesPlaceOfResult(in.Desc()) {
				known.code, known.number = in.Op, numbers[i]
			}
		}
	}
	return t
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
