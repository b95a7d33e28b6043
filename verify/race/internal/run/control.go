package run

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race/internal/expr"
)

func isControl(d *amdgpu.Desc) bool {
	return d.IsCall() || d.IsBranch() || d.IsReturn() || d.IsIndirectBranch() || d.NeverFallsThrough()
}

func controlHandler(in *amdgpu.Inst) func(*group, *step) {
	switch d := in.Desc(); {
	case d.Base() == op.S_ENDPGM, d.Base() == op.S_ENDPGM_SAVED, d.Base() == op.S_ENDPGM_ORDERED_PS_DONE, d.Base() == op.S_CODE_END:
		return func(g *group, _ *step) { g.isOver = true }
	case d.IsCall() && !in.Is(amdgpu.Local) && !d.IsReturn():
		return (*group).call
	case d.NeverFallsThrough(), d.IsReturn(), in.Is(amdgpu.Local):
		return (*group).jump
	}
	return (*group).branch
}

func (g *group) enter(block int32) {
	g.Work--
	for id, returns := range g.Function.Blocks[block].Subroutine {
		if g.Work--; returns != nil {
			if g.returns == nil {
				g.returns = map[amdgpu.BlockID][]amdgpu.BlockID{}
			}
			g.returns[id] = returns
		}
	}
}

func (g *group) follow(e flow.Edge) { g.at = flow.Site{Block: int32(e.To)} }

func (g *group) fallThrough() {
	edges := g.Succs[g.at.Block]
	if i := slices.IndexFunc(edges, func(e flow.Edge) bool { return !e.Taken }); i >= 0 {
		g.follow(edges[i])
	} else {
		g.isOver = true // package kernel reports running off the end
	}
}

// exits returns the edges that an instruction may take. It spares a return the look at each of many callers.
func (p *Program) exits(s *step, returns []amdgpu.BlockID) []flow.Edge {
	edges := p.Succs[s.site.Block]
	if len(returns) == 1 && p.Position(returns[0]) >= 0 {
		edges = p.Preds[p.Position(returns[0])]
	}
	return lo.Filter(edges, func(e flow.Edge, _ int) bool {
		return e.From == int(s.site.Block) && e.Exit == int(s.site.Index)+1 && (e.Taken || s.Is(amdgpu.Local))
	})
}

func (p *Program) takenEdge(s *step) (flow.Edge, bool) {
	return lo.Find(p.Succs[s.site.Block], func(e flow.Edge) bool { return e.Taken && e.Exit == int(s.site.Index)+1 })
}

func (g *group) jump(s *step) {
	if e, ok := g.takenEdge(s); ok && !s.Is(amdgpu.Local) {
		g.follow(e)
		return
	}
	returns := g.returns[g.Function.Blocks[s.site.Block].ID]
	exits := g.exits(s, returns)
	if returns != nil {
		exits = lo.Filter(exits, func(e flow.Edge, _ int) bool { return slices.Contains(returns, g.Function.Blocks[e.To].ID) })
	} else if s.Desc().IsCall() && len(exits) > 1 {
		exits = lo.Filter(exits, func(e flow.Edge, _ int) bool { return e.Taken })
	}
	if len(exits) == 0 {
		g.giveUp(s)
		return
	}
	if g.unknown(s); len(exits) > 1 {
		g.noteGuess(s, true, true)
	}
	g.follow(g.steering.pick(exits))
}

