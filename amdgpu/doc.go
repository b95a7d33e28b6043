// Package amdgpu describes AMDGPU machine code: targets, registers, opcodes, and one representation of functions
// that serves MIR, assembly and binaries alike.
//
// A [Function] is a list of [Block]s of [Inst]s for a [Target]. An instruction is an opcode and its [Operand]s,
// which are reached by name. Its [Desc] says what kind of instruction it is and what each operand may be.
//
// Targets and descriptors are immutable, so different functions can be worked on in parallel.
package amdgpu
