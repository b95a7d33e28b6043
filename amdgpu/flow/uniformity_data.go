package flow

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A blockReg is a 32-bit physical register in a block.
type blockReg struct {
	block int
	reg   amdgpu.Reg
}

// A span is a run of instructions in one block, within which no lane is switched on.
type span struct{ block, number int }

type virtualFacts struct {
	writer *amdgpu.Inst
	span   span
}

type virtualRead struct {
	value value
	span  span
}

// An input is a value that an instruction reads.
type input struct {
	value  value
	asMask bool // each lane reads its own bit
}

// A step is one instruction as the analysis sees it.
type step struct {
	in            *amdgpu.Inst
	span          span
	inputs        []input
	readsVector   bool // it reads a physical vector register
	unevenOperand bool // it reads a constant that is no even mask
	unevenMask    bool // and reads it as a mask
}

// followData records what each instruction's results owe to its operands.
func (a *divergence) followData() {
	var s step
	addsLanesFreely := false
	for block, b := range a.f.Blocks {
		s.span.block = block
		for i := range b.Insts {
			s = step{in: &b.Insts[i], span: s.span, inputs: s.inputs[:0]}
			a.readOperands(&s)
			a.writeResults(&s)
			if s.in.Desc().IsTerminator() || s.in.Desc().IsBranch() {
				a.decideBranch(&s)
			}
			if !isStructured(s.in.Op) && changeOfExec(s.in, a.f.Target) == addsLanes {
				s.span.number++
				addsLanesFreely = true
			}
		}
	}
	a.mergePhysical()
	if addsLanesFreely {
		a.markUnwrittenLanes()
	}
}

// isStructured reports whether an opcode is one of those that keep a lane off only where its own path does not go.
func isStructured(code op.Code) bool {
	return code == op.SI_IF || code == op.SI_ELSE || code == op.SI_LOOP || code == op.SI_END_CF
}

func (a *divergence) readOperands(s *step) {
	d := s.in.Desc()
	specs := d.Operands()
	for i, o := range s.in.Args {
		if !o.Is(amdgpu.Def|amdgpu.DebugUse) && (i >= len(specs) || specs[i].Role != amdgpu.RoleControl || o.IsReg()) {
			a.read(s, o, a.f.ReadsAsLaneMask(s.in, i))
		}
	}
	for _, r := range d.ImplicitUses(a.f.Target) {
		a.read(s, r.Operand(), d.IsVALU() && amdgpu.VCC.Overlaps(r))
	}
}

func (a *divergence) read(s *step, o amdgpu.Operand, asMask bool) {
	switch r := o.Reg(); {
	case a.f.Class(r) != amdgpu.NoClass:
		s.inputs = append(s.inputs, input{value(r.Number()), asMask})
		a.reads = append(a.reads, virtualRead{value(r.Number()), s.span})
	case r.Bank()&amdgpu.VectorBanks != 0:
		s.readsVector = true
	case r.IsPhysical() && r != amdgpu.Mode && !amdgpu.EXEC.Overlaps(r) && !r.IsNull():
		for i := range r.Dwords() {
			s.inputs = append(s.inputs, input{a.physical(blockReg{s.span.block, r.Resize(i+1).Slice(i, 1)}), asMask})
		}
	case o.Kind != amdgpu.KindBlock && r != amdgpu.Mode && r != a.f.Target.EXEC() && !isEvenMask(o):
		s.unevenOperand, s.unevenMask = true, s.unevenMask || asMask
	}
}

func isEvenMask(o amdgpu.Operand) bool {
	return o.IsImm() && (o.Imm() == 0 || o.Imm() == -1) || o.Reg() == amdgpu.EXEC || o.Reg().IsNull()
}

// physical returns what a register holds after the instructions of its block that have been seen so far.
func (a *divergence) physical(at blockReg) value {
	if v, found := a.written[at]; found {
		return v
	}
	v, found := a.entering[at]
	if !found {
		v = a.newValue()
		a.entering[at], a.unmerged = v, append(a.unmerged, at)
	}
	return v
}

// mergePhysical connects what blocks start with to what their predecessors end with.
func (a *divergence) mergePhysical() {
	for i := 0; i < len(a.unmerged); i++ {
		at := a.unmerged[i]
		merged := a.entering[at]
		if at.reg != amdgpu.SCC {
			a.spread(merged.is(uneven), unstated)
		}
		for _, e := range a.g.Preds[at.block] {
			from := a.physical(blockReg{e.From, at.reg})
			a.imply(from.is(perLane), merged.is(perLane))
			a.imply(from.is(fromVector), merged.is(fromVector))
		}
	}
}

func (a *divergence) writeResults(s *step) {
	for i, o := range s.in.Args {
		if o.Is(amdgpu.Def) {
			a.write(s, o, i > 0)
		}
	}
	for _, r := range s.in.Desc().ImplicitDefs(a.f.Target) {
		a.write(s, r.Operand(), true)
	}
}

