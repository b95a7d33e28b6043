package waitcnt

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

var unknownIndexRule = diag.Rule{
	ID:      "waitcnt/unknown-index",
	Why:     "An index of which nothing is known may select a register that a load has yet to write.",
	Targets: "all", Source: "siren's own limit",
	Example: diag.Example{
		Processor: "gfx1030",
		Bad:       "global_load_dword v12, v0, s[0:1]\ns_mov_b32 m0, s4\nv_movrels_b32 v1, v2",
		Good:      "global_load_dword v12, v0, s[0:1]\ns_and_b32 m0, s4, 7\nv_movrels_b32 v1, v2",
	},
}

// findIndexedConflicts takes each register that a bounded index may select for touched, and notes where a load is in
// flight within the reach of an unknown one.
func (w *walker) findIndexedConflicts() {
	for _, o := range w.inst.Reach() {
		if !w.isWatched(o.Reg()) {
			continue
		}
		if !o.Is(amdgpu.Undef) {
			w.touch(access{o.Reg(), o.Is(amdgpu.Def)})
			continue
		}
		i := slices.IndexFunc(w.pending, func(p pending) bool {
			return p.claim == writes && p.origin != caller && !isExpert(p.event) && p.overlaps(spanOf(o.Reg()))
		})
		switch {
		case i < 0 || slices.ContainsFunc(w.unchecked, func(f pass.Finding) bool { return f.Inst == w.inst }):
		case w.pending[i].isPool():
			w.keepApart(spanOf(o.Reg()))
		default:
			w.noteUnknownIndex(w.Inst(w.pending[i].origin))
		}
	}
}

func (w *walker) noteUnknownIndex(load *amdgpu.Inst) {
	if w.Skips(&unknownIndexRule, w.inst) {
		return
	}
	f := engine.Breach(&unknownIndexRule, diag.SeverityUnchecked, w.inst, amdgpu.NoReg, "indexed here")
	f.Message = fmt.Sprintf("the index is not known, and may select %s while a load into it is in flight", load.Args[0])
	f.Related, f.Producer = []diag.Label{load.Label(load.Args[0].Reg(), "issued here")}, load
	f.Cure = "bound the index with s_and_b32 or s_min_u32, or wait for the load"
	w.unchecked = append(w.unchecked, f)
}
