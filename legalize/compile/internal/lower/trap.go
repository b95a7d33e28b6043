package lower

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/op"
)

// Traps turns each pseudo-instruction that stops the wave into a branch, which is taken if any lane gets there, to code
// that never comes back. That code may thus overwrite any register. Registers must be allocated.
func Traps(f *amdgpu.Function) error {
	b := &build.Builder{Function: f}
	handlers := map[op.Code]amdgpu.BlockID{}
	for position := 0; position < len(f.Blocks); position++ {
		block := f.Blocks[position]
		i := slices.IndexFunc(block.Insts, func(in amdgpu.Inst) bool { return in.Op == op.SIMULATED_TRAP || in.Op == op.ENDPGM_TRAP })
		if i < 0 {
			continue
		}
		code := block.Insts[i].Op
		if _, exists := handlers[code]; !exists {
			b.Block = f.NewBlock()
			handlers[code] = b.Block.ID
			stop(b, code)
		}
		rest := f.InsertBlock(position + 1)
		rest.Insts = block.Insts[i+1:]
		block.Insts = append(block.Insts[:i:i], f.Build(op.S_CBRANCH_EXECNZ, handlers[code].Operand()), f.Build(op.S_BRANCH, rest.ID.Operand()))
	}
	return b.Err()
}

// stop ends the wave. On GFX11 s_trap does nothing in privileged mode, so the wave then asks its queue to abort, and halts.
func stop(b *build.Builder, code op.Code) {
	const trapID, getDoorbell, doorbellBits, abortQueue, interrupt, fatalHalt = 2, 128, 0x3ff, 0x400, 1, 5
	if code == op.ENDPGM_TRAP {
		b.Emit(op.S_ENDPGM, imm(0))
		return
	}
	doorbell := amdgpu.SGPR(0, 1).Operand()
	b.Emit(op.S_TRAP, imm(trapID))
	b.Emit(op.S_SENDMSG_RTN_B32, doorbell, imm(getDoorbell))
	b.Emit(op.S_AND_B32, doorbell, doorbell, imm(doorbellBits))
	b.Emit(op.S_OR_B32, amdgpu.M0.Operand(), doorbell, imm(abortQueue))
	b.Emit(op.S_SENDMSG, imm(interrupt))
	halt := b.Function.NewBlock()
	b.Emit(op.S_BRANCH, halt.ID.Operand())
	b.Block = halt
	b.Emit(op.S_SETHALT, imm(fatalHalt))
	b.Emit(op.S_BRANCH, halt.ID.Operand())
}
