package rdna

import (
	"iter"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/op"
)

// A kind is a set of classes of instruction. What emits no code is in none.
type kind uint32

const (
	valu kind = 1 << iota
	salu
	smem
	vmem
	ds
	export
	ldsDirect
	undecoded

	// These narrow the ones above.
	transcendental
	matrix
	permlane
	dualIssue
	packedFMA
	compare
	transfer // between memory and LDS
	arrival  // ds_atomic_async_barrier_arrive_b64
	getRegister
	setRegister
	setMSBs
	buffer
	image
	branch
	vcczBranch
	message
	prefix // says something of the instructions that follow

	memory = vmem | ds
	alu    = valu | salu
)

func kindOf(in *amdgpu.Inst, d *amdgpu.Desc) kind {
	switch {
	case d.IsVALU() && (d.IsVMEM() || d.MayLoad() && d.Access().Is(amdgpu.TensorAccess)):
		return vmem | transfer | lo.Ternary(d.IsBuffer(), buffer, 0)
	case d.IsVALU():
		return valu | valuKind(d)
	case !edit.EmitsCode(in):
		return 0
	case d.IsSALU():
		return salu | saluKind(d)
	case d.IsSMEM():
		return smem
	case d.IsBuffer():
		return vmem | buffer
	case d.IsImage():
		return vmem | image
	case d.IsFLAT():
		return vmem
	case d.IsDS():
		return ds | lo.Ternary(in.Op == op.DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64, arrival, 0)
	case d.IsExport():
		return export
	case d.IsLDSDirect():
		return ldsDirect
	}
	return undecoded
}

func valuKind(d *amdgpu.Desc) kind {
	switch {
	case d.IsTranscendental():
		return transcendental
	case d.IsWMMA(), d.IsSWMMAC():
		return matrix
	case d.IsVOPD():
		return dualIssue
	case d.IsCompare():
		return compare
	}
	switch d.Base() {
	case op.V_PERMLANE16_B32_e64, op.V_PERMLANEX16_B32_e64, op.V_PERMLANE64_B32,
		op.V_PERMLANE16_VAR_B32_e64, op.V_PERMLANEX16_VAR_B32_e64, op.V_PERMLANE16_SWAP_B32_e64,
		op.V_PERMLANE_BCAST_B32_e64, op.V_PERMLANE_UP_B32_e64, op.V_PERMLANE_DOWN_B32_e64, op.V_PERMLANE_XOR_B32_e64, op.V_PERMLANE_IDX_GEN_B32_e64:
		return permlane
	case op.V_PK_FMA_F32:
		return packedFMA
	}
	return 0
}

func saluKind(d *amdgpu.Desc) kind {
	switch d.Code() {
	case op.S_CBRANCH_VCCZ, op.S_CBRANCH_VCCNZ:
		return branch | vcczBranch
	case op.S_SENDMSG:
		return message
	case op.S_CLAUSE, op.S_INST_PREFETCH:
		return prefix
	case op.S_GETREG_B32, op.S_GETREG_B32_const:
		return getRegister
	case op.S_SETREG_B32, op.S_SETREG_B32_mode, op.S_SETREG_IMM32_B32, op.S_SETREG_IMM32_B32_mode:
		return setRegister
	case op.S_SET_VGPR_MSB:
		return setMSBs
	}
	if d.IsBranch() {
		return branch
	}
	return 0
}

// A step is one instruction, as the patterns see it.
type step struct {
	*amdgpu.Inst
	desc   *amdgpu.Desc
	target *amdgpu.Target
	kind   kind
	wait   counter.Wait // what it waits for before it runs

	scalars      scalarUse
	knowsScalars bool
}

func (s *step) set(in *amdgpu.Inst) {
	s.Inst, s.desc, s.wait, s.knowsScalars = in, in.Desc(), counter.Wait{}, false
	if s.kind = kindOf(in, s.desc); s.is(salu | ldsDirect) {
		s.wait = counter.Of(s.target, in)
	}
}

func (s *step) is(kinds kind) bool { return s.kind&kinds != 0 }

// drains reports whether the instruction waits until a counter is 0.
func (s *step) drains(c counter.Counter) bool { return s.wait.Get(c) == 0 }

// drainsVALU reports whether all earlier VALU results have been written before the instruction runs.
func (s *step) drainsVALU() bool { return s.is(memory|export) || s.drains(counter.VALUVDst) }

// leavesFunction reports whether control goes to code that the analysis does not see.
func (s *step) leavesFunction() bool {
	isEnd := s.Op == op.S_ENDPGM || s.Op == op.S_ENDPGM_SAVED || s.Op == op.S_ENDPGM_ORDERED_PS_DONE
	return s.is(salu) && !isEnd && !s.Is(amdgpu.Local) && (s.desc.IsCall() || s.desc.IsReturn() || s.Is(amdgpu.TailCall))
}

// named returns the operands that the descriptor lists. Any others only keep registers alive in MIR.
func (s *step) named() []amdgpu.Operand {
	count := min(len(s.Args), len(s.desc.Operands()))
	for count < len(s.Args) && s.Args[count].Is(amdgpu.Indexed) {
		count++
	}
	return s.Args[:count]
}

// uses yields the registers that the instruction reads.
func (s *step) uses() iter.Seq[amdgpu.Reg] { return s.regs(0, s.desc.ImplicitUses(s.target)) }

// defs yields the registers that the instruction writes.
func (s *step) defs() iter.Seq[amdgpu.Reg] { return s.regs(amdgpu.Def, s.desc.ImplicitDefs(s.target)) }

func (s *step) regs(def amdgpu.OperandFlags, implicit []amdgpu.Reg) iter.Seq[amdgpu.Reg] {
	return func(yield func(amdgpu.Reg) bool) {
		for _, o := range s.named() {
			if r := o.Reg(); o.Flags&amdgpu.Def == def && r.IsPhysical() && !yield(r) {
				return
			}
		}
		for _, r := range implicit {
			if !yield(r) {
				return
			}
		}
	}
}

func (s *step) reads(r amdgpu.Reg) bool {
	return s.source(r) >= 0 || overlapsAny(r, s.desc.ImplicitUses(s.target))
}

func (s *step) writes(r amdgpu.Reg) bool {
	return s.namesResult(r) || overlapsAny(r, s.desc.ImplicitDefs(s.target))
}

// source returns the position of the first operand that reads a register, or -1.
func (s *step) source(r amdgpu.Reg) int {
	for i, o := range s.named() {
		if !o.Is(amdgpu.Def) && o.Reg().Overlaps(r) {
			return i
		}
	}
	return -1
}

func (s *step) namesResult(r amdgpu.Reg) bool {
	for _, o := range s.named() {
		if o.Is(amdgpu.Def) && o.Reg().Overlaps(r) {
			return true
		}
	}
	return false
}

func overlapsAny(r amdgpu.Reg, regs []amdgpu.Reg) bool {
	for _, other := range regs {
		if r.Overlaps(other) {
			return true
		}
	}
	return false
}

func isVGPR(r amdgpu.Reg) bool { return r.Bank() == amdgpu.VGPRBank }

// isScalar reports whether r is in the scalar register file: an SGPR, VCC, M0 or EXEC.
func isScalar(r amdgpu.Reg) bool {
	return scalarsOf(r) != scalarSet{} || r == amdgpu.M0 || amdgpu.EXEC.Contains(r)
}
