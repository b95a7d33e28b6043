package main

import "slices"

// An extra is a feature.Extra: a property of processors that LLVM 22 has no feature for.
type extra struct {
	name, meaning string
	holds         func(*processor) bool
}

func (p *processor) has(key string) bool { return slices.Contains(p.features, key) }

func isGFX125x(p *processor) bool { return p.has("gfx1250-insts") }

func isGFX117x(p *processor) bool { return p.has("gfx11-7-insts") }

func sinceGFX12(p *processor) bool { return p.Major >= 12 }

func untilGFX125x(generation int) func(*processor) bool {
	return func(p *processor) bool { return p.Major >= generation && !isGFX125x(p) }
}

// extras are numbered in this order, so add to the end.
var extras = []extra{
	{"SplitCounters", "loads, stores, LDS and scalar memory each have a counter and a wait", sinceGFX12},
	{"ExpertScheduling", "scheduling mode 2 leaves dependencies between VALU and memory to the program", sinceGFX12},
	{"Exports", "has exports and expcnt", func(p *processor) bool { return !p.has("gfx90a-insts") && !isGFX125x(p) }},
	{"WGPMode", "a workgroup may span two compute units", untilGFX125x(10)},
	{"GetPCZeroExtends", "s_getpc_b64 does not extend the sign of the address", untilGFX125x(12)},
	{"SGPRRereadHazard", "an SGPR that the VALU has read needs a wait after each later write", untilGFX125x(12)},
	{"DeallocVGPRsHazard", "the message that frees VGPRs needs an s_nop before it", untilGFX125x(11)},
	{"CoexecutionHazards", "WMMAs and transcendentals run beside the VALU, with no interlock", isGFX125x},
	{"SlowWMMA", "WMMAs take two to four times as long as on gfx1250", func(p *processor) bool {
		return p.Name == "gfx1251" || p.has("gfx125x-lowest-rate-wmma")
	}},
	{"AsyncCounters", "has asynccnt and tensorcnt", isGFX125x},
	{"NamedBarriers", "has 16 barriers beside the workgroup's", isGFX125x},
	{"SignedVectorOffset", "the vector offset beside a scalar address is signed, and may be scaled", isGFX125x},
	{"DualMovesShareBanks", "a dual-issued pair of moves reads its second source through another port", func(p *processor) bool {
		return p.Major >= 12 || isGFX117x(p)
	}},
	{"DualSourcesMayBeEqual", "both halves of a dual-issued pair may read one VGPR", sinceGFX12},
	{"PackedF32ReadsOneSGPR", "both halves of a packed 32-bit operation get the first SGPR of a pair", sinceGFX12},
	{"GFX117Insts", "has the WMMAs, the 8-bit floats and the minimum and maximum of GFX12", isGFX117x},
	{"IEEEMode", "has the IEEE and DX10 clamp bits, in MODE and in the descriptor", func(p *processor) bool {
		return p.Major < 12 && !isGFX117x(p)
	}},
	{"ZeroInUnusedSources", "LLVM has always put the constant 0, not s0, in the unused sources of a VOP3", func(p *processor) bool {
		return p.isSupplied
	}},
}
