package waitcnt

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// gccLink is where GCC passes the return address. Its functions start without a wait.
func gccLink() amdgpu.Reg { return amdgpu.SGPR(18, 2) }

var callRule = diag.Rule{
	ID:      "waitcnt/call",
	Why:     "Under GCC's convention, which links through s[18:19], a function takes every load for complete when it starts.",
	Targets: "all",
	Source:  "the code of GCC 12 and 14 for amdgcn",
	Example: diag.Example{
		Processor: "gfx908",
		Bad:       "global_load_dword v8, v[4:5], off\ns_swappc_b64 s[18:19], s[12:13]",
		Good:      "global_load_dword v8, v[4:5], off\ns_waitcnt vmcnt(0)\ns_swappc_b64 s[18:19], s[12:13]",
	},
}

func (w *walker) findCallConflicts() {
	if w.inst.Is(amdgpu.Local) || len(w.inst.Args) == 0 || w.inst.Args[0].Reg() != gccLink() {
		return
	}
	for i := range w.pending {
		if p := &w.pending[i]; p.claim == writes && p.origin != caller && !isExpert(p.event) {
			w.addConflict(p, &callRule, diag.Established, access{})
		}
	}
}
