package waitcnt

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/engine"
)

// Rules returns the rules that [Check] reports.
func Rules() []*diag.Rule {
	return []*diag.Rule{
		&readRule, &overwriteRule, &sourceRule, &ldsLoadRule, &entryRule, &returnRule, &expertModeRule,
		&gdsOrderRule, &replayRule, &atomicReplayRule, &flatRule, &pointSampleRule, &fullCounterRule, &surplusRule,
		&unknownIndexRule, &callRule,
	}
}

// RulesFor returns the rules under which an opcode makes later instructions wait on a target, or under which it must
// wait for more than its registers.
func RulesFor(t *amdgpu.Target, code op.Code) (rules []*diag.Rule) {
	m, in, d := newModel(t, engine.Judge{}), &amdgpu.Inst{Op: code}, amdgpu.Describe(code)
	o := m.classify(in)
	loads := o.Main != counter.NoEvent && d.NumResults() > 0 || o.Main == counter.BarrierResult
	for _, candidate := range []struct {
		rule    *diag.Rule
		applies bool
	}{
		{&readRule, loads},
		{&overwriteRule, loads},
		{&sourceRule, o.Sources != counter.NoEvent && !isTranslation(o.Sources)},
		{&atomicReplayRule, isTranslation(o.Sources) && d.IsFLAT() && d.IsAtomic()},
		{&replayRule, isTranslation(o.Sources)},
		{&ldsLoadRule, isTransfer(d) || accessesLDS(o, d) && (t.Generation() < 11 || t.HasExtra(feature.AsyncCounters))},
		{&returnRule, returnsToCaller(in, d) || code == op.S_SETPC_B64},
		{&expertModeRule, expertEvent(d) != counter.NoEvent && t.HasExtra(feature.ExpertScheduling)},
		{&gdsOrderRule, o.Main == counter.GDSAccess || d.Has(arg.GDS)},
		{&flatRule, loads && o.assumedGlobal},
		{&pointSampleRule, m.mayPointSample(in)},
		{&surplusRule, isJudged(in)},
	} {
		if candidate.applies {
			rules = append(rules, candidate.rule)
		}
	}
	return rules
}

const measured = "AMD's ISA manuals; measured with llc 22"

var laneRows = []diag.Row{
	{Case: "the load's lanes may be active", Targets: "all", For: measured},
	{
		Case:    "EXEC has moved on to other lanes, as in the next trip of a waterfall loop, and the access stays in its own",
		Targets: "GFX6 to GFX10", Basis: diag.Disputed, For: "LLVM 22 waits, since it does not follow lanes",
		Against: "Mesa's ACO leaves the wait out on purpose, in every waterfall loop",
	},
}

var readRule = diag.Rule{
	ID:      "waitcnt/read",
	Why:     "The hardware does not stall a read of a register that a load has yet to write, so the read gets the old value.",
	Targets: "all",
	Source:  measured,
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       "global_load_dword v1, v[4:5], off\nglobal_load_dword v2, v[6:7], off\nv_not_b32 v3, v1",
		Good:      "global_load_dword v1, v[4:5], off\nglobal_load_dword v2, v[6:7], off\ns_waitcnt vmcnt(1)\nv_not_b32 v3, v1",
	},
}.WithRows(laneRows...)

var overwriteRule = diag.Rule{
	ID:      "waitcnt/overwrite",
	Why:     "A load in flight replaces whatever was written to its destination after it was issued.",
	Targets: "all; an LDS load may follow another, and before GFX12 a vector load may follow one of its own kind",
	Source:  measured,
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       "ds_read_b32 v1, v0\nv_mov_b32 v1, 0",
		Good:      "ds_read_b32 v1, v0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v1, 0",
	},
}.WithRows(laneRows...)

var sourceRule = diag.Rule{
	ID:      "waitcnt/source",
	Why:     "Exports and GDS operations read their sources and EXEC long after they are issued, as do GFX6 stores their data.",
	Targets: "all that have exports or GDS",
	Source:  measured,
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "exp mrt0 v0, v1, v2, v3 done\nv_mov_b32 v2, 0",
		Good:      "exp mrt0 v0, v1, v2, v3 done\ns_waitcnt expcnt(0)\nv_mov_b32 v2, 0",
	},
}

var ldsLoadRule = diag.Rule{
	ID: "waitcnt/lds-load",
	Why: "LDS accesses do not wait for a copy between memory and LDS, which counts on vmcnt, asynccnt or tensorcnt; " +
		"unless constants prove the overlap, this is an error only under the strict profile.",
	Targets: "GFX6 to GFX10, gfx1250, gfx1251",
	Source:  measured,
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "s_mov_b32 m0, 0\nv_mov_b32 v1, 0\nbuffer_load_dword v2, s[4:7], 0 offen lds\nds_read_b32 v3, v1",
		Good:      "s_mov_b32 m0, 0\nv_mov_b32 v1, 0\nbuffer_load_dword v2, s[4:7], 0 offen lds\ns_waitcnt vmcnt(0)\nds_read_b32 v3, v1",
	},
}.WithRows(
	diag.Row{Case: "the addresses are known to overlap", Targets: "all", For: measured},
	diag.Row{
		Case: "the addresses are not known", Targets: "all", Basis: diag.Suspected,
		For: measured, Against: "double-buffered code rightly reads one buffer while the other fills",
	},
)

var gdsOrderRule = diag.Rule{
	ID:      "waitcnt/gds-order",
	Why:     "An ordered count or a wave synchronization can overtake an earlier GDS operation.",
	Targets: "all that have GDS",
	Source:  "LLVM 22 and 23, measured with llc",
	Example: diag.Example{
		Processor: "gfx1100",
		Bad:       "ds_add_u32 v1, v2 gds\nds_ordered_count v3, v0 gds",
		Good:      "ds_add_u32 v1, v2 gds\ns_waitcnt lgkmcnt(0)\nds_ordered_count v3, v0 gds",
	},
}

