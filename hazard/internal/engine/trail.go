package engine

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// A Trail names the edges that something has taken since its producer. The zero value has none.
type Trail int32

// Trails holds the trails of one function, which share their beginnings.
type Trails struct {
	pages [][]hop // by trail; there can be millions, which one slice would copy as it grew
	count Trail
}

const hopsPerPage = 1 << 12

func (t *Trails) hop(trail Trail) *hop {
	return &t.pages[uint32(trail)/hopsPerPage][uint32(trail)%hopsPerPage]
}

func (t *Trails) add(h hop) {
	page := int(t.count / hopsPerPage)
	if page == len(t.pages) {
		t.pages = append(t.pages, make([]hop, 0, lo.Ternary(page == 0, 16, hopsPerPage)))
	}
	t.pages[page] = append(t.pages[page][:t.count%hopsPerPage], h)
	t.count++
}

type hop struct {
	from, to, exit int32
	taken          bool
	before         Trail
	latest         Trail // the last one made from this, which all that travel together share
	insts          int32 // from the start of the trail's first block
}

// Extend returns a trail with one more edge.
func (t *Trails) Extend(trail Trail, e flow.Edge) Trail {
	if t.count == 0 {
		t.add(hop{})
	}
	old := t.hop(trail)
	next := hop{from: int32(e.From), to: int32(e.To), exit: int32(e.Exit), taken: e.Taken, before: trail, insts: old.insts + int32(e.Exit)}
	if known := t.hop(old.latest); old.latest == 0 || known.from != next.from || known.to != next.to || known.exit != next.exit {
		old.latest = t.count
		t.add(next)
	}
	return t.hop(trail).latest
}

// Reset forgets every trail.
func (t *Trails) Reset() { t.count = 0 }

// Edges returns the last edges of a trail, up to so many, in the order in which they were taken.
func (t *Trails) Edges(trail Trail, most int) (edges []flow.Edge) {
	for ; trail != 0 && len(edges) < most; trail = t.hop(trail).before {
		h := t.hop(trail)
		edges = append(edges, flow.Edge{From: int(h.from), To: int(h.to), Exit: int(h.exit), Taken: h.taken})
	}
	slices.Reverse(edges)
	return edges
}

// Path returns as much of a trail as is worth showing or searching.
func (t *Trails) Path(trail Trail) []flow.Edge { return t.Edges(trail, 64) }

// Distance returns how many instructions after a producer its consumer runs.
func (t *Trails) Distance(producer flow.Site, trail Trail, consumer flow.Site) int {
	distance := consumer.Index - producer.Index
	if trail != 0 {
		distance += t.hop(trail).insts
	}
	return int(distance)
}

// Relate adds to a finding its producer, and the branches on the path from there.
func Relate(f *pass.Finding, p *flow.Prepared, producer *amdgpu.Inst, operand amdgpu.Reg, does string, path []flow.Edge) {
	f.Producer, f.Path, f.Related = producer, path, []diag.Label{producer.Label(operand, does)}
	for _, e := range path {
		if e.Exit == 0 {
			continue
		}
		if branch := &p.Function.Blocks[e.From].Insts[e.Exit-1]; e.Taken || branch.Desc().IsBranch() {
			text := lo.Ternary(e.Taken, "on the path that takes this branch", "on the path that passes this branch")
			f.Branches, f.Related = append(f.Branches, branch), append(f.Related, branch.Label(amdgpu.NoReg, text))
		}
	}
}
