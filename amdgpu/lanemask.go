package amdgpu

import (
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// ReadsAsLaneMask reports whether each lane takes its own bit from operand i of an instruction, as from a condition
// or a carry, instead of reading it as a number.
func (f *Function) ReadsAsLaneMask(in *Inst, i int) bool {
	switch d := in.Desc(); d.Base() {
	case op.V_CNDMASK_B32_e64, op.V_CNDMASK_B16_t16_e64, op.V_CNDMASK_B64_PSEUDO,
		op.V_ADDC_U32_e64, op.V_SUBB_U32_e64, op.V_SUBBREV_U32_e64:
		return i == d.Index(arg.Src2)
	case op.COPY, op.PHI:
		return i > 0 && f.Bits(in.Args[0]) == 1
	case op.SI_IF, op.SI_IF_BREAK, op.S_INVERSE_BALLOT_U32, op.S_INVERSE_BALLOT_U64:
		return i == 1
	case op.SI_KILL_I1_PSEUDO, op.SI_KILL_I1_TERMINATOR, op.SI_DEMOTE_I1:
		return i == 0
	}
	return false
}

// ForWave returns the one of two opcodes that works on a whole lane mask in this wave size.
func (t *Target) ForWave(for32, for64 op.Code) op.Code {
	if t.waveSize == 32 {
		return for32
	}
	return for64
}