func (a *divergence) write(s *step, o amdgpu.Operand, isSecond bool) {
	var v value
	switch r := o.Reg(); {
	case a.f.Class(r) != amdgpu.NoClass:
		v = value(r.Number())
		if a.virtuals[v].writer != nil && a.f.Banks(o) != amdgpu.ScalarBank {
			a.assert(v.is(perLane), s.in, "a register that is written more than once")
		}
		a.virtuals[v] = virtualFacts{s.in, s.span}
	case r.Bank() == amdgpu.ScalarBank:
		v = a.newValue()
		for i := range r.Dwords() {
			a.written[blockReg{s.span.block, r.Resize(i+1).Slice(i, 1)}] = v
		}
	default:
		return
	}
	switch d := s.in.Desc(); {
	case a.f.Banks(o) != amdgpu.ScalarBank:
		a.spread(v.is(fromVector), unstated)
		if a.f.Bits(o) != 1 {
			a.spread(v.is(uneven), unstated)
		}
		a.follow(s, v.is(perLane))
		if cause := laneDependence(d); cause != "" {
			a.assert(v.is(perLane), s.in, cause)
		}
	case d.IsVALU() && (d.Has(arg.SDst) || isSecond), d.Code() == op.COPY && len(s.in.Args) > 1 && a.f.Bits(s.in.Args[1]) == 1:
		a.follow(s, v.is(uneven))
		if cause := laneDependence(d); cause != "" {
			a.assert(v.is(uneven), s.in, cause)
		}
	default:
		a.writeScalar(s, v, o.Reg() == amdgpu.SCC)
	}
}

func (a *divergence) writeScalar(s *step, v value, isSCC bool) {
	base := s.in.Desc().Base()
	if !isSCC && (!keepsMasksEven(base) || s.unevenOperand) {
		a.spread(v.is(uneven), unstated)
	}
	switch {
	case base == op.V_READFIRSTLANE_B32, isStructured(base), base == op.SI_IF_BREAK:
		return
	case base == op.V_READLANE_B32:
		lane := step{in: s.in, span: s.span}
		a.read(&lane, s.in.Arg(arg.Src1), false)
		s = &lane
	}
	a.follow(s, v.is(perLane))
	if s.readsVector {
		a.spread(v.is(fromVector), unstated)
	}
	for _, in := range s.inputs {
		a.imply(in.value.is(fromVector), v.is(fromVector))
		if !isSCC && keepsMasksEven(base) {
			a.imply(in.value.is(uneven), v.is(uneven))
		}
	}
}

// follow makes a claim true if anything that the instruction reads differs between lanes.
func (a *divergence) follow(s *step, c claim) {
	switch {
	case s.readsVector:
		a.assert(c, s.in, "a physical vector register")
	case s.unevenMask:
		a.assert(c, s.in, "a lane mask")
	}
	for _, in := range s.inputs {
		if in.asMask {
			a.imply(in.value.is(uneven), c)
		} else {
			a.imply(in.value.is(perLane), c)
		}
	}
}

func (a *divergence) decideBranch(s *step) {
	if _, ok := s.in.BranchTarget(); !ok && !s.in.Desc().IsIndirectBranch() {
		return
	}
	if c := a.branches[s.span.block]; isStructured(s.in.Op) {
		a.assert(c, s.in, "a branch that each lane takes for itself")
	} else {
		a.follow(s, c)
	}
}

// markUnwrittenLanes finds results that were written under EXEC, and may be read once it has more lanes.
func (a *divergence) markUnwrittenLanes() {
	for _, read := range a.reads {
		facts := a.virtuals[read.value]
		if facts.writer == nil || facts.span == read.span {
			continue
		}
		c := uneven
		if a.f.Class(amdgpu.Virtual(int(read.value))).Banks() != amdgpu.ScalarBank {
			c = perLane
		}
		a.assert(read.value.is(c), facts.writer, "a write under an EXEC that may gain lanes before the value is read")
	}
}

// keepsMasksEven reports whether each bit of the result depends only on the same bit of the sources, and on SCC.
func keepsMasksEven(base op.Code) bool {
	switch base {
	case op.COPY, op.PHI, op.S_MOV_B32, op.S_MOV_B64, op.S_CSELECT_B32, op.S_CSELECT_B64, op.S_NOT_B32, op.S_NOT_B64,
		op.S_AND_B32, op.S_AND_B64, op.S_OR_B32, op.S_OR_B64, op.S_XOR_B32, op.S_XOR_B64,
		op.S_ANDN2_B32, op.S_ANDN2_B64, op.S_ORN2_B32, op.S_ORN2_B64, op.S_XNOR_B32, op.S_XNOR_B64:
		return true
	}
	return false
}

// laneDependence says why an opcode may give lanes different vector results from uniform operands, if it may.
func laneDependence(d *amdgpu.Desc) string {
	switch base := d.Base(); {
	case base == op.COPY, base == op.PHI, base == op.REG_SEQUENCE, base == op.INSERT_SUBREG, base == op.IMPLICIT_DEF:
		return ""
	case d.IsAtomic():
		return "an atomic, which gives each lane its own result"
	case d.IsNeverUniform(), crossesLanes(d), d.IsVINTRP(), d.IsLDSDirect(), base == op.V_SET_INACTIVE_B32:
		return "an instruction whose result depends on the lane"
	case d.IsGlobal(), d.IsDS():
		if d.MayStore() || d.Access().Is(amdgpu.ByLaneNumber|amdgpu.TransposedAccess) {
			return "a load that gives each lane its own data"
		}
		return ""
	case d.MayLoad():
		return "a load that may reach each lane's private memory"
	case d.IsVALU() && indexedBanks(base) == 0:
		return ""
	}
	return "an instruction that may give each lane its own result"
}
