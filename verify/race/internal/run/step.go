package run

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race/internal/expr"
)

// A step is a decoded instruction.
type step struct {
	*amdgpu.Inst
	run       func(*group, *step) // nil if it changes nothing that matters here
	operation *expr.Operation
	lost      []int16 // the slots that a run of skipped instructions writes
	halves    *[2]step
	layout    *lds.Layout // of an access to LDS
	site      flow.Site
	name      uint64
	// counted is its place among a group's counts of visits, for a step that needs one.
	counted    int32
	move       int32
	wait       counter.Wait
	queues     [2]Queue
	logic      uint8 // the truth table of a bitwise operation as wide as a mask, if isLogic
	isUnneeded bool  // whether a sketch does without its results
	isLogic    bool
	hasLayout  bool
	isVector   bool // whether the index mode applies
}

const decodeWork = 40

func (m *Machine) stepsOf(block int32) []step {
	switch insts := m.Function.Blocks[block].Insts; {
	case m.decoded[block] != nil:
	case m.sketch != nil:
		m.decoded[block] = m.decodeSketch(block)
	default:
		m.decoded[block] = m.steps.Take(len(insts))
		for i := range insts {
			m.decode(&m.decoded[block][i], &insts[i], flow.Site{Block: block, Index: int32(i)})
		}
	}
	return m.decoded[block]
}

func (m *Machine) decode(s *step, in *amdgpu.Inst, site flow.Site) {
	d := in.Desc()
	m.Work -= decodeWork
	*s = step{Inst: in, site: site, isVector: d.IsVALU() && !d.IsVMEM()}
	if len(in.Args) < len(d.Operands()) || slices.ContainsFunc(in.Args, isMalformed) {
		s.run = (*group).giveUp
		return
	}
	if m.decodeALU(s, d) {
		return
	}
	raised := m.model.Raises(in)
	for i, event := range [...]counter.Event{raised.Main, raised.Second} {
		s.queues[i] = Queue(max(slices.Index(queueEvents[:], m.model.Order(event)), 0))
	}
	if s.run = m.handler(s, d); s.run != nil {
		s.name, s.counted = expr.Name(in), int32(m.numCounted)
		m.numCounted++
	}
}

func isMalformed(o amdgpu.Operand) bool {
	_, end := o.Reg().Units()
	return end > amdgpu.NumUnits
}

func (m *Machine) handler(s *step, d *amdgpu.Desc) func(*group, *step) {
	if run := namedHandler(d.Base()); run != nil {
		return run
	}
	switch {
	case s.Op == op.Invalid, d.IsInlineAsm(), givesUp(d.Base()):
		return (*group).giveUp
	case relativeMove(d.Base()).mode != 0:
		return (*group).moveRelative
	case isControl(d):
		return controlHandler(s.Inst)
	case d.IsWait():
		s.wait = counter.Of(m.target, s.Inst)
		return (*group).wait
	case d.IsMeta(), s.Op == op.BUNDLE, d.IsSOPP() && len(d.ImplicitDefs(m.target)) == 0:
		return nil
	case lds.Touches(s.Inst):
		s.layout = m.layouts.New()
		*s.layout, s.hasLayout = lds.LayoutOf(s.Inst)
		return (*group).accessLDS
	case d.Access().Kind != amdgpu.NoAccess && !d.IsDS() && !d.IsLDSDirect():
		return (*group).accessMemory
	case d.IsVOPD():
		if halves, ok := lanes.Halves(s.Inst); ok {
			s.halves = (*[2]step)(m.steps.Take(2))
			m.decode(&s.halves[0], &halves[0], s.site)
			m.decode(&s.halves[1], &halves[1], s.site)
			return (*group).dual
		}
	case lanes.Permutes(d), d.Base() == op.V_PERMLANE16_SWAP_B32_e64, d.Base() == op.V_PERMLANE32_SWAP_B32_e64:
		if move, ok := lanes.Decode(m.target, s.Inst); ok {
			if s.move = int32(m.AddMove(move)); d.NumResults() > 1 {
				m.AddMove(move.Counterpart())
			}
			return (*group).permute
		}
	}
	return (*group).unknown
}

