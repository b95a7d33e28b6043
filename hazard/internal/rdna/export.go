package rdna

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

var exportPriority = sequence{
	rule: diag.Rule{
		ID:      "hazard/export-priority",
		Why:     "A wave must run at a raised priority and drop it for a moment after each run of exports, or other waves' exports can starve.",
		Targets: "GFX11.5, except in compute kernels",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1150",
			Bad:       "s_setprio 2\nexp mrt0 v0, v1, v2, v3 done\ns_endpgm",
			Good:      "s_setprio 2\nexp mrt0 v0, v1, v2, v3 done\ns_setprio 0\ns_nop 0\ns_nop 0\ns_endpgm",
		},
	},
	applies: func(t *amdgpu.Target) bool { return t.Has(feature.RequiredExportPriority) },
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
	drain := requirement{
		"s_waitcnt_expcnt null, 0x0", l.f.Build(op.S_WAITCNT_EXPCNT, amdgpu.Null.Operand(), amdgpu.Imm(0)),
		func(in *amdgpu.Inst) bool { return counter.Of(l.f.Target, in).Get(counter.Export) == 0 },
	}
	if next >= 0 && l.insts[last+1+next].Op == op.S_ENDPGM {
		// The long sequence will do too.
		if last+2 < len(l.insts) && drain.meets(l.insts[last+2]) {
			return []requirement{drop, drain, nop(), nop()}
		}
		return []requirement{drop, nop(), nop()}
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
		Example: diag.Example{
			Processor: "gfx1100",
			Bad:       "global_store_b32 v[0:1], v2, off\ns_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_endpgm",
			Good:      "global_store_b32 v[0:1], v2, off\ns_nop 0\ns_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_endpgm",
		},
	},
	applies: func(t *amdgpu.Target) bool { return t.HasExtra(feature.DeallocVGPRsHazard) },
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
