package flow

// Solve visits blocks in the graph's order, and again whenever they are marked, until none is marked.
// It suits any forward analysis: visit marks the successors whose entry state it has changed.
func (g *Graph) Solve(visit func(block int, mark func(successor int))) {
	rank := make([]int, len(g.Order))
	marked := make([]bool, len(g.Order))
	for i, block := range g.Order {
		rank[block], marked[i] = i, true
	}
	// Whole sweeps, not a return to each loop's head, keep nested loops from multiplying the work.
	first, current := 0, 0
	mark := func(successor int) {
		marked[rank[successor]] = true
		if rank[successor] <= current {
			first = min(first, rank[successor])
		}
	}
	for first < len(marked) {
		for current, first = first, len(marked); current < len(marked); current++ {
			if marked[current] {
				marked[current] = false
				visit(g.Order[current], mark)
			}
		}
	}
}
