package flow

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// The search gives up after this many steps: a fixed number, and more for each instruction.
const baseSteps, stepsPerInst = 1 << 22, 256

// A search finds the values that reach the jumps and calls of a run. It keeps paths apart that hold different return
// addresses, so that a subroutine is followed for each caller.
type search struct {
	*resolver
	*machine
	keepsApart bool

	visits  []*visit
	byKey   map[visitKey]*visit
	queue   []*visit // by their start
	current *visit
	reached map[int][]Value // what each jump or call goes through
	steps   int
}

// A visit is the code from one place to the next branch, for the paths that hold the same return addresses.
type visit struct {
	id, start, end int
	links          []int32 // see [Value]
	entry          state
	isQueued       bool
	next           []*visit
	considered     []int // where its branch may lead, whether or not it does
	through        int32 // the link through which the last instruction jumps, if it does
}

type visitKey struct {
	start int
	links uint64 // a hash: a collision only joins paths
}

// isIndirect reports whether an instruction jumps to, or calls, an address that its last operand gives.
func isIndirect(in *amdgpu.Inst) bool {
	return (in.Op == op.S_SETPC_B64 || in.Op == op.S_SWAPPC_B64 || in.Op == op.S_ADD_PC_I64) &&
		len(in.Args) >= len(in.Desc().Operands())
}

func destinationOf(in *amdgpu.Inst) amdgpu.Operand { return in.Args[len(in.Desc().Operands())-1] }

// linkOf returns where an instruction leaves a return address, or NoReg.
func linkOf(in *amdgpu.Inst) amdgpu.Reg {
	if (in.Op == op.S_GETPC_B64 || in.Desc().IsCall()) && len(in.Args) > 0 {
		return in.Args[0].Reg()
	}
	return amdgpu.NoReg
}

// followJumps returns nil if no search was needed.
func (r *resolver) followJumps(jumps []int) *search {
	// The commonest function only returns.
	if len(jumps) == 0 || lo.EveryBy(jumps, func(i int) bool { return r.mayReturn(&r.Insts[i]) }) && !r.mayChangeLink() {
		for _, i := range jumps {
			r.Insts[i].Op, r.starts[i+1], r.function.Link = op.S_SETPC_B64_return, true, llvmLink()
		}
		return nil
	}
	s := &search{resolver: r, machine: newMachine(r.function), keepsApart: true}
	s.layout = r
	if s.onlyCopies = !r.mayComputeTargets(jumps); !s.onlyCopies {
		s.addRegister(amdgpu.SCC)
	}
	for _, i := range jumps {
		if isIndirect(&r.Insts[i]) {
			through := destinationOf(&r.Insts[i]).Reg()
			s.addRegister(lo.Ternary(s.onlyCopies, through.Resize(1), through))
		}
	}
	s.addSources(r.function.Target, backward(&amdgpu.Function{Blocks: []*amdgpu.Block{{Insts: r.Insts}}}), false)
	switch s.run(); {
	case s.steps <= 0:
		s.keepsApart = false
		s.run()
	case slices.ContainsFunc(s.visits, func(v *visit) bool { return len(v.links) > 0 }):
		s.run() // now that all targets are known, no visit runs across one
	}
	for _, i := range jumps {
		s.classify(i)
	}
	return s
}

// mayChangeLink reports whether a jump through LLVM's link register may be other than a return. In code that never
// takes an address of its own, what comes back into that register from memory or from a VGPR is the return address.
func (r *resolver) mayChangeLink() bool {
	for i := range r.Insts {
		in := &r.Insts[i]
		for _, o := range in.Args[:min(in.Desc().NumResults(), len(in.Args))] {
			if o.Reg().Overlaps(llvmLink()) && (r.readsPC || in.Desc().IsSALU()) {
				return true
			}
		}
	}
	return false
}

// mayComputeTargets reports whether an address in the function may be worked with. A compiler completes each address
// right after it reads the program counter, and jumps through one of its own function at once.
func (r *resolver) mayComputeTargets(jumps []int) bool {
	for i := range r.Insts {
		if in := &r.Insts[i]; in.Op == op.S_GETPC_B64 && !r.isCompletedAtOnce(i) {
			return true
		}
	}
	return slices.ContainsFunc(jumps, func(i int) bool { return r.Insts[i].Op == op.S_CALL_B64 || r.Insts[i].Op == op.S_ADD_PC_I64 })
}

