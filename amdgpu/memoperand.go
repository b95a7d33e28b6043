package amdgpu

// A MemOperand says what memory an instruction touches.
type MemOperand struct {
	Text string // as MIR spells it, without the parentheses
}
