package waitcnt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
)

// A conflict is a claim that the current instruction does not respect.
type conflict struct {
	pending
	rule     *diag.Rule
	basis    diag.Basis
	severity diag.Severity
	access
}

// isFault reports whether a conflict is an error that no earlier one stands for.
func (c *conflict) isFault() bool { return c.severity == diag.SeverityError && c.fault == 0 }

// An access is one register that an instruction reads or writes.
type access struct {
	reg     amdgpu.Reg
	isWrite bool
}

func (w *walker) findConflicts() {
	in, d := w.inst, w.desc
	if w.judgingWaits {
		w.findOrderingConflicts()
	}
	if d.IsSALU() && returnsToCaller(in, d) {
		w.findReturnConflicts()
		return
	}
	if in.Extra != nil {
		w.findIndexedConflicts()
	}
	if d.IsCall() {
		w.findCallConflicts()
	}
	if w.Footprints(int(w.site.Block))[w.site.Index].Touched.Meets(&w.watched) {
		w.findRegisterConflicts()
	}
	if w.operation.Main == counter.GDSAccess && d.IsAlwaysGDS() {
		if i := slices.IndexFunc(w.pending, func(p pending) bool { return p.claim == holdsGDS }); i >= 0 {
			w.addConflict(&w.pending[i], &gdsOrderRule, diag.Established, access{})
		}
	}
	if w.lds != nil && accessesLDS(w.operation, d) {
		w.findLDSConflicts()
	}
}

func (w *walker) findRegisterConflicts() {
	in, d := w.inst, w.desc
	specs := d.Operands()
	for i := range in.Args {
		o := &in.Args[i]
		if !o.IsReg() || !w.isWatched(o.Reg()) {
			continue
		}
		if i < len(specs) && (o.Is(amdgpu.Def) || w.isRead(&specs[i])) || i >= len(specs) && w.touchesExtra(o) {
			w.touch(access{o.Reg(), o.Is(amdgpu.Def)})
		}
	}
	for _, r := range d.ImplicitUses(w.target) {
		if w.isWatched(r) {
			w.touch(access{r, false})
		}
	}
	for _, r := range d.ImplicitDefs(w.target) {
		if w.isWatched(r) {
			w.touch(access{r, true})
		}
	}
}

func (w *walker) isWatched(r amdgpu.Reg) bool { return w.watched.MayHold(r) }

// touchesExtra reports whether the hardware touches an operand that MIR lists beyond the descriptor's.
// Most such operands only keep a register alive: a call's arguments, or the tuple around a named register.
func (w *walker) touchesExtra(extra *amdgpu.Operand) bool {
	d := w.desc
	switch {
	case w.operation != operation{}, d.IsCall(), d.IsReturn():
		return false
	case slices.Contains(d.ImplicitUses(w.target), amdgpu.M0):
		return true // the tuple that M0 indexes
	}
	return !slices.ContainsFunc(w.inst.Args[:len(d.Operands())], func(named amdgpu.Operand) bool {
		return extra.Reg().Contains(named.Reg())
	})
}

// touch finds the conflicts of one access.
func (w *walker) touch(a access) {
	touched := spanOf(a.reg)
	whole := touched.whole()
	switch {
	case a.isWrite && w.operation.Main != counter.NoEvent:
		touched = halfLoaded(w.desc, a.reg)
	case w.operation.Main != counter.NoEvent && w.desc.MayStore():
		touched = w.halfStored(a.reg)
	case w.target.Has(feature.D16WriteVGPR32):
		touched = whole
	}
	for i := range w.pending {
		p := &w.pending[i]
		if p.claim > reads || !p.overlaps(whole) {
			continue
		}
		if p.overlaps(touched) || a.isWrite && w.losesHalves(p) {
			if rule, basis := w.judge(p, a); rule != nil {
				w.addConflict(p, rule, basis, a)
			}
		}
	}
}

// losesHalves reports whether two loads from memory may not fill the halves of one register side by side.
func (w *walker) losesHalves(p *pending) bool {
	return w.desc.IsVMEM() && !w.writesInOrder() && w.Counter(p.event) == counter.Load
}

