package run

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/race/internal/expr"
)

// An indexMode says which operands have M0 added to their register number. The bits are those of s_set_gpr_idx_on.
type indexMode uint8

const (
	indexSource indexMode = 1 << 0
	indexResult indexMode = 1 << 3
)

// longestArray is the most registers that a compiler reaches through one index.
const longestArray = 32

// A shift is an instruction with an index added.
type shift struct {
	step  *step
	mode  indexMode
	index uint32
}

func (g *group) setIndex(s *step) {
	switch s.Op {
	case op.S_SET_GPR_IDX_OFF:
		g.indexMode = 0
	case op.S_SET_GPR_IDX_MODE:
		g.indexMode = indexMode(s.Args[0].Imm())
	case op.S_SET_GPR_IDX_ON:
		g.indexMode = indexMode(s.Args[1].Imm())
		fallthrough
	default:
		g.write(amdgpu.M0, expr.Full, g.whole(s.Args[0], 0))
	}
}

// An indexedMove is a plain move, some of whose operands have M0 added.
type indexedMove struct {
	code op.Code
	mode indexMode
}

// relativeMove returns the zero value for an opcode that is no movrel.
func relativeMove(base op.Code) indexedMove {
	switch base {
	case op.S_MOVRELS_B32:
		return indexedMove{op.S_MOV_B32, indexSource}
	case op.S_MOVRELS_B64:
		return indexedMove{op.S_MOV_B64, indexSource}
	case op.S_MOVRELD_B32:
		return indexedMove{op.S_MOV_B32, indexResult}
	case op.S_MOVRELD_B64:
		return indexedMove{op.S_MOV_B64, indexResult}
	case op.V_MOVRELS_B32_e64:
		return indexedMove{op.V_MOV_B32_e32, indexSource}
	case op.V_MOVRELD_B32_e64:
		return indexedMove{op.V_MOV_B32_e32, indexResult}
	case op.V_MOVRELSD_B32_e64:
		return indexedMove{op.V_MOV_B32_e32, indexSource | indexResult}
	}
	return indexedMove{}
}

func (g *group) moveRelative(s *step) {
	move := relativeMove(s.Desc().Base())
	g.runIndexed(s, move.mode, move.code)
}

// runIndexed runs the operands of a step, some of them shifted by M0, with an opcode.
func (g *group) runIndexed(s *step, mode indexMode, code op.Code) {
	const indexBits = 0xff
	index, isKnown := g.number(g.whole(amdgpu.M0.Operand(), 0))
	if !isKnown {
		g.runAnywhere(s, mode)
		return
	}
	key := shift{s, mode, index & indexBits}
	if g.shifted[key] == nil {
		in := s.Clone()
		for _, position := range indexed(s, mode) {
			in.Args[position].Set(shifted(in.Args[position].Reg(), int(key.index), in.Args[position].Reg().Dwords()).Operand())
		}
		if code != in.Op {
			in.Op, in.Args = code, []amdgpu.Operand{in.Args[0].With(amdgpu.Def), in.Arg(arg.Src0)}
		}
		g.shifted[key] = new(step)
		g.decode(g.shifted[key], &in, s.site)
	}
	if s = g.shifted[key]; s.run != nil {
		s.run(g, s)
	}
}

// runAnywhere reads and writes all that an unknown index may reach.
func (g *group) runAnywhere(s *step, mode indexMode) {
	operands := []expr.Ref{g.whole(amdgpu.M0.Operand(), 0)}
	for _, o := range s.Args[min(1, len(s.Args)):] {
		operands = g.appendWhole(operands, o)
	}
	results := s.AppendDefs(nil, g.target)
	for _, position := range indexed(s, mode) {
		array := shifted(s.Args[position].Reg(), 0, longestArray)
		if operands = g.appendWhole(operands, array.Operand()); position == 0 {
			results = append(results, array)
		}
	}
	g.define(results, expr.Unknown{Name: expr.Name(s.Inst), Inputs: FromData, MixesLanes: true}, operands)
}

// indexed returns the positions of the operands that an index applies to.
func indexed(s *step, mode indexMode) (positions []int) {
	d := s.Desc()
	for bit, position := range [...]int{d.Index(arg.Src0), d.Index(arg.Src1), d.Index(arg.Src2), 0} {
		if mode>>bit&1 == 0 || position < 0 || position >= len(s.Args) {
			continue
		}
		if r := s.Args[position].Reg(); r.Bank()&amdgpu.VectorBanks != 0 || r.IsSGPR() && d.IsSALU() {
			positions = append(positions, position)
		}
	}
	return positions
}

// shifted returns NoReg past the end of a file.
func shifted(base amdgpu.Reg, by, dwords int) amdgpu.Reg {
	switch base.Bank() {
	case amdgpu.VGPRBank:
		return amdgpu.VGPR(base.Number()+by, dwords)
	case amdgpu.AGPRBank:
		return amdgpu.AGPR(base.Number()+by, dwords)
	}
	return amdgpu.SGPR(base.Number()+by, dwords)
}
