package flow

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// Propagation gives up, and leaves every jump unresolved, after this many steps: a fixed number, and more per instruction.
const baseSteps, stepsPerInst = 1 << 22, 256

// A state holds the values of the tracked registers, in their order.
type state []contents

// A propagation finds the values that reach the jumps and calls of a function.
type propagation struct {
	*resolver
	tracked  []amdgpu.Reg  // SCC, then the 32-bit registers from which a target may be computed
	entries  map[int]state // at the start of each block
	exits    map[int]state // after each jump
	queue    []int
	queued   map[int]bool
	reached  map[int]contents // the targets found for each jump or call
	ruledOut map[int]bool     // the places that a branch with a known condition does not go to
	anything contents
	labels   map[string]int // built when a symbol is first met
	steps    int
}

const sccIndex = 0 // in a state

func (r *resolver) followJumps() {
	p := &propagation{
		resolver: r, entries: map[int]state{}, exits: map[int]state{},
		queued: map[int]bool{}, reached: map[int]contents{}, ruledOut: map[int]bool{},
		anything: contents{unknown}, steps: baseSteps + stepsPerInst*len(r.Insts),
	}
	if !p.onlyReturns() {
		p.chooseTracked()
		p.run()
	}
	for i := range r.Insts {
		if in := &r.Insts[i]; isIndirect(in) || in.Op == op.S_CALL_B64 {
			p.classify(i)
		}
	}
}

// onlyReturns spares the commonest function, which neither calls nor reads the program counter, the search.
func (p *propagation) onlyReturns() bool {
	for i := range p.Insts {
		in := &p.Insts[i]
		if in.Op == op.S_GETPC_B64 || in.Op == op.S_CALL_B64 || isIndirect(in) && !p.mayReturn(in) {
			return false
		}
	}
	return true
}

// mayReturn reports whether an instruction jumps to the return address of the calling convention.
func (p *propagation) mayReturn(in *amdgpu.Inst) bool {
	return in.Op == op.S_SETPC_B64 && in.Args[0].Reg() == amdgpu.SGPR(30, 2) && !p.isLaunched()
}

func (p *propagation) isLaunched() bool {
	return p.f.Kind == amdgpu.Kernel || p.f.Kind == amdgpu.Shader
}

func (p *propagation) chooseTracked() {
	p.tracked = []amdgpu.Reg{sccIndex: amdgpu.SCC}
	for known := 0; known < len(p.tracked); {
		known = len(p.tracked)
		for i := len(p.Insts) - 1; i >= 0; i-- {
			in := &p.Insts[i]
			_, computes := operationOf(in.Op)
			isFollowed := computes || isCopy(in.Op) || isTableLoad(in)
			if isIndirect(in) || isFollowed && len(in.Args) > 0 && p.isTracked(in.Args[0].Reg()) {
				p.trackSources(in)
			}
		}
	}
}

func (p *propagation) isTracked(r amdgpu.Reg) bool { return slices.ContainsFunc(p.tracked, r.Overlaps) }

func (p *propagation) trackSources(in *amdgpu.Inst) {
	for _, o := range in.Args {
		if low := o.Reg().Resize(1); low.Bank() == amdgpu.ScalarBank && !o.Is(amdgpu.Def) && !p.isTracked(low) {
			p.tracked = append(p.tracked, low)
		}
	}
}

// isTableLoad reports whether an instruction may read one entry of the global offset table.
func isTableLoad(in *amdgpu.Inst) bool {
	return in.Op == op.S_LOAD_DWORDX2_IMM || in.Op == op.S_LOAD_DWORDX2_SGPR && in.Arg(arg.SOffset).Reg().IsNull()
}

func (p *propagation) run() {
	p.flowTo(0, slices.Repeat(state{{argument}}, len(p.tracked)))
	current := make(state, len(p.tracked))
	for len(p.queue) > 0 && p.steps > 0 {
		start := p.queue[0]
		p.queue, p.queued[start] = p.queue[1:], false
		copy(current, p.entries[start])
		for i := start; i < len(p.Insts) && p.step(i, current); i++ {
			if p.starts[i+1] {
				p.flowTo(i+1, current)
				break
			}
		}
	}
}

