package waitcnt

import (
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
)

// Most instructions only compute, on registers that nothing claims. A walker passes over those at little cost.

// skip returns the index of the first instruction, from a given one on, that may matter to the state.
func (w *walker) skip(footprints []flow.Footprint, index int) int {
	if w.expert || w.judgingWaits && w.following && w.target.Has(feature.VMEMToScalarWriteHazard) {
		return index
	}
	if w.plan != nil {
		waits := w.plan[w.site.Block]
		for index < len(footprints) && waits[index].IsEmpty() && w.isUnaffected(&footprints[index]) {
			index++
		}
		return index
	}
	for index < len(footprints) && w.isUnaffected(&footprints[index]) {
		index++
	}
	return index
}

// isUnaffected reports whether an instruction is sure to meet no claim and to change none.
func (w *walker) isUnaffected(fp *flow.Footprint) bool {
	return fp.OnlyComputes && !fp.Touched.Meets(&w.watched) && !fp.Written.Meets(&w.laneMasks)
}

// rewatch forgets the registers whose claims have ended.
func (w *walker) rewatch() {
	w.watched = flow.RegMask{}
	for i := range w.pending {
		w.watch(&w.pending[i])
	}
}

func (w *walker) watch(p *pending) {
	if p.claim <= reads {
		w.watched.AddUnits(int(p.span.first), int(p.span.end))
	}
}
