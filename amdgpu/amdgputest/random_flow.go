package amdgputest

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

const (
	maxNesting = 2
	maxRounds  = 3
)

// region writes one construct of the program's shape, with others inside it.
func (p *program) region(depth int) {
	body := func() {
		if p.scalarSteps(2); depth > 1 && (p.oneIn(3) || p.shape == ExecChanges) {
			p.region(depth - 1)
		}
	}
	constructs := []func(body func()){p.uniformIf, p.uniformLoop}
	switch {
	case p.shape == DivergentFlow && (depth == maxNesting || !p.oneIn(3)):
		constructs = []func(func()){p.divergentIf, p.divergentLoop}
	case p.shape == ExecChanges && (depth < maxNesting || !p.oneIn(3)): // no per-lane PHI under a narrowed EXEC
		constructs = []func(func()){p.narrowExec}
	}
	oneOf(p, constructs...)(body)
}

// enter starts a block that follows the current one in the layout.
func (p *program) enter() *amdgpu.Block {
	p.block, p.hasSCC = p.f.NewBlock(), false
	return p.block
}

// scoped writes code whose results cannot be read after it, and returns one value that depends on all of them.
func (p *program) scoped(body func(), like amdgpu.Operand) amdgpu.Operand {
	values, unread := len(p.values), p.unread
	p.unread = nil
	body()
	digest := p.value(amdgpu.ScalarBank, 32)
	for _, result := range p.unread {
		if p.f.Bits(result) > 32 {
			result = result.Part(amdgpu.Dwords(p.IntN(2), 1))
		}
		digest = p.scalarOp(op.S_XOR_B32, digest, p.copyTo(amdgpu.ScalarBank, result))
	}
	p.values = append(p.values[:values], digest)
	result := p.merging(p.f.Banks(like), p.f.Bits(like))
	p.values, p.unread = p.values[:values], unread
	return result
}

// merging returns an input for a PHI, from the latest value. Where lanes part, a scalar PHI has a per-lane meaning
// only if its inputs come from vector registers.
func (p *program) merging(bank amdgpu.Bank, bits int) amdgpu.Operand {
	v := p.values[len(p.values)-1]
	if p.f.Bits(v) != 32 || p.f.Banks(v) != amdgpu.ScalarBank {
		v = p.value(amdgpu.ScalarBank, 32)
	}
	if p.shape == DivergentFlow {
		v = p.copyTo(amdgpu.ScalarBank, p.copyTo(amdgpu.VGPRBank, v))
	}
	if bits == 64 {
		v = p.sequence(amdgpu.ScalarBank, v, v)
	}
	if bank != amdgpu.ScalarBank && p.oneIn(2) { // else the PHI's input is in the wrong bank
		return p.copyTo(bank, v)
	}
	return v
}

func (p *program) firstInput() (input, result amdgpu.Operand) {
	bank, bits := oneOf(p, amdgpu.ScalarBank, amdgpu.ScalarBank, amdgpu.VGPRBank), oneOf(p, 32, 32, 64)
	p.values = append(slices.Clone(p.values), p.value(amdgpu.ScalarBank, 32))
	return p.merging(bank, bits), p.newReg(bank, bits)
}

// branchLater writes a forward branch. Calling resolve makes the block that is then current its target.
func (p *program) branchLater(code op.Code, operands ...amdgpu.Operand) (resolve func()) {
	p.emit(code, append(operands, amdgpu.BlockID(0).Operand())...)
	args := p.last().Args
	return func() { args[len(operands)] = p.block.ID.Operand() }
}

func (p *program) phi(result, first amdgpu.Operand, from *amdgpu.Block, second amdgpu.Operand, other *amdgpu.Block) {
	p.emit(op.PHI, result, first, from.ID.Operand(), second, other.ID.Operand())
}

