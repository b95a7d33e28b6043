package flow_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/flow"
)

// naturalLoop returns the blocks that can run, only after a header, and lead back to it without leaving those.
func naturalLoop(g *flow.Graph, header int) map[int]bool {
	reached, avoiding, body := reachedWithout(g, -1), reachedWithout(g, header), map[int]bool{}
	for pending := slices.Clone(g.Preds[header]); len(pending) > 0; pending = pending[1:] {
		if block := pending[0].From; reached[block] && !avoiding[block] && !body[block] {
			body[block], pending = true, append(pending, g.Preds[block]...)
		}
	}
	return body
}

func TestLoopsMatchTheirDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		g := randomGraph(random)
		nest := g.Loops()
		for block := range g.Succs {
			var want, got []int
			for header := range g.Succs {
				if naturalLoop(g, header)[block] {
					want = append(want, header)
				}
			}
			for loop := nest.Innermost(block); loop >= 0 && len(got) <= len(g.Succs); loop = nest.Outer(loop) {
				got = append(got, loop)
			}
			require.ElementsMatch(t, want, got, "block %d of %v", block, g.Succs)
			require.Equal(t, len(want), nest.Depth(block))
		}
	}
}
