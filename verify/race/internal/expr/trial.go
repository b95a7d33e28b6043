package expr

// trialMasks keep the stand-ins for unknown numbers as small as addresses in LDS are, so that few sums wrap round.
var trialMasks = [...]uint32{0, 0xf, 0xff, 0xff, 0x3ff, 0x3ff}

// Trials returns evaluators that each take other numbers for the unknown values that all lanes of a wave share.
// The first takes 0. What comes out the same in all of them hardly depends on those values.
func (g *Graph) Trials() []Evaluator {
	for len(g.trials) < len(trialMasks) {
		g.trials = append(g.trials, Evaluator{Graph: g, isExact: true, trial: len(g.trials) + 1})
	}
	return g.trials
}

// hasStandIn reports whether a trial makes up a number for a node.
func (n *node) hasStandIn() bool {
	return n.isUnknown && n.spread&ByLane == 0 && n.kind != computed && n.kind != choice
}

func (e *Evaluator) standIn(r Ref) uint32 {
	return uint32(Mix(uint64(r.Base()), uint64(e.trial))>>32) & trialMasks[e.trial-1]
}

// standInMask settles a condition that is one for the wave. Some trials have it hold, and some not.
func (e *Evaluator) standInMask(mask Ref) Mask {
	holds := (Mix(uint64(mask), uint64(e.trial-1)/2)>>32+uint64(e.trial))&1 != 0
	return e.uniform(holds, holds)
}
