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

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/compile/internal/regalloc"
)

const (
	dwordBits = 32
	// Physical registers come first, among symbols and among places, after [anywhere]. Then come virtual registers, or slots.
	numPhysical = 1 + amdgpu.NumUnits/2
)

type checker struct {
	original  *amdgpu.Function
	allocated *amdgpu.Function
	transfers map[flow.Site][]regalloc.Transfer
	symbols   []symbol // the first of each virtual register
	state
	needs
	isFinal bool // whether the states hold for every path, so that reads can be judged
	err     error

	moved  [][]symbol // these are reused for each copy
	copied [][]place
	places []place

	leaving snapshot // reused for each edge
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
	p, count := flow.Prepare(original), c.numberSymbols()
	c.state = newState(count, numPhysical+2*max(allocation.ScalarSlots, allocation.VectorSlots))
	c.needs = c.findNeeds(p.Graph, count)
	entries := c.start()
	flow.Forward(p, entries, c)
	c.isFinal = true
	for block, b := range original.Blocks {
		c.Enter(block, &entries[block])
		c.Transfer(flow.Site{Block: int32(block)}, len(b.Insts))
	}
	return c.err
}

func (c *checker) numberSymbols() (count symbol) {
	c.symbols, count = make([]symbol, c.original.NumVirtuals()), numPhysical
	for number := range c.symbols {
		c.symbols[number], count = count, count+symbol(dwords(c.original, amdgpu.Virtual(number).Operand()))
	}
	return count
}

// start returns the states of blocks that no path has reached. Only at the entry, each physical register holds its own value.
func (c *checker) start() []snapshot {
	entries := make([]snapshot, len(c.atEntry))
	for block, symbols := range c.atEntry {
		entries[block] = lo.Map(symbols, func(x symbol, _ int) fact {
			return fact{x, lo.Ternary(block == 0 && x < numPhysical, place(x), anywhere)}
		})
	}
	return entries
}

func dwords(f *amdgpu.Function, o amdgpu.Operand) int { return (f.Bits(o) + dwordBits - 1) / dwordBits }

func placeOf(r amdgpu.Reg, dword int) place {
	first, _ := r.Units()
	return place(1 + first/2 + dword)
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
func (c *checker) Enter(_ int, entry *snapshot) { c.restore(*entry) }

// Join implements [flow.Analysis].
func (c *checker) Join(entry *snapshot, e flow.Edge) bool {
	c.leaving = c.appendFacts(c.leaving[:0], c.atEntry[e.To])
	return entry.meet(c.leaving)
}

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
			c.define(c.symbolOf(want.Args[0], i), anywhere)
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
	for i := range count {
		c.copied[i] = c.holdersOf(c.copied[i], c.symbolOf(want.Args[1], i))
	}
	for i := range count {
		c.define(c.symbolOf(want.Args[0], i), c.copied[i]...)
	}
}

func (c *checker) holdersOf(buffer []place, x symbol) []place {
	if !c.isDefined[x] {
		return append(buffer[:0], anywhere)
	}
	return c.appendHolders(buffer[:0], x)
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
		c.places = c.holdersOf(c.places, c.symbolOf(o, i))
		if !slices.Contains(c.places, anywhere) && !slices.Contains(c.places, placeOf(r, i)) {
			c.err = fmt.Errorf("%s reads %s from %s, which does not hold it", in, o, r)
		}
	}
}
