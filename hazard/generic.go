package hazard

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// members returns the targets whose rules hold for some code. That for a generic target runs on several processors, and
// LLVM does not guard against all that they need. One processor stands for all that have the same rules.
func members(t *amdgpu.Target, profile diag.Profile) []*amdgpu.Target {
	var processors []string
	switch t.Processor() {
	case "gfx9-4-generic":
		processors = []string{"gfx942", "gfx950"}
	case "gfx11-generic":
		processors = []string{"gfx1100", "gfx1150"}
	case "gfx12-5-generic":
		processors = []string{"gfx1250", "gfx1251"}
	}
	if processors == nil || profile == diag.LLVM22 {
		return []*amdgpu.Target{t}
	}
	settings := t.String()[len(t.Processor()):]
	return lo.Map(processors, func(name string, _ int) *amdgpu.Target {
		// A member has every setting and wave size of its generic target.
		return lo.Must(amdgpu.TargetChoice{ID: name + settings, WaveSize: t.WaveSize()}.Resolve(amdgpu.TargetChoice{}))
	})
}

func checkMembers(p *flow.Prepared, opts pass.Options) (findings []pass.Finding) {
	targets := members(p.Function.Target, opts.Profile)
	if len(targets) == 1 {
		return checkViews(p, opts)
	}
	for _, t := range targets {
		member := *p.Function
		member.Target = t
		// The newest comes first, since it waits longest.
		findings = append(checkViews(&flow.Prepared{Graph: p.Graph, Function: &member}, opts), findings...)
	}
	return worstOfEach(findings)
}

// A breach is a rule that an instruction breaks, on whichever processor and for whichever caller.
type breach struct {
	rule *diag.Rule
	inst *amdgpu.Inst
}

// worstOfEach keeps one finding for each breach.
func worstOfEach(findings []pass.Finding) []pass.Finding {
	slices.SortStableFunc(findings, func(a, b pass.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return lo.UniqBy(findings, func(f pass.Finding) breach { return breach{f.Rule, f.Inst} })
}
