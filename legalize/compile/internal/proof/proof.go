// Package proof checks a register allocation, and shares no reasoning with the allocator.
//
// It runs the allocated code on symbols. Each 32 bits of a register of the original is a symbol, and the state says which
// places, registers or slots, hold the current value of which symbols. A write makes its place the only holder, a copy
// adds one, and where paths join only what they agree on remains. Every read must find its symbol in its place, unless
// no path has defined the symbol. The idea is that of regalloc2's checker.
package proof

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/compile/internal/regalloc"
)

const (
	dwordBits = 32
	// Physical registers come first, among symbols and among places. Then come virtual registers, or slots.
	numPhysical = amdgpu.NumUnits / 2
)

type checker struct {
	original  *amdgpu.Function
	allocated *amdgpu.Function
	transfers map[flow.Site][]regalloc.Transfer
	symbols   []symbol // the first of each virtual register
	state
	isFinal bool // whether the states hold for every path, so that reads can be judged
	err     error

	moved  [][]symbol // these are reused for each copy
	copied [][]place
	places []place
}

// Check returns an error unless the allocated function computes what the original does, in usable registers.
func Check(original *amdgpu.Function, allocation *regalloc.Allocation, isUsable func(amdgpu.Reg) bool) error {
	if err := checkForm(original, allocation, isUsable); err != nil {
		return err
	}
	c := &checker{original: original, allocated: allocation.Function, transfers: map[flow.Site][]regalloc.Transfer{}}
	for _, t := range allocation.Transfers {
		c.transfers[t.At] = append(c.transfers[t.At], t)
	}
	shared, all := c.numberSymbols()
	c.state = newState(shared, all, numPhysical+2*max(allocation.ScalarSlots, allocation.VectorSlots))
	p := flow.Prepare(original)
	entries := make([]snapshot, len(original.Blocks))
	entries[0] = c.start()
	flow.Forward(p, entries, c)
	c.isFinal = true
	for block, b := range original.Blocks {
		c.Enter(block, &entries[block])
		c.Transfer(flow.Site{Block: int32(block)}, len(b.Insts))
	}
	return c.err
}

// numberSymbols puts first the symbols that blocks share, since only those need a place in the snapshots.
func (c *checker) numberSymbols() (shared, all symbol) {
	f := c.original
	isShared, firstDword := make([]bool, f.NumVirtuals()), make([]int32, f.NumVirtuals()+1)
	for number := range isShared {
		firstDword[number+1] = firstDword[number] + int32(dwords(f, amdgpu.Virtual(number).Operand()))
	}
	writtenIn := make([]int32, firstDword[len(isShared)])
	for block, b := range f.Blocks {
		for _, in := range b.Insts {
			for _, o := range slices.Backward(in.Args) { // reads come before writes
				if !o.Reg().IsVirtual() {
					continue
				}
				number := o.Reg().Number()
				written := writtenIn[int(firstDword[number])+o.Sub.BitOffset()/dwordBits:][:dwords(f, o)]
				for i := range written {
					isShared[number] = isShared[number] || c.isRead(o) && written[i] != int32(block+1)
					if o.Is(amdgpu.Def) {
						written[i] = int32(block + 1)
					}
				}
			}
		}
	}
	c.symbols, all = make([]symbol, len(isShared)), numPhysical
	for _, wanted := range [...]bool{true, false} {
		shared = all
		for number := range isShared {
			if isShared[number] == wanted {
				c.symbols[number], all = all, all+symbol(firstDword[number+1]-firstDword[number])
			}
		}
	}
	return shared, all
}

// start returns the state in which each physical register that the original reads holds its own value.
func (c *checker) start() snapshot {
	var regs []amdgpu.Reg
	for _, b := range c.original.Blocks {
		for i := range b.Insts {
			regs = b.Insts[i].AppendUses(regs[:0], c.original.Target)
			for _, r := range regs {
				for j := range r.Dwords() {
					if x := symbol(placeOf(r, j)); !c.defined.has(x) {
						c.define(x, placeOf(r, j))
					}
				}
			}
		}
	}
	return c.snapshot()
}

func dwords(f *amdgpu.Function, o amdgpu.Operand) int { return (f.Bits(o) + dwordBits - 1) / dwordBits }

func placeOf(r amdgpu.Reg, dword int) place {
	first, _ := r.Units()
	return place(first/2 + dword)
}

func (c *checker) symbolOf(o amdgpu.Operand, dword int) symbol {
	if r := o.Reg(); r.IsVirtual() {
		return c.symbols[r.Number()] + symbol(o.Sub.BitOffset()/dwordBits+dword)
	}
	return symbol(placeOf(o.Reg(), dword))
}

