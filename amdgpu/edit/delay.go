package edit

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// The operand of s_delay_alu names a dependency of the next instruction, how many to skip, and one of that instruction.
const (
	dependencyMask        = 0xf
	skipShift, skipMask   = 4, 0x7
	secondDependencyShift = 7
	longestSkip           = 5
	// Dependencies from 1 to this count vector instructions back, and 0 is none.
	oldestVALUDependency = 4
)

// keepDelays makes each s_delay_alu name the instructions that it named before. A hint that no longer fits is
// dropped, which costs at most a stall.
func (r revision) keepDelays() {
	for i := range r.insts {
		in := &r.insts[i]
		if in.Op != op.S_DELAY_ALU {
			continue
		}
		old := in.Arg(arg.SImm16).Imm()
		next, _ := r.follow(i, 1)
		operand := r.dependency(next, old&dependencyMask)
		if second := old >> secondDependencyShift & dependencyMask; second != 0 {
			skip := old >> skipShift & skipMask
			target, added := r.follow(i, int(skip)+1)
			if skip += int64(added); skip <= longestSkip {
				operand |= skip<<skipShift | r.dependency(target, second)<<secondDependencyShift
			}
		} else {
			operand |= old &^ dependencyMask
		}
		if operand != old {
			in.SetArg(arg.SImm16, amdgpu.Imm(operand))
		}
	}
}

// dependency returns what the instruction at target must now call its old dependency.
func (r revision) dependency(target int, old int64) int64 {
	if old > oldestVALUDependency {
		return old
	}
	now := old
	for i, left := target-1, old; i >= 0 && left > 0; i-- {
		switch {
		case !r.insts[i].Desc().IsVALU():
		case r.added[i]:
			now++
		default:
			left--
		}
	}
	if now > oldestVALUDependency {
		return 0
	}
	return now
}
