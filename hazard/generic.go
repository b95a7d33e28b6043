package hazard

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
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

func checkMembers(f *amdgpu.Function, opts Options) (findings []diag.Finding) {
	targets := members(f.Target, opts.Profile)
	if len(targets) == 1 {
		return checkCalls(f, opts)
	}
	onMember := *f
	for _, onMember.Target = range targets {
		findings = append(checkCalls(&onMember, opts), findings...) // the newest first, since it waits longest
	}
	return worstOfEach(findings)
}