func (r *resolver) isCompletedAtOnce(getPC int) bool {
	const longestSequence = 8
	low, isMoved := linkOf(&r.Insts[getPC]).Resize(1), false
	for i := getPC + 1; i < min(getPC+longestSequence, len(r.Insts)); i++ {
		in := &r.Insts[i]
		switch distance := in.Arg(arg.Src1); {
		case !slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Reg().Overlaps(low) }):
			if in.Desc().IsTerminator() {
				return false
			}
		case isMoved:
			return in.Op == op.S_SETPC_B64
		case in.Op != op.S_ADD_U32 || in.Args[0].Reg() != low || in.Arg(arg.Src0).Reg() != low || distance.IsReg():
			return false
		case distance.Kind == amdgpu.KindSymbol:
			if _, isMoved = r.distanceTo(r.function.Symbol(distance), i); !isMoved {
				return true
			}
		case distance.Imm() == 0 && distance.Is(amdgpu.ForcedLiteral), !r.isInside(uint32(r.Addresses[getPC+1]) + uint32(distance.Imm())):
			return true
		default:
			isMoved = true
		}
	}
	return false
}

func (s *search) run() {
	s.visits, s.queue, s.current, s.byKey = nil, nil, &visit{start: -1}, map[visitKey]*visit{}
	s.reached, s.steps = map[int][]Value{}, baseSteps+stepsPerInst*len(s.Insts)
	s.symbols = newSymbols()
	s.state, s.isLive = s.atEntry(), true
	s.flowTo(s.Entry)
	// Sweeps in the order of the code reach most places after those that lead to them.
	for len(s.queue) > 0 && s.steps > 0 {
		next := s.placeInQueue(s.current.start+1) % len(s.queue)
		v := s.queue[next]
		s.queue, s.current, v.isQueued = slices.Delete(s.queue, next, next+1), v, false
		s.enter(&v.entry, Site{Block: int32(v.id)}, 0)
		for v.end = v.start; v.end < len(s.Insts); {
			if v.end++; !s.pass(v.end - 1) {
				break
			}
			if s.starts[v.end] {
				s.flowTo(v.end)
				break
			}
		}
	}
}

func (s *search) placeInQueue(start int) int {
	i, _ := slices.BinarySearchFunc(s.queue, start, func(v *visit, start int) int { return cmp.Compare(v.start, start) })
	return i
}

// flowTo hands the current state to the instruction with an index.
func (s *search) flowTo(start int) {
	s.steps -= 1 + len(s.values)
	key, links := visitKey{start: start}, []int32(nil)
	for i := range s.values {
		if v := &s.values[i]; v.link != 0 && s.keepsApart && s.isInside(v.words.first) && !slices.Contains(links, v.link) {
			const spread = 0x9e3779b97f4a7c15
			hash := (uint64(v.link)<<1 | uint64(bit(v.hasServed))) * spread
			links, key.links = append(links, v.link), key.links+(hash^hash>>29)*spread
		}
	}
	to := s.byKey[key]
	if to == nil {
		to = &visit{id: len(s.visits), start: start, links: links}
		s.byKey[key], s.visits = to, append(s.visits, to)
	}
	if !slices.Contains(s.current.next, to) {
		s.current.next = append(s.current.next, to)
	}
	if s.join(&to.entry, start <= s.current.start) && !to.isQueued {
		s.queue, to.isQueued = slices.Insert(s.queue, s.placeInQueue(start), to), true
	}
}

// pass runs one instruction, and reports whether the next one may follow it.
func (s *search) pass(i int) bool {
	s.steps--
	in := &s.Insts[i]
	s.at.Index = int32(i)
	if isIndirect(in) || in.Op == op.S_CALL_B64 {
		return s.jump(i)
	}
	isMoved := s.movesReturnAddress(in)
	if s.step(in); isMoved {
		s.values[s.cellAt(in.Args[0].Reg())] = Value{origin: lostCode}
	}
	if !in.Desc().IsTerminator() {
		return true
	}
	if to, found := s.branchTarget(i); found {
		s.current.considered = []int{to}
		s.leave(true, func() { s.flowTo(to) })
	}
	if s.branch != nil {
		s.current.considered = append(s.current.considered, i+1)
	}
	return !in.Desc().NeverFallsThrough() && s.fallsThrough()
}

