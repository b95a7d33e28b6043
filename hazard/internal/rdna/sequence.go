package rdna

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/counter"
	"github.com/siren/siren/hazard/internal/trace"
)

// A sequence is a rule on an instruction and its neighbours in the layout, which needs no solver.
type sequence struct {
	rule    diag.Rule
	basis   diag.Basis
	applies func(*amdgpu.Target) bool
	kinds   kind
	// check looks at the instruction at a position of the listing.
	check func(l *listing, i int)
}

// A listing is a function's instructions in layout order, without those that emit no code.
type listing struct {
	Options
	f     *amdgpu.Function
	insts []*amdgpu.Inst
	sites []trace.Site

	current  *sequence
	findings []diag.Finding
	repairs  edit.Plan
	// raised says that the wave's priority has been raised, or is about to be by a repair.
	raised bool
}

// checkSequences runs the sequence rules on a function that has the given kinds of instruction.
func checkSequences(f *amdgpu.Function, present kind, opts Options) *listing {
	l := &listing{Options: opts, f: f}
	for _, l.current = range sequences {
		if present&l.current.kinds == 0 || !l.current.applies(f.Target) || opts.Profile.Severity(l.current.basis) == diag.SeverityOff {
			continue
		}
		l.list()
		for i, in := range l.insts {
			if kindOf(in, in.Desc())&l.current.kinds != 0 {
				l.current.check(l, i)
			}
		}
	}
	return l
}

func (l *listing) list() {
	if l.insts != nil {
		return
	}
	l.insts, l.sites = make([]*amdgpu.Inst, 0, l.f.NumInsts()), make([]trace.Site, 0, l.f.NumInsts())
	for block, b := range l.f.Blocks {
		for i := range b.Insts {
			if edit.EmitsCode(&b.Insts[i]) {
				l.insts, l.sites = append(l.insts, &b.Insts[i]), append(l.sites, trace.Site{Block: int32(block), Index: int32(i)})
			}
		}
	}
}

// report adds a finding at a position, and reports whether it is to be repaired.
func (l *listing) report(i int, finding diag.Finding) bool {
	finding.Rule, finding.Severity = &l.current.rule, l.Profile.Severity(l.current.basis)
	finding.At = l.insts[i].Label(amdgpu.NoReg, "")
	l.findings = append(l.findings, finding)
	return finding.Severity == diag.SeverityError && (l.Skip == nil || !l.Skip(finding.Rule, finding.At.Pos))
}

func (l *listing) insertAfter(i int, in amdgpu.Inst) {
	l.repairs.Insert(int(l.sites[i].Block), int(l.sites[i].Index)+1, in)
}

func (l *listing) build(code op.Code, operand int64) amdgpu.Inst {
	return l.f.Build(code, amdgpu.Imm(operand))
}

func operandOf(in *amdgpu.Inst) int64 { return in.Arg(arg.SImm16).Imm() }

var exportPriority = sequence{
	rule: diag.Rule{
		ID:      "hazard/export-priority",
		Why:     "A wave must run at a raised priority and drop it for a moment after each run of exports, or other waves' exports can starve.",
		Targets: "GFX11.5, except in compute kernels",
		Source:  measured,
		Example: example("gfx1150", 0, "s_setprio 2\nexp mrt0 v0, v1, v2, v3 done", "s_setprio 0\ns_nop 0\ns_nop 0", "s_endpgm"),
	},
	applies: has(feature.RequiredExportPriority),
	kinds:   export,
	check:   checkExportPriority,
}

const normalPriority = 2

// A requirement is one instruction of a fixed sequence.
type requirement struct {
	text  string
	inst  amdgpu.Inst
	meets func(*amdgpu.Inst) bool
}