func namedHandler(base op.Code) func(*group, *step) {
	switch base {
	case op.COPY:
		return (*group).copy
	case op.V_READFIRSTLANE_B32:
		return (*group).readFirstLane
	case op.V_READLANE_B32, op.SI_RESTORE_S32_FROM_VGPR:
		return (*group).readLane
	case op.V_WRITELANE_B32, op.SI_SPILL_S32_TO_VGPR:
		return (*group).writeLane
	case op.V_SWAP_B32, op.V_SWAP_B16:
		return (*group).swap
	case op.S_SETVSKIP:
		return (*group).setSkipping
	case op.S_SET_GPR_IDX_ON, op.S_SET_GPR_IDX_OFF, op.S_SET_GPR_IDX_IDX, op.S_SET_GPR_IDX_MODE:
		return (*group).setIndex
	case op.S_BARRIER, op.S_BARRIER_WAIT, op.S_BARRIER_SIGNAL_M0, op.S_BARRIER_SIGNAL_ISFIRST_M0, op.S_BARRIER_INIT_M0,
		op.S_BARRIER_JOIN_M0:
		return (*group).barrier
	}
	return nil
}

// givesUp reports whether an opcode reaches registers or code in a way that is not modelled.
func givesUp(base op.Code) bool {
	switch base {
	case op.V_MOVRELSD_2_B32_e64, op.S_MOVRELSD_2_B32, op.V_SWAPREL_B32, op.S_CBRANCH_G_FORK, op.S_CBRANCH_I_FORK,
		op.S_CBRANCH_JOIN, op.S_SUBVECTOR_LOOP_BEGIN, op.S_SUBVECTOR_LOOP_END:
		return true
	}
	return false
}

func (m *Machine) decodeALU(s *step, d *amdgpu.Desc) bool {
	if d.IsSOPP() || !d.IsSALU() && !d.IsVALU() {
		return false
	}
	o := m.operations.New()
	if !o.Decode(m.Function, s.Inst) {
		return false
	}
	s.run = (*group).compute
	switch isWhole := o.Result.Reg().Bits() >= 32 && o.Sources[0].Mods|o.Sources[1].Mods == 0; {
	case lanes.IsDPP(d):
		move, ok := lanes.Decode(m.target, s.Inst)
		if !ok {
			return false
		}
		s.run, s.move = (*group).computeMoved, int32(m.AddMove(move))
	case o.Kind == alu.Copy && o.Bits(0) == o.Result.Reg().Bits():
		s.run = (*group).move
	case o.Kind == alu.Select, d.Base() == op.V_CNDMASK_B32_e64 && isWhole && !d.IsSDWA():
		s.run = (*group).choose
	case o.IsScalar && o.Bits(0) == m.target.WaveSize() && o.FlagIn.Kind == amdgpu.KindNone && !o.ReadsOld:
		s.logic, s.isLogic = truthTable(&o.Inst)
	}
	s.operation = o
	return true
}

// truthTable finds out by trial whether an operation is bitwise, and which it is.
func truthTable(x *alu.Inst) (table uint8, isBitwise bool) {
	const a, b = 0x9e3779b97f4a7c1c, 0xd1b54a32d192ed0a // whose lowest bits are the four cases
	result, _ := x.Compute(&alu.Inputs{Sources: [3]uint64{a, b}})
	var expected uint64
	for i, bits := range [...]uint64{^uint64(a | b), b &^ a, a &^ b, a & b} {
		expected |= bits * (result >> i & 1)
	}
	table = uint8(result & 0xf)
	return table, table != 0 && table != 0xf && (result^expected)<<(64-x.Bits(0)) == 0 && (x.Result.Reg().Bits() == x.Bits(0) || x.Exec != amdgpu.NoReg)
}
