package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A mover carries out a plan on a copy of a function with virtual registers.
type mover struct {
	emitter
	plan *plan

	blocks  []*amdgpu.Block // the new layout, whose last block is being written
	current instID
	holders map[value]amdgpu.Operand // see holder
	renames renames
	// incoming holds, by predecessor, the PHI inputs that must be converted at its end.
	incoming  map[amdgpu.BlockID][]incoming
	lastPiece map[amdgpu.BlockID]amdgpu.BlockID // of each block that a loop has split
	entryExec amdgpu.Operand                    // a copy of EXEC at the function's entry, if one is needed
	early     map[instID][]value                // the values whose first lane is read right after an instruction
	costs     []int                             // by chain; nil unless this is a trial
}

func newMover(p *plan) *mover {
	f := p.f.Clone()
	m := &mover{
		plan: p, holders: map[value]amdgpu.Operand{}, renames: newRenames(f),
		early: map[instID][]value{}, incoming: map[amdgpu.BlockID][]incoming{}, lastPiece: map[amdgpu.BlockID]amdgpu.BlockID{},
	}
	m.emitter = newEmitter(f, &liveRegs{f: p.f, graph: p.graph, mayAsk: func(int, int) bool { return true }})
	return m
}

func (m *mover) rewrite() {
	for v := range value(m.plan.f.NumVirtuals()) {
		if r := amdgpu.Virtual(int(v)); m.isMoved(v) {
			m.setClass(r, m.vgprs(m.f.Class(r).Bits()))
		}
	}
	m.prepareEarlyReads()
	original := slices.Clone(m.f.Blocks)
	for block, b := range original {
		m.preparePHIs(block, b)
	}
	for block, b := range original {
		m.rewriteBlock(block, b)
	}
	m.f.Blocks = m.blocks
	m.renames.apply(m.lastPiece)
}

func (m *mover) setClass(r amdgpu.Reg, class amdgpu.RegClass) {
	m.f.SetClass(r, class)
	m.renames.touch(r)
}

// isMoved reports whether a scalar value now lives in a vector register or, if it is SCC, in a lane mask.
func (m *mover) isMoved(v value) bool { return m.plan.isRecomputed(v) && !m.plan.values[v].isMask }

// holder returns the virtual register for a moved value of SCC or M0, or for the first lane of one read early.
func (m *mover) holder(v value, class amdgpu.RegClass) amdgpu.Operand {
	if _, found := m.holders[v]; !found {
		m.holders[v] = m.temp(class)
		m.renames.touch(m.holders[v].Reg())
	}
	return m.holders[v]
}

func (m *mover) rewriteBlock(block int, b *amdgpu.Block) {
	insts, first := b.Insts, m.plan.first[block]
	m.blocks = append(m.blocks, b)
	m.startBlock(b, m.plan.faulty[block])
	for k, r := range followed {
		if len(insts) > 0 && m.isMoved(m.plan.insts[first].before[k]) {
			b.LiveIns = slices.DeleteFunc(slices.Clone(b.LiveIns), r.Overlaps)
		}
	}
	if block == 0 && m.needsEntryExec() {
		m.entryExec = m.compute(m.t.ForWave(op.S_MOV_B32, op.S_MOV_B64), m.exec())
	}
	end := len(insts)
	for end > 0 && (insts[end-1].Desc().IsTerminator() || insts[end-1].Op == op.DBG_VALUE) {
		end--
	}
	m.rewriteRun(block, 0, insts[:end])
	m.live.seek(block, end)
	m.convertIncoming(b.ID)
	m.rewriteRun(block, end, insts[end:])
	last := m.blocks[len(m.blocks)-1]
	if last.Insts = m.out; last != b {
		m.lastPiece[b.ID] = last.ID
	}
}

// rewriteRun rewrites some instructions of a block, the first of which has the given index.
func (m *mover) rewriteRun(block, start int, insts []amdgpu.Inst) {
	for i := 0; i < len(insts) && m.err == nil; i++ {
		if call, found := m.findPerLaneCall(m.plan.first[block]+instID(start+i), insts[i:]); found {
			m.callInWaterfall(block, start+i, call)
			i += len(call.insts) - 1
		} else {
			m.rewriteInst(block, start+i, insts[i])
		}
	}
}

func (m *mover) rewriteInst(block, index int, in amdgpu.Inst) {
	m.live.seek(block, index)
	id := m.plan.first[block] + instID(index)
	m.current, m.at = id, in.Pos
	m.live.noSCC = m.isMoved(m.plan.valueAt(use{id, sccPlace}))
	start, pieces := len(m.out), len(m.blocks)
	for place, o := range in.Args {
		if v := m.plan.valueAt(use{id, place}); o.Reg() == amdgpu.M0 && !o.Is(amdgpu.Def|amdgpu.Implicit) && m.isMoved(v) {
			in.Args[place].Set(m.holder(v, m.vgprs(dwordBits)))
			in.Flags |= amdgpu.Rewritten
		}
	}
	switch {
	case in.Op == op.PHI:
		m.put(in)
	case m.plan.moves(id):
		m.inNeededLanes(&in, func() { m.move(in) })
	case m.isUntouched(&in):
		m.put(in)
	default:
		m.keep(in)
	}
	for _, v := range m.early[id] {
		m.define(m.holders[v], m.copyOf(amdgpu.Virtual(int(v)).Operand(), m.f.Class(m.holders[v].Reg())))
	}
	if len(m.blocks) == pieces {
		m.charge(id, m.out[start:])
	}
}

