package flow

// Solve visits blocks in the graph's order, and again whenever they are marked, until none is marked.
// It suits any forward analysis: visit marks the successors whose entry state it has changed.
func (g *Graph) Solve(visit func(block int, mark func(successor int))) { new(sweeps).run(g, visit) }

// sweeps is the storage of a solver.
type sweeps struct {
	rank   []int32 // by block
	marked []bool  // by rank
}

func (s *sweeps) run(g *Graph, visit func(block int, mark func(successor int))) {
	// The storage is taken away meanwhile, since a visit may solve something else.
	rank, marked := zeroed(s.rank, len(g.Order)), zeroed(s.marked, len(g.Order))
	*s = sweeps{}
	for i, block := range g.Order {
		rank[block], marked[i] = int32(i), true
	}
	// Whole sweeps, not a return to each loop's head, keep nested loops from multiplying the work.
	first, current := 0, 0
	mark := func(successor int) {
		at := int(rank[successor])
		if marked[at] = true; at <= current {
			first = min(first, at)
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
	*s = sweeps{rank, marked}
}

// An Analysis carries a state of its own along the code.
type Analysis[State any] interface {
	// Enter makes a copy of a block's entry state the current one.
	Enter(block int, entry *State)
	// Transfer carries the current state over the instructions from a site up to, but not including, end.
	Transfer(from Site, end int)
	// Join adds the current state to the entry state of the block that an edge leads to, and reports whether that
	// changed it.
	Join(entry *State, e Edge) bool
}

// Forward runs an analysis until the entry states, one for each block, hold for every path. It starts from those given.
func Forward[State any](p *Prepared, entries []State, a Analysis[State]) {
	p.sweeps.run(p.Graph, func(block int, mark func(int)) {
		a.Enter(block, &entries[block])
		p.Walk(Site{Block: int32(block)}, a.Transfer, func(e Edge) {
			if a.Join(&entries[e.To], e) {
				mark(e.To)
			}
		})
	})
}

// Walk goes from a site to the end of its block. It shows the instructions to transfer, in runs that may be empty, and
// between those each way out of the block to leave, which may be nil.
func (p *Prepared) Walk(from Site, transfer func(from Site, end int), leave func(Edge)) {
	start := int(from.Index)
	for _, e := range p.Succs[from.Block] {
		if e.Exit < start || e.Exit == start && e.Taken || leave == nil {
			continue
		}
		transfer(from, e.Exit)
		from.Index = int32(e.Exit)
		leave(e)
	}
	transfer(from, len(p.Function.Blocks[from.Block].Insts))
}
