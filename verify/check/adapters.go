package check

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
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
