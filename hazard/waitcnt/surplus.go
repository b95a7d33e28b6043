package waitcnt

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// Surplus notes the waits that are stricter than any register needs, under any profile, and returns the function as it
// would be with all the notes followed. It does not change f, and gives the benefit of every doubt to the wait.
// A wait can also end hazards that are not this package's: package hazard takes those into account.
func Surplus(f *amdgpu.Function, opts Options) (trimmed *amdgpu.Function, notes []diag.Finding) {
	trimmed, found := surplus(flow.Prepare(f), opts.forPass())
	return trimmed, engine.Publish(found)
}

func surplus(p *flow.Prepared, opts pass.Options) (trimmed *amdgpu.Function, notes []pass.Finding) {
	f := p.Function
	if !engine.Covers(f) {
		return f, nil
	}
	weaker, scratch := map[site][]amdgpu.Inst{}, &amdgpu.Function{Target: f.Target}
	r := judgeWaits(p)
	a := r.analysis
	r.each(func(at site) {
		written, in := *a.planAt(at), a.Inst(at)
		r.weaken(at, r.orderingFloor(at))
		switch enough := *a.planAt(at); {
		case enough == written:
		case opts.Skips(&surplusRule, in):
			*a.planAt(at) = written
		default:
			notes, weaker[at] = append(notes, a.surplusNote(in, enough)), enough.Insts(scratch)
		}
	})
	return engine.Replace(f, weaker), notes
}

// judgeWaits solves a function with a plan in place of its wait instructions.
func judgeWaits(p *flow.Prepared) *relaxer {
	a := newAnalysis(p, engine.ForCheck(pass.Options{Profile: diag.Strict}))
	a.judgingWaits = true
	a.startPlan()
	for block, b := range p.Function.Blocks {
		for i := range b.Insts {
			if isJudged(&b.Insts[i]) {
				a.plan[block][i] = counter.Of(a.target, &b.Insts[i])
			}
		}
	}
	r := newRelaxer(a)
	r.solve(nil)
	return r
}

func isJudged(in *amdgpu.Inst) bool { return counter.IsWait(in) && in.Op != op.S_WAITCNT_DEPCTR }

func (a *analysis) surplusNote(in *amdgpu.Inst, enough counter.Wait) pass.Finding {
	const caveat = " (waits that may order memory, for barriers, fences and stores, are left alone)"
	if enough.IsEmpty() {
		return engine.Note(&surplusRule, in, "no register needs this wait"+caveat, "remove it")
	}
	message := fmt.Sprintf("this wait is stricter than any register needs: %s would do%s", enough.Quote(a.target), caveat)
	return engine.Note(&surplusRule, in, message, "change it to "+enough.Quote(a.target))
}

// orderingFloor returns the part of the wait at the walker's site that may be there for the sake of memory, or of a
// rule other than this package's.
func (r *relaxer) orderingFloor(at site) counter.Wait {
	written := *r.planAt(at)
	rest := r.Function.Blocks[at.Block].Insts[at.Index:]
	next := slices.IndexFunc(rest, func(in amdgpu.Inst) bool { return !counter.IsWait(&in) && !in.Desc().IsMeta() && in.Op != op.S_NOP })
	if next >= 0 && (mayFollowInOrder(&rest[next]) || rest[next].Op == op.S_DENORM_MODE) {
		return written
	}
	var floor counter.Wait
	// LLVM drains xcnt before a volatile access too, which the code does not mark.
	for _, c := range [...]counter.Counter{counter.Store, counter.Async, counter.Tensor, counter.Translation} {
		floor = floor.With(c, written.Get(c))
	}
	for i := range r.pending {
		// A claim that outlasts the wait also stands for older ones, which the wait may end.
		if p := &r.pending[i]; p.claim == synchronize {
			c, value := r.need(p)
			floor = floor.And(counter.For(c, max(value, written.Get(c))))
		}
	}
	return floor
}

// mayFollowInOrder reports whether an instruction may be meant to take effect only after earlier accesses.
func mayFollowInOrder(in *amdgpu.Inst) bool {
	d := in.Desc()
	return isFence(in) || d.MayStore() && !d.IsSALU() || d.IsLDSTransfer()
}

// isFence reports whether an instruction may rely on all earlier accesses being complete.
func isFence(in *amdgpu.Inst) bool {
	d := in.Desc()
	switch d.Base() {
	case op.S_BARRIER, op.S_BARRIER_SIGNAL_M0, op.S_BARRIER_SIGNAL_ISFIRST_M0, op.S_BARRIER_WAIT, op.S_SENDMSG,
		op.S_SENDMSGHALT, op.S_SENDMSG_RTN_B32, op.S_SENDMSG_RTN_B64, op.S_MEMTIME, op.S_MEMREALTIME, op.S_SETREG_B32,
		op.S_SETREG_IMM32_B32, op.S_ICACHE_INV, op.S_TRAP, op.S_SETHALT, op.S_RFE_B64, op.Invalid:
		return true
	}
	isCacheControl := (d.IsVMEM() || d.IsSMEM()) && d.NumResults() == 0 && !d.MayLoad() && !d.MayStore()
	return isCacheControl || d.IsAtomic() || d.IsAlwaysGDS() || d.IsDS() && d.MayLoad() && d.MayStore()
}

// claimMemory notes the current instruction's access to memory.
func (w *walker) claimMemory() {
	p := pending{claim: accesses}
	if w.desc.MayStore() || isFence(w.inst) || w.inst.Arg(arg.CachePolicy).Imm() != 0 {
		p.claim = synchronize
	}
	for _, p.event = range []counter.Event{w.operation.Main, w.operation.Second} {
		if p.event != counter.NoEvent {
			w.add(p)
		}
	}
	if isExport(w.operation.Sources) {
		w.add(pending{claim: synchronize, event: w.operation.Sources})
	}
}

// findOrderingConflicts keeps a trial from letting an access run past a fence or a store, or out of sight.
func (w *walker) findOrderingConflicts() {
	leaves := w.inst.Is(amdgpu.Unresolved|amdgpu.TailCall) || w.desc.IsCall() && !w.inst.Is(amdgpu.Local)
	if w.following && (leaves || mayFollowInOrder(w.inst) || w.mayBeHazard()) {
		for i := range w.pending {
			w.addConflict(&w.pending[i], &surplusRule, diag.Established, access{})
		}
	}
}

// mayBeHazard reports whether the current instruction may end a pipeline hazard that a counter wait cures.
func (w *walker) mayBeHazard() bool {
	if w.inst.Op == op.S_CBRANCH_VCCZ || w.inst.Op == op.S_CBRANCH_VCCNZ {
		return w.target.Generation() < 8
	}
	isScalar := func(r amdgpu.Reg) bool { return r.Bank() == amdgpu.ScalarBank && r != amdgpu.SCC }
	return w.target.Has(feature.VMEMToScalarWriteHazard) && slices.ContainsFunc(w.inst.AppendDefs(nil, w.target), isScalar)
}