// isUntouched reports whether the current instruction was legal, and nothing that it reads or writes has changed.
func (m *mover) isUntouched(in *amdgpu.Inst) bool {
	return !m.plan.faulty.has(m.live.block, m.live.index) && !in.Is(amdgpu.Rewritten) &&
		!slices.ContainsFunc(m.plan.insts[m.current].before[:], m.isMoved) &&
		!slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return m.renames.isTouched(o.Reg()) })
}

func (m *mover) needsEntryExec() bool {
	for id, needed := range m.plan.needed {
		if needed == entryLanes && m.plan.needsMoreLanes(instID(id)) && m.plan.moves(instID(id)) {
			return true
		}
	}
	return false
}

// inNeededLanes emits a moved instruction under a wider EXEC if its result is read in lanes that are now inactive.
func (m *mover) inNeededLanes(in *amdgpu.Inst, emit func()) {
	if !m.plan.needsMoreLanes(m.current) || in.Op == op.COPY && m.canForward(in.Args[0], in.Args[1]) {
		emit()
		return
	}
	move, lanes := m.t.ForWave(op.S_MOV_B32, op.S_MOV_B64), imm(-1)
	if m.plan.needed[m.current] == entryLanes {
		lanes = m.entryExec
	}
	for i, o := range in.Args {
		if o.Reg().Overlaps(amdgpu.EXEC) && !o.Is(amdgpu.Implicit) {
			in.Args[i].Set(m.copyOf(o, m.sgprs(m.f.Bits(o))))
		}
	}
	saved := m.compute(move, m.exec())
	m.add(move, m.exec(), lanes)
	emit()
	m.add(move, m.exec(), saved)
}

// move emits the vector form of a scalar instruction.
func (m *mover) move(in amdgpu.Inst) {
	switch {
	case in.Op == op.COPY && in.Args[0].Reg() != amdgpu.SCC && in.Args[1].Reg() != amdgpu.SCC:
		m.moveCopy(in)
	case isGeneric(in.Op) && in.Op != op.COPY:
		m.moveGeneric(in)
	default:
		m.stats.Moved++
		m.translate(&in)
	}
}

// result returns the register that now takes an instruction's first result.
func (m *mover) result(in *amdgpu.Inst) amdgpu.Operand {
	if v := m.plan.insts[m.current].written[-1-m0Place]; v != noValue {
		return m.holder(v, m.vgprs(dwordBits))
	}
	return in.Args[0]
}

// moveCopy emits a copy into a vector register, unless the readers can take its source instead.
func (m *mover) moveCopy(in amdgpu.Inst) {
	to, from := m.result(&in), in.Args[1]
	switch toBits, fromBits := m.f.Bits(to), m.f.Bits(from); {
	case fromBits == halfBits && toBits == dwordBits:
		m.define(to, m.widenHalf(source(from)))
		return
	case toBits == halfBits && fromBits == dwordBits && isVector(m.f, from):
		from = from.Part(amdgpu.LowHalf)
	}
	if m.canForward(to, from) && m.renames.replace(to.Reg(), from) {
		m.stats.CopiesDeleted++
		return
	}
	in.Args[0].Set(to)
	in.Args[1] = from
	in.Flags |= amdgpu.Rewritten
	m.put(in)
}

// canForward reports whether every reader of a copy's result may read its source instead.
func (m *mover) canForward(to, from amdgpu.Operand) bool {
	return m.f.IsSSA && to.Reg().IsVirtual() && to.Sub == amdgpu.Whole && from.Reg().IsVirtual() && !from.Is(amdgpu.Undef) &&
		m.f.Class(to.Reg()).IncludesPart(m.f.Class(from.Reg()), from.Sub)
}

// moveGeneric puts the scalar inputs of REG_SEQUENCE or its kin in vector registers, like its result.
func (m *mover) moveGeneric(in amdgpu.Inst) {
	for i := 1; i < len(in.Args); i++ {
		o := in.Args[i]
		if !o.IsReg() || o.Is(amdgpu.Implicit) {
			continue
		}
		if isScalar(m.f, o) || in.Op == op.INSERT_SUBREG && i == 1 && m.f.Banks(o) != amdgpu.VGPRBank {
			in.Args[i].Set(m.copyOf(o, m.vgprs(m.f.Bits(o))))
		}
		if i+1 < len(in.Args) && in.Args[i+1].Sub.Bits() == halfBits && !in.Args[i+1].IsReg() && m.f.Bits(o) == dwordBits {
			in.Args[i] = in.Args[i].Part(amdgpu.LowHalf)
		}
	}
	in.Flags |= amdgpu.Rewritten
	m.put(in)
}

// define makes a register hold a value. Where it can, it has the instruction that computed the value write it.
func (m *mover) define(to, from amdgpu.Operand) {
	if m.f.IsSSA && to.Reg().IsVirtual() && to.Sub == amdgpu.Whole && m.renames.isFresh(from) {
		class := m.f.Class(to.Reg()).Intersect(m.f.Class(from.Reg()))
		if class != amdgpu.NoClass && m.f.Bits(to) == m.f.Bits(from) && m.renames.replace(from.Reg(), to) {
			m.setClass(to.Reg(), class)
			return
		}
	}
	switch {
	case to.Reg().IsNull():
	case !from.IsReg():
		m.define(to, m.newCopy(from, m.t.ClassFor(m.f.Banks(to), m.f.Bits(to))))
	case !m.canForward(to, from) || !m.renames.replace(to.Reg(), from):
		m.put(m.f.NewInst(op.COPY, to.Value().With(to.Flags&amdgpu.Undef), source(from)))
	}
}
