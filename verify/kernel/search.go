package kernel

import (
	"iter"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// nearby is how many instructions a search looks at. It keeps the check linear, and a search that gives up reports nothing.
const nearby = 128

// A searcher holds what one search leaves to the next.
type searcher struct {
	round   int
	visited []int // by block: the last round that came there
	stack   []flow.Site
	alu     alu.Inst
}

func after(at flow.Site) flow.Site { return flow.Site{Block: at.Block, Index: at.Index + 1} }

// A touch is what an instruction does with a register.
type touch struct {
	isRead    bool // any of it
	isWritten bool // all of it
}

// explore shows visit the instructions that may touch a register on the paths from a site, each path for as long as visit
// returns true. It reports whether it saw them all: it stops after limit instructions, and where control leaves the code.
func (c *checker) explore(from flow.Site, r amdgpu.Reg, limit int, visit func(flow.Site, *amdgpu.Inst, touch) bool) (isComplete bool) {
	s := &c.searcher
	if len(s.visited) < len(c.Succs) {
		s.visited = make([]int, len(c.Succs))
	}
	s.round++
	isComplete = true
	regs := maskWithSources(r)
	for s.stack = append(s.stack[:0], from); len(s.stack) > 0; {
		at := s.stack[len(s.stack)-1]
		s.stack = s.stack[:len(s.stack)-1]
		insts, start := c.Function.Blocks[at.Block].Insts, int(at.Index)
		end := start + min(limit, len(insts)-start)
		footprints := c.Footprints(int(at.Block))[:end]
		i := nextTouching(footprints, start, &regs)
		for i < end && visit(flow.Site{Block: at.Block, Index: int32(i)}, &insts[i], c.touchOf(&insts[i], r)) {
			i = nextTouching(footprints, i+1, &regs)
		}
		if limit -= i - start + 1; limit < 0 {
			return false
		}
		for _, e := range c.Succs[at.Block] {
			if e.Exit >= start && e.Exit <= i && s.visited[e.To] != s.round {
				s.visited[e.To], s.stack = s.round, append(s.stack, flow.Site{Block: int32(e.To)})
			}
		}
		isComplete = isComplete && (i < len(insts) || !c.leavesCode(int(at.Block)))
	}
	return isComplete
}

// nextTouching passes over the instructions that surely touch none of some registers.
func nextTouching(footprints []flow.Footprint, i int, regs *flow.RegMask) int {
	for i < len(footprints) && !footprints[i].Touched.Meets(regs) {
		i++
	}
	return i
}

// maskWithSources has a register, and the sources that are made from it. See heldIn.
func maskWithSources(r amdgpu.Reg) flow.RegMask {
	mask := flow.MaskOf(r)
	if r.IsSpecial() {
		mask.AddUnits(amdgpu.SrcSCC.Units())
		mask.AddUnits(amdgpu.SrcVCCZ.Units())
	}
	return mask
}

// leavesCode reports whether control may go from a block to code that the graph does not have.
func (c *checker) leavesCode(block int) bool {
	insts := c.Function.Blocks[block].Insts
	if len(insts) == 0 {
		return len(c.Succs[block]) == 0
	}
	last := &insts[len(insts)-1]
	return last.Is(amdgpu.Unresolved) || c.fallsOff(block) || len(c.Succs[block]) == 0 && last.Op != op.S_ENDPGM
}

// readers returns the instructions that may read what a register holds at a site, among as many as limit.
func (c *checker) readers(from flow.Site, r amdgpu.Reg, limit int) (sites []flow.Site) {
	c.explore(from, r, limit, func(at flow.Site, _ *amdgpu.Inst, t touch) bool {
		if t.isRead {
			sites = append(sites, at)
		}
		return !t.isWritten
	})
	return sites
}

// start returns where the kernel's own code starts.
func (c *checker) start() flow.Site { return flow.Site{Block: int32(c.entries[len(c.entries)-1])} }

// isUnread reports whether surely nothing reads what a register holds at a site. It also returns an instruction that
// overwrites it, if there is one.
func (c *checker) isUnread(from flow.Site, r amdgpu.Reg) (overwriter *amdgpu.Inst, isUnread bool) {
	isUnread = true
	isComplete := c.explore(from, r, nearby, func(_ flow.Site, in *amdgpu.Inst, t touch) bool {
		if isUnread = isUnread && !t.isRead && !c.mayHide(in, r); t.isWritten && overwriter == nil {
			overwriter = in
		}
		return isUnread && !t.isWritten
	})
	return overwriter, isUnread && isComplete
}

// mayHide reports whether an instruction may read or write a register without naming it.
func (c *checker) mayHide(in *amdgpu.Inst, r amdgpu.Reg) bool {
	return len(c.sites[opaque]) > 0 && hiddenBanks(in)&r.Bank() != 0
}

func (c *checker) touchOf(in *amdgpu.Inst, r amdgpu.Reg) (t touch) {
	first, end := r.Units()
	touchWith := func(named amdgpu.Reg, isDef bool) {
		if from, to := named.Units(); overlap(first, end, from, to) {
			t = touch{t.isRead || !isDef, t.isWritten || isDef && from <= first && end <= to}
		}
	}
	for _, o := range in.Args {
		touchWith(heldIn(o.Reg()), o.Is(amdgpu.Def))
	}
	if r.IsSpecial() {
		for _, named := range in.Desc().ImplicitUses(c.t) {
			touchWith(named, false)
		}
		for _, named := range in.Desc().ImplicitDefs(c.t) {
			touchWith(named, true)
		}
	}
	switch {
	case in.Op == op.BUNDLE:
		return touch{}
	case t.isWritten && !t.isRead && !in.Desc().MayLoad() && c.searcher.alu.Decode(c.Function, in) && c.searcher.alu.ReadsOld:
		return touch{isRead: true}
	}
	return t
}

// overlap tests two ranges with one branch, since that of either end alone cannot be predicted.
func overlap(first, end, from, to int) bool { return (from-end)&(first-to) < 0 }

// heldIn returns the register that a source such as src_scc is made from, and any other as it is.
func heldIn(r amdgpu.Reg) amdgpu.Reg {
	switch r {
	case amdgpu.SrcSCC:
		return amdgpu.SCC
	case amdgpu.SrcVCCZ:
		return amdgpu.VCCLo
	}
	return r
}

// writes reports whether an instruction writes any of a register.
func (c *checker) writes(in *amdgpu.Inst, r amdgpu.Reg) bool {
	for i := range in.Args {
		if o := &in.Args[i]; o.Is(amdgpu.Def) && o.Reg().Overlaps(r) {
			return in.Op != op.BUNDLE
		}
	}
	return r.IsSpecial() && slices.ContainsFunc(in.Desc().ImplicitDefs(c.t), r.Overlaps)
}

// before yields the nearby instructions before a site, the last first, for as long as there is only one way there.
func (c *checker) before(at flow.Site) iter.Seq2[flow.Site, *amdgpu.Inst] {
	return func(yield func(flow.Site, *amdgpu.Inst) bool) {
		for range nearby {
			switch preds := c.Preds[at.Block]; {
			case at.Index > 0:
				if at.Index--; !yield(at, c.Inst(at)) {
					return
				}
			case len(preds) == 1 && at.Block > 0:
				at = flow.Site{Block: int32(preds[0].From), Index: int32(preds[0].Exit)}
			default:
				return
			}
		}
	}
}

// lastWriter returns the nearby instruction that wrote a register last on the only way to a site, or nil.
func (c *checker) lastWriter(from flow.Site, r amdgpu.Reg) (flow.Site, *amdgpu.Inst) {
	regs := flow.MaskOf(r)
	for at, in := range c.before(from) {
		if !c.Footprints(int(at.Block))[at.Index].Written.Meets(&regs) {
			continue
		}
		if c.mayHide(in, r) {
			break
		}
		if c.writes(in, r) {
			return at, in
		}
	}
	return flow.Site{}, nil
}

// movedConstant returns the constant that an operand is, or that a move nearby has put into it.
func (c *checker) movedConstant(at flow.Site, o amdgpu.Operand) (int64, bool) {
	if !o.IsReg() || o.Reg().IsNull() {
		return o.Imm(), o.IsImm() || o.IsReg()
	}
	_, writer := c.lastWriter(at, o.Reg())
	if writer == nil || resultOf(writer) != o.Reg() || useIn(writer.Desc()) != moved && writer.Op != op.S_MOVK_I32 || len(writer.Args) < 2 {
		return 0, false
	}
	return writer.Args[1].Imm(), writer.Args[1].IsImm()
}

// resultOf returns the first register that an instruction names as its result, or NoReg.
func resultOf(in *amdgpu.Inst) amdgpu.Reg {
	if len(in.Args) == 0 || !in.Args[0].Is(amdgpu.Def) {
		return amdgpu.NoReg
	}
	return in.Args[0].Reg()
}
