package waitcnt

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/engine"
)

// A walker carries a state through the instructions of a block.
type walker struct {
	*analysis
	state
	// watched holds at least the 32-bit registers that have a claim, so that most operands need no search.
	watched flow.RegMask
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
	w.state = state{append(w.pending[:0], s.pending...), s.expert, s.isReached}
	w.desc, w.hasQuit = nil, false
	w.rewatch()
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
	if int(from.Index) >= end {
		return
	}
	insts, footprints := w.Function.Blocks[from.Block].Insts[:end], w.Footprints(int(from.Block))[:end]
	for index := int(from.Index); index < end && !w.hasQuit && (!w.following || len(w.pending) > 0); index++ {
		if w.desc != nil && w.desc.NeverFallsThrough() {
			w.pending = w.pending[:0]
		}
		w.site.Block = from.Block
		if index = w.skip(footprints, index); index == end {
			w.site.Index = int32(end - 1)
			return
		}
		if w.site.Index = int32(index); w.plan != nil {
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
	if cap(entry.pending) == 0 {
		entry.pending = w.room(len(w.pending))
	}
	changed, isLessCertain := entry.join(&w.state, func(t engine.Trail) engine.Trail {
		if !w.keepsTrails {
			return untracked
		}
		return w.trails.Extend(t, e)
	})
	return changed || isLessCertain && w.tellsCertainty
}

func (w *walker) applyPlan() {
	if planned := w.planAt(w.site); !planned.IsEmpty() {
		if w.visitor.planned != nil {
			w.visitor.planned(w.site)
		}
		w.wait(*planned)
	}
}

// arrive takes up the instruction at the walker's site, lets it wait, and finds its conflicts.
func (w *walker) arrive(in *amdgpu.Inst) {
	w.inst, w.desc, w.conflicts = in, in.Desc(), w.conflicts[:0]
	w.operation = w.classify(in)
	if len(w.pending) == 0 || w.desc.IsMeta() || in.Op == op.BUNDLE {
		return
	}
	if counter.MayWait(w.desc) && (!w.judgingWaits || !isJudged(in)) {
		w.wait(w.WaitOf(in))
	}
	if w.target.Has(feature.WaitXcnt) {
		w.awaitTranslations()
	}
	w.findConflicts()
}

// wait ends the claims that a wait covers.
func (w *walker) wait(wait counter.Wait) {
	before := len(w.pending)
	w.keep(func(p *pending) bool {
		if c := w.Counter(p.event); wait.Has(c) {
			if p.lastWait, p.fault = uint8(wait.Get(c)), 0; p.certainty == withSeveralAges {
				p.certainty = onSomePaths
			}
		}
		return !w.ends(&wait, p)
	})
	if len(w.pending) < before {
		w.rewatch()
	}
}
