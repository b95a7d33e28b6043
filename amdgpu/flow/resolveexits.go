package flow

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

func returnAddress() amdgpu.Reg { return amdgpu.SGPR(30, 2) }

// mayReturn reports whether an instruction jumps to the return address of the calling convention.
func (r *resolver) mayReturn(in *amdgpu.Inst) bool {
	return in.Op == op.S_SETPC_B64 && in.Args[0].Reg() == returnAddress() && !r.isLaunched()
}

func (r *resolver) isLaunched() bool { return r.f.Kind == amdgpu.Kernel || r.f.Kind == amdgpu.Shader }

// classify decides what a jump or a call is, from the values that reached it.
func (p *propagation) classify(i int) {
	in := &p.Insts[i]
	var local []int
	var leaves, isVague, isLost bool
	for _, target := range p.reached[i] {
		to, isLocal := p.localTarget(in, target)
		switch {
		case isLocal:
			local = append(local, to)
		case target == otherAddress, target.origin() == address && !p.isInside(target.word()):
			leaves = true
		case target.isLocal():
			isLost = true
		case target == argument && p.isLaunched() && p.reached[i][len(p.reached[i])-1].origin() == address:
			// A path on which the register was never set is not one that runs.
		case target == argument && p.f.Kind == amdgpu.Callable:
			leaves = true
		default:
			isVague = true
		}
	}
	isCall, gaveUp := in.Desc().IsCall(), p.steps <= 0
	switch {
	case local != nil:
		in.Flags |= amdgpu.Local
		isLost = isLost || isVague || leaves
	case isCall:
		isLost = isLost || in.Args[0].Reg() != returnAddress() // so the callee follows no convention
	case p.mayReturn(in) && !isLost:
		in.Op = op.S_SETPC_B64_return
	case leaves && !isVague && !isLost && !p.isLaunched():
		in.Flags |= amdgpu.TailCall
	default:
		// No value reaches a jump that never runs, unless the code may be entered anywhere.
		isLost = p.reached[i] != nil || p.f.Kind == amdgpu.Fragment && !p.ruledOut[p.blockStart(i)]
	}
	if isLost || gaveUp {
		in.Flags |= amdgpu.Unresolved
	}
	if local != nil || !isCall {
		p.leadTo(i, local)
	}
}

// isInside reports whether an address lies within the function, past its entry.
func (p *propagation) isInside(word uint32) bool {
	offset := uint64(word - uint32(p.Addresses[0]))
	return offset > 0 && offset < p.Addresses[len(p.Insts)]-p.Addresses[0]
}

func (p *propagation) blockStart(i int) int {
	for i > 0 && !p.starts[i] {
		i--
	}
	return i
}