// condition returns a mask, and whether a branch is taken if that has some lane.
func (g *group) condition(s *step) (mask expr.Ref, ifSome bool) {
	switch base := s.Desc().Base(); base {
	case op.S_CBRANCH_SCC0, op.S_CBRANCH_SCC1:
		return g.scc, base == op.S_CBRANCH_SCC1
	case op.S_CBRANCH_VCCZ, op.S_CBRANCH_VCCNZ:
		return g.readMask(g.target.VCC().Operand()), base == op.S_CBRANCH_VCCNZ
	case op.S_CBRANCH_EXECZ, op.S_CBRANCH_EXECNZ:
		return g.exec, base == op.S_CBRANCH_EXECNZ
	case op.S_CBRANCH_CDBGSYS, op.S_CBRANCH_CDBGUSER, op.S_CBRANCH_CDBGSYS_OR_USER, op.S_CBRANCH_CDBGSYS_AND_USER:
		return expr.Empty, true
	}
	return g.unknownCondition(uint64(g.time)), true
}

func (g *group) branch(s *step) {
	edge, ok := g.takenEdge(s)
	if !ok {
		g.giveUp(s)
		return
	}
	mask, ifSome := g.condition(s)
	g.use(expr.Full, mask)
	var taking, unsure Waves
	for wave := range lanes.Of(uint64(g.waves)) {
		if known := g.Quick.Mask(mask, wave); known.Sure == 0 && known.May != 0 {
			unsure |= 1 << wave
		} else if known.Sure != 0 == ifSome {
			taking |= 1 << wave
		}
	}
	fork := g.steering.forkAt(s, edge)
	isCounted := false
	if unsure != 0 {
		var guessed Waves
		g.trace.IsRough = g.trace.IsRough || g.Inputs(mask)&(FromSkipped|FromData) == FromSkipped && g.steering.leadsOn(fork)
		made := g.assumed.numMade
		guessed, isCounted = g.guess(s, fork, mask, ifSome, unsure)
		// The waves that ran first have settled all that the others test alike.
		g.HasDrifted = g.HasDrifted || g.isLate && g.assumed.numMade > made && (fork.exit >= 0 || g.HasConditions(mask))
		taking |= guessed
	}
	goOn := func(g *group, isTaken bool) {
		if g.waves&unsure != 0 {
			g.noteGuess(s, isTaken, isCounted && (g.IsUniform(mask) || g.HasConditions(mask) || isTaken != ifSome))
			g.setExec(g.exec)
			g.pin(mask, isTaken == ifSome)
		}
		if fork.sides[side(isTaken)].isSeen = true; isTaken {
			g.follow(edge)
		}
	}
	if taking != 0 && taking != g.waves {
		goOn(g.part(taking), true)
	}
	goOn(g, taking == g.waves)
}

// guess returns which of some waves are assumed to take a branch, and whether that is more than a loop's count.
func (g *group) guess(s *step, f *fork, mask expr.Ref, ifSome bool, waves Waves) (taking Waves, isCounted bool) {
	isUniform := g.HasConditions(mask)
	visits := g.visit(s)
	if f.exit >= 0 && visits >= mostTrips {
		return waves * Waves(f.exit), true
	}
	wantsSome := g.steering.prefers(f, visits, isUniform, ifSome) == ifSome
	for wave := range lanes.Of(uint64(waves)) {
		isTaken := g.assumed.some(mask, wave, wantsSome) == ifSome
		g.steering.guessed(f, isTaken, wish{mask: mask, wave: wave, isSome: !isTaken == ifSome, isUniform: isUniform})
		if g.Spread(mask)&expr.ByWave == 0 {
			return waves * Waves(side(isTaken)), f.exit < 0 || g.Inputs(mask)&fromPolling != 0
		}
		taking |= Waves(side(isTaken)) << wave
	}
	return taking, f.exit < 0 || g.Inputs(mask)&fromPolling != 0
}

func (g *group) noteGuess(s *step, isTaken, isCounted bool) {
	if g.FirstGuess == 0 {
		g.FirstGuess = g.time
	}
	if isCounted {
		g.Guesses = append(g.Guesses, Guess{Site: s.site, IsTaken: isTaken, Time: g.time, Waits: g.waits})
	}
}

