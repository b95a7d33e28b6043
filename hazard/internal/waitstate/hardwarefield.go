package waitstate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

// A hardwareField is the operand of s_setreg and s_getreg: a register, a first bit and a width.
type hardwareField uint16

const (
	modeRegister       = 1
	trapStatusRegister = 3
)

func hardwareFieldOf(in *amdgpu.Inst) hardwareField { return hardwareField(in.Arg(arg.SImm16).Imm()) }

func (h hardwareField) register() uint8 { return uint8(h & 0x3f) }

func (h hardwareField) holdsVSkip() bool {
	const vskipBit = 28
	first, width := h>>6&0x1f, h>>11+1
	return h.register() == modeRegister && first <= vskipBit && vskipBit < first+width
}