func (m *model) writesInOrder() bool { return !m.target.HasExtra(feature.SplitCounters) }

// judge returns the rule that an access to a claimed register breaks, if any.
func (w *walker) judge(p *pending, a access) (*diag.Rule, diag.Basis) {
	switch {
	case p.claim == reads && !a.isWrite, isALU(p.event) && w.desc.IsVALU() && !w.desc.IsVMEM():
		return nil, 0
	case isALU(p.event) && p.claim == reads:
		return &expertModeRule, diag.Documented
	case isExpert(p.event):
		return &expertModeRule, diag.Established
	case p.origin == caller:
		return &entryRule, diag.Established
	case isTranslation(p.event):
		return &replayRule, diag.Established
	case p.claim == reads:
		return &sourceRule, diag.Established
	case a.isWrite && w.landsAfter(p):
		if p.event == counter.ImageSample && (w.mayPointSample(w.inst) || p.isPool() || w.mayPointSample(w.Inst(p.origin))) {
			return &pointSampleRule, diag.Suspected
		}
		return nil, 0
	case p.claim == mayWrite:
		return &flatRule, diag.DisputedSuspicion
	case a.isWrite && p.event == counter.FlatLoad && w.desc.IsImage() && w.writesInOrder() && !w.isOverrun(p):
		return &overwriteRule, diag.Documented // LLVM 22 forgets that a flat load is a plain one
	case w.isOverrun(p):
		return &fullCounterRule, diag.Suspected
	}
	isApart := p.lanes == otherLanes && a.reg.Bank() == amdgpu.VGPRBank && w.staysInItsLanes()
	return lo.Ternary(a.isWrite, &overwriteRule, &readRule), lo.Ternary(isApart, diag.Disputed, diag.Established)
}

// landsAfter reports whether the current instruction's result is sure to be written after a pending one.
func (w *walker) landsAfter(p *pending) bool {
	switch e := w.operation.Main; {
	case w.operation.Second != counter.NoEvent:
		return false
	case e == counter.LDSAccess:
		return p.event == counter.LDSAccess
	case e == counter.VMEMLoad:
		return w.writesInOrder() && (p.event == counter.VMEMLoad || p.event == counter.FlatLoad)
	case e == counter.ImageSample, e == counter.RayTrace:
		return w.writesInOrder() && p.event == e
	}
	return false
}

// findReturnConflicts holds a function to its caller's belief that no register is claimed after a call.
func (w *walker) findReturnConflicts() {
	for i := range w.pending {
		switch p := &w.pending[i]; {
		case p.origin == caller:
			w.addConflict(p, &entryRule, diag.Established, access{})
		case p.claim == mayWrite:
			w.addConflict(p, &flatRule, diag.DisputedSuspicion, access{})
		case p.claim == writes && w.isOverrun(p):
			w.addConflict(p, &fullCounterRule, diag.Suspected, access{})
		case p.claim <= fillsLDS && !isExpert(p.event) && !isCopy(p.event):
			w.addConflict(p, &returnRule, diag.Established, access{})
		}
	}
}

func (w *walker) addConflict(p *pending, rule *diag.Rule, basis diag.Basis, a access) {
	severity := w.Severity(basis)
	if severity != diag.SeverityOff && !w.Skips(rule, w.inst) {
		w.conflicts = append(w.conflicts, conflict{*p, rule, basis, severity, a})
	}
}

// demand returns the weakest wait that ends the current conflicts of a severity.
func (w *walker) demand(severity diag.Severity) (wait counter.Wait) {
	// A claim on sources comes last, since waiting for a result may end it too.
	for _, sources := range []bool{false, true} {
		for i := range w.conflicts {
			if c := &w.conflicts[i]; c.severity == severity && (c.claim == reads) == sources && !w.ends(&wait, &c.pending) {
				wait = wait.With(w.need(&c.pending))
			}
		}
	}
	return wait
}
