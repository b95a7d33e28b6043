package waitstate

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

const (
	scalarClauses = gfx8 | gfx9 | gfx101
	vectorClauses = gfx8 | gfx9
)

// The rows of clauseOverlapRule.
const (
	nearOverlap = iota
	farOverlap  // further apart than LLVM 22 looks
)

func clauseOverlapRule() *rule {
	return &rule{
		id: "clause-overlap", subject: "register both read and written in one run of memory instructions", source: fromBoth,
		why:     "With XNACK, a page fault replays a whole run of memory instructions, which must find their inputs unchanged.",
		example: example{"gfx900", "global_load_dword v4, v[0:1], off", 1, "global_load_dword v0, v[2:3], off"},
		rows: []row{
			nearOverlap: {on: scalarClauses, basis: diag.Established},
			farOverlap:  {on: scalarClauses, basis: diag.Documented},
		},
	}
}

func clauseStoreRule() *rule {
	return &rule{
		id: "clause-store", subject: "store in one run with a load", source: fromLLVM,
		why:     "With XNACK, a load that is replayed after a page fault could see a later store of its own run.",
		example: example{"gfx900", "global_load_dword v4, v[0:1], off", 1, "global_store_dword v[2:3], v5, off"},
		rows:    []row{{on: scalarClauses, basis: diag.LLVMOnly}},
	}
}

// LLVM 22 remembers this many instructions, and more in a function that may use a0.
const shortMemory, longMemory = 5, 19

const clauseRegisters = amdgpu.NumUnits / 4 // up to v255

// A clause is the unbroken run of scalar, or of vector, memory instructions that ends at some point of the code.
// Members are numbered on from one clause to the next, so that starting one need not clear anything.
type clause struct {
	target *amdgpu.Target
	kinds  class // that form clauses
	memory int32 // of LLVM 22

	kind    class
	first   int32
	members []site
	// The last member that reads and that writes each 32-bit register, and that writes any.
	reader, writer [clauseRegisters]int32
	load           int32
	// overlap is the last member from which on the clause both reads and writes some register.
	overlap    int32
	overlapped amdgpu.Reg

	defs, uses []amdgpu.Reg
}

// newClause returns nil for a target that replays nothing.
func newClause(t *amdgpu.Target) *clause {
	on := familyOf(t)
	if on&scalarClauses == 0 || t.XNACK() != amdgpu.On && t.XNACK() != amdgpu.Any {
		return nil
	}
	return &clause{target: t, kinds: smem | vmem.when(on&vectorClauses != 0), memory: longMemory, first: 1}
}

func (c *clause) kindOf(in *amdgpu.Inst) class {
	d := in.Desc()
	return c.kinds & (smem.when(d.IsSMEM()) | vmem.when(d.IsVMEM()))
}

func (c *clause) next() int32 { return c.first + int32(len(c.members)) }

func (c *clause) end() { c.kind, c.first, c.members = 0, c.next(), c.members[:0] }

// overlapWith returns what overlap and overlapped would be if the instruction joined.
func (c *clause) overlapWith(in *amdgpu.Inst) (int32, amdgpu.Reg) {
	c.defs, c.uses = in.AppendDefs(c.defs[:0], c.target), in.AppendUses(c.uses[:0], c.target)
	overlap, overlapped := c.overlap, c.overlapped
	meet := func(r amdgpu.Reg, members *[clauseRegisters]int32) {
		for _, member := range within(members, r) {
			if member > overlap {
				overlap, overlapped = member, r
			}
		}
	}
	for _, r := range c.uses {
		meet(r, &c.writer)
	}
	for _, r := range c.defs {
		meet(r, &c.reader)
		if r.IsPhysical() && slices.ContainsFunc(c.uses, r.Overlaps) {
			return c.next(), r
		}
	}
	return overlap, overlapped
}

func within(members *[clauseRegisters]int32, r amdgpu.Reg) []int32 {
	first, end := r.Units()
	return members[min(first/2, clauseRegisters):min((end+1)/2, clauseRegisters)]
}

// appendShortfalls appends the breaks that would be missing if the instruction came next.
func (c *clause) appendShortfalls(found []shortfall, in *amdgpu.Inst, at site) []shortfall {
	if c.load < c.first || c.kindOf(in) != c.kind {
		return found
	}
	add := func(r *row, from int32, reg amdgpu.Reg) {
		found = append(found, shortfall{
			row: r, producer: endpoint{at: c.members[from-c.first]}, consumer: endpoint{at: at, reg: reg}, needed: 1,
		})
	}
	overlap, reg := c.overlapWith(in)
	switch from := min(overlap, c.load); {
	case from < c.first:
	case c.next()-from <= c.memory:
		add(&rules().clauseOverlap.rows[nearOverlap], from, reg)
	case overlap > c.overlap: // otherwise an earlier member already has this fault
		add(&rules().clauseOverlap.rows[farOverlap], from, reg)
	}
	if in.Desc().MayStore() && c.next()-c.load <= c.memory {
		add(&rules().clauseStore.rows[0], c.load, amdgpu.NoReg)
	}
	return found
}

// pass moves on past an instruction, which joins the clause, starts another or ends it.
func (c *clause) pass(in *amdgpu.Inst, at site) {
	kind := c.kindOf(in)
	if kind != c.kind && edit.EmitsCode(in) {
		c.end()
	}
	if kind == 0 {
		return
	}
	c.overlap, c.overlapped = c.overlapWith(in)
	member := c.next()
	mark := func(r amdgpu.Reg, members *[clauseRegisters]int32) {
		for i, run := 0, within(members, r); i < len(run); i++ {
			run[i] = member
		}
	}
	for _, r := range c.uses {
		mark(r, &c.reader)
	}
	for _, r := range c.defs {
		mark(r, &c.writer)
		c.load = member
	}
	c.kind, c.members = kind, append(c.members, at)
}

// clauseShortfalls returns the stretches of code that need a break,
// or would if the function had no s_nop. A branch ends a clause, so only the layout matters.
func (s *solver) clauseShortfalls(withoutNops bool) []shortfall {
	c := newClause(s.f.Target)
	if c == nil {
		return nil
	}
	if s.mimic && !mayUse(s.f, amdgpu.AGPR(0, 1)) {
		c.memory = shortMemory
	}
	var found []shortfall
	for block, b := range s.f.Blocks {
		if _, ok := s.fallInto(block); !ok {
			c.end()
		}
		for i := range b.Insts {
			if in, at := &b.Insts[i], (site{int32(block), int32(i)}); in.Op != op.S_NOP || !withoutNops {
				found = c.appendShortfalls(found, in, at)
				c.pass(in, at)
			}
		}
	}
	for i := range found {
		for short, block := &found[i], found[i].producer.at.block; block < short.consumer.at.block; block++ {
			edge, _ := s.fallInto(int(block) + 1)
			short.trail = s.extend(short.trail, edge)
		}
	}
	return found
}

// fallInto returns the edge by which the block before a block runs on into it.
func (s *solver) fallInto(block int) (flow.Edge, bool) {
	if block > 0 {
		for _, e := range s.g.Succs[block-1] {
			if !e.Taken {
				return e, true
			}
		}
	}
	return flow.Edge{}, false
}

// mayUse reports whether a function names a register, or makes a call.
func mayUse(f *amdgpu.Function, r amdgpu.Reg) bool {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Desc().IsCall() || slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Reg().Overlaps(r) }) {
				return true
			}
		}
	}
	return false
}
