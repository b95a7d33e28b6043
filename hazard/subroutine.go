package hazard

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// checkCalls checks a function through the view that gives each call of a subroutine its own copy.
func checkCalls(p *flow.Prepared, opts pass.Options) []pass.Finding {
	view := unfold(p.Function)
	if view == p.Function {
		return checkPaths(p, opts)
	}
	findings, copies := checkPaths(flow.Prepare(view), opts), map[diag.Pos]*amdgpu.Inst{}
	for i := range findings {
		if f := &findings[i]; f.At.Pos != 0 {
			copies[f.At.Pos] = cmp.Or(copies[f.At.Pos], f.Inst)
			f.Inst = copies[f.At.Pos]
		}
	}
	return worstOfEach(findings)
}

// sparingFalsePaths keeps a repair from the instructions that are at fault only on paths that enter a subroutine by
// one call and return to another.
func sparingFalsePaths(p *flow.Prepared, opts pass.Options) pass.Options {
	view := unfold(p.Function)
	if view == p.Function {
		return opts
	}
	faulty := lo.SliceToMap(checkPaths(flow.Prepare(view), opts), func(f pass.Finding) (diag.Pos, bool) { return f.At.Pos, true })
	sparing := opts
	sparing.Skip = func(rule *diag.Rule, in *amdgpu.Inst) bool { return !faulty[in.Pos] || opts.Skips(rule, in) }
	return sparing
}
