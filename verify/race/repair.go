package race

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// repair puts in the waits that errors need, and those before barriers also for warnings: the barrier shows that the order is
// meant. These come first, in a round of their own, since they may cure races within a wave too.
func (c *checker) repair(p *flow.Prepared, options pass.Options) (edits int, err error) {
	k := scan(p, options)
	if k == nil {
		return 0, nil
	}
	var needs, withinWaves []need
	for _, b := range k.cacheBreaches() {
		if b.rule == &writeBackRule {
			needs = append(needs, need{b.at, b.wait})
		}
	}
	if len(k.accesses) > 0 && (len(k.barriers) > 0 || k.hasTransfers) {
		defer c.load(k)()
		if s := k.survey(nil); s != nil {
			s.tryLikelyValues()
			s.tellOverlaps()
			for _, r := range s.races {
				if r.kind == inFlight {
					needs = append(needs, r.needs...)
				} else if k.severity(r.isCertain()) == diag.SeverityError {
					withinWaves = append(withinWaves, r.needs...)
				}
			}
		}
	}
	if edits = k.insert(merged(lo.Ternary(len(needs) > 0, needs, withinWaves))); edits > 0 {
		clear(options.LDSOverlaps) // the instructions have moved
	}
	return edits, nil
}

// insert makes a wait that stands directly before a place stricter, or else adds one.
func (k *kernel) insert(needs []need) (edits int) {
	var plan edit.Plan
	for _, n := range needs {
		insts, rest := k.Function.Blocks[n.site.Block].Insts, n.wait
		for i := int(n.site.Index) - 1; i >= 0 && counter.IsWait(&insts[i]) && !rest.IsEmpty(); i-- {
			before := counter.Of(k.Function.Target, &insts[i])
			if rest = counter.Tighten(k.Function, &insts[i], rest); counter.Of(k.Function.Target, &insts[i]) != before {
				edits++
			}
		}
		plan.Insert(int(n.site.Block), int(n.site.Index), rest.Insts(k.Function)...)
	}
	edits += plan.Len()
	plan.Apply(k.Function)
	return edits
}