// pin gives the registers a number where the branches leave only one. So what is worked out from a loop's count after
// the loop fits the trips that were run.
func (g *group) pin(condition expr.Ref, holds bool) {
	if !g.IsCondition(condition) || g.Spread(condition) != 0 {
		return
	}
	c := g.Condition(condition, g.firstWave())
	if c.Subject.IsConst() || g.Exact.Lanes(c.Subject, 0).At(0).Knows(1) {
		return
	}
	if number, isPinned := g.learnt.learn(c, holds); isPinned {
		for slot, r := range g.registers {
			if r.Base() == c.Subject.Base() {
				g.registers[slot] = expr.Const(number - c.Subject.Offset() + r.Offset())
			}
		}
		g.Work -= len(g.registers) / 8
		g.steering.hasPinned = true
	}
}

// settled applies to a mask what has been assumed for all waves.
func (g *group) settled(mask expr.Ref) expr.Ref {
	if g.assumed.isEmpty() {
		return mask
	}
	return g.Settle(mask, func(atom expr.Ref) expr.Ref {
		if g.Spread(atom)&expr.ByWave != 0 && g.waves&(g.waves-1) != 0 {
			return atom
		}
		return g.assumed.value(atom, g.firstWave())
	})
}

// effects are the registers that a function and its callees name.
type effects struct{ read, written []amdgpu.Reg }

// call passes over a function that has nothing to do with LDS or barriers.
func (g *group) call(s *step) {
	e := g.effectsOf(g.Function, s.Inst)
	if e == nil {
		g.giveUp(s)
		return
	}
	for _, r := range e.read {
		g.use(expr.Full, g.whole(r.Operand(), 0))
	}
	g.noteGlobal(true, nil)
	g.completeAll() // a function starts by waiting for everything
	u := expr.Unknown{Name: uint64(g.time), Inputs: FromData, Spread: expr.ByWave | expr.ByLane}
	g.define(s.AppendDefs(slices.Clip(e.written), g.target), u, nil)
}

// effectsOf returns nil for a callee that is not known, calls itself, or matters.
func (p *Program) effectsOf(caller *amdgpu.Function, call *amdgpu.Inst) *effects {
	if caller.Callee == nil {
		return nil
	}
	f := caller.Callee(call)
	if e, isSeen := p.callees[f]; isSeen || f == nil {
		return e
	}
	p.callees[f] = nil
	var e effects
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Op == op.Invalid || lds.Touches(in) || IsBarrier(in) || in.Is(amdgpu.Unresolved) {
				return nil
			}
			if in.Is(amdgpu.TailCall) || in.Desc().IsCall() && !in.Is(amdgpu.Local) {
				inner := p.effectsOf(f, in)
				if inner == nil {
					return nil
				}
				e.read, e.written = append(e.read, inner.read...), append(e.written, inner.written...)
			}
			e.read, e.written = in.AppendUses(e.read, p.target), in.AppendDefs(e.written, p.target)
		}
	}
	p.callees[f] = &effects{read: dwordsOf(e.read), written: dwordsOf(e.written)}
	return p.callees[f]
}

// dwordsOf lists each 32-bit register once, but for EXEC, which a function restores.
func dwordsOf(regs []amdgpu.Reg) (dwords []amdgpu.Reg) {
	for _, r := range lo.Uniq(regs) {
		for i := 0; i < r.Dwords() && !amdgpu.EXEC.Contains(r) && !isMalformed(r.Operand()); i++ {
			dwords = append(dwords, r.Resize(r.Dwords()).Slice(i, 1))
		}
	}
	return lo.Uniq(dwords)
}

// IsBarrier reports whether an instruction signals a barrier or waits for one.
func IsBarrier(in *amdgpu.Inst) bool {
	base := in.Desc().Base()
	return base == op.S_BARRIER || base == op.S_BARRIER_WAIT || base == op.S_BARRIER_SIGNAL_M0 || base == op.S_BARRIER_SIGNAL_ISFIRST_M0
}