func (c *checker) isRead(o amdgpu.Operand) bool {
	return o.IsReg() && !o.Is(amdgpu.Undef) && (!o.Is(amdgpu.Def) || c.original.Bits(o) < dwordBits)
}

// Enter implements [flow.Analysis].
func (c *checker) Enter(_ int, entry *snapshot) { c.restore(entry) }

// Join implements [flow.Analysis].
func (c *checker) Join(entry *snapshot, _ flow.Edge) bool { return entry.meet(c.snapshot()) }

// Transfer implements [flow.Analysis].
func (c *checker) Transfer(at flow.Site, end int) {
	for ; int(at.Index) < end; at.Index++ {
		transfers := c.transfers[at]
		c.runTransfers(transfers, false)
		c.run(&c.original.Blocks[at.Block].Insts[at.Index], &c.allocated.Blocks[at.Block].Insts[at.Index])
		c.runTransfers(transfers, true)
	}
}

func (c *checker) runTransfers(transfers []regalloc.Transfer, isAfter bool) {
	for _, t := range transfers {
		reg, slot := placeOf(t.Reg, 0), place(numPhysical+2*t.Slot)
		if t.Reg.Bank() != amdgpu.ScalarBank {
			slot++
		}
		switch {
		case t.IsAfter != isAfter:
		case t.IsStore:
			c.fill(slot, c.appendHeld(nil, reg))
		default:
			c.fill(reg, c.appendHeld(nil, slot))
		}
	}
}

func (c *checker) run(want, got *amdgpu.Inst) {
	f := c.original
	switch {
	case want.Op == op.IMPLICIT_DEF:
		for i := range dwords(f, want.Args[0]) {
			c.undefine(c.symbolOf(want.Args[0], i))
		}
	case isMove(f, want):
		c.runCopy(want, got)
	default:
		c.runOperation(want, got)
	}
}

func isMove(f *amdgpu.Function, in *amdgpu.Inst) bool {
	return in.Op == op.COPY && len(in.Args) == 2 && f.Bits(in.Args[0]) == f.Bits(in.Args[1]) && f.Bits(in.Args[0])%dwordBits == 0 && !in.Args[1].Is(amdgpu.Undef)
}

// runCopy moves the bits, unless the copy is gone. Either way, whatever holds the source then holds the result.
func (c *checker) runCopy(want, got *amdgpu.Inst) {
	count := dwords(c.original, want.Args[0])
	for len(c.moved) < count {
		c.moved, c.copied = append(c.moved, nil), append(c.copied, nil)
	}
	if got.Op == op.COPY {
		c.require(want, want.Args[1], got.Args[1].Reg())
		for i := range count {
			c.moved[i] = c.appendHeld(c.moved[i][:0], placeOf(got.Args[1].Reg(), i))
		}
		for i := range count {
			c.fill(placeOf(got.Args[0].Reg(), i), c.moved[i])
		}
	}
	isDefined := make([]bool, count)
	for i := range count {
		from := c.symbolOf(want.Args[1], i)
		c.copied[i], isDefined[i] = c.appendHolders(c.copied[i][:0], from), c.defined.has(from)
	}
	for i := range count {
		if to := c.symbolOf(want.Args[0], i); isDefined[i] {
			c.define(to, c.copied[i]...)
		} else {
			c.undefine(to)
		}
	}
}

func (c *checker) runOperation(want, got *amdgpu.Inst) {
	t, d := c.original.Target, want.Desc()
	for i, o := range want.Args {
		if c.isRead(o) {
			c.require(want, o, got.Args[i].Reg())
		}
	}
	for _, r := range d.ImplicitUses(t) {
		c.require(want, r.Operand(), r)
	}
	write := func(o amdgpu.Operand, r amdgpu.Reg) {
		for i := range r.Dwords() {
			c.fill(placeOf(r, i), nil)
			c.define(c.symbolOf(o, i), placeOf(r, i))
		}
	}
	for i, o := range want.Args {
		if o.Is(amdgpu.Def) {
			write(o, got.Args[i].Reg())
		}
	}
	for _, r := range d.ImplicitDefs(t) {
		write(r.Operand(), r)
	}
}

func (c *checker) require(in *amdgpu.Inst, o amdgpu.Operand, r amdgpu.Reg) {
	for i := 0; c.isFinal && c.err == nil && i < r.Dwords(); i++ {
		s := c.symbolOf(o, i)
		if c.places = c.appendHolders(c.places[:0], s); c.defined.has(s) && !slices.Contains(c.places, placeOf(r, i)) {
			c.err = fmt.Errorf("%s reads %s from %s, which does not hold it", in, o, r)
		}
	}
}
