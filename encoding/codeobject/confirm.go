package codeobject

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
)

// confirm reads a result as any other input, and compares it with what was meant.
func (r *rewriter) confirm(edited []*amdgpu.Function, result []byte) error {
	data := inMemory(result)
	file, err := openELF(data)
	var again *amdgpu.Module
	if err == nil {
		again, err = r.readAgain(file, data)
	}
	if err == nil && len(again.Functions) != len(edited) {
		err = errors.New("it has other functions")
	}
	if err != nil {
		return failure(r.name, fmt.Errorf("the result cannot be read back: %w", err))
	}
	for i, f := range edited {
		if err := r.compare(f, again.Functions[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *rewriter) readAgain(file *elf.File, data *io.SectionReader) (*amdgpu.Module, error) {
	o, err := newObject(file, data, Options{Name: r.name, Target: r.choice})
	if err != nil {
		return nil, err
	}
	return o.Module()
}

// A skeleton is a function without its waits.
type skeleton struct {
	insts []*amdgpu.Inst
	jumps map[[2]int]bool // from one of those to another than the next
}

func skeletonOf(f *amdgpu.Function) skeleton {
	s := skeleton{jumps: map[[2]int]bool{}}
	starts := make([]int, len(f.Blocks))
	for position, b := range f.Blocks {
		starts[position] = len(s.insts)
		for i := range b.Insts {
			if !isWait(&b.Insts[i]) {
				s.insts = append(s.insts, &b.Insts[i])
			}
		}
	}
	for _, edges := range flow.NewGraph(f).Succs {
		for _, e := range edges {
			after := starts[e.From] + lo.CountBy(f.Blocks[e.From].Insts[:e.Exit], func(in amdgpu.Inst) bool { return !isWait(&in) })
			if starts[e.To] != after {
				s.jumps[[2]int{after, starts[e.To]}] = true
			}
		}
	}
	return s
}

func (r *rewriter) compare(meant, got *amdgpu.Function) error {
	want, have := skeletonOf(meant), skeletonOf(got)
	for i, in := range want.insts {
		if i == len(have.insts) || !r.isAlike(meant, in, got, have.insts[i]) {
			return r.decline(cmp.Or(in.Pos, meant.Pos), "this would not mean the same after the edits")
		}
	}
	for _, jump := range slices.SortedFunc(maps.Keys(want.jumps), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		if !have.jumps[jump] {
			return r.decline(cmp.Or(want.insts[max(jump[0]-1, 0)].Pos, meant.Pos), "this jump would no longer reach its target after the edits")
		}
	}
	if len(have.insts) != len(want.insts) || len(have.jumps) != len(want.jumps) || meant.Name != got.Name || !isLaunchedAlike(meant, got) {
		return r.decline(meant.Pos, "%s would not be the same function after the edits", meant.Name)
	}
	return nil
}

// isAlike leaves to the comparison of jumps what depends on the layout.
func (r *rewriter) isAlike(f *amdgpu.Function, a *amdgpu.Inst, g *amdgpu.Function, b *amdgpu.Inst) bool {
	const jumps = amdgpu.Local | amdgpu.TailCall | amdgpu.Unresolved
	if a.Op != b.Op || a.Pos != 0 && a.Flags&jumps != b.Flags&jumps || a.Pos != 0 && calleeOf(f, a) != calleeOf(g, b) {
		return false
	}
	isMovable := r.corrected[a.Pos] || a.Pos != 0 && r.isRelocated(a.Pos, f.Target.Size(a))
	return slices.EqualFunc(a.Args, b.Args, func(x, y amdgpu.Operand) bool {
		return x.Kind == y.Kind && (x.Kind == amdgpu.KindBlock || x.Kind == amdgpu.KindSymbol || x.Reg() == y.Reg() && (isMovable || x.Imm() == y.Imm()))
	})
}

func calleeOf(f *amdgpu.Function, in *amdgpu.Inst) string {
	if f.Callee == nil || !in.Desc().IsCall() && !in.Is(amdgpu.TailCall) {
		return ""
	}
	return lo.FromPtr(f.Callee(in)).Name
}

func isLaunchedAlike(f, g *amdgpu.Function) bool {
	if f.Descriptor == nil || g.Descriptor == nil {
		return f.Descriptor == g.Descriptor
	}
	a, b := f.Descriptor.Launch, g.Descriptor.Launch
	const needed = 256
	return min(b.EntryAlignment, needed) >= min(a.EntryAlignment, needed) &&
		!slices.ContainsFunc(slices.Collect(launch.Fields(f.Target)), func(field launch.Field) bool { return a.Get(field) != b.Get(field) })
}
