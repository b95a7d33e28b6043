package hazard

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// repairOnce lets each engine plan its cures, unless views know better what is wrong than the engines do.
// A compiler, which cures disputed rules, also gets the waits that only conditions make needless.
func repairOnce(p *flow.Prepared, opts pass.Options) (edits int, err error) {
	f := p.Function
	if opts.SparesDisputed || f.Callee != nil || engine.AnyInst(f, func(in *amdgpu.Inst) bool { return in.Is(amdgpu.Local) }) {
		if v := judge(p, opts, opts.SparesDisputed); v.differsFromPlain() {
			return v.repair(p)
		}
	}
	for _, e := range engines() {
		made, err := e.Repair(p, opts)
		if edits += made; err != nil {
			return edits, err
		}
		if made > 0 {
			p, opts.LDSOverlaps = flow.Prepare(f), nil // the instructions have moved
		}
	}
	return edits, nil
}

// toCure points to the findings that call for a cure. They are large, and a function may have a million.
func (v *verdict) toCure(lists ...[]pass.Finding) (chosen []*pass.Finding) {
	for _, findings := range lists {
		for i := range findings {
			if f := &findings[i]; f.Severity == diag.SeverityError || f.IsDisputed && !v.opts.SparesDisputed {
				chosen = append(chosen, f)
			}
		}
	}
	return chosen
}

func breachOf(f *pass.Finding) breach { return breach{f.Rule, f.Inst} }

func (v *verdict) differsFromPlain() bool {
	breaches := func(lists ...[]pass.Finding) []breach {
		return lo.Map(v.toCure(lists...), func(f *pass.Finding, _ int) breach { return breachOf(f) })
	}
	plain, inView := breaches(v.plain), breaches(v.local, v.onPaths)
	if slices.Equal(plain, inView) {
		return false
	}
	onlyPlain, onlyInView := lo.Difference(plain, inView)
	return len(onlyPlain)+len(onlyInView) > 0
}

// repair puts each remedy before its instruction, or before the call if that is a callee's, whose other callers may
// need nothing. What has no remedy is left to its engine.
func (v *verdict) repair(p *flow.Prepared) (edits int, err error) {
	f, findings := p.Function, v.toCure(v.local, v.onPaths)
	remedies := lo.KeyBy(lo.Filter(findings, func(f *pass.Finding, _ int) bool { return f.Remedy != nil }),
		func(f *pass.Finding) *amdgpu.Inst { return cmp.Or(v.callees[f.Inst], f.Inst) })
	var plan edit.Plan
	for block, b := range f.Blocks {
		for i := range b.Insts {
			if finding, ok := remedies[&b.Insts[i]]; ok {
				plan.Insert(block, i, finding.Remedy(f)...)
			}
		}
	}
	if edits = plan.Len(); edits > 0 {
		plan.Apply(f)
		return edits, nil
	}
	faulty, sparing := lo.KeyBy(findings, breachOf), v.opts
	sparing.Skip = func(rule *diag.Rule, in *amdgpu.Inst) bool { return !lo.HasKey(faulty, breach{rule, in}) }
	for _, e := range engines() {
		if edits, err = e.Repair(p, sparing); edits > 0 || err != nil {
			break
		}
	}
	return edits, err
}
