package rdna

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// These rules concern what a processor cannot run, however long it waits.

const harmfulWords = 0x3f

var branchOffset = sequence{
	rule: diag.Rule{
		ID:      "hazard/branch-offset",
		Why:     "A branch whose offset is 0x3f goes wrong; LLVM's assembler avoids that for a label, but not for a number.",
		Targets: "GFX10.1",
		Source:  "llvm-mc 22; Mesa's notes on the ISA",
		Example: diag.Example{
			Processor: "gfx1010",
			Bad:       "s_cbranch_scc0 63\n.rept 63\nv_nop\n.endr\ns_endpgm",
			Good:      "s_cbranch_scc0 64\ns_nop 0\n.rept 63\nv_nop\n.endr\ns_endpgm",
		},
	},
	applies: func(t *amdgpu.Target) bool { return t.Has(feature.Offset3fBug) },
	kinds:   branch,
	check: func(l *listing, i int) {
		finding := diag.Finding{Message: "this branch has the offset 0x3f", Cure: "put `s_nop 0` after it, and add 1 to the offset"}
		if l.insts[i].Is(amdgpu.NumericTarget) && l.jumpsOver(i, harmfulWords) && l.report(i, finding) {
			l.insertAfter(i, l.build(op.S_NOP, 0))
		}
	},
}

// jumpsOver reports whether the branch at a position jumps forward over exactly so many words.
func (l *listing) jumpsOver(branch, words int) bool {
	next := branch + 1
	for ; next < len(l.insts) && words > 0; next++ {
		words -= max(l.f.Target.Size(l.insts[next])/4, 1)
	}
	if words != 0 || next == len(l.insts) {
		return false
	}
	target, _ := l.insts[branch].BranchTarget()
	starting := l.f.Blocks[l.sites[next-1].Block+1 : l.sites[next].Block+1]
	return slices.ContainsFunc(starting, func(b *amdgpu.Block) bool { return b.ID == target })
}

func clauseLength(clause *amdgpu.Inst) int { return int(operandOf(clause)&0x3f) + 1 }

// isNSA reports whether an image operation names its address registers one by one.
func isNSA(d *amdgpu.Desc) bool { return d.IsImage() && d.Has(arg.VAddr1) }

const longNSA = "image_sample_d v0, [v3, v9, v5, v11, v7, v13], s[24:31], s[32:35] dmask:0x1 dim:SQ_RSRC_IMG_2D"

const shortNSA = "image_sample v0, [v3, v9], s[24:31], s[32:35] dmask:0x1 dim:SQ_RSRC_IMG_2D\n" +
	"image_sample v1, [v4, v8], s[24:31], s[32:35] dmask:0x1 dim:SQ_RSRC_IMG_2D"

var nsaInClause = sequence{
	rule: diag.Rule{
		ID:      "hazard/nsa-clause",
		Why:     "An NSA image operation inside a hard clause gives unpredictable results.",
		Targets: "GFX10.1",
		Source:  "LLVM 22 keeps them out of clauses; Mesa's notes on the ISA",
		Example: diag.Example{Processor: "gfx1010", Bad: "s_clause 0x1\n" + shortNSA, Good: shortNSA},
	},
	applies: func(t *amdgpu.Target) bool { return t.Has(feature.NSAClauseBug) },
	kinds:   prefix,
	check: func(l *listing, i int) {
		if l.insts[i].Op != op.S_CLAUSE {
			return
		}
		members := l.insts[i+1 : min(i+1+clauseLength(l.insts[i]), len(l.insts))]
		if j := slices.IndexFunc(members, func(in *amdgpu.Inst) bool { return isNSA(in.Desc()) }); j >= 0 {
			l.report(i+1+j, diag.Finding{
				Message: "an NSA image operation is inside a clause",
				Related: []diag.Label{l.insts[i].Label(amdgpu.NoReg, "the clause starts here")},
				Cure:    "remove the s_clause, or put the addresses in consecutive VGPRs",
			})
		}
	},
}

var longNSAAddress = sequence{
	rule: diag.Rule{
		ID:      "hazard/nsa-length",
		Why:     "NSA image operations with more than 5 addresses are reported to be unstable.",
		Targets: "GFX10.1",
		Source:  "LLVM 22 and Mesa never generate them",
		Example: diag.Example{
			Processor: "gfx1010", Bad: longNSA,
			Good: "image_sample_d v0, v[2:7], s[24:31], s[32:35] dmask:0x1 dim:SQ_RSRC_IMG_2D",
		},
	},
	basis:   diag.Suspected,
	applies: func(t *amdgpu.Target) bool { return t.Has(feature.NSAClauseBug) },
	kinds:   image,
	check: func(l *listing, i int) {
		if l.insts[i].Desc().Has(arg.VAddr5) {
			l.report(i, diag.Finding{Message: "an NSA image operation has more than 5 addresses", Cure: "put the addresses in consecutive VGPRs"})
		}
	},
}

var instructionPrefetch = sequence{
	rule: diag.Rule{
		ID:      "hazard/inst-prefetch",
		Why:     "s_inst_prefetch can hang the wave.",
		Targets: "GFX10.1",
		Source:  "LLVM 22 never generates it there; Mesa's notes on the ISA",
		Example: diag.Example{Processor: "gfx1010", Bad: "s_inst_prefetch 0x1\ns_endpgm", Good: "s_endpgm"},
	},
	basis:   diag.Suspected,
	applies: func(t *amdgpu.Target) bool { return t.Has(feature.InstFwdPrefetchBug) },
	kinds:   prefix,
	check: func(l *listing, i int) {
		if l.insts[i].Op == op.S_INST_PREFETCH {
			l.report(i, diag.Finding{Message: "s_inst_prefetch can hang this processor", Cure: "remove it"})
		}
	},
}

var packedBroadcast = sequence{
	rule: diag.Rule{
		ID:      "hazard/pk-fma-high",
		Why:     "A packed FMA whose low result takes the high half of src1 is reported to lose that result now and then.",
		Targets: "gfx950",
		Source:  "ROCm/rocMLIR pull request 2459, which turned packed f32 operations off after wrong convolutions",
		Example: diag.Example{
			Processor: "gfx950",
			Bad:       "v_pk_fma_f32 v[2:3], v[4:5], v[6:7], v[2:3] op_sel:[0,1,0]",
			Good:      "v_fmac_f32 v2, v4, v7\nv_fmac_f32 v3, v5, v7",
		},
	},
	basis:   diag.Suspected,
	applies: func(t *amdgpu.Target) bool { return t.Has(feature.GFX950Insts) },
	kinds:   packedFMA,
	check: func(l *listing, i int) {
		if l.insts[i].Arg(arg.Src1).Mods&amdgpu.SelectHigh != 0 {
			l.report(i, diag.Finding{
				Message: "the low result of this packed FMA takes the high half of src1, which gfx950 is reported to get wrong",
				Cure:    "use two plain FMAs",
			})
		}
	},
}
