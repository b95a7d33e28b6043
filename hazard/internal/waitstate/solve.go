package waitstate

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/trace"
)

// A trail is the edges that an event has taken: one more than the index of the last in solver.hops, or 0 for none.
type trail int32

type hop struct {
	edge   flow.Edge
	before trail
}

// A solver carries events forward through a function.
//
// Events do not affect each other, and each dies within a few wait states. So a block is run in full only once;
// when more events reach it later, it is run just until they have died.
type solver struct {
	f *amdgpu.Function
	g *trace.Graph
	window
	pads map[site]int // wait states to count as if they were there

	classes  [][]class // of each instruction
	possible rowSet    // the only rows whose producers need watching

	entry   [][]event // by block
	hops    []hop
	step    step
	stopped bool // the last step does not run on into the next

	found    []shortfall
	escaping int // the most wait states still outstanding where control leaves for unknown code
}

func newSolver(f *amdgpu.Function, g *trace.Graph, w window) *solver {
	s := &solver{f: f, g: g, window: w, entry: make([][]event, len(f.Blocks)), classes: make([][]class, len(f.Blocks))}
	var present class
	all := make([]class, f.NumInsts())
	for block, b := range f.Blocks {
		for i := range b.Insts {
			all[i] = classify(f.Target, &b.Insts[i])
			present |= all[i]
		}
		s.classes[block], all = all[:len(b.Insts)], all[len(b.Insts):]
	}
	s.possible = w.book.possible(present)
	return s
}

func (s *solver) inst(at site) *amdgpu.Inst { return &s.f.Blocks[at.block].Insts[at.index] }

// solve returns the shortfalls of every distance rule, each at least on its shortest path.
func (s *solver) solve() []shortfall {
	s.found = nil
	if s.possible.isEmpty() {
		return nil
	}
	clear(s.entry)
	visited := make([]bool, len(s.entry))
	s.g.Solve(func(block int, mark func(int)) {
		s.enter(s.entry[block])
		s.run(site{block: int32(block)}, !visited[block], mark)
		visited[block] = true
	})
	return s.found
}

func (s *solver) enter(live []event) { s.live, s.stopped = append(s.live[:0], live...), false }

// run takes the window from a site to the end of its block, and hands it to each successor on the way.
// It marks those that learn something. Unless fresh is set, the block's instructions start no events.
func (s *solver) run(from site, fresh bool, mark func(block int)) {
	for _, e := range s.g.Succs[from.block] {
		if e.Exit < int(from.index) {
			continue
		}
		from = s.runTo(from, e.Exit, fresh)
		if !e.Taken {
			s.pad(from)
		}
		if s.hand(e) {
			mark(e.To)
		}
	}
	s.runTo(from, len(s.f.Blocks[from.block].Insts), fresh)
	if int(from.block) == len(s.f.Blocks)-1 && !s.stopped {
		s.escaping = max(s.escaping, s.outstanding())
	}
}

func (s *solver) runTo(at site, end int, fresh bool) site {
	insts, classes := s.f.Blocks[at.block].Insts, s.classes[at.block]
	var wanted match
	if fresh || s.mimic { // for its quirks, LLVM 22 looks at the producers in between too
		wanted.starts = s.possible
	}
	for ; int(at.index) < end && (fresh || len(s.live) > 0); at.index++ {
		if s.stopped {
			s.live = s.live[:0]
		}
		s.pad(at)
		wanted.ends = s.pending()
		s.step.decode(s.book, s.f.Target, &insts[at.index], classes[at.index], wanted)
		s.found = s.appendShortfalls(s.found, &s.step, at)
		s.pass(&s.step)
		if fresh {
			s.start(&s.step, at)
		}
		if s.stopped = s.step.class&stops != 0; s.step.class&opaque != 0 {
			s.escaping = max(s.escaping, s.outstanding())
		}
	}
	return site{at.block, int32(end)}
}

func (s *solver) pad(at site) {
	if len(s.pads) > 0 {
		s.wait(s.pads[at])
	}
}

// hand joins the window into the entry of an edge's target, and reports whether that changed.
func (s *solver) hand(edge flow.Edge) (changed bool) {
	for i := range s.live {
		var admitted *event
		if s.entry[edge.To], admitted = admit(s.entry[edge.To], &s.live[i]); admitted != nil {
			admitted.trail, changed = s.extend(admitted.trail, edge), true
		}
	}
	return changed
}

func (s *solver) extend(t trail, edge flow.Edge) trail {
	if last := len(s.hops) - 1; last < 0 || s.hops[last] != (hop{edge, t}) {
		s.hops = append(s.hops, hop{edge, t})
	}
	return trail(len(s.hops))
}

// edges returns a trail's edges, the last one first.
func (s *solver) edges(t trail) []flow.Edge {
	var edges []flow.Edge
	for ; t != 0; t = s.hops[t-1].before {
		edges = append(edges, s.hops[t-1].edge)
	}
	return edges
}

// A stretch is the part of a path that lies in one block: the places from first to last, where a wait would count.
type stretch struct {
	block, first, last int32
	out                flow.Edge // by which the path goes on, unless it ends here
}

func (s stretch) holds(at site) bool {
	return at.block == s.block && s.first <= at.index && at.index <= s.last
}

// path returns the way from a shortfall's producer to its consumer.
func (s *solver) path(short *shortfall) []stretch {
	var path []stretch
	first := short.producer.at.index + 1
	for _, e := range slices.Backward(s.edges(short.trail)) {
		last := e.Exit
		if e.Taken {
			last--
		}
		path, first = append(path, stretch{int32(e.From), first, int32(last), e}), 0
	}
	return append(path, stretch{block: short.consumer.at.block, first: first, last: short.consumer.at.index})
}
