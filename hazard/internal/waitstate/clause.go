package waitstate

import (
	"slices"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

const (
	scalarClauses = gfx8 | gfx9 | gfx101 | gfx125x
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
			nearOverlap: {on: scalarClauses},
			farOverlap:  row{on: scalarClauses}.documented("the run is longer than LLVM 22 looks back", fromGuides),
		},
	}
}

func clauseStoreRule() *rule {
	return &rule{
		id: "clause-store", subject: "store in one run with a load", source: fromLLVM,
		why:     "With XNACK, a load that is replayed after a page fault could see a later store of its own run.",
		example: example{"gfx900", "global_load_dword v4, v[0:1], off", 1, "global_store_dword v[2:3], v5, off"},
		rows:    []row{row{on: scalarClauses}.llvmOnly("every case")},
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
	// hasLongMemory says which of its two LLVM 22 has. If it is nil, the longer counts.
	hasLongMemory func() bool
	// isLiteral takes LLVM's tables at their word: a 16-bit load reads its result, and a load into LDS is a store.
	isLiteral bool

	kind    class
	first   int32
	members []site
	// The last member that reads and that writes each 32-bit register, and that writes any.
	reader, writer [clauseRegisters]int32
	load           int32
	// overlap is the last member from which on the clause both reads and writes some register.
	overlap    int32
	overlapped amdgpu.Reg

	// These are of the instruction that was looked at last: its registers, and the overlap if it joined.
	defs, uses     []amdgpu.Reg
	nextOverlap    int32
	nextOverlapped amdgpu.Reg
}

// clauseKinds returns the instructions that a target replays in clauses.
func clauseKinds(t *amdgpu.Target) class {
	on, replays := familyOf(t), t.XNACK() == amdgpu.On || t.XNACK() == amdgpu.Any
	return (smem.when(on&scalarClauses != 0) | vmem.when(on&vectorClauses != 0)).when(replays)
}

// isRemembered reports whether LLVM 22 would look back as far as a member.
func (c *clause) isRemembered(member int32) bool {
	distance := c.next() - member
	return distance <= shortMemory || distance <= longMemory && (c.hasLongMemory == nil || c.hasLongMemory())
}

func (c *clause) next() int32 { return c.first + int32(len(c.members)) }

func (c *clause) end() { c.kind, c.first, c.members = 0, c.next(), c.members[:0] }

// look must come before the other methods are given an instruction.
func (c *clause) look(in *amdgpu.Inst, of class) {
	if of&c.kinds != 0 {
		c.nextOverlap, c.nextOverlapped = c.overlapWith(in)
	}
}

// overlapWith returns what overlap and overlapped would be if the instruction joined.
func (c *clause) overlapWith(in *amdgpu.Inst) (int32, amdgpu.Reg) {
	c.defs, c.uses = in.AppendDefs(c.defs[:0], c.target), in.AppendUses(c.uses[:0], c.target)
	if !c.isLiteral && in.Desc().IgnoresTiedSource() && len(c.defs) > 0 {
		// A 16-bit load only keeps the other half of its result, which a replay does again.
		if i := slices.Index(c.uses, c.defs[0]); i >= 0 {
			c.uses = slices.Delete(c.uses, i, i+1)
		}
	}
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
func (c *clause) appendShortfalls(found []shortfall, in *amdgpu.Inst, of class, at site) []shortfall {
	if c.load < c.first || of&c.kind == 0 {
		return found
	}
	add := func(r *row, from int32, reg amdgpu.Reg) {
		found = append(found, shortfall{
			row: r, producer: endpoint{at: c.members[from-c.first]}, consumer: endpoint{at: at, reg: reg}, needed: 1,
		})
	}
	overlap, reg := c.nextOverlap, c.nextOverlapped
	switch from := min(overlap, c.load); {
	case from < c.first:
	case c.isRemembered(from):
		add(&rules().clauseOverlap.rows[nearOverlap], from, reg)
	case overlap > c.overlap: // otherwise an earlier member already has this fault
		add(&rules().clauseOverlap.rows[farOverlap], from, reg)
	}
	if d := in.Desc(); d.MayStore() && (c.isLiteral || d.Access().Kind != amdgpu.LoadToLDS) && c.isRemembered(c.load) {
		add(&rules().clauseStore.rows[0], c.load, amdgpu.NoReg)
	}
	return found
}

// pass moves on past an instruction, which joins the clause, starts another or ends it.
func (c *clause) pass(of class, at site) {
	kind := of & c.kinds
	if kind != c.kind && of&silent == 0 {
		c.end()
	}
	if kind == 0 {
		return
	}
	c.overlap, c.overlapped = c.nextOverlap, c.nextOverlapped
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
	kinds := clauseKinds(s.Function.Target)
	if kinds == 0 {
		return nil
	}
	c := clause{target: s.Function.Target, kinds: kinds, first: 1, isLiteral: s.book.profile != diag.Default}
	if s.mimic {
		c.hasLongMemory = sync.OnceValue(func() bool { return mayUse(s.Function, amdgpu.AGPR(0, 1)) })
	}
	var found []shortfall
	for block, b := range s.Function.Blocks {
		if _, ok := s.fallInto(block); !ok {
			c.end()
		}
		numbers := s.classes.ofBlock(block)
		for i, number := range numbers {
			of := s.classes.distinct[number]
			if of&kinds == 0 && c.kind == 0 || withoutNops && b.Insts[i].Op == op.S_NOP {
				continue
			}
			if c.kind == 0 && !withoutNops && i+1 < len(numbers) && s.classes.distinct[numbers[i+1]]&(kinds|silent) == 0 {
				continue // it is alone, as most are
			}
			at := site{Block: int32(block), Index: int32(i)}
			c.look(&b.Insts[i], of)
			found = c.appendShortfalls(found, &b.Insts[i], of, at)
			c.pass(of, at)
		}
	}
	for i := range found {
		for short, block := &found[i], found[i].producer.at.Block; block < short.consumer.at.Block; block++ {
			edge, _ := s.fallInto(int(block) + 1)
			short.trail = s.trails.Extend(short.trail, edge)
		}
	}
	return found
}

// fallInto returns the edge by which the block before a block runs on into it.
func (s *solver) fallInto(block int) (flow.Edge, bool) {
	if block > 0 {
		for _, e := range s.Succs[block-1] {
			if !e.Taken && e.To == block {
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