func (p *propagation) flowTo(index int, s state) {
	p.steps--
	if join(p.entries, index, s) && !p.queued[index] {
		p.queue, p.queued[index] = append(p.queue, index), true
	}
}

// join adds a state to the one kept for an instruction, and reports whether that changed it.
func join(states map[int]state, index int, s state) bool {
	kept, seen := states[index]
	if !seen {
		states[index] = slices.Clone(s)
	}
	changed := !seen
	for i := range kept {
		joined := kept[i].union(s[i])
		changed, kept[i] = changed || len(joined) != len(kept[i]), joined
	}
	return changed
}

// step runs one instruction, and reports whether the next one may follow it.
func (p *propagation) step(i int, s state) bool {
	p.steps--
	in := &p.Insts[i]
	d := in.Desc()
	if isIndirect(in) || in.Op == op.S_CALL_B64 {
		return p.jump(i, s)
	}
	p.execute(i, s)
	if !d.IsTerminator() {
		return true
	}
	to, found := p.branchTarget(i)
	mayJump, mayStay := true, !d.NeverFallsThrough()
	if scc := s[sccIndex]; len(scc) == 1 && scc[0].origin() == constant &&
		(in.Op == op.S_CBRANCH_SCC0 || in.Op == op.S_CBRANCH_SCC1) {
		mayJump = (scc[0].word() == 1) == (in.Op == op.S_CBRANCH_SCC1)
		mayStay = !mayJump
		p.ruledOut[lo.Ternary(mayJump, i+1, to)] = true
	}
	if found && mayJump {
		p.flowTo(to, s)
	}
	return mayStay
}

// jump flows to the targets of a jump or a call, and reports whether it may call another function.
func (p *propagation) jump(i int, s state) bool {
	in := &p.Insts[i]
	targets, through := p.targetsOf(i, s)
	p.execute(i, s)
	if through >= 0 {
		s[through] = nil
	}
	// A subroutine's return is reached again for each new caller. Earlier callers hear of it only if something changed.
	var informed contents
	if !join(p.exits, i, s) && !in.Desc().IsCall() {
		informed = p.reached[i]
	}
	fresh := targets.without(informed)
	p.reached[i] = p.reached[i].union(targets)
	callsOut := false
	for n, target := range fresh {
		to, isLocal := p.localTarget(in, target)
		if !isLocal {
			callsOut = in.Desc().IsCall()
			continue
		}
		// Having jumped through it, the register is known. So return addresses do not spread beyond their subroutine.
		if through >= 0 {
			s[through] = fresh[n : n+1]
		}
		p.starts[to] = true
		p.flowTo(to, s)
	}
	s[sccIndex] = p.anything
	if through >= 0 {
		s[through] = targets
	}
	return callsOut
}

// targetsOf also returns which tracked register holds the target after the jump, or -1.
func (p *propagation) targetsOf(i int, s state) (targets contents, through int) {
	in := &p.Insts[i]
	if in.Op == op.S_CALL_B64 {
		if to, found := p.branchTarget(i); found {
			return p.addressOf(to), -1
		}
		return contents{otherAddress}, -1
	}
	source := in.Args[len(in.Desc().Operands())-1]
	if sum, isRelative := operationOf(in.Op); isRelative {
		return sum.applyToSets(p.addressOf(i+1), p.read(i, source, s)), -1
	}
	if in.Op == op.S_SWAPPC_B64 && in.Args[0].Reg() == source.Reg() {
		return p.read(i, source, s), -1
	}
	return p.read(i, source, s), slices.Index(p.tracked, source.Reg().Resize(1))
}

func (p *propagation) addressOf(index int) contents {
	return contents{address | content(uint32(p.Addresses[index]))}
}

