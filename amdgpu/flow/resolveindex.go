package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// An indexMode says which operands have an index added to their register number. The bits are s_set_gpr_idx_on's.
type indexMode uint8

const (
	indexSrc0 indexMode = 1 << iota
	indexSrc1
	indexSrc2
	indexResult
)

// maxIndexed is the length of the longest array that a compiler keeps in registers.
const maxIndexed = 32

func indexedByM0(in *amdgpu.Inst) indexMode {
	switch in.Desc().Base() {
	case op.S_MOVRELS_B32, op.S_MOVRELS_B64, op.V_MOVRELS_B32_e64:
		return indexSrc0
	case op.S_MOVRELD_B32, op.S_MOVRELD_B64, op.V_MOVRELD_B32_e64:
		return indexResult
	case op.V_MOVRELSD_B32_e64, op.V_MOVRELSD_2_B32_e64, op.S_MOVRELSD_2_B32:
		return indexSrc0 | indexResult
	}
	return 0
}

// indexing follows the index, and the loads in flight, through the code in layout order.
type indexing struct {
	target *amdgpu.Target
	index  amdgpu.Operand // M0, if it is a known constant
	mode   indexMode
	// The results of loads since their counter last reached 0.
	vectorLoads, otherLoads []amdgpu.Reg
}

// resolveIndexing names the registers that instructions reach through a known index. Where the index is unknown,
// it marks the instructions for which that matters because a load may be writing their register.
func resolveIndexing(f *amdgpu.Function) {
	x := indexing{target: f.Target}
	for _, b := range f.Blocks {
		x.index = amdgpu.Operand{}
		for i := range b.Insts {
			in := &b.Insts[i]
			x.resolve(in)
			x.followIndex(in)
			x.followLoads(in)
		}
	}
}

func (x *indexing) resolve(in *amdgpu.Inst) {
	d := in.Desc()
	mode, banks := indexedByM0(in), amdgpu.ScalarBank|amdgpu.VGPRBank
	if mode == 0 && d.IsVALU() && !d.IsVMEM() {
		mode, banks = x.mode, amdgpu.VGPRBank
	}
	hasTwoIndices := d.Base() == op.V_MOVRELSD_2_B32_e64 || d.Base() == op.S_MOVRELSD_2_B32
	for bit, position := range []int{d.Index(arg.Src0), d.Index(arg.Src1), d.Index(arg.Src2), 0} {
		if mode>>bit&1 == 0 || position < 0 || position >= len(in.Args) || in.Args[position].Reg().Bank()&banks == 0 {
			continue
		}
		base := in.Args[position].Reg()
		if reached := shifted(base, int(x.index.Imm()), base.Dwords()); x.index.IsImm() && !hasTwoIndices && x.target.HasReg(reached) {
			flags := amdgpu.Implicit | amdgpu.Indexed
			if indexMode(1<<bit) == indexResult {
				flags |= amdgpu.Def
			}
			in.Args = append(slices.Clip(in.Args), reached.Operand().With(flags))
		} else if array := shifted(base, 1, maxIndexed); slices.ContainsFunc(x.vectorLoads, array.Overlaps) ||
			slices.ContainsFunc(x.otherLoads, array.Overlaps) {
			in.Flags |= amdgpu.Unresolved
		}
	}
}

func shifted(base amdgpu.Reg, by, dwords int) amdgpu.Reg {
	switch {
	case base.IsSGPR():
		return amdgpu.SGPR(base.Number()+by, dwords)
	case base.Bank() == amdgpu.VGPRBank:
		return amdgpu.VGPR(base.Number()+by, dwords)
	}
	return amdgpu.NoReg
}

func (x *indexing) followIndex(in *amdgpu.Inst) {
	var buffer [8]amdgpu.Reg
	switch {
	case in.Op == op.S_SET_GPR_IDX_OFF:
		x.mode = 0
	case len(in.Args) == 0:
	case in.Op == op.S_SET_GPR_IDX_ON:
		x.index, x.mode = in.Args[0], indexMode(in.Arg(arg.Src1).Imm())
	case in.Op == op.S_SET_GPR_IDX_IDX:
		x.index = in.Args[0]
	case in.Op == op.S_SET_GPR_IDX_MODE:
		x.mode = indexMode(in.Args[0].Imm())
	case in.Op == op.S_MOV_B32 && in.Args[0].Reg() == amdgpu.M0:
		x.index = in.Arg(arg.Src0)
	case slices.Contains(in.AppendDefs(buffer[:0], x.target), amdgpu.M0):
		x.index = amdgpu.Operand{}
	}
}

func (x *indexing) followLoads(in *amdgpu.Inst) {
	if len(in.Args) == 0 {
		return
	}
	d, first := in.Desc(), in.Args[0]
	if d.MayLoad() && d.NumResults() > 0 {
		loads := &x.otherLoads
		if d.IsVMEM() {
			loads = &x.vectorLoads
		}
		if !slices.Contains(*loads, first.Reg()) {
			*loads = append(*loads, first.Reg())
		}
	}
	fields, isZero := x.target.Waitcnt(), first.Imm() == 0
	isBoth := in.Op == op.S_WAIT_LOADCNT_DSCNT && isZero
	if in.Op == op.S_WAITCNT && fields.VM.Get(first.Imm()) == 0 || in.Op == op.S_WAIT_LOADCNT && isZero || isBoth {
		x.vectorLoads = x.vectorLoads[:0]
	}
	if in.Op == op.S_WAITCNT && fields.LGKM.Get(first.Imm()) == 0 ||
		(in.Op == op.S_WAIT_DSCNT || in.Op == op.S_WAIT_KMCNT) && isZero || isBoth {
		x.otherLoads = x.otherLoads[:0]
	}
}
