package flow

import (
	"math"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// A state is what is known at one point.
type state struct {
	values []Value // by cell; nil where no path has come
	facts  []test  // the outcomes that the branches so far leave possible
}

func (s *state) set(other *state) {
	s.values, s.facts = append(s.values[:0], other.values...), append(s.facts[:0], other.facts...)
}

// A machine carries a state over instructions. It is the one analysis of values: resolving jumps, [Prepared.Values] and
// [Prepared.WithoutContradictions] differ only in which paths they take together.
type machine struct {
	f *amdgpu.Function
	cells
	symbols
	state

	at   Site  // names what the current instruction makes
	rank int32 // of its block
	// namesResults gives each result a symbol at once, so that its copies are known to be equal. Otherwise a value gets
	// one only when it is compared.
	namesResults bool
	// layout is set while the code is a flat run, whose addresses are known. Then at.Index counts in the run.
	layout *resolver

	// isLive says that some run gets here. If the last instruction is a conditional branch, that is not yet settled.
	isLive bool
	branch *amdgpu.Inst
	spare  state

	inst    alu.Inst
	written []int
	results []assignment
}

type assignment struct {
	cell  int
	value Value
}

func newMachine(f *amdgpu.Function) *machine {
	return &machine{f: f, symbols: newSymbols()}
}

// beforeEntry is the rank of what no loop makes anew.
const beforeEntry = -1

// atEntry returns the state in which the function starts.
func (m *machine) atEntry() state {
	s := state{values: make([]Value, len(m.slots))}
	for cell, slot := range m.slots {
		v := &s.values[cell]
		v.symbol, v.born = m.opaque(Site{Block: -1}, cell, beforeEntry), beforeEntry
		if v.entry = registerAt(slot); slot == indexModeSlot {
			*v = constant(0)
		}
		if v.entry == amdgpu.VGPR(0, 1) && (m.f.Kind == amdgpu.Kernel || m.f.Kind == amdgpu.Fragment) {
			v.words, v.knowsFirst = workItemIDs(m.f), true
		}
	}
	return s
}

// workItemIDs returns what v0 holds at the start of a kernel.
func workItemIDs(f *amdgpu.Function) words {
	if f.Descriptor == nil || f.Descriptor.Launch == nil {
		return words{}
	}
	fields := f.Descriptor.Launch
	metadata, err := fields.Metadata()
	if metadata == nil || err != nil {
		return words{}
	}
	size, mayHoldMore := metadata.MaxWorkgroupSize, !fields.IsKnown(launch.WorkItemIDs) || fields.Has(launch.WorkItemIDs)
	if required := metadata.RequiredWorkgroupSize; required[0] > 0 {
		size, mayHoldMore = required[0], mayHoldMore && required[1]*required[2] > 1
	}
	if size <= 0 || mayHoldMore && f.Target.Has(feature.PackedTid) {
		return words{}
	}
	return upTo(uint32(size - 1))
}

func registerAt(s slot) amdgpu.Reg {
	if s >= numRegisterSlots {
		return amdgpu.NoReg
	}
	if first := slotOf(amdgpu.VGPR(0, 1)); s >= first {
		return amdgpu.VGPR(int(s-first), 1)
	}
	if r := amdgpu.SGPR(int(s), 1); r != amdgpu.NoReg {
		return r
	}
	for _, r := range [...]amdgpu.Reg{amdgpu.EXECLo, amdgpu.EXECHi, amdgpu.VCCLo, amdgpu.VCCHi, amdgpu.M0} {
		if slotOf(r) == s {
			return r
		}
	}
	return amdgpu.TTMP(int(s-slotOf(amdgpu.TTMP(0, 1))), 1)
}

// maxLooping returns how many numbers a cell may take in a loop before it counts as unknown. Each costs a trip, which is
// worth more where jumps depend on it.
func (m *machine) maxLooping() int64 {
	if m.layout != nil {
		return 8
	}
	return 2
}

// join adds the current state to another, and reports whether that changed it.
func (m *machine) join(kept *state, mayLoop bool) (changed bool) {
	if kept.values == nil {
		kept.values = append(make([]Value, 0, len(m.values)), m.values...)
		return true
	}
	for cell := range kept.values {
		old, arriving := &kept.values[cell], &m.values[cell]
		if old.equals(*arriving) || m.wasNeverSet(arriving, old) {
			continue
		}
		either := old.or(*arriving)
		if m.wasNeverSet(old, arriving) {
			either = *arriving
		}
		if mayLoop && either.origin == data && either.words.count() > m.maxLooping() && !either.words.equals(old.words) {
			either.words = words{}
		}
		changed, *old = changed || !either.equals(*old), either
	}
	return changed
}

// wasNeverSet reports whether a register that holds an address on one path holds nothing on another. A launch provides
// no address of code, so no jump through the register follows on that one.
func (m *machine) wasNeverSet(v, other *Value) bool {
	return v.entry != amdgpu.NoReg && other.origin == code && isLaunched(m.f)
}

func isLaunched(f *amdgpu.Function) bool { return f.Kind == amdgpu.Kernel || f.Kind == amdgpu.Shader }

// enter starts a run of instructions.
func (m *machine) enter(entry *state, at Site, rank int32) {
	m.set(entry)
	m.at, m.rank, m.isLive, m.branch = at, rank, entry.values != nil, nil
}

// transfer carries the state over the instructions of a block from a site up to end.
func (m *machine) transfer(from Site, end int) {
	insts := m.f.Blocks[from.Block].Insts
	for m.at = from; int(m.at.Index) < end; m.at.Index++ {
		m.step(&insts[m.at.Index])
	}
}

// ignores quickly tells the commonest instructions that write no cell: those with one vector result, above all cells.
func (m *machine) ignores(in *amdgpu.Inst) bool {
	d := in.Desc()
	return d.NumResults() == 1 && len(in.Args) == len(d.Operands()) && in.Extra == nil && !d.IsSALU() &&
		in.Args[0].Reg().IsPhysical() && slotOf(in.Args[0].Reg()) >= m.end && len(d.ImplicitDefs(m.f.Target)) == 0
}

// step carries the state over an instruction, at m.at.
func (m *machine) step(in *amdgpu.Inst) {
	if !m.fallsThrough() || m.ignores(in) {
		return
	}
	if r, _ := testedBy(m.f.Target, in); m.cellAt(r) >= 0 {
		m.branch = in
		return
	}
	if m.findWritten(in); len(m.written) == 0 {
		return
	}
	if m.results = m.results[:0]; !m.setsOnlySCC(m.written) || m.readsCell(in) {
		m.evaluate(in)
	}
	for _, cell := range m.written {
		m.values[cell] = Value{}
	}
	for _, r := range m.results {
		m.values[r.cell] = r.value
	}
	for _, cell := range m.written {
		if m.namesResults {
			m.name(cell)
		}
	}
}

// spreadsUnknown reports whether an instruction is one of the common ones whose result is unknown because a source is.
func (m *machine) spreadsUnknown(in *amdgpu.Inst) bool {
	switch in.Op {
	case op.S_MOV_B32, op.S_ADD_U32, op.S_ADD_I32, op.S_ADDC_U32, op.S_SUB_U32, op.S_SUB_I32, op.S_MUL_I32:
	default:
		return false
	}
	hasUnknown := false
	for _, o := range in.Args[1:len(in.Desc().Operands())] {
		v := m.read(o, 0)
		if v.origin != data {
			return false
		}
		hasUnknown = hasUnknown || !v.words.isBounded && v.symbol == noSymbol
	}
	return hasUnknown && !m.namesResults
}

// readsAddress reports whether a source of an instruction may be an address of code.
func (m *machine) readsAddress(in *amdgpu.Inst) bool {
	return slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool {
		if o.Is(amdgpu.Def) {
			return false
		}
		v := m.read(o, 0)
		return v.origin != data || v.entry != amdgpu.NoReg
	})
}

