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

// targetsPerStep is how many of a jump's targets cost as much as an instruction.
const targetsPerStep = 4

// A state holds the values of the tracked registers, in their order.
type state []contents

// A propagation finds the values that reach the jumps and calls of a function.
type propagation struct {
	*resolver
	// SCC is tracked, and then the 32-bit registers from which a target may be computed.
	numTracked int
	positions  [amdgpu.NumUnits / 2]uint8 // of each register in a state, plus 1

	entries  map[int]state    // at the start of each block
	exits    map[int]state    // after each jump
	queue    []int            // sorted
	reached  map[int]contents // the targets found for each jump or call
	ruledOut map[int]bool     // the places that a branch with a known condition does not go to
	anything contents
	labels   map[string]int // built when a symbol is first met
	steps    int
}

const sccIndex = 0 // in a state

// followJumps returns nil if no search was needed.
func (r *resolver) followJumps(jumps []int) *propagation {
	// The commonest function neither calls nor reads the program counter, and needs no search.
	if len(jumps) == 0 || !r.readsPC && !slices.ContainsFunc(jumps, func(i int) bool { return !r.mayReturn(&r.Insts[i]) }) {
		for _, i := range jumps {
			r.Insts[i].Op, r.starts[i+1] = op.S_SETPC_B64_return, true
		}
		return nil
	}
	p := &propagation{
		resolver: r, entries: map[int]state{}, exits: map[int]state{}, reached: map[int]contents{}, ruledOut: map[int]bool{},
		anything: contents{unknown}, steps: baseSteps + stepsPerInst*len(r.Insts),
	}
	p.chooseTracked()
	p.run()
	for _, i := range jumps {
		p.classify(i)
	}
	return p
}

func (p *propagation) chooseTracked() {
	p.track(amdgpu.SCC)
	for known := 0; known < p.numTracked; {
		known = p.numTracked
		for i := len(p.Insts) - 1; i >= 0; i-- {
			in := &p.Insts[i]
			if !in.Desc().IsScalarUnit() {
				continue
			}
			_, computes := operationOf(in.Op)
			isFollowed := computes || isCopy(in.Op) || isTableLoad(in)
			if isIndirect(in) || isFollowed && len(in.Args) > 0 && p.position(in.Args[0].Reg()) >= 0 {
				for _, source := range in.Args[in.Desc().NumResults():] {
					p.track(source.Reg())
				}
			}
		}
	}
}

// position returns where a state has the low word of a register, or -1.
func (p *propagation) position(r amdgpu.Reg) int {
	unit, _ := r.Units()
	if r.Bank() != amdgpu.ScalarBank {
		return -1
	}
	return int(p.positions[unit/2]) - 1
}

func (p *propagation) track(r amdgpu.Reg) {
	if unit, _ := r.Units(); r.Bank() == amdgpu.ScalarBank && p.position(r) < 0 {
		p.numTracked++
		p.positions[unit/2] = uint8(p.numTracked)
	}
}

// isTableLoad reports whether an instruction may read one entry of the global offset table.
func isTableLoad(in *amdgpu.Inst) bool {
	return in.Op == op.S_LOAD_DWORDX2_IMM || in.Op == op.S_LOAD_DWORDX2_SGPR && in.Arg(arg.SOffset).Reg().IsNull()
}

func (p *propagation) run() {
	p.flowTo(0, slices.Repeat(state{{argument}}, p.numTracked))
	current := make(state, p.numTracked)
	// Sweeps in the order of the code visit most blocks after those that lead to them.
	for start := 0; len(p.queue) > 0 && p.steps > 0; {
		next, _ := slices.BinarySearch(p.queue, start+1)
		next %= len(p.queue)
		start = p.queue[next]
		p.queue = slices.Delete(p.queue, next, next+1)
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
	if join(p.entries, index, s) {
		if i, isQueued := slices.BinarySearch(p.queue, index); !isQueued {
			p.queue = slices.Insert(p.queue, i, index)
		}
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
		if !kept[i].covers(s[i]) {
			changed, kept[i] = true, kept[i].union(s[i]).widened()
		}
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
	p.steps -= len(targets) / targetsPerStep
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
	return p.read(i, source, s), p.position(source.Reg())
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
	if !d.IsScalarUnit() && !p.mayWriteScalars(in) {
		return
	}
	var written amdgpu.Reg
	var result contents
	if compare, ok := comparisonOf(in.Op); ok {
		written, result = amdgpu.SCC, p.compute(i, compare, s)
	} else if d.NumResults() > 0 && len(in.Args) > 0 && d.IsScalarUnit() && p.position(in.Args[0].Reg()) >= 0 {
		written, result = in.Args[0].Reg(), p.result(i, s)
	}
	var buffer [8]amdgpu.Reg
	for _, def := range in.AppendDefs(buffer[:0], p.f.Target) {
		for unit, end := def.Units(); unit < end && def.Bank() == amdgpu.ScalarBank; unit += 2 {
			if n := p.positions[unit/2]; n > 0 {
				s[n-1] = p.anything
			}
		}
	}
	if n := p.position(written); n >= 0 {
		s[n] = result
	}
}

// mayWriteScalars lets most vector instructions be passed over.
func (p *propagation) mayWriteScalars(in *amdgpu.Inst) bool {
	for _, o := range in.Args {
		if o.Is(amdgpu.Def) && o.Reg().Bank() == amdgpu.ScalarBank {
			return true
		}
	}
	return len(in.Desc().ImplicitDefs(p.f.Target)) > 0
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
	if n := p.position(o.Reg()); n >= 0 {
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