func (p *program) uniformIf(body func()) {
	skipped, result := p.firstInput()
	tested := oneOf(p, p.uniform...)
	if p.shape == UniformFlow && p.oneIn(2) {
		tested = p.copyTo(amdgpu.ScalarBank, p.vectorOp(op.V_BFREV_B32_e32, tested))
	}
	p.emit(oneOf(p, op.S_CMP_LT_U32, op.S_CMP_GE_I32), tested, oneOf(p, p.uniform...))
	head, join := p.block, p.branchLater(oneOf(p, op.S_CBRANCH_SCC0, op.S_CBRANCH_SCC1))
	p.enter()
	taken := p.scoped(body, result)
	tail := p.block
	p.enter()
	join()
	p.phi(result, skipped, head, taken, tail)
	p.publish(result)
}

// loop writes a loop that carries a value, and counts its rounds. The latch writes the branch back.
func (p *program) loop(body func(), latch func(head *amdgpu.Block, rounds amdgpu.Operand)) (last amdgpu.Operand) {
	initial, carried := p.firstInput()
	zero, count, next := p.scalarOp(op.S_MOV_B32, amdgpu.Imm(0)), p.newReg(amdgpu.ScalarBank, 32), p.newReg(amdgpu.ScalarBank, 32)
	before := p.block
	head := p.enter()
	p.phi(carried, initial, before, initial, before)
	p.phi(count, zero, before, next, before)
	last = p.scoped(func() {
		p.publish(carried)
		body()
	}, carried)
	p.emit(op.S_ADD_I32, next, count, amdgpu.Imm(1))
	head.Insts[0].Args[3], head.Insts[0].Args[4], head.Insts[1].Args[4] = last, p.block.ID.Operand(), p.block.ID.Operand()
	latch(head, next)
	p.enter()
	return last
}

func (p *program) uniformLoop(body func()) {
	p.publish(p.loop(body, func(head *amdgpu.Block, rounds amdgpu.Operand) {
		p.emit(op.S_CMP_LT_U32, rounds, amdgpu.Imm(maxRounds))
		p.emit(op.S_CBRANCH_SCC1, head.ID.Operand())
	}))
}

func (p *program) divergentLoop(body func()) {
	limit := p.vectorOp(op.V_AND_B32_e64, amdgpu.Imm(maxRounds), p.perLane)
	nobody, finished := p.compute(p.newMask(), p.target.ForWave(op.S_MOV_B32, op.S_MOV_B64), amdgpu.Imm(0)), p.newMask()
	before := p.block
	last := p.loop(body, func(head *amdgpu.Block, rounds amdgpu.Operand) {
		earlier := p.newMask()
		phi := p.f.Build(op.PHI, earlier, nobody, before.ID.Operand(), finished, p.block.ID.Operand())
		head.Insts = slices.Insert(head.Insts, 0, phi)
		p.emit(op.SI_IF_BREAK, finished, p.compute(p.newMask(), op.V_CMP_GE_U32_e64, rounds, limit), earlier)
		p.emit(op.SI_LOOP, finished, head.ID.Operand())
	})
	p.emit(op.SI_END_CF, finished)
	p.publish(last)
}

func (p *program) divergentIf(body func()) {
	value, result := p.firstInput()
	code, mask := op.SI_IF, p.condition()
	for arms := 1 + p.IntN(2); arms > 0; arms-- {
		others := p.newMask()
		head, join := p.block, p.branchLater(code, others, mask)
		p.enter()
		taken := p.scoped(body, result)
		tail := p.block
		p.enter()
		join()
		merged := p.newReg(p.f.Banks(result), p.f.Bits(result))
		p.phi(merged, value, head, taken, tail)
		code, mask, value = op.SI_ELSE, others, merged
	}
	p.emit(op.SI_END_CF, mask)
	p.publish(value)
}

// narrowExec switches lanes off for a while. What scalar code computes meanwhile is read in all lanes afterwards.
func (p *program) narrowExec(body func()) {
	exec := p.target.EXEC().Operand()
	saved := p.compute(p.newMask(), p.target.ForWave(op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64), p.condition())
	p.narrowings++
	body()
	p.narrowings--
	p.emit(oneOf(p, op.COPY, p.target.ForWave(op.S_MOV_B32, op.S_MOV_B64)), exec, saved)
	if p.hasSCC && p.oneIn(2) {
		p.readSCC()
	}
}