// readsCell reports whether an instruction names a source that is followed, or only constants.
func (m *machine) readsCell(in *amdgpu.Inst) bool {
	namesOther := false
	for _, o := range in.Args {
		if o.IsReg() && !o.Is(amdgpu.Def) {
			if m.cellAt(o.Reg()) >= 0 {
				return true
			}
			namesOther = true
		}
	}
	return !namesOther
}

// findWritten lists the cells that an instruction may change. Unknown code may change all but the indexing mode, which
// is off at a call. Only in resolving jumps is a callee trusted to keep the addresses that are used after it.
func (m *machine) findWritten(in *amdgpu.Inst) {
	m.written = m.written[:0]
	if m.layout != nil || in.Op != op.Invalid && (!in.Desc().IsCall() || in.Is(amdgpu.Local)) {
		m.written = m.appendWritten(m.written, m.f.Target, in)
		return
	}
	for cell, s := range m.slots {
		if s != indexModeSlot {
			m.written = append(m.written, cell)
		}
	}
}

// name gives a cell a symbol if it has nothing to be known by.
func (m *machine) name(cell int) {
	if _, isNamed := m.values[cell].identity(); !isNamed {
		v := &m.values[cell]
		v.term, v.born = term{symbol: m.opaque(m.at, cell, m.rank)}, m.rank
	}
}

