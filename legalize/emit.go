package legalize

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// An emitter appends instructions to a block, with whatever each needs to be legal.
type emitter struct {
	f   *amdgpu.Function
	t   *amdgpu.Target
	out []amdgpu.Inst

	live    *liveRegs
	scratch *scratch // nil where new virtual registers can be made
	copies  []knownCopy
	demand  map[amdgpu.Operand]int // how many illegal instructions of the block have yet to read a scalar

	at    diag.Pos // of the instruction being rewritten
	stats Stats
	err   *Error // the first failure; what is emitted after it does not matter
}

func newEmitter(f *amdgpu.Function, live *liveRegs) emitter {
	return emitter{f: f, t: f.Target, live: live, demand: map[amdgpu.Operand]int{}}
}

func (e *emitter) fail(format string, args ...any) {
	if e.err == nil {
		e.err = &Error{Pos: e.at, Cause: fmt.Sprintf(format, args...)}
	}
}

// name spells an operand for a message, as the input would.
func (e *emitter) name(o amdgpu.Operand) string {
	if r := o.Reg(); r.IsPhysical() && e.scratch == nil {
		return r.MIRName()
	}
	return o.String()
}

// startBlock forgets what was known in the block before, and counts the demand of this one's faulty instructions.
func (e *emitter) startBlock(b *amdgpu.Block, faulty []int) {
	e.out, e.copies = make([]amdgpu.Inst, 0, len(b.Insts)), e.copies[:0]
	clear(e.demand)
	for _, index := range faulty {
		if in := &b.Insts[index]; in.Desc().IsVALU() {
			e.changeDemand(in, 1)
		}
	}
}

// emit appends an instruction, repairing its operands first if they need it.
func (e *emitter) emit(in amdgpu.Inst) {
	if isLegal(e.f, &in) {
		e.put(in)
		return
	}
	after := e.repair(&in)
	e.put(in)
	for _, next := range after {
		e.put(next)
	}
}

// repair makes an instruction legal. It emits what must come before it, and returns what must follow it.
func (e *emitter) repair(in *amdgpu.Inst) (after []amdgpu.Inst) {
	in.Flags |= amdgpu.Rewritten
	e.fitOffset(in)
	after = append(e.fitResults(in), e.fitLaneSelect(in)...)
	e.fitSources(in)
	return after
}

// put appends an instruction as it is.
func (e *emitter) put(in amdgpu.Inst) {
	e.out = append(e.out, in)
	if len(e.copies) > 0 {
		e.forgetOverwritten(&in)
	}
}

// add emits a new instruction; see [amdgpu.Function.Build].
func (e *emitter) add(code op.Code, operands ...amdgpu.Operand) { e.emit(e.f.Build(code, operands...)) }

// compute emits a new instruction with temporaries for its results, and returns the first.
func (e *emitter) compute(code op.Code, sources ...amdgpu.Operand) amdgpu.Operand {
	result, _ := e.computeWithCarry(code, sources...)
	return result
}

// computeWithCarry is compute for an opcode whose second result is a lane mask.
func (e *emitter) computeWithCarry(code op.Code, sources ...amdgpu.Operand) (result, carry amdgpu.Operand) {
	d := amdgpu.Describe(code)
	operands := make([]amdgpu.Operand, d.NumResults(), d.NumResults()+len(sources))
	for i := range operands {
		operands[i] = e.temp(e.resultClass(d, i))
	}
	e.add(code, append(operands, sources...)...)
	return operands[0], operands[len(operands)-1]
}

func (e *emitter) resultClass(d *amdgpu.Desc, i int) amdgpu.RegClass {
	spec := &d.Operands()[i]
	if d.IsVALU() && (d.IsCompare() || i > 0) {
		return e.t.LaneMaskClass()
	}
	return e.classFor(spec, favouriteBank(e.t.OperandBanks(d, spec)))
}

// classFor returns the class for a temporary of one bank that is to stand in a place.
func (e *emitter) classFor(spec *amdgpu.OperandSpec, bank amdgpu.Bank) amdgpu.RegClass {
	class := spec.Class(e.t)
	if class.Bits() < dwordBits {
		return e.t.ClassFor(bank, dwordBits)
	}
	return e.t.ClassFor(bank, class.Bits()).Intersect(class)
}

