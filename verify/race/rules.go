package race

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/waitcnt"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race/internal/run"
)

func rules() []*diag.Rule {
	return []*diag.Rule{&missingBarrierRule, &inFlightRule, &sameWriteRule, &phaseRule, &writeBackRule, &invalidateRule, &surplusRule, &budgetRule}
}

func rulesFor(_ *amdgpu.Target, code op.Code) []*diag.Rule {
	switch in := (&amdgpu.Inst{Op: code}); {
	case lds.Touches(in) && in.Desc().Access().Kind != amdgpu.StoreAccess && in.Desc().Access().Kind != amdgpu.LoadToLDS:
		return []*diag.Rule{&missingBarrierRule, &inFlightRule}
	case lds.Touches(in):
		return []*diag.Rule{&missingBarrierRule, &inFlightRule, &sameWriteRule}
	case code == op.S_BARRIER:
		return []*diag.Rule{&inFlightRule, &surplusRule}
	case run.IsBarrier(in):
		return []*diag.Rule{&inFlightRule, &phaseRule, &surplusRule}
	case code == op.BUFFER_WBL2, code == op.GLOBAL_WB, code == op.GLOBAL_WBINV:
		return []*diag.Rule{&writeBackRule}
	case invalidatesInner(code), invalidatesOuter(code):
		return []*diag.Rule{&invalidateRule}
	}
	return nil
}

// ldsLoadRule is the rule of the counters that addresses decide within one wave.
func ldsLoadRule() *diag.Rule {
	rule, _ := lo.Find(waitcnt.Rules(), func(r *diag.Rule) bool { return r.ID == "waitcnt/lds-load" })
	return rule
}

// example returns a kernel of two waves in which v1 is the work-item's own word of LDS, and v2 that of one in the other wave.
func example(code string) string {
	return fmt.Sprintf(`.p2align 8
k:
v_lshlrev_b32 v1, 2, v0
v_xor_b32 v2, 0x100, v1
%s
s_endpgm
.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 8
.amdhsa_next_free_sgpr 8
.end_amdhsa_kernel`, code)
}

const (
	writeOwn     = "ds_write_b32 v1, v0\n"
	waitForLDS   = "s_waitcnt lgkmcnt(0)\n"
	barrier      = "s_barrier\n"
	updateOther  = "ds_add_u32 v2, v0"
	splitBarrier = "s_barrier_signal -3\ns_barrier_wait -3\n"
)

var missingBarrierRule = diag.Rule{
	ID:      "race/missing-barrier",
	Why:     "Waves run at their own pace, so without a barrier between two accesses to a byte of LDS either may come first.",
	Targets: "all; a warning where it rests on a guess", Source: "AMD's ISA manuals, on the local data share and s_barrier",
	Example: diag.Example{Processor: "gfx900", Bad: example(writeOwn + waitForLDS + updateOther), Good: example(writeOwn + waitForLDS + barrier + updateOther)},
}

var inFlightRule = diag.Rule{
	ID:      "race/in-flight",
	Why:     "A barrier waits for waves and not for their accesses, so one that is not complete before it is not ordered by it.",
	Targets: "all; a warning where it rests on a guess",
	Source:  "AMD's ISA manuals, on s_barrier; wrong results in LLVM pull request 159282 and Triton issue 11696",
	Example: diag.Example{Processor: "gfx900", Bad: example(writeOwn + barrier + updateOther), Good: example(writeOwn + waitForLDS + barrier + updateOther)},
}

var sameWriteRule = diag.Rule{
	ID:      "race/same-address",
	Why:     "Where one instruction writes a byte of LDS from two waves, either value may stay.",
	Targets: "all; a warning where the values may be equal", Source: "AMD's ISA manuals, on the local data share",
	Example: diag.Example{Processor: "gfx900", Bad: example("v_and_b32 v1, 0xfc, v1\nds_write_b32 v1, v0"), Good: example("ds_write_b32 v1, v0")},
}

var phaseRule = diag.Rule{
	ID:      "race/barrier-phase",
	Why:     "A split barrier counts signals, so a wave that signals twice without waiting stands in for one that has not arrived.",
	Targets: "GFX12", Source: "LLVM's AMDGPUUsage, on execution barriers",
	Example: diag.Example{Processor: "gfx1250", Bad: example("s_barrier_signal -3\n" + splitBarrier + "s_nop 0"), Good: example(splitBarrier + splitBarrier + "s_nop 0")},
}

var writeBackRule = diag.Rule{
	ID:      "race/write-back",
	Why:     "A flag that is stored while the write-back of the cache is in flight can be seen before the data that it announces.",
	Targets: "gfx90a, gfx94x, gfx950, GFX12", Source: "LLVM's AMDGPUUsage, on the memory model: the sequences for a release",
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       "buffer_wbl2 sc1\nglobal_store_dword v[0:1], v2, off sc1",
		Good:      "buffer_wbl2 sc1\ns_waitcnt vmcnt(0)\nglobal_store_dword v[0:1], v2, off sc1",
	},
}

var invalidateRule = diag.Rule{
	ID:      "race/invalidate-order",
	Why:     "An inner cache that is invalidated before the outer one can be refilled with stale data in between.",
	Targets: "gfx90a, GFX10, GFX11; a warning", Source: "LLVM's AMDGPUUsage, on the memory model: the sequences for an acquire; LLVM pull request 81450",
	Example: diag.Example{
		Processor: "gfx1030",
		Bad:       "buffer_gl0_inv\nbuffer_gl1_inv\nglobal_load_dword v2, v[0:1], off",
		Good:      "buffer_gl1_inv\nbuffer_gl0_inv\nglobal_load_dword v2, v[0:1], off",
	},
}

var surplusRule = diag.Rule{
	ID:      "race/surplus-barrier",
	Why:     "A barrier that orders no access only costs time, unless it serves a path that was not run.",
	Targets: "all, where the size of the workgroup is known; a note, on request", Source: "the other race rules",
}

var budgetRule = diag.Rule{
	ID:      "race/budget",
	Why:     "The race check does a bounded amount of work for each kernel, and what it has not reached by then is undecided.",
	Targets: "all; a note", Source: "docs/races.md",
}