// movesReturnAddress reports whether an instruction computes with the function's return address, so that a jump to the
// result would skip or repeat code of the caller.
func (s *search) movesReturnAddress(in *amdgpu.Inst) bool {
	d := in.Desc()
	if !d.IsSALU() || d.NumResults() == 0 || len(in.Args) == 0 || s.cellAt(in.Args[0].Reg()) < 0 || isCopy(in) || isLaunched(s.function) {
		return false
	}
	return slices.ContainsFunc(in.Args[1:], func(o amdgpu.Operand) bool {
		return !o.Is(amdgpu.Def) && IsConventional(s.read(o, 0).entry.Resize(2))
	})
}

// jump flows to the targets of a jump or a call, and reports whether it may call another function.
func (s *search) jump(i int) bool {
	in := &s.Insts[i]
	target := s.targetOf(i)
	s.reached[i] = append(s.reached[i], target)
	s.current.through = target.link
	s.retire(target.link)
	s.step(in)
	callsOut := target.origin != code
	if target.origin == code || target.origin == partCode {
		for _, address := range target.words.appendTo(nil) {
			to, isLocal := s.localTarget(in, address)
			if callsOut = callsOut || !isLocal; isLocal {
				s.starts[to] = true
				s.flowTo(to)
			}
		}
	}
	for _, spoilt := range [...]amdgpu.Reg{amdgpu.SCC, linkOf(in)} { // by the callee
		if cell := s.cellAt(spoilt); cell >= 0 {
			s.values[cell] = Value{}
		}
	}
	return callsOut && in.Desc().IsCall()
}

// retire notes that a jump has gone through an address. That of a call or a long branch keeps no paths apart any more.
// Hand-written code may return through any other again.
func (s *search) retire(link int32) {
	if link == 0 {
		return
	}
	isLongBranch := int(link) > s.current.start && int(link) <= s.current.end
	for cell := range s.values {
		switch v := &s.values[cell]; {
		case v.link != link:
		case isLongBranch, s.Insts[link-1].Op != op.S_GETPC_B64:
			v.link = 0
		default:
			v.hasServed = true
		}
	}
}

func (s *search) targetOf(i int) Value {
	in := &s.Insts[i]
	switch in.Op {
	case op.S_CALL_B64:
		if to, found := s.branchTarget(i); found {
			return Value{origin: code, words: word(uint32(s.Addresses[to]))}
		}
		if o := destinationOf(in); o.IsImm() {
			return Value{origin: code, words: word(s.branchAddress(i, o))}
		}
		if o := destinationOf(in); o.Kind == amdgpu.KindBlock && o.Block() >= 0 && int(o.Block()) < len(s.Labels) {
			return Value{origin: code, words: word(uint32(s.Addresses[s.labelIndex(int(o.Block()))]))}
		}
		return s.addressElsewhere(s.function.Symbol(destinationOf(in)).Name)
	case op.S_ADD_PC_I64:
		distance := s.read(destinationOf(in), 0)
		switch {
		case distance.origin == elsewhere:
			return distance
		case distance.numbers().count() > maxTargets:
			return Value{origin: lostCode}
		}
		return Value{origin: code, words: distance.words.plus(word(uint32(s.Addresses[i+1])))}
	}
	return s.read(destinationOf(in), 0)
}

func (s *search) localTarget(in *amdgpu.Inst, address uint32) (int, bool) {
	to, found := s.indexAt(address)
	return to, found && to < len(s.Insts) && (!in.Desc().IsCall() || s.isSubroutine(to))
}

// distanceTo returns how far a label lies from the literal that names it in an instruction. r may be nil.
func (r *resolver) distanceTo(symbol amdgpu.Symbol, from int) (distance uint32, isNear bool) {
	if r == nil || symbol.Relocation != amdgpu.NoRelocation && symbol.Relocation != amdgpu.Rel32Lo && symbol.Relocation != amdgpu.Rel64 {
		return 0, false
	}
	if r.labelIndices == nil {
		r.labelIndices = make(map[string]int, len(r.Labels))
		for n, label := range r.Labels {
			r.labelIndices[label.Name] = r.labelIndex(n)
		}
	}
	index, isNear := r.labelIndices[symbol.Name]
	return uint32(r.Addresses[index] + uint64(symbol.Offset) - r.Addresses[from] - wordSize), isNear
}
