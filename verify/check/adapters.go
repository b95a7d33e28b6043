package check

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/verify"
)

func withoutInsts(findings []diag.Finding) []pass.Finding {
	return lo.Map(findings, func(f diag.Finding, _ int) pass.Finding { return pass.Finding{Finding: f} })
}

func verifyPass() pass.Pass {
	return pass.Pass{
		Rules: verify.Rules,
		Check: func(p *flow.Prepared, _ pass.Options) []pass.Finding { return withoutInsts(verify.Check(p.Function)) },
	}
}

func hazardPass() pass.Pass {
	convert := func(opts pass.Options) hazard.Options {
		converted := hazard.Options{Profile: opts.Profile}
		if opts.Skip != nil {
			converted.Skip = func(rule *diag.Rule, pos diag.Pos) bool { return opts.Skip(rule, &amdgpu.Inst{Pos: pos}) }
		}
		return converted
	}
	return pass.Pass{
		Rules: hazard.Rules, RulesFor: hazard.RulesFor,
		Check: func(p *flow.Prepared, opts pass.Options) []pass.Finding {
			return withoutInsts(hazard.Check(p.Function, convert(opts)))
		},
		Repair: func(p *flow.Prepared, opts pass.Options) (int, error) {
			result, err := hazard.Repair(p.Function, convert(opts))
			return result.Edits, err
		},
		Surplus: func(p *flow.Prepared, opts pass.Options) (*amdgpu.Function, []pass.Finding) {
			converted := convert(opts)
			converted.Surplus = true
			return p.Function, withoutInsts(lo.Filter(hazard.Check(p.Function, converted), func(f diag.Finding, _ int) bool { return f.Severity == diag.SeverityNote && !f.IsDisputed }))
		},
	}
}
