package waitstate

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/engine"
)

// A demand is a path that lacks wait states.
type demand struct {
	consumer site
	options  []option // from the consumer back
	missing  int
	unmet    int // missing, less what has been placed on the path
}

// An option is a place on a demand's path.
type option struct {
	*place
	traffic int // a guess at how much more often it runs than the consumer
}

// A place is where wait states can be inserted.
type place struct {
	site
	demands []*demand // whose paths pass here
	unmet   int       // how many of them lack something
	states  int
}

// A planner chooses where wait states go.
//
// It meets demands in the order of their consumers, and puts each wait state where it serves the most of them.
// In straight-line code that gives the fewest possible; elsewhere none can be taken away.
type planner struct {
	*solver
	demands []*demand
	places  map[site]*place
	rank    []int // of each block in the graph's order
	depth   []int // of each block in loops
}

func newPlanner(s *solver) *planner {
	return &planner{solver: s, places: map[site]*place{}, rank: engine.NewLoops(s.Prepared).Rank, depth: loopDepths(s.Graph)}
}

// loopDepths estimates how many loops hold each block, by the branches that jump back over it.
func loopDepths(g *flow.Graph) []int {
	depth := make([]int, len(g.Preds)+1)
	for header, edges := range g.Preds {
		end := -1
		for _, e := range edges {
			end = max(end, e.From)
		}
		if end >= header {
			depth[header]++
			depth[end+1]--
		}
	}
	for i := 1; i < len(depth); i++ {
		depth[i] += depth[i-1]
	}
	return depth
}

// learn adds the demands of shortfalls that were found with the solver's pads in place.
func (p *planner) learn(found []shortfall) {
	for i := range found {
		d := &demand{consumer: found[i].consumer.at, missing: found[i].missing()}
		path, traffic := p.path(&found[i]), 0
		for j, part := range slices.Backward(path) {
			if j < len(path)-1 {
				traffic += p.trafficBefore(part.out)
			}
			for at := (site{Block: part.block, Index: part.last}); at.Index >= part.first; at.Index-- {
				d.missing += p.pads[at]
				if at == d.consumer || p.isOpen(at) {
					d.options = append(d.options, option{p.placeAt(at), traffic})
				}
			}
		}
		for _, o := range d.options {
			o.demands = append(o.demands, d)
		}
		p.demands = append(p.demands, d)
	}
}

// trafficBefore guesses how much more often the start of an edge runs than its end.
// A fork outweighs a join, so that a wait never moves out past a whole diamond for nothing.
func (p *planner) trafficBefore(e flow.Edge) int {
	const fork, join = 2, -1
	traffic := 0
	if len(p.Succs[e.From]) > 1 {
		traffic += fork
	}
	if len(p.Preds[e.To]) > 1 {
		traffic += join
	}
	return traffic
}

// isOpen reports whether an instruction can go at a place: not among the branches that end a block, nor into the
// computation of a PC-relative address.
func (p *planner) isOpen(at site) bool {
	insts := p.Function.Blocks[at.Block].Insts
	if at.Index > 0 && insts[at.Index-1].Desc().IsTerminator() {
		return int(at.Index) < len(insts) && !insts[at.Index].Desc().IsTerminator()
	}
	return !edit.SplitsAddress(p.Function, insts, int(at.Index))
}

func (p *planner) placeAt(at site) *place {
	if p.places[at] == nil {
		p.places[at] = &place{site: at}
	}
	return p.places[at]
}

// place returns wait states that meet every known demand.
func (p *planner) place() map[site]int {
	slices.SortStableFunc(p.demands, func(a, b *demand) int {
		return cmp.Or(p.rank[a.consumer.Block]-p.rank[b.consumer.Block], engine.InLayout(a.consumer, b.consumer), b.missing-a.missing)
	})
	for _, place := range p.places {
		place.states, place.unmet = 0, len(place.demands)
	}
	for _, d := range p.demands {
		d.unmet = d.missing
	}
	var used []*place
	for _, d := range p.demands {
		for d.unmet > 0 {
			best := slices.MinFunc(d.options, p.compare).place
			if best.states == 0 {
				used = append(used, best)
			}
			best.grow()
		}
	}
	pads := map[site]int{}
	for _, place := range used {
		if place.trim(); place.states > 0 {
			pads[place.site] = place.states
		}
	}
	return pads
}

// compare puts the better place first. Of equals, the one nearer to the consumer wins.
func (p *planner) compare(a, b option) int {
	return cmp.Or(
		b.unmet-a.unmet,
		p.depth[a.Block]-p.depth[b.Block],
		min(b.states, 1)-min(a.states, 1),
		a.traffic-b.traffic,
		min(roomBefore(p.Function, b.site), 1)-min(roomBefore(p.Function, a.site), 1),
	)
}

// grow adds one wait state.
func (p *place) grow() {
	p.states++
	for _, d := range p.demands {
		if d.unmet--; d.unmet == 0 {
			for _, o := range d.options {
				o.unmet--
			}
		}
	}
}

// trim takes away the wait states that later ones have made needless.
func (p *place) trim() {
	for p.states > 0 {
		needed := false
		for _, d := range p.demands {
			d.unmet++
			needed = needed || d.unmet > 0
		}
		if needed {
			for _, d := range p.demands {
				d.unmet--
			}
			return
		}
		p.states--
	}
}