func (p *propagation) localTarget(in *amdgpu.Inst, target content) (int, bool) {
	if target.origin() != address {
		return 0, false
	}
	to, found := p.indexAt(target.word())
	return to, found && to < len(p.Insts) && (!in.Desc().IsCall() || p.isSubroutine(to))
}

// execute gives the registers that an instruction writes their new values.
func (p *propagation) execute(i int, s state) {
	in := &p.Insts[i]
	d := in.Desc()
	var written amdgpu.Reg
	var result contents
	if compare, ok := comparisonOf(in.Op); ok {
		written, result = amdgpu.SCC, p.compute(i, compare, s)
	} else if d.NumResults() > 0 && len(in.Args) > 0 && d.IsScalarUnit() && p.isTracked(in.Args[0].Reg()) {
		written, result = in.Args[0].Reg().Resize(1), p.result(i, s)
	}
	var buffer [8]amdgpu.Reg
	for _, def := range in.AppendDefs(buffer[:0], p.f.Target) {
		for n, r := range p.tracked {
			if r.Overlaps(def) {
				s[n] = p.anything
			}
		}
	}
	if n := slices.Index(p.tracked, written); n >= 0 {
		s[n] = result
	}
}

// result returns the low word of what a scalar instruction writes.
func (p *propagation) result(i int, s state) contents {
	in := &p.Insts[i]
	operation, computes := operationOf(in.Op)
	switch {
	case in.Op == op.S_GETPC_B64, in.Desc().IsCall():
		return p.addressOf(i + 1)
	case computes:
		return p.compute(i, operation, s)
	case isCopy(in.Op):
		a, b := p.sources(i, s)
		return a.union(b)
	case isTableLoad(in):
		base := p.read(i, in.Arg(arg.SBase), s)
		if !slices.ContainsFunc(base, func(v content) bool { return v != otherAddress && v.origin() != address }) {
			return contents{otherAddress}
		}
	}
	return p.anything
}

func (p *propagation) compute(i int, o operation, s state) contents {
	return o.applyToSets(p.sources(i, s))
}

// sources returns the values of an instruction's first and last source.
func (p *propagation) sources(i int, s state) (first, last contents) {
	in := &p.Insts[i]
	d := in.Desc()
	if len(in.Args) < len(d.Operands()) {
		return p.anything, p.anything
	}
	return p.read(i, in.Args[d.NumResults()], s), p.read(i, in.Args[len(d.Operands())-1], s)
}

func (p *propagation) read(i int, o amdgpu.Operand, s state) contents {
	switch {
	case o.IsImm() && p.Insts[i].Desc().IsSOPK():
		return contents{constant | content(uint32(int16(o.Imm())))}
	case o.IsImm() && o.Imm() == 0 && o.Is(amdgpu.ForcedLiteral):
		return contents{otherAddress} // the place of a relocation, as the listing of an object file shows it
	case o.IsImm():
		return contents{constant | content(uint32(o.Imm()))}
	case o.Kind == amdgpu.KindSymbol:
		return contents{p.symbolValue(i, p.f.Symbol(o))}
	}
	if n := slices.Index(p.tracked, o.Reg().Resize(1)); n >= 0 {
		return s[n]
	}
	return p.anything
}

// symbolValue returns the distance to a label from the literal that names it.
func (p *propagation) symbolValue(i int, symbol amdgpu.Symbol) content {
	if p.labels == nil {
		p.labels = make(map[string]int, len(p.Labels))
		for n, label := range p.Labels {
			p.labels[label.Name] = p.labelIndex(n)
		}
	}
	index, isLabel := p.labels[symbol.Name]
	isRelative := slices.Contains([]amdgpu.Relocation{amdgpu.NoRelocation, amdgpu.Rel32Lo, amdgpu.Rel64}, symbol.Relocation)
	if !isLabel || !isRelative {
		return otherAddress
	}
	return constant | content(uint32(p.Addresses[index]+uint64(symbol.Offset)-p.Addresses[i]-wordSize))
}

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
