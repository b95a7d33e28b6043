package lower

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Notes drops the instructions that only tell a debugger or a scheduler something, and gives the many spellings of a
// copy one opcode. ldsBytes is the size of the kernel's own LDS.
func Notes(f *amdgpu.Function, ldsBytes int) error {
	return rewriteEach(f, func(r *rewriter, in *amdgpu.Inst) bool {
		switch in.Op {
		case op.ARITH_FENCE:
			r.Emit(op.COPY, in.Args[0], in.Args[1])
		case op.EXTRACT_SUBREG:
			r.Emit(op.COPY, in.Args[0], in.Args[1].Part(in.Args[2].Sub))
		case op.INIT_UNDEF:
			r.Emit(op.IMPLICIT_DEF, in.Args[0])
		case op.GET_GROUPSTATICSIZE:
			r.Emit(op.S_MOV_B32, in.Args[0], imm(int64(ldsBytes)))
		case op.SI_BR_UNDEF:
			r.Emit(op.S_CBRANCH_SCC1, in.Args[0])
		default:
			return in.Desc().IsMeta() && in.Op != op.IMPLICIT_DEF
		}
		return true
	})
}

// Arithmetic expands the operations that instruction selection leaves whole. Their operands need not be legal afterwards.
func Arithmetic(f *amdgpu.Function) error {
	return rewriteEach(f, func(r *rewriter, in *amdgpu.Inst) bool {
		args := lo.Map(in.Args, func(o amdgpu.Operand, _ int) amdgpu.Operand { return source(o) })
		if family, _ := in.Desc().Related(amdgpu.NarrowestForm); family == op.SI_INDIRECT_SRC_V1 || family == op.SI_INDIRECT_DST_V1 {
			r.lowerIndexing(args, family == op.SI_INDIRECT_DST_V1)
			return true
		}
		return r.arithmetic(in.Op, args)
	})
}

func (r *rewriter) arithmetic(code op.Code, args []amdgpu.Operand) bool {
	switch code {
	case op.V_ADD_U64_PSEUDO:
		if r.t.Encodes(op.V_LSHL_ADD_U64_e64) {
			r.Emit(op.V_LSHL_ADD_U64_e64, args[0], args[1], imm(0), args[2])
		} else {
			r.vectorChain(op.V_ADD_CO_U32_e64, op.V_ADDC_U32_e64, args)
		}
	case op.V_SUB_U64_PSEUDO:
		r.vectorChain(op.V_SUB_CO_U32_e64, op.V_SUBB_U32_e64, args)
	case op.S_ADD_U64_PSEUDO:
		r.scalarChain(op.S_ADD_U32, op.S_ADDC_U32, args)
	case op.S_SUB_U64_PSEUDO:
		r.scalarChain(op.S_SUB_U32, op.S_SUBB_U32, args)
	case op.S_UADDO_PSEUDO:
		r.withCarryOut(op.S_ADD_U32, args)
	case op.S_USUBO_PSEUDO:
		r.withCarryOut(op.S_SUB_U32, args)
	case op.S_ADD_CO_PSEUDO, op.S_SUB_CO_PSEUDO:
		r.Emit(r.t.ForWave(op.S_OR_B32, op.S_OR_B64), r.NewMask(), args[4], args[4]) // SCC says whether any bit is set
		r.withCarryOut(lo.Ternary(code == op.S_ADD_CO_PSEUDO, op.S_ADDC_U32, op.S_SUBB_U32), args)
	case op.V_ADD_CO_U32_e32, op.V_SUB_CO_U32_e32, op.V_SUBREV_CO_U32_e32: // RDNA has them only as VOP3
		long, _ := amdgpu.Describe(code).Related(amdgpu.VOP3Form)
		r.Emit(long, args[0], r.t.VCC().Operand(), args[1], args[2])
	case op.V_CNDMASK_B64_PSEUDO:
		r.Select(args[0], args[3], args[2], args[1])
	case op.S_INVERSE_BALLOT_U32, op.S_INVERSE_BALLOT_U64:
		r.Copy(args[0], args[1])
	default:
		return false
	}
	return true
}

func (r *rewriter) sequence(result amdgpu.Operand, dwords ...amdgpu.Operand) {
	operands := []amdgpu.Operand{result}
	for i, value := range dwords {
		operands = append(operands, value, amdgpu.Dwords(i, 1).Operand())
	}
	r.Emit(op.REG_SEQUENCE, operands...)
}

func (r *rewriter) vectorChain(first, second op.Code, args []amdgpu.Operand) {
	low, carry := r.NewReg(amdgpu.VGPRBank, dwordBits), r.NewMask()
	r.Emit(first, low, carry, dword(args[1], 0), dword(args[2], 0))
	r.sequence(args[0], low, r.Compute(second, dword(args[1], 1), dword(args[2], 1), carry))
}

func (r *rewriter) scalarChain(first, second op.Code, args []amdgpu.Operand) {
	low := r.Compute(first, dword(args[1], 0), dword(args[2], 0))
	r.sequence(args[0], low, r.Compute(second, dword(args[1], 1), dword(args[2], 1)))
}

func (r *rewriter) withCarryOut(code op.Code, args []amdgpu.Operand) {
	r.Emit(code, args[0], args[2], args[3])
	r.Emit(r.t.ForWave(op.S_CSELECT_B32, op.S_CSELECT_B64), args[1], imm(-1), imm(0))
}

// HalfAccesses gives an instruction that is spelt with a half register, but encoded with a whole one, its real opcode.
// The half is the low one of a register of its own, as [Copies] has left it.
func HalfAccesses(f *amdgpu.Function) error {
	return rewriteEach(f, func(r *rewriter, in *amdgpu.Inst) bool {
		code, exists := in.Desc().Related(amdgpu.LowHalfForm)
		if !exists || r.t.Encodes(in.Op) {
			return false
		}
		recast(f, in, code)
		for i, spec := range in.Desc().Operands() {
			if o := in.Args[i]; o.Reg().Bits() == halfBits {
				in.Args[i].Set(o.Reg().Resize(1).Operand())
			} else if spec.TiedTo() >= 0 {
				in.Args[i] = in.Args[spec.TiedTo()].Value().With(amdgpu.Undef)
			}
		}
		return false
	})
}
