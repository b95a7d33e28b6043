package amdgpu

import "github.com/siren/siren/amdgpu/arg"

// LongestNop returns the most wait states that one s_nop gives. The hardware ignores higher bits of its operand.
func (t *Target) LongestNop() int {
	switch {
	case t.Generation() < 8:
		return 8
	case t.Generation() < 12:
		return 16
	}
	return 128
}

// NopStates returns how many wait states an s_nop gives.
func (t *Target) NopStates(in *Inst) int {
	return int(in.Arg(arg.SImm16).Imm())&(t.LongestNop()-1) + 1
}
