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

	census *Census
}

// Prepare returns a function with its control flow.
func Prepare(f *amdgpu.Function) *Prepared { return &Prepared{Graph: NewGraph(f), Function: f} }

// Inst returns the instruction at a site.
func (p *Prepared) Inst(at Site) *amdgpu.Inst { return &p.Function.Blocks[at.Block].Insts[at.Index] }