func favouriteBank(banks amdgpu.Bank) amdgpu.Bank {
	for _, bank := range [...]amdgpu.Bank{amdgpu.VGPRBank, amdgpu.AGPRBank} {
		if banks&bank != 0 {
			return bank
		}
	}
	return amdgpu.ScalarBank
}

// temp returns a register that may be overwritten before the instruction being rewritten.
func (e *emitter) temp(class amdgpu.RegClass) amdgpu.Operand {
	if e.scratch == nil {
		return e.f.NewVirtual(class).Operand()
	}
	r := e.scratch.take(class, e.copies)
	if r == amdgpu.NoReg {
		e.fail("%s", e.scratch.shortage(class))
	}
	return r.Operand()
}

func (e *emitter) exec() amdgpu.Operand { return e.t.EXEC().Operand() }

// firstSupported returns the first opcode that the target has, or else the last.
func (e *emitter) firstSupported(codes ...op.Code) op.Code {
	if i := slices.IndexFunc(codes, e.t.Supports); i >= 0 {
		return codes[i]
	}
	return codes[len(codes)-1]
}

// keepingSCC runs code that emits scalar instructions, and restores SCC after them if it is live.
func (e *emitter) keepingSCC(clobber func()) {
	if !e.live.has(amdgpu.SCC) {
		clobber()
		return
	}
	saved := e.compute(op.S_CSELECT_B32, imm(1), imm(0))
	clobber()
	e.add(op.S_CMP_LG_U32, saved, imm(0))
}

// isLegal reports whether every operand of an instruction may stand where it does.
func isLegal(f *amdgpu.Function, in *amdgpu.Inst) bool {
	for i := range min(len(in.Args), len(in.Desc().Operands())) {
		if faultAt(f, in, i) != amdgpu.Legal {
			return false
		}
	}
	return true
}

// faultAt returns an operand's fault. Operands that a later stage of a compiler will replace have none.
func faultAt(f *amdgpu.Function, in *amdgpu.Inst, i int) amdgpu.Fault {
	o := in.Args[i]
	fault := f.OperandFault(in, i, o)
	if fault != amdgpu.Legal && (o.Kind == amdgpu.KindOpaque || isPendingMask(f, o)) {
		return amdgpu.Legal
	}
	// A compiler means the half that it selects, and gfx1250 reads that only from VGPRs.
	if o.Mods&(amdgpu.SelectHigh|amdgpu.SelectHighForHigh) != 0 && fault == amdgpu.Legal && isScalar(f, o) &&
		(f.IsMIR || o.Reg().IsVirtual()) && f.UnreadScalarHalf(in) >= 0 {
		return amdgpu.WrongBank
	}
	return fault
}

// isPendingMask reports whether an operand is of class vreg_1: a lane mask, although it counts as a vector.
func isPendingMask(f *amdgpu.Function, o amdgpu.Operand) bool { return f.Class(o.Reg()).Bits() == 1 }

func isVector(f *amdgpu.Function, o amdgpu.Operand) bool {
	return f.Banks(o)&amdgpu.VectorBanks != 0 && !isPendingMask(f, o)
}

func isScalar(f *amdgpu.Function, o amdgpu.Operand) bool { return f.Banks(o) == amdgpu.ScalarBank }

const (
	dwordBits = 32
	qwordBits = 64
	halfBits  = 16
)

func imm(value int64) amdgpu.Operand { return amdgpu.Imm(value) }

// source returns an operand fit to be read elsewhere: without modifiers, and with no flag but Undef.
func source(o amdgpu.Operand) amdgpu.Operand { return o.Value().With(o.Flags & amdgpu.Undef) }

func dword(o amdgpu.Operand, i int) amdgpu.Operand { return o.Part(amdgpu.Dwords(i, 1)) }
func low(o amdgpu.Operand) amdgpu.Operand          { return dword(o, 0) }
func high(o amdgpu.Operand) amdgpu.Operand         { return dword(o, 1) }
