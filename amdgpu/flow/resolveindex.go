package flow

import (
	"slices"

	"github.com/samber/lo"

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

// maxIndexed is the length of the longest array that a compiler keeps in registers, and of the longest tuple.
const maxIndexed = 32

// maxSelected is how many registers an index may choose from before its bound says next to nothing.
const maxSelected = 128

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

func setsIndexMode(in *amdgpu.Inst) bool {
	return in.Op == op.S_SET_GPR_IDX_ON || in.Op == op.S_SET_GPR_IDX_OFF || in.Op == op.S_SET_GPR_IDX_MODE
}

func setsIndexing(in *amdgpu.Inst) bool { return setsIndexMode(in) || in.Op == op.S_SET_GPR_IDX_IDX }

// setIndexing evaluates the instructions that set the index of the vector ALU, or its mode.
func (m *machine) setIndexing(in *amdgpu.Inst) {
	index, mode := m.valueOf(m.cellOf(indexSlot)), constant(0)
	switch in.Op {
	case op.S_SET_GPR_IDX_ON:
		index, mode = Value{words: indexIn(m.read(in.Args[0], 0))}, m.read(in.Args[1], 0)
	case op.S_SET_GPR_IDX_IDX:
		index = Value{words: indexIn(m.read(in.Args[0], 0))}
	case op.S_SET_GPR_IDX_MODE:
		mode = m.read(in.Args[0], 0)
	}
	m.assignCell(m.cellOf(indexSlot), index)
	m.assignCell(m.cellOf(indexModeSlot), mode)
}

// isIndexed reports whether an instruction may use other registers than those that it names.
func (m *machine) isIndexed(in *amdgpu.Inst) bool {
	if mode := m.cellOf(indexModeSlot); mode >= 0 && in.Desc().IsVALU() && !m.values[mode].words.is(0) {
		return true
	}
	return in.Reach() != nil || len(in.Args) > 0 && in.Args[len(in.Args)-1].Is(amdgpu.Indexed)
}

// indexIn returns the indices that a register gives, where no bits of it are lost.
func indexIn(v Value) words {
	const mostIndex = 0xff
	if _, high := v.Range(); high > mostIndex {
		return words{}
	}
	return v.words
}

// resolveIndexing names the registers that instructions reach through an index.
func resolveIndexing(f *amdgpu.Function) {
	m := newMachine(f)
	m.hasVectors = true // an index is often the number of the wave
	m.add(indexSlot)
	m.add(indexModeSlot)
	m.addRegister(amdgpu.M0)
	m.addRegister(amdgpu.SCC)
	values := Prepare(f).solveValues(m)
	for block, b := range f.Blocks {
		var mode indexMode // as the layout has it, for code that no path is known to reach
		for i := range b.Insts {
			in, index := &b.Insts[i], words{}
			if in.Op == op.S_SET_GPR_IDX_ON || in.Op == op.S_SET_GPR_IDX_OFF {
				mode = indexMode(in.Arg(arg.Src1).Imm())
			}
			if values.moveTo(Site{int32(block), int32(i)}) {
				index = m.values[m.cellOf(indexSlot)].words
				if modes := m.values[m.cellOf(indexModeSlot)].words; modes.isBounded && !setsIndexing(in) {
					mode = 0
					for _, bits := range modes.appendTo(nil) {
						mode |= indexMode(bits)
					}
				}
			}
			addIndexed(f.Target, in, mode, index)
		}
	}
}

func addIndexed(t *amdgpu.Target, in *amdgpu.Inst, vectorMode indexMode, index words) {
	d := in.Desc()
	mode, banks := indexedByM0(in), amdgpu.ScalarBank|amdgpu.VGPRBank
	if mode == 0 && d.IsVALU() && !d.IsVMEM() {
		mode, banks = vectorMode, amdgpu.VGPRBank
	}
	if d.Base() == op.V_MOVRELSD_2_B32_e64 || d.Base() == op.S_MOVRELSD_2_B32 {
		index = words{} // M0 holds two
	}
	for bit, position := range []int{d.Index(arg.Src0), d.Index(arg.Src1), d.Index(arg.Src2), 0} {
		if mode>>bit&1 == 0 || position < 0 || position >= len(in.Args) || in.Args[position].Reg().Bank()&banks == 0 {
			continue
		}
		base, flags := in.Args[position].Reg(), amdgpu.Implicit|amdgpu.Indexed
		if indexMode(1<<bit) == indexResult {
			flags |= amdgpu.Def
		}
		switch reached := shifted(base, int(index.first), base.Dwords()); {
		case index.count() == 1 && t.HasReg(reached):
			in.Args = append(slices.Clip(in.Args), reached.Operand().With(flags))
		case index.isBounded:
			if index.count() > maxSelected {
				flags |= amdgpu.Undef
			}
			addReach(in, lo.Map(index.appendTo(nil), func(by uint32, _ int) amdgpu.Operand {
				return shifted(base, int(by), base.Dwords()).Operand().With(flags)
			})...)
		default:
			addReach(in, shifted(base, 1, maxIndexed).Operand().With(flags|amdgpu.Undef))
		}
	}
}

func addReach(in *amdgpu.Inst, reached ...amdgpu.Operand) {
	var extra amdgpu.Extra
	if in.Extra != nil {
		extra = *in.Extra
	}
	extra.Reach = append(slices.Clip(extra.Reach), reached...)
	in.Extra = &extra
}

// shifted cuts a tuple off at the end of its file.
func shifted(base amdgpu.Reg, by, dwords int) amdgpu.Reg {
	tuple := amdgpu.VGPR
	if base.Bank() != amdgpu.VGPRBank {
		tuple = amdgpu.SGPR
	}
	for ; dwords > 0 && !base.IsSpecial() && !base.IsTTMP(); dwords-- {
		if r := tuple(base.Number()+by, dwords); r != amdgpu.NoReg {
			return r
		}
	}
	return amdgpu.NoReg
}
