package outline

import (
	"math"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
)

// An exit is a way out of a part.
type exit struct {
	to   uint64
	kind exitKind
}

type exitKind uint8

const (
	fall       exitKind = iota
	branch              // or a jump through registers
	subroutine          // a call that follows no convention
	call                // by a convention
	tailCall            // if it leads to the start of a part
)

// A survey is what the code of a part says about the ways out of it.
type survey struct {
	exits []exit
	// The tail is what follows the last instruction that control does not get past. It may be data, or dead.
	tail, reach  uint64 // its address, and the highest at which the part is entered or to which it branches
	isOpen       bool   // whether there is a tail, padding aside, or a branch to the end
	mayNotReturn bool   // whether it ends in a call or a trap
}

func (s *Section) survey(p *Part) *survey {
	f, code := s.Code(p)
	if len(code.Insts) == 0 {
		return &survey{}
	}
	end := code.Addresses[len(code.Insts)]
	found := &survey{tail: p.Start, reach: p.Start, isOpen: disasm.RunsOn(code.Insts)}
	var readsPC, jumps, ends bool
	for i := range code.Insts {
		in := &code.Insts[i]
		d := in.Desc()
		switch index := d.TargetIndex(); {
		case index >= 0 && index < len(in.Args) && in.Args[index].IsImm():
			found.note(p, end, exit{disasm.BranchDestination(code.Addresses[i], in.Args[index].Imm()), kindOf(in)})
		case in.Op == op.S_GETPC_B64:
			readsPC = true
		case in.Op == op.S_SETPC_B64, in.Op == op.S_SWAPPC_B64:
			jumps = true
		}
		if ends = ends || in.Op == op.S_ENDPGM; !disasm.Continues(in) {
			found.tail = code.Addresses[i+1]
		}
		if in.Op != op.S_NOP {
			found.mayNotReturn = isFatalTrap(in) || d.IsCall() && kindOf(in) == call
		}
	}
	if readsPC && jumps {
		found.followJumps(p, f, code, !p.isLaunched() && !ends || s.IsCompiled)
	}
	return found
}

// isFatalTrap leaves out the debugger's trap, after which a wave goes on.
func isFatalTrap(in *amdgpu.Inst) bool {
	const debugTrap = 3
	return in.Op == op.S_TRAP && (len(in.Args) == 0 || in.Args[0].Imm() != debugTrap)
}

func kindOf(in *amdgpu.Inst) exitKind {
	switch {
	case !in.Desc().IsCall():
		return branch
	case flow.IsConventional(in.Args[0].Reg()):
		return call
	}
	return subroutine
}

func (found *survey) note(p *Part, end uint64, e exit) {
	switch {
	case e.to == end && e.kind == branch:
		found.reach, found.isOpen = end, true
	case e.to >= p.Start && e.to < end:
		found.reach = max(found.reach, e.to)
	default:
		found.exits = append(found.exits, e)
	}
}

// followJumps resolves a copy of the code, to learn where its jumps through registers lead.
func (found *survey) followJumps(p *Part, owner *amdgpu.Function, code flow.Code, makesTailCalls bool) {
	f := owner.Clone()
	f.Kind, code.Insts = p.Kind, slices.Clone(code.Insts)
	for i := range code.Insts {
		in := &code.Insts[i]
		in.Args = append(f.NewOperands(len(in.Args))[:0], in.Args...)
	}
	code.Leaves = func(from int, to flow.Destination) {
		in := &code.Insts[from]
		if e := (exit{to.Address, kindOf(in)}); to.HasAddress {
			if makesTailCalls && !in.Desc().IsCall() {
				e.kind = tailCall
			}
			found.exits = append(found.exits, e)
		}
	}
	flow.Resolve(f, code)
	if slices.ContainsFunc(code.Insts, func(in amdgpu.Inst) bool { return in.Is(amdgpu.Local) }) {
		found.reach = math.MaxUint64
	}
}
