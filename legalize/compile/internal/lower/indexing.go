package lower

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// An indexing is SI_INDIRECT_SRC or SI_INDIRECT_DST: an access to the element of a tuple that an index plus an offset selects.
type indexing struct {
	*rewriter
	result, tuple, index amdgpu.Operand
	offset               int64
}

// lowerIndexing lets the hardware add an index that the wave shares. For one that differs between lanes it selects
// among all the elements, which needs no loop.
func (r *rewriter) lowerIndexing(args []amdgpu.Operand, writes bool) {
	x := indexing{r, args[0], args[1], args[2], args[3].Imm()}
	if x.index.Reg() == amdgpu.NoReg && !x.index.IsImm() {
		x.index = imm(0)
	}
	switch isShared := !isVector(r.f, x.index); {
	case isShared && writes:
		x.writeShared(args[4])
	case isShared:
		x.readShared()
	case writes:
		var elements []amdgpu.Operand
		x.eachElement(0, func(element, isIndexed amdgpu.Operand) {
			elements = append(elements, r.Compute(op.V_CNDMASK_B32_e64, element, args[4], isIndexed))
		})
		r.sequence(x.result, elements...)
	default:
		chosen := dword(x.tuple, 0)
		x.eachElement(1, func(element, isIndexed amdgpu.Operand) {
			chosen = r.Compute(op.V_CNDMASK_B32_e64, chosen, element, isIndexed)
		})
		r.Copy(x.result, chosen)
	}
}

func (x indexing) length() int { return x.f.Bits(x.tuple) / dwordBits }

// eachElement visits the elements from a given one on, with the lanes that select them.
// The compares come in groups, since some processors must otherwise wait for each.
func (x indexing) eachElement(first int, visit func(element, isIndexed amdgpu.Operand)) {
	const groupSize = 4
	for group := range slices.Chunk(lo.RangeFrom(first, x.length()-first), groupSize) {
		masks := lo.Map(group, func(element, _ int) amdgpu.Operand {
			return x.Compute(op.V_CMP_EQ_U32_e64, imm(int64(element)-x.offset), x.index)
		})
		for i, element := range group {
			visit(dword(x.tuple, element), masks[i])
		}
	}
}

// bounded keeps the index within the tuple, so that a wrong one harms no other register, and a checker can see that.
func (x indexing) bounded() amdgpu.Operand {
	index := x.index
	if x.offset != 0 {
		index = x.Compute(op.S_ADD_I32, index, imm(x.offset))
	}
	return x.Compute(op.S_MIN_U32, index, imm(int64(x.length()-1)))
}

// ofLength returns the member of a family of pseudo-instructions that takes the tuple as its first source.
func (x indexing) ofLength(narrowest op.Code) op.Code {
	for code := range op.All() {
		d := amdgpu.Describe(code)
		if !d.HasSideEffects() || len(d.Operands()) < 2 || d.Operands()[1].Class(x.t).Bits() != x.f.Bits(x.tuple) {
			continue
		}
		if family, _ := d.Related(amdgpu.NarrowestForm); family == narrowest {
			return code
		}
	}
	return op.Invalid
}

func (x indexing) readShared() {
	if !x.t.Has(feature.Movrel) {
		x.Emit(x.ofLength(op.V_INDIRECT_REG_READ_GPR_IDX_B32_V1), x.result, x.tuple, x.bounded(), firstElement())
		return
	}
	x.Copy(amdgpu.M0.Operand(), x.bounded())
	x.Emit(op.V_MOVRELS_B32_e32, x.result, dword(x.tuple, 0).With(amdgpu.Undef), x.tuple.With(amdgpu.Implicit))
}

func (x indexing) writeShared(value amdgpu.Operand) {
	if !x.t.Has(feature.Movrel) {
		x.Emit(x.ofLength(op.V_INDIRECT_REG_WRITE_GPR_IDX_B32_V1), x.result, x.tuple, value, x.bounded(), firstElement())
		return
	}
	x.Copy(amdgpu.M0.Operand(), x.bounded())
	x.Emit(x.ofLength(op.V_INDIRECT_REG_WRITE_MOVREL_B32_V1), x.result, x.tuple, value, firstElement())
}

// firstElement is sub0, by LLVM's number for it.
func firstElement() amdgpu.Operand { return imm(3) }

// IndexedMove gives a move to or from an indexed tuple its real opcode, and tells the passes after it that the index may
// select any part of the tuple. Registers must be allocated.
func IndexedMove(in *amdgpu.Inst) {
	switch in.Op {
	case op.V_MOV_B32_indirect_read, op.V_MOV_B32_indirect_write:
		in.Op, in.Args[0].Flags = op.V_MOV_B32_e32, in.Args[0].Flags|amdgpu.Def
	case op.V_MOVRELS_B32_e32, op.V_MOVRELD_B32_e32, op.S_MOVRELS_B32, op.S_MOVRELS_B64, op.S_MOVRELD_B32, op.S_MOVRELD_B64:
	default:
		return
	}
	explicit := len(in.Desc().Operands())
	reach := lo.FilterMap(in.Args[explicit:], func(o amdgpu.Operand, _ int) (amdgpu.Operand, bool) {
		return o.Value().With(o.Flags&amdgpu.Def | amdgpu.Implicit | amdgpu.Indexed), !o.Reg().IsSpecial() && !o.Is(amdgpu.Undef)
	})
	in.Args, in.Extra = append(in.Args[:explicit:explicit], reach...), &amdgpu.Extra{Reach: reach}
}
