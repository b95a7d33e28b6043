package flow_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

func ExampleNewGraph() {
	f := &amdgpu.Function{}
	entry, skipped, taken := f.NewBlock(), f.NewBlock(), f.NewBlock()
	entry.Insts = []amdgpu.Inst{
		f.Build(op.S_CBRANCH_SCC0, taken.ID.Operand()),
		f.Build(op.S_BRANCH, skipped.ID.Operand()),
	}
	fmt.Printf("%+v\n", flow.NewGraph(f).Succs[0])
	// Output: [{From:0 To:2 Exit:1 Taken:true} {From:0 To:1 Exit:2 Taken:true}]
}

func randomGraph(random *rand.Rand) *flow.Graph {
	f := &amdgpu.Function{}
	count := 1 + random.IntN(9)
	for range count {
		branch := []op.Code{op.S_BRANCH, op.S_CBRANCH_SCC0, op.S_CBRANCH_SCC0}[random.IntN(3)]
		f.NewBlock().Insts = []amdgpu.Inst{f.Build(branch, amdgpu.BlockID(random.IntN(count)).Operand())}
	}
	return flow.NewGraph(f)
}

// reachedWithout solves for the blocks that the entry reaches when one is taken out.
func reachedWithout(g *flow.Graph, removed int) []bool {
	reached := make([]bool, len(g.Succs))
	reached[0] = removed != 0
	g.Solve(func(block int, mark func(int)) {
		for _, e := range g.Succs[block] {
			if reached[block] && !reached[e.To] && e.To != removed {
				reached[e.To] = true
				mark(e.To)
			}
		}
	})
	return reached
}

func TestABlockDominatesWhatItsRemovalCutsOff(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		g := randomGraph(random)
		require.Len(t, g.Order, len(g.Succs))
		dominators := g.Dominators()
		for a := range g.Succs {
			for b, reached := range reachedWithout(g, a) {
				require.Equal(t, !reached, dominators.Dominates(a, b), "%d and %d in %v", a, b, g.Succs)
			}
		}
	}
}