// evaluate notes those of an instruction's results of which something is known.
func (m *machine) evaluate(in *amdgpu.Inst) {
	d := in.Desc()
	if len(in.Args) < len(d.Operands()) {
		return
	}
	switch lane, isSpill := laneSlot(in); {
	case isSpill && in.Op == op.V_WRITELANE_B32:
		m.assignCell(m.cellOf(lane), m.read(in.Arg(arg.Src0), 0))
	case isSpill:
		m.assign(in.Args[0], 0, m.valueOf(m.cellOf(lane)))
	case in.Op == op.V_READFIRSTLANE_B32:
		m.assign(in.Args[0], 0, Value{words: m.read(in.Arg(arg.Src0), 0).numbers()})
	case linkOf(in) != amdgpu.NoReg:
		m.takeAddress(in.Args[0])
	case isTableLoad(in):
		if table := m.read(in.Arg(arg.SBase), 0); table.origin == elsewhere || table.origin == code {
			m.assign(in.Args[0], 0, Value{origin: elsewhere, name: m.loadedName(in, table)})
		}
	case in.Op == op.COPY && in.Args[0].Reg().Bank()|in.Args[1].Reg().Bank() == amdgpu.ScalarBank:
		for dword := range in.Args[0].Reg().Dwords() {
			m.assign(in.Args[0], dword, m.read(in.Args[1], dword))
		}
	case setsIndexing(in):
		m.setIndexing(in)
	case m.isIndexed(in), m.spreadsUnknown(in), m.onlyCopies && !m.readsAddress(in):
	case in.Op == op.S_MOV_B32 && in.Args[1].IsImm(): // the commonest, and so worth a short cut
		m.assign(in.Args[0], 0, m.read(in.Args[1], 0))
	case m.isFollowed(in) && m.inst.Decode(m.f, in):
		m.compute(in)
	}
}

// takeAddress writes the address of the next instruction. Adding a carry to its high word carries no further.
func (m *machine) takeAddress(to amdgpu.Operand) {
	address := Value{origin: code}
	if m.layout != nil {
		address.words, address.link = word(uint32(m.layout.Addresses[m.at.Index+1])), m.at.Index+1
	}
	m.assign(to, 0, address)
	m.assign(to, 1, Value{words: upTo(math.MaxUint32 - 1<<16)})
}

func (m *machine) addressElsewhere(name string) Value {
	return Value{origin: elsewhere, name: m.named(Destination{Symbol: name})}
}

// loadedName returns the name of the address that a load takes from a table.
func (m *machine) loadedName(in *amdgpu.Inst, table Value) symbol {
	address, isKnown := table.words.single()
	if offset := in.Arg(arg.Offset); table.origin == code && isKnown && m.layout != nil && offset.Imm() == 0 {
		if to, found := m.layout.GOT[m.layout.wholeAddress(address)]; found {
			return m.named(Destination{Address: to, HasAddress: true})
		}
	}
	return table.name
}

func (m *machine) valueOf(cell int) Value {
	if cell < 0 {
		return Value{}
	}
	return m.values[cell]
}

// read returns a dword of an operand.
func (m *machine) read(o amdgpu.Operand, dword int) Value {
	switch r := o.Reg(); {
	case o.IsImm() && o.Imm() == 0 && o.Is(amdgpu.ForcedLiteral):
		return Value{origin: elsewhere} // the place of a relocation, as the listing of an object file shows it
	case o.IsImm():
		return constant(uint32(o.Imm() >> (32 * dword)))
	case o.Kind == amdgpu.KindSymbol && dword == 0:
		s := m.f.Symbol(o)
		if distance, isNear := m.layout.distanceTo(s, int(m.at.Index)); isNear {
			return constant(distance)
		}
		return m.addressElsewhere(s.Name)
	case r.IsNull():
		return constant(0)
	case r.Bits()%32 == 0 && dword < r.Dwords():
		return m.valueOf(m.cellAt(r.Slice(dword, 1)))
	}
	return Value{}
}

// assign notes a dword of a result.
func (m *machine) assign(o amdgpu.Operand, dword int, v Value) {
	r := o.Reg()
	if r.Bits()%32 != 0 || dword >= r.Dwords() || r.IsNull() {
		return
	}
	r = r.Slice(dword, 1)
	cell := m.cellAt(r)
	if cell >= 0 && r.Bank() != amdgpu.ScalarBank && !m.isEveryLaneActive() {
		v = v.or(m.values[cell])
		v.term, v.entry = term{}, amdgpu.NoReg
	}
	m.assignCell(cell, v)
	if r == amdgpu.M0 {
		m.assignCell(m.cellOf(indexSlot), Value{words: indexIn(v)})
	}
}

func (m *machine) assignCell(cell int, v Value) {
	if cell >= 0 && slices.Contains(m.written, cell) {
		m.results = append(m.results, assignment{cell, v})
	}
}

// isEveryLaneActive reports whether EXEC is full, or as it was at the start.
func (m *machine) isEveryLaneActive() bool {
	exec := m.f.Target.EXEC()
	for dword := range exec.Dwords() {
		v := m.read(exec.Operand(), dword)
		if !v.numbers().is(math.MaxUint32) && (v.entry != exec.Slice(dword, 1) || v.offset != 0) {
			return false
		}
	}
	return true
}
