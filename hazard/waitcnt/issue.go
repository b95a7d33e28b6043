package waitcnt

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// issue applies the effects of the current instruction.
func (w *walker) issue() {
	if len(w.conflicts) > 0 {
		w.charge()
	}
	if w.followsLanes && len(w.pending) > 0 && w.movesLanes(w.inst, w.desc) {
		w.followLanes()
	}
	if w.lds != nil && w.desc.IsSALU() && signalsBarrier(w.inst) {
		w.passBarrier()
	}
	switch {
	case w.operation != operation{}:
		w.issueOperation()
	case w.desc.IsSALU():
		w.issueControl()
	}
	if w.expert {
		w.issueExpert()
	}
}

// charge ends the claims that the current instruction breaks, since each is charged to the first that it hurts.
// It marks the others that the missing wait could have ended.
func (w *walker) charge() {
	var lacking counter.Wait
	for i := range w.conflicts {
		c := &w.conflicts[i]
		if c.isFault() && c.origin != caller {
			lacking = lacking.With(w.Counter(c.event), 0)
		}
		if j, found := w.search(c.key()); found && (c.severity == diag.SeverityError || c.rule == &flatRule || c.rule == &fullCounterRule) {
			if w.pending[j].units &^= c.pooledSpan().within(c.span); !w.pending[j].isPool() {
				w.pending = slices.Delete(w.pending, j, j+1)
			}
		}
	}
	if w.faultNumbers == nil || lacking.IsEmpty() {
		return
	}
	number := cmp.Or(w.faultNumbers[w.site], int32(len(w.faultNumbers)+1))
	w.faultNumbers[w.site] = number
	for i := range w.pending {
		if p := &w.pending[i]; p.fault == 0 && p.claim <= reads && p.origin != caller && lacking.Has(w.Counter(p.event)) {
			p.fault, p.ageAtFault = number, p.age
		}
	}
	w.keep(func(p *pending) bool { return p.fault == 0 || !p.isPool() })
}

func (w *walker) issueControl() {
	if expert, sets := w.setsSchedulingMode(w.inst); sets {
		w.expert = expert
		w.keep(func(p *pending) bool { return expert || !isExpert(p.event) })
	}
	switch {
	case w.desc.IsCall() && !w.inst.Is(amdgpu.Local):
		w.pending = w.pending[:0]
	case w.inst.Op == op.S_BARRIER_WAIT:
		w.keep(func(p *pending) bool { return p.event != counter.BarrierResult || !w.awaitsBarrierOf(w.Inst(p.origin)) })
	}
}

// awaitsBarrierOf reports whether the current s_barrier_wait may be for the barrier that an instruction has signalled.
func (w *walker) awaitsBarrierOf(signal *amdgpu.Inst) bool {
	return signal.Op == op.S_BARRIER_SIGNAL_ISFIRST_M0 ||
		signal.Op == op.S_BARRIER_SIGNAL_ISFIRST_IMM && int16(signal.Arg(arg.Src0).Imm()) == int16(w.inst.Arg(arg.SImm16).Imm())
}

func (w *walker) issueOperation() {
	o := w.operation
	w.age(o.Main)
	w.age(o.Second)
	w.age(o.Sources)
	if o.Main != counter.GDSAccess && (w.Counter(o.Main) == counter.DS || o.Second != counter.NoEvent) {
		w.ageGDS()
	}
	if w.following {
		return
	}
	if w.lds == nil && isTransfer(w.desc) {
		w.lds = findLDSAreas(w.Prepared)
	}
	if isTranslation(o.Sources) {
		w.claimForReplay()
	} else if o.Sources != counter.NoEvent {
		w.claimSources(o.Sources)
	}
	if o.Main == counter.GDSAccess {
		w.add(pending{claim: holdsGDS, event: o.Main})
	}
	switch {
	case o.Main == counter.BarrierResult:
		w.add(pending{span: spanOf(amdgpu.SCC), event: o.Main})
	case w.lds != nil && w.desc.Access().Kind == amdgpu.LoadToLDS:
		w.add(pending{span: w.lds.filledAt(w.site), claim: fillsLDS, event: o.Main})
	case w.lds != nil && w.desc.Access().Kind == amdgpu.StoreFromLDS && isCopy(o.Main):
		w.add(pending{span: w.lds.filledAt(w.site), claim: readsLDS, event: o.Main})
	case counter.ReturnsData(w.inst):
		w.claimResults()
	}
	if w.judgingWaits {
		w.claimMemory()
	}
}