func checkExportPriority(l *listing, last int) {
	if l.f.Kind == amdgpu.Kernel || last+1 < len(l.insts) && l.insts[last+1].Desc().IsExport() {
		return
	}
	type addition struct {
		after int
		inst  amdgpu.Inst
	}
	var additions []addition
	var texts []string
	at, spareNops := last, int64(0)
	for _, r := range l.afterExports(last) {
		texts = append(texts, r.text)
		switch {
		case r.inst.Op == op.S_NOP && spareNops > 0:
			spareNops--
		case at+1 < len(l.insts) && r.meets(l.insts[at+1]):
			if at++; r.inst.Op == op.S_NOP {
				spareNops = operandOf(l.insts[at])
			}
		default:
			additions = append(additions, addition{at, r.inst})
		}
	}
	raised := l.raised || l.f.Kind == amdgpu.Callable || slices.ContainsFunc(l.insts[:last], raisesPriority)
	if l.raised = true; raised && len(additions) == 0 {
		return
	}
	finding := diag.Finding{
		Message: "a run of exports is not followed by a drop of the wave's priority",
		Related: []diag.Label{l.insts[last].Label(amdgpu.NoReg, "the last export")},
		Cure:    "follow the last export with " + quote(texts),
	}
	if !raised {
		finding.Cure = fmt.Sprintf("start the shader with `s_setprio %d`, and %s", normalPriority, finding.Cure)
		finding.Message = "exports need a raised priority before them, and a drop of it after them"
	}
	if !l.report(min(last+1, len(l.insts)-1), finding) {
		return
	}
	if !raised {
		l.repairs.Insert(0, 0, l.build(op.S_SETPRIO, normalPriority))
	}
	for _, a := range additions {
		l.insertAfter(a.after, a.inst)
	}
}

func raisesPriority(in *amdgpu.Inst) bool { return in.Op == op.S_SETPRIO && operandOf(in) > 0 }

// afterExports returns what must follow the last export of a run.
func (l *listing) afterExports(last int) []requirement {
	nop := func() requirement {
		return requirement{"s_nop 0", l.build(op.S_NOP, 0), func(in *amdgpu.Inst) bool { return in.Op == op.S_NOP }}
	}
	drop := requirement{"s_setprio 0", l.build(op.S_SETPRIO, 0), func(in *amdgpu.Inst) bool {
		return in.Op == op.S_SETPRIO && !raisesPriority(in)
	}}
	next := slices.IndexFunc(l.insts[last+1:], func(in *amdgpu.Inst) bool {
		return in.Op != op.S_SETPRIO && in.Op != op.S_NOP && !counter.IsWait(in) && !releasesVGPRs(in)
	})
	if next >= 0 && l.insts[last+1+next].Op == op.S_ENDPGM {
		return []requirement{drop, nop(), nop()}
	}
	drain := requirement{
		"s_waitcnt_expcnt null, 0x0", l.f.Build(op.S_WAITCNT_EXPCNT, amdgpu.Null.Operand(), amdgpu.Imm(0)),
		func(in *amdgpu.Inst) bool { return counter.Of(l.f.Target, in).Get(counter.Export) == 0 },
	}
	raise := requirement{fmt.Sprint("s_setprio ", normalPriority), l.build(op.S_SETPRIO, normalPriority), raisesPriority}
	return []requirement{drop, drain, nop(), nop(), raise}
}

var releaseVGPRs = sequence{
	rule: diag.Rule{
		ID:      "hazard/dealloc-vgprs",
		Why:     "The message that frees a wave's VGPRs early needs an s_nop directly before it.",
		Targets: "GFX11, GFX12",
		Source:  measured,
		Example: example("gfx1100", 0, "global_store_b32 v[0:1], v2, off", "s_nop 0", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_endpgm"),
	},
	applies: fromGFX11,
	kinds:   message,
	check: func(l *listing, i int) {
		if !releasesVGPRs(l.insts[i]) || i > 0 && l.insts[i-1].Op == op.S_NOP {
			return
		}
		finding := diag.Finding{
			Message: "the wave's VGPRs are freed without an s_nop directly before",
			Cure:    "insert `s_nop 0` before this instruction", Insert: []string{"s_nop 0"},
		}
		if l.report(i, finding) {
			l.repairs.Insert(int(l.sites[i].Block), int(l.sites[i].Index), l.build(op.S_NOP, 0))
		}
	},
}

func releasesVGPRs(in *amdgpu.Inst) bool {
	const deallocVGPRs = 3
	return in.Op == op.S_SENDMSG && operandOf(in) == deallocVGPRs
}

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
	applies: has(feature.NSAClauseBug),
	kinds:   prefix,
	check: func(l *listing, i int) {
		const lengthMask = 0x3f
		if l.insts[i].Op != op.S_CLAUSE {
			return
		}
		members := l.insts[i+1 : min(i+2+int(operandOf(l.insts[i])&lengthMask), len(l.insts))]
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
	applies: has(feature.NSAClauseBug),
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
	applies: has(feature.InstFwdPrefetchBug),
	kinds:   prefix,
	check: func(l *listing, i int) {
		if l.insts[i].Op == op.S_INST_PREFETCH {
			l.report(i, diag.Finding{Message: "s_inst_prefetch can hang this processor", Cure: "remove it"})
		}
	},
}