var entryRule = diag.Rule{
	ID:      "waitcnt/entry",
	Why:     "A caller need not wait for anything before a call, so a callable function must before it touches a register.",
	Targets: "all",
	Source:  "LLVM's calling convention; measured with llc 22",
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       ".type f,@function\nf:\nv_not_b32 v0, v0\ns_setpc_b64 s[30:31]",
		Good:      ".type f,@function\nf:\ns_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)\nv_not_b32 v0, v0\ns_setpc_b64 s[30:31]",
	},
}

var returnRule = diag.Rule{
	ID:      "waitcnt/return",
	Why:     "After a call, the caller takes every load for complete.",
	Targets: "all",
	Source:  "LLVM's calling convention; measured with llc 22",
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       "global_load_dword v0, v[0:1], off\ns_setpc_b64 s[30:31]",
		Good:      "global_load_dword v0, v[0:1], off\ns_waitcnt vmcnt(0)\ns_setpc_b64 s[30:31]",
	},
}

var expertModeRule = diag.Rule{
	ID:      "waitcnt/expert-mode",
	Why:     "In scheduling mode 2 the hardware no longer orders the VGPR accesses of VALU and memory operations.",
	Targets: "GFX12",
	Source:  "measured with llc 22 -amdgpu-expert-scheduling-mode; overwriting a VALU's source: later LLVM",
	Example: diag.Example{
		Processor: "gfx1201",
		Bad:       "s_setreg_imm32_b32 hwreg(26, 0, 2), 2\nv_mov_b32 v1, 0\nds_store_b32 v0, v1",
		Good:      "s_setreg_imm32_b32 hwreg(26, 0, 2), 2\nv_mov_b32 v1, 0\ns_wait_alu depctr_va_vdst(0)\nds_store_b32 v0, v1",
	},
}.WithRows(
	diag.Row{Case: "a memory operation after a VALU's write, or a write after a memory operation's read", Targets: "GFX12", For: "LLVM 22"},
	diag.Row{
		Case: "a load overwrites a VALU's source", Targets: "GFX12", Basis: diag.Documented,
		For: "llvm-project pull request 201619", Against: "LLVM 22 does not wait",
	},
)

var flatRule = diag.Rule{
	ID: "waitcnt/flat-address",
	Why: "A flat load from LDS is covered only by lgkmcnt(0), " +
		"and where flat instructions also serve for global memory the code does not show which it is.",
	Targets: "GFX7, GFX8; disputed, and under the strict profile an error of waitcnt/read or waitcnt/overwrite",
	Source:  measured,
	Example: diag.Example{
		Processor: "gfx803",
		Bad:       "flat_load_dword v1, v[2:3]\ns_waitcnt vmcnt(0)\nv_not_b32 v1, v1",
		Good:      "flat_load_dword v1, v[2:3]\ns_waitcnt vmcnt(0) lgkmcnt(0)\nv_not_b32 v1, v1",
	},
}.WithRows(diag.Row{
	Case: "the code does not show where the address points", Targets: "GFX7, GFX8", Basis: diag.DisputedSuspicion,
	For:     "AMD's ISA manuals, for an address in LDS",
	Against: "LLVM leaves the wait out on purpose where it knows the address to be global, as in nearly every kernel of rocSPARSE",
})

const (
	sampleV1 = "image_sample v1, v[2:3], s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_2D\n"
	threeLDS = "ds_write_b32 v0, v2\nds_write_b32 v0, v2\nds_write_b32 v0, v2\n"
	fullLGKM = "ds_read_b32 v1, v0\n" + threeLDS + threeLDS + threeLDS + threeLDS + threeLDS
)

var pointSampleRule = diag.Rule{
	ID:      "waitcnt/point-sample",
	Why:     "A sample of a single texel may bypass the sampler and overtake another sample; the sampler's state decides.",
	Targets: "GFX11.5; a warning, and an error under the strict profile",
	Source:  "measured with llc 22",
	Example: diag.Example{Processor: "gfx1150", Bad: sampleV1 + sampleV1, Good: sampleV1 + "s_waitcnt vmcnt(0)\n" + sampleV1},
}

var fullCounterRule = diag.Rule{
	ID: "waitcnt/full-counter",
	Why: "A load with more operations behind it than its counter holds is complete only if a full counter stalls " +
		"the wave, which some hand-written kernels rely on and LLVM does not.",
	Targets: "all; a warning, and an error under the strict profile",
	Source:  "measured with llc 22; AMD cured a kernel of ROCm/aiter that gave varying results by adding such waits",
	Example: diag.Example{
		Processor: "gfx942", Bad: fullLGKM + "v_not_b32 v1, v1", Good: fullLGKM + "s_waitcnt lgkmcnt(14)\nv_not_b32 v1, v1",
	},
}

var surplusRule = diag.Rule{
	ID: "waitcnt/surplus",
	Why: "A wait that is stricter than any register needs only costs time; " +
		"one that may order memory, for a barrier, a fence or a store, is left alone.",
	Targets: "all; a note, on request",
	Source:  "the other waitcnt rules",
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       "ds_read_b32 v1, v0\nds_read_b32 v2, v0 offset:4\ns_waitcnt lgkmcnt(0)\nv_not_b32 v3, v1",
		Good:      "ds_read_b32 v1, v0\nds_read_b32 v2, v0 offset:4\ns_waitcnt lgkmcnt(1)\nv_not_b32 v3, v1",
	},
}
