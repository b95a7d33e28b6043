// Package hoist moves the waits of a repair out of macros, repetitions and included files.
package hoist

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/source"
)

// Waits takes the waits that a repair has put inside an expansion, and puts them before that expansion in a fresh
// reading of the same text. It returns how many. Whether they cure anything there is for a check to say.
func Waits(repaired, fresh *amdgpu.Module) (count int) {
	for i, f := range fresh.Functions {
		wanted := map[diag.Pos][]amdgpu.Inst{}
		for _, b := range repaired.Functions[i].Blocks {
			collect(f, b, repaired.Locator, wanted)
		}
		var plan edit.Plan
		for position, b := range f.Blocks {
			for index := range b.Insts {
				if waits := wanted[b.Insts[index].Pos]; len(waits) > 0 {
					plan.Insert(position, index, waits...)
				}
			}
		}
		count += plan.Len()
		plan.Apply(f)
	}
	return count
}

// collect adds a block's waits to those wanted before the first instruction of each expansion.
func collect(f *amdgpu.Function, b *amdgpu.Block, text diag.Locator, wanted map[diag.Pos][]amdgpu.Inst) {
	var root diag.Location
	first, next := 0, 0 // where the current expansion starts, and the instruction after the last that was read
	passed := newPassage(f)
	for i := range b.Insts {
		in := &b.Insts[i]
		if in.Pos == 0 {
			continue
		}
		l := text.Locate(in.Pos)
		if !source.Same(source.Root(l), root) {
			root, first, next, passed.issued = source.Root(l), i, i, tally{}
		}
		for start := b.Insts[first].Pos; next <= i; next++ {
			if len(l.Expansions) > 0 && (next < i || in.Is(amdgpu.Rewritten)) {
				wanted[start] = append(wanted[start], passed.earlier(&b.Insts[next])...)
			}
			passed.add(&b.Insts[next])
		}
	}
}

type tally [counter.Count]int

// A passage is some instructions that a wait is to be moved over.
type passage struct {
	f      *amdgpu.Function
	model  counter.Model
	issued tally
}

func newPassage(f *amdgpu.Function) *passage {
	return &passage{f: f, model: counter.NewModel(f.Target)}
}

func (p *passage) add(in *amdgpu.Inst) {
	raised := p.model.Raises(in)
	for _, event := range [...]counter.Event{raised.Main, raised.Second, raised.Sources} {
		if event != counter.NoEvent {
			p.issued[p.model.Counter(event)]++
		}
	}
}

// Earlier returns what does the work of a wait if it stands before some instructions, and not after them.
func Earlier(f *amdgpu.Function, in *amdgpu.Inst, passed []amdgpu.Inst) []amdgpu.Inst {
	p := newPassage(f)
	for i := range passed {
		p.add(&passed[i])
	}
	return p.earlier(in)
}

func (p *passage) earlier(in *amdgpu.Inst) []amdgpu.Inst {
	switch {
	case in.Op == op.S_NOP || in.Op == op.V_NOP_e32:
		return []amdgpu.Inst{{Op: in.Op, Args: in.Clone().Args}}
	case !counter.IsWait(in):
		return nil
	}
	// Each operation that is not yet issued is one less that may be left in flight.
	var wait counter.Wait
	for c, value := range counter.Of(p.f.Target, in).All() {
		wait = wait.With(c, max(value-p.issued[c], 0))
	}
	return wait.Insts(p.f)
}
