package waitcnt

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/engine"
)

// A walker carries a state through the instructions of a block.
type walker struct {
	*analysis
	state
	// watched holds at least the 32-bit registers that have a claim, so that most operands need no search.
	watched unitSet
	// following makes the walker follow only the claims that it started with.
	following bool
	visitor   visitor
	// hasQuit says that the visitor has seen enough.
	hasQuit bool

	// The current instruction.
	site      site
	inst      *amdgpu.Inst
	desc      *amdgpu.Desc
	operation operation
	conflicts []conflict
}

// Enter puts the walker at a point with the given state.
func (w *walker) Enter(_ int, s *state) {
	w.pending, w.expert, w.desc, w.hasQuit = append(w.pending[:0], s.pending...), s.expert, nil, false
	for i := range w.pending {
		w.watch(&w.pending[i])
	}
}

func (w *walker) watch(p *pending) {
	if p.claim <= reads {
		w.watched.add(p.span.whole())
	}
}

// A visitor says what a walk does besides carrying the state. Any field may be nil.
type visitor struct {
	// planned sees each planned wait before it takes effect.
	planned func(at site)
	// conflict sees each instruction with conflicts.
	conflict func()
}

// Transfer carries the state over a run of instructions.
func (w *walker) Transfer(from site, end int) {
	insts := w.Function.Blocks[from.Block].Insts
	for index := int(from.Index); index < end && !w.hasQuit && (!w.following || len(w.pending) > 0); index++ {
		if w.desc != nil && w.desc.NeverFallsThrough() {
			w.pending = w.pending[:0]
		}
		if w.site = (site{Block: from.Block, Index: int32(index)}); w.plan != nil {
			w.applyPlan()
		}
		if w.arrive(&insts[index]); len(w.conflicts) > 0 {
			if w.conflicted[from.Block] = true; w.visitor.conflict != nil {
				w.visitor.conflict()
			}
		}
		w.issue()
	}
}

// reach takes the walker to the start of an edge, past a wait that is planned at the end of the block.
func (w *walker) reach(e flow.Edge) {
	if w.plan != nil && !e.Taken {
		w.site = site{Block: int32(e.From), Index: int32(e.Exit)}
		w.applyPlan()
	}
}

// Join hands the state along an edge.
func (w *walker) Join(entry *state, e flow.Edge) bool {
	w.reach(e)
	return entry.join(&w.state, func(t engine.Trail) engine.Trail { return w.trails.Extend(t, e) })
}

func (w *walker) applyPlan() {
	if planned := w.planAt(w.site); !planned.IsEmpty() {
		if w.visitor.planned != nil {
			w.visitor.planned(w.site)
		}
		w.wait(*planned)
	}
}

// arrive moves to an instruction, lets it wait, and finds its conflicts.
func (w *walker) arrive(in *amdgpu.Inst) {
	w.inst, w.desc, w.conflicts = in, in.Desc(), w.conflicts[:0]
	w.operation = w.classify(in)
	if len(w.pending) == 0 || w.desc.IsMeta() || in.Op == op.BUNDLE {
		return
	}
	if wait := counter.Of(w.target, in); !wait.IsEmpty() && (!w.judgingWaits || !isJudged(in)) {
		w.wait(wait)
	}
	w.findConflicts()
}

// wait ends the claims that a wait covers.
func (w *walker) wait(wait counter.Wait) {
	w.keep(func(p *pending) bool {
		if c := w.Counter(p.event); wait.Has(c) {
			p.lastWait = uint8(wait.Get(c))
		}
		return !w.ends(&wait, p)
	})
}

// issue applies the effects of the current instruction.
func (w *walker) issue() {
	// A claim is charged to the first instruction that it hurts.
	for i := range w.conflicts {
		if c := &w.conflicts[i]; c.severity == diag.SeverityError {
			if j, found := w.search(c.key()); found {
				w.pending = slices.Delete(w.pending, j, j+1)
			}
		}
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

func (w *walker) issueControl() {
	if expert, sets := w.setsSchedulingMode(w.inst); sets {
		w.expert = expert
		w.keep(func(p *pending) bool { return expert || !isExpert(p.event) })
	}
	switch {
	case w.desc.IsCall() && !w.inst.Is(amdgpu.Local):
		w.pending = w.pending[:0]
	case w.inst.Op == op.S_BARRIER_WAIT:
		w.keep(func(p *pending) bool { return p.event != counter.BarrierResult })
	}
}

func (w *walker) issueOperation() {
	o := w.operation
	w.age(o.Main)
	w.age(o.Second)
	w.age(o.Sources)
	if w.following {
		return
	}
	if o.Sources != counter.NoEvent {
		w.claimSources(o.Sources)
	}
	switch {
	case o.Main == counter.BarrierResult:
		w.add(pending{span: spanOf(amdgpu.SCC), event: o.Main})
	case w.desc.IsLDSTransfer() && o.Main == counter.VMEMLoad:
		w.add(pending{span: w.lds.filledAt(w.site), claim: fillsLDS, event: counter.VMEMLoad})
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
		w.keep(func(p *pending) bool { return !w.isOverrun(p) || w.outlivesOverrun(p) })
	}
}

// outlivesOverrun reports whether the profile doubts that a full counter stalls the wave.
func (m *model) outlivesOverrun(p *pending) bool {
	return m.Profile == diag.Strict && p.claim == writes && m.Counter(p.event) != counter.Export &&
		!isExpert(p.event)
}

func (w *walker) add(p pending) {
	p.origin, p.lastWait = w.site, counter.None
	w.put(p)
	w.watch(&p)
}
