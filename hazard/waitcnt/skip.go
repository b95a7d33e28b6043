package waitcnt

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// Most instructions only compute, on registers that nothing claims. A walker passes over those at little cost.

// onlyComputes reports whether an opcode is sure to raise no counter, to wait for none and to leave control alone,
// outside expert scheduling mode.
func onlyComputes(d *amdgpu.Desc) bool {
	if d.IsVALU() {
		return !d.MayLoad() && !d.MayStore() && !d.IsVMEM() && !d.IsVINTERP() && !d.IsLDSDirect()
	}
	return d.IsSOP2() || d.IsSOPC() || d.IsSOP1() && !d.HasSideEffects() && !d.IsCall() && !d.IsTerminator() && d.NumResults() > 0
}

// skip returns the index of the first instruction, from a given one on, that may matter to the state.
func (w *walker) skip(insts []amdgpu.Inst, index int) int {
	if w.expert || w.judgingWaits && w.following && w.target.Has(feature.VMEMToScalarWriteHazard) {
		return index
	}
	if w.plan != nil {
		waits := w.plan[w.site.Block]
		for index < len(insts) && waits[index].IsEmpty() && w.isUnaffected(&insts[index]) {
			index++
		}
		return index
	}
	if len(w.pending) == 0 {
		for index < len(insts) && onlyComputes(insts[index].Desc()) {
			index++
		}
		return index
	}
	for index < len(insts) && w.isUnaffected(&insts[index]) {
		index++
	}
	return index
}

// isUnaffected reports whether an instruction is sure to meet no claim and to change none.
func (w *walker) isUnaffected(in *amdgpu.Inst) bool {
	d := in.Desc()
	if !onlyComputes(d) || len(in.Reach()) > 0 || in.Is(amdgpu.Unresolved) {
		return false
	}
	for i := range in.Args {
		if o := &in.Args[i]; o.IsReg() && w.watched.holdsPartOf(o.Reg()) {
			return false
		}
	}
	// Only special registers are implicit, and few loads write those.
	if w.watched.mayHoldSpecial() && (slices.ContainsFunc(d.ImplicitUses(w.target), w.watched.holdsPartOf) ||
		slices.ContainsFunc(d.ImplicitDefs(w.target), w.watched.holdsPartOf)) {
		return false
	}
	return !w.followsLanes || !w.movesLanes(in, d)
}

// rewatch forgets the registers whose claims have ended.
func (w *walker) rewatch() {
	w.watched = unitSet{}
	for i := range w.pending {
		w.watch(&w.pending[i])
	}
}

func (w *walker) watch(p *pending) {
	if p.claim <= reads {
		w.watched.add(p.span.whole())
	}
}
