package engine

import (
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
)

// UncheckedRule is reported by the entry points that run without package verify, which has rules of its own for this.
var UncheckedRule = &diag.Rule{
	ID:      "hazard/unchecked",
	Why:     "Hazards can hide in unknown words, behind unresolved jumps, in virtual registers and on an unknown processor.",
	Targets: "all",
	Source:  "the limits of the other rules",
	Example: diag.Example{Processor: "gfx900", Bad: ".long 0xffffffff\ns_endpgm", Good: "s_endpgm"},
}

// Covers reports whether a function has code, on physical registers, for a target whose rules are known.
func Covers(f *amdgpu.Function) bool {
	return len(f.Blocks) > 0 && f.Target.IsKnown() && f.Stage() == amdgpu.StageAllocated
}

// Unchecked returns a finding for each reason why a lack of others proves nothing.
func Unchecked(f *amdgpu.Function, opts pass.Options) (findings []pass.Finding) {
	add := func(in *amdgpu.Inst, why string) {
		if !opts.Skips(UncheckedRule, in) {
			finding := Breach(UncheckedRule, diag.SeverityUnchecked, in, amdgpu.NoReg, "")
			finding.Message, finding.Cure = why, "do not take a lack of other findings as proof"
			findings = append(findings, finding)
		}
	}
	first, hasCode := lo.Find(f.Blocks, func(b *amdgpu.Block) bool { return len(b.Insts) > 0 })
	switch {
	case !hasCode:
		return nil
	case !f.Target.IsKnown():
		add(&first.Insts[0], "siren does not know the hazards of "+f.Target.Processor())
		return findings
	case f.Stage() != amdgpu.StageAllocated:
		add(&first.Insts[0], "hazards depend on physical registers, and this function still has virtual ones")
	}
	for in, why := range flow.Unresolved(f) {
		add(in, why)
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if in := &b.Insts[i]; in.Op == op.Invalid || in.Desc().IsInlineAsm() && len(in.Args) > 0 && hasCodeAsText(f.Symbol(in.Args[0]).Name) {
				add(in, "what this reads and writes is unknown")
			}
		}
	}
	return findings
}

// hasCodeAsText reports whether inline assembly, as MIR quotes it, is not empty.
func hasCodeAsText(quoted string) bool { return strings.Trim(quoted, `&" `) != "" }
