package waitstate

import (
	"cmp"
	"math"
	"slices"

	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/engine"
)

// A solver carries events forward through a function.
//
// Events do not affect each other, and each dies within a few wait states. So a block is run in full only once;
// when more events reach it later, it is run just until they have died.
type solver struct {
	*flow.Prepared
	judge engine.Judge
	window
	pads map[site]int // wait states to count as if they were there

	classes  *classTable // which copies of the solver share
	possible rowSet      // the only rows whose producers need watching
	watch    watch

	entry   [][]event // by block
	visited []bool    // by block; nil if no block is to start events
	trails  engine.Trails
	isFresh bool // whether the current block's instructions start events
	step    step
	stopped bool // the last step does not run on into the next

	found    []shortfall
	escaping int // the most wait states still outstanding where control leaves for unknown code
}

func newSolver(p *flow.Prepared, judge engine.Judge) *solver {
	s := new(solver)
	s.renew(p, judge)
	return s
}

// renew starts on another function, in the storage of the last.
func (s *solver) renew(p *flow.Prepared, judge engine.Judge) {
	f := p.Function
	*s = solver{
		Prepared: p, judge: judge, window: newWindow(f.Target, judge.Profile), classes: cmp.Or(s.classes, new(classTable)),
		entry: slices.Grow(s.entry[:0], len(f.Blocks))[:len(f.Blocks)], step: step{accesses: s.step.accesses},
	}
	s.classes.renew(f)
	s.watchConsumed(s.classes.present())
}

// solve returns the shortfalls of every distance rule, each at least on its shortest path.
func (s *solver) solve() []shortfall {
	s.found = nil
	if s.possible.isEmpty() {
		return nil
	}
	clear(s.entry)
	s.visited = make([]bool, len(s.entry))
	flow.Forward(s.Prepared, s.entry, s)
	return s.found
}

// Enter puts events into the window.
func (s *solver) Enter(block int, live *[]event) {
	s.live, s.stopped = append(s.live[:0], *live...), false
	if s.visited != nil {
		s.isFresh, s.visited[block] = !s.visited[block], true
	}
}

// Transfer takes the window over a run of instructions.
func (s *solver) Transfer(at site, end int) {
	insts, numbers := s.Function.Blocks[at.Block].Insts, s.classes.ofBlock(int(at.Block))
	t, producer := s.Function.Target, -1
	for ; int(at.Index) < end && (s.isFresh || len(s.live) > 0); at.Index++ {
		if s.stopped {
			s.live = s.live[:0]
		}
		// For its quirks, LLVM 22 looks at the producers in between too.
		if (s.isFresh || s.mimic) && producer < int(at.Index) {
			producer = s.watch.nextProducer(s.Footprints(int(at.Block))[:end], numbers, s.classes.distinct, int(at.Index))
		}
		if len(s.live) == 0 && producer > int(at.Index) {
			at.Index = int32(producer - 1)
			continue
		}
		in, c := &insts[at.Index], s.classes.distinct[numbers[at.Index]]
		s.stopped = c&stops != 0
		var wanted match
		if producer == int(at.Index) {
			wanted.starts = s.possible
		}
		s.pad(at)
		wanted.ends = s.pending()
		s.step.decode(s.book, t, in, c, wanted)
		s.found = s.appendShortfalls(s.found, &s.step, at)
		s.pass(&s.step)
		if s.isFresh {
			s.start(&s.step, at)
		}
		if c&opaque != 0 {
			s.escaping = max(s.escaping, s.outstanding())
		}
	}
	if int(at.Block) == len(s.entry)-1 && end == len(insts) && !s.stopped {
		s.escaping = max(s.escaping, s.outstanding())
	}
}

func (s *solver) pad(at site) {
	if len(s.pads) > 0 {
		s.wait(s.pads[at])
	}
}

// Join adds the window to the events at the end of an edge.
func (s *solver) Join(entry *[]event, e flow.Edge) (changed bool) {
	if !e.Taken {
		s.pad(site{Block: int32(e.From), Index: int32(e.Exit)})
	}
	for i := range s.live {
		var admitted *event
		if *entry, admitted = admit(*entry, &s.live[i]); admitted != nil {
			admitted.trail, changed = s.trails.Extend(admitted.trail, e), true
		}
	}
	return changed
}

// A stretch is the part of a path that lies in one block: the places from first to last, where a wait would count.
type stretch struct {
	block, first, last int32
	out                flow.Edge // by which the path goes on, unless it ends here
}

func (s stretch) holds(at site) bool {
	return at.Block == s.block && s.first <= at.Index && at.Index <= s.last
}

// path returns the way from a shortfall's producer to its consumer.
func (s *solver) path(short *shortfall) []stretch {
	var path []stretch
	first := short.producer.at.Index + 1
	for _, e := range s.trails.Edges(short.trail, math.MaxInt) {
		last := e.Exit
		if e.Taken {
			last--
		}
		path, first = append(path, stretch{int32(e.From), first, int32(last), e}), 0
	}
	return append(path, stretch{block: short.consumer.at.Block, first: first, last: short.consumer.at.Index})
}
