package hazard

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/waitcnt"
)

// Ladders says which counter waits could move down, or become a ladder of counts. For each, it returns the later waits
// that could replace it. Any of them may be taken, with or without the notes on surplus, and no finding comes of it.
func Ladders(p *flow.Prepared, profile diag.Profile) map[*amdgpu.Inst][]waitcnt.Rung {
	numbered, originals := withNumbers(p)
	// A note may leave the work of one wait to a later one, so the ladders start from code in which all are followed.
	trimmed, _ := harmlessNotes(numbered, pass.Options{Profile: profile})
	return lo.MapEntries(harmlessLadders(flow.Prepare(trimmed), profile), func(wait *amdgpu.Inst, rungs []waitcnt.Rung) (*amdgpu.Inst, []waitcnt.Rung) {
		for i := range rungs {
			rungs[i].Before = originals[rungs[i].Before.Pos]
		}
		return originals[wait.Pos], rungs
	})
}

// harmlessLadders withdraws the ladders of waits that also serve other rules, as a wait state or as a cure.
// The function's positions are distinct and in order.
func harmlessLadders(p *flow.Prepared, profile diag.Profile) map[*amdgpu.Inst][]waitcnt.Rung {
	ladders := waitcnt.Ladders(p)
	if len(ladders) == 0 {
		return nil
	}
	// No ladder may count on another's rungs as wait states. So one trial leaves out those that have moved.
	counterRules := lo.Keyify(waitcnt.Rules())
	whole := pass.Options{Profile: profile}
	bare := pass.Options{Profile: profile, Skip: func(rule *diag.Rule, _ *amdgpu.Inst) bool { return lo.HasKey(counterRules, rule) }}
	knownWhole, knownBare := complaints(p, whole), complaints(p, bare)
	for range mostRetrials {
		caused := newComplaints(complaints(withLadders(p.Function, ladders, false), bare), knownBare)
		if len(caused) == 0 {
			caused = newComplaints(complaints(withLadders(p.Function, ladders, true), whole), knownWhole)
		}
		if len(caused) == 0 {
			return ladders
		}
		waits := slices.SortedFunc(maps.Keys(ladders), func(a, b *amdgpu.Inst) int { return int(a.Pos) - int(b.Pos) })
		for _, finding := range caused {
			for _, wait := range suspects(waits, func(in *amdgpu.Inst) diag.Pos { return in.Pos }, finding) {
				delete(ladders, wait)
			}
		}
	}
	return nil
}

// withLadders returns a function in which rungs replace their waits: all of them, or only those in the wait's own place.
func withLadders(f *amdgpu.Function, ladders map[*amdgpu.Inst][]waitcnt.Rung, hasAllRungs bool) *flow.Prepared {
	changed, scratch := *f, &amdgpu.Function{Target: f.Target}
	added := map[*amdgpu.Inst][]amdgpu.Inst{}
	changed.Blocks = lo.Map(f.Blocks, func(b *amdgpu.Block, _ int) *amdgpu.Block {
		copied := *b
		copied.Insts = make([]amdgpu.Inst, 0, len(b.Insts))
		for i := range b.Insts {
			in := &b.Insts[i]
			if copied.Insts = append(copied.Insts, added[in]...); ladders[in] == nil {
				copied.Insts = append(copied.Insts, *in)
			}
			for _, rung := range ladders[in] {
				for _, wait := range lo.Ternary(hasAllRungs || rung.Before == &b.Insts[i+1], rung.Wait.Insts(scratch), nil) {
					wait.Pos = in.Pos
					added[rung.Before] = append(added[rung.Before], wait)
				}
			}
		}
		return &copied
	})
	return flow.Prepare(&changed)
}
