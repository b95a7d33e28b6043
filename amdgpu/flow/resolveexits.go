package flow

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// The registers in which each compiler passes the return address.
func llvmLink() amdgpu.Reg { return amdgpu.SGPR(30, 2) }
func gccLink() amdgpu.Reg  { return amdgpu.SGPR(18, 2) }

// IsConventional reports whether a call that leaves its return address in a register follows a compiler's convention.
// Under LLVM's, s[30:31], the callee waits for what is in flight. Under GCC's, s[18:19], nothing is.
func IsConventional(link amdgpu.Reg) bool { return link == llvmLink() || link == gccLink() }

// A Destination is a place outside a run of code. Nothing is known of it if it has neither an address nor a symbol.
type Destination struct {
	Address    uint64
	HasAddress bool
	Symbol     string
}

// mayReturn reports whether an instruction jumps through the register in which LLVM keeps the return address.
// A compiler may have restored that from memory, where it is not followed.
func (r *resolver) mayReturn(in *amdgpu.Inst) bool {
	return in.Op == op.S_SETPC_B64 && in.Args[0].Reg() == llvmLink() && !isLaunched(r.function)
}

// exits is where the values that reach a jump or a call lead.
type exits struct {
	local   []int
	outside []Destination
	returns amdgpu.Reg // the register in which the function got the address, if it is its return address
	isVague bool       // some value is no address as far as is known
	isLost  bool       // some address in the function could not be followed
}

func (s *search) exitsOf(i int) (e exits) {
	isOwn := slices.ContainsFunc(s.reached[i], func(v Value) bool { return v.origin == code })
	for _, v := range s.reached[i] {
		from, offset, isArgument := v.Entry()
		switch link := from.Resize(2); {
		case v.origin == code, v.origin == partCode:
			s.addTargets(&e, &s.Insts[i], v.words)
			e.isVague = e.isVague || v.origin == partCode
		case v.origin == lostCode:
			e.isLost = true
		case v.origin == elsewhere:
			e.outside = append(e.outside, s.infos[v.name].place)
		case isArgument && isOwn && isLaunched(s.function):
			// A path on which the register was never set is not one that runs.
		case isArgument && offset == 0 && IsConventional(link) && !isLaunched(s.function) && s.Insts[i].Op == op.S_SETPC_B64:
			e.returns = link
		case isArgument && offset == 0 && s.function.Kind == amdgpu.Callable:
			e.outside = append(e.outside, Destination{})
		default:
			e.isVague = true
		}
	}
	slices.Sort(e.local)
	e.local, e.outside = slices.Compact(e.local), lo.Uniq(e.outside)
	return e
}

func (s *search) addTargets(e *exits, in *amdgpu.Inst, addresses words) {
	for _, address := range addresses.appendTo(nil) {
		switch to, isLocal := s.localTarget(in, address); {
		case isLocal:
			e.local = append(e.local, to)
		case s.isInside(address):
			e.isLost = true
		default:
			e.outside = append(e.outside, Destination{Address: s.wholeAddress(address), HasAddress: true})
		}
	}
}

// wholeAddress returns the address with a low word that is nearest to the code.
func (r *resolver) wholeAddress(low uint32) uint64 {
	return r.Addresses[0] + uint64(int64(int32(low-uint32(r.Addresses[0]))))
}

// classify decides what a jump or a call is, from the values that reached it.
func (s *search) classify(i int) {
	in, e := &s.Insts[i], s.exitsOf(i)
	leaves, isCall := len(e.outside) > 0, in.Desc().IsCall()
	switch {
	case e.local != nil:
		in.Flags |= amdgpu.Local
		e.isLost = e.isLost || e.isVague || leaves || e.returns != amdgpu.NoReg
	case isCall:
		e.isLost = e.isLost || !IsConventional(linkOf(in))
	case e.isLost:
	case e.returns != amdgpu.NoReg && !e.isVague:
		in.Op, s.function.Link = op.S_SETPC_B64_return, e.returns
	case leaves && !e.isVague && s.function.Kind != amdgpu.Kernel:
		in.Flags |= amdgpu.TailCall
	case s.mayReturn(in), in.Op == op.S_SETPC_B64 && in.Args[0].Reg() == gccLink() && s.function.Kind == amdgpu.Callable:
		in.Op, s.function.Link = op.S_SETPC_B64_return, in.Args[0].Reg()
	default:
		// No value reaches a jump that never runs, unless the code may be entered anywhere.
		e.isLost = s.reached[i] != nil || s.function.Kind == amdgpu.Fragment && !s.isRuledOut(s.blockStart(i))
	}
	if e.isLost || s.steps <= 0 {
		in.Flags |= amdgpu.Unresolved
	}
	if e.local != nil || !isCall {
		s.leadTo(i, e.local)
	}
	for _, to := range e.outside {
		if s.Leaves != nil && to != (Destination{}) {
			s.Leaves(i, to)
		}
	}
}

// isRuledOut reports whether a place that was not reached lies behind a branch that was.
func (s *search) isRuledOut(start int) bool {
	return slices.ContainsFunc(s.visits, func(v *visit) bool { return slices.Contains(v.considered, start) })
}

// isInside reports whether an address lies within the function, other than at its entry.
func (r *resolver) isInside(address uint32) bool {
	offset := uint64(address - uint32(r.Addresses[0]))
	return address != uint32(r.Addresses[r.Entry]) && offset < r.Addresses[len(r.Insts)]-r.Addresses[0]
}

func (r *resolver) blockStart(i int) int {
	for i > 0 && !r.starts[i] {
		i--
	}
	return i
}
