package flow

import "github.com/siren/siren/amdgpu"

// A Site is the place before an instruction, or at the end of a block. Blocks go by their position in the layout.
type Site struct{ Block, Index int32 }

// A Prepared function has what every pass needs, worked out once. It is void after an edit of the function,
// and serves one goroutine at a time.
//
// It may be a view, in which a block stands several times with different edges. So a pass goes by the graph, never by
// the operand of a branch, and tells instructions apart by their addresses in memory, which all copies share.
type Prepared struct {
	*Graph
	Function *amdgpu.Function

	hasCensus  bool
	census     Census
	outlines   outlines
	footprints []Footprint
	starts     []int  // of each block's footprints, and then their end
	kept       []any  // see [Kept]
	sweeps     sweeps // of [Forward]
}

// Prepare returns a function with its control flow.
func Prepare(f *amdgpu.Function) *Prepared { return &Prepared{Graph: NewGraph(f), Function: f} }

// Renew is [Prepare] in the storage of an earlier result. Nothing that came from that may be used again.
func (p *Prepared) Renew(f *amdgpu.Function) {
	if p.Graph == nil {
		p.Graph = new(Graph)
	}
	p.build(f)
	p.Function, p.hasCensus = f, false
}

// Kept returns a T that stays with p when it is renewed, and is zero at first. A pass keeps its buffers in one.
// Fresh memory for each function would cost a large input a quarter of its time.
// A huge function gets a new T each time, so that the buffers of all passes need not fit in memory at once.
func Kept[T any](p *Prepared) *T {
	const mostInsts = 1 << 14
	if p.Function.NumInsts() > mostInsts {
		return new(T)
	}
	for _, kept := range p.kept {
		if own, isOwn := kept.(*T); isOwn {
			return own
		}
	}
	own := new(T)
	p.kept = append(p.kept, own)
	return own
}

// Inst returns the instruction at a site.
func (p *Prepared) Inst(at Site) *amdgpu.Inst { return &p.Function.Blocks[at.Block].Insts[at.Index] }