func (w *walker) claimResults() {
	o := w.operation
	for _, result := range w.inst.Args[:min(w.desc.NumResults(), len(w.inst.Args))] {
		if !result.Reg().IsPhysical() || result.Reg().IsNull() {
			continue
		}
		s := halfLoaded(w.desc, result.Reg())
		w.add(pending{span: s, event: o.Main})
		switch {
		case o.Second == counter.NoEvent:
		case !o.assumedGlobal:
			w.add(pending{span: s, event: o.Second})
		case w.Profile == diag.Default:
			w.add(pending{span: s, claim: mayWrite, event: o.Second})
		}
	}
}

// claimSources notes the vector registers that the current instruction reads late.
func (w *walker) claimSources(e counter.Event) {
	held := pending{claim: reads, event: e, completion: w.operation.Main}
	specs := w.desc.Operands()
	for i, o := range w.inst.Args[:min(len(specs), len(w.inst.Args))] {
		isLate := (e != counter.StoreData || specs[i].Role == amdgpu.RoleData) && w.isRead(&specs[i])
		if isLate && !o.Is(amdgpu.Def) && o.Reg().Bank()&amdgpu.VectorBanks != 0 {
			held.span = spanOf(o.Reg()).whole()
			w.add(held)
		}
	}
	if isExport(e) || e == counter.GDSSources {
		held.span = spanOf(w.target.EXEC())
		w.add(held)
	}
}

// isRead reports whether the current instruction really reads a source.
func (w *walker) isRead(spec *amdgpu.OperandSpec) bool {
	if spec.TiedTo() >= 0 {
		return !w.desc.IgnoresTiedSource()
	}
	channel := slices.Index([]arg.Name{arg.Src0, arg.Src1, arg.Src2, arg.Src3}, spec.Name)
	if channel < 0 || !w.desc.IsExport() {
		return true
	}
	mask := int64(1) << channel
	if w.inst.Arg(arg.Compressed).Imm() != 0 {
		mask = 0b11 << (2 * channel) // two channels to a register
	}
	return w.inst.Arg(arg.Enable).Imm()&mask != 0
}

func (w *walker) issueExpert() {
	e := expertEvent(w.desc)
	if w.desc.Matrix().IsScaled {
		w.age(e) // it is two operations to the hardware
	}
	if w.age(e); e == counter.NoEvent || w.following {
		return
	}
	w.claimSources(e)
	for _, result := range w.inst.Args[:min(w.desc.NumResults(), len(w.inst.Args))] {
		if isALU(e) && result.Reg().Bank() == amdgpu.VGPRBank {
			w.add(pending{span: spanOf(result.Reg()), event: e})
		}
	}
}

// age counts a new event against the claims that it cannot overtake.
func (w *walker) age(e counter.Event) {
	order := w.Model.Order(e)
	if order == counter.NoEvent {
		return
	}
	limit, overrun := w.Max(w.Counter(e)), false
	for i := range w.pending {
		p := &w.pending[i]
		if w.Model.Order(p.event) == order && p.age < limit {
			p.age, p.lastWait = p.age+1, counter.None
			overrun = overrun || p.age == limit
		}
		if w.Model.Order(p.completion) == order && p.completionAge < limit {
			p.completionAge++
		}
	}
	if overrun {
		w.retireOverrun()
	}
}

// ageGDS counts another kind of operation on lgkmcnt against the last GDS operation. LLVM, the only source of
// gdsOrderRule, takes them to be in order.
func (w *walker) ageGDS() {
	if len(w.pending) > 0 && w.pending[0].span.end == 0 { // claims on no register come first
		if i, found := w.search((&pending{claim: holdsGDS, event: counter.GDSAccess}).key()); found {
			w.pending[i].age = min(w.pending[i].age+1, w.Max(counter.DS)-1)
		}
	}
}

func (w *walker) add(p pending) {
	p.origin, p.lastWait = w.site, counter.None
	w.put(p)
	w.watch(&p)
}
