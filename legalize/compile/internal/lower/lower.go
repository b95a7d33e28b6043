// Package lower replaces what only a compiler knows by what a register allocator, and then a processor, can take.
// Its errors are of type [*legalize.Error].
package lower

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/legalize"
)

const dwordBits, qwordBits, halfBits = 32, 64, 16

// A rewriter writes a function anew, one instruction at a time.
type rewriter struct {
	*build.Builder
	f     *amdgpu.Function
	t     *amdgpu.Target
	block int // the position of the one being written
}

// rewriteEach offers each instruction to replace, which reports whether it has emitted what is to stand in its place.
func rewriteEach(f *amdgpu.Function, replace func(r *rewriter, in *amdgpu.Inst) bool) error {
	r := newRewriter(f)
	for r.block = range f.Blocks {
		b, isChanged := f.Blocks[r.block], false
		r.Block.Insts = slices.Grow(r.Block.Insts[:0], len(b.Insts))
		for i := range b.Insts {
			if r.Pos = b.Insts[i].Pos; replace(r, &b.Insts[i]) {
				isChanged = true
			} else {
				r.keep(&b.Insts[i])
			}
			if err := r.Err(); err != nil {
				return refuse(&b.Insts[i], "%s cannot be lowered: %v", b.Insts[i].Op, err)
			}
		}
		if isChanged || len(r.Block.Insts) != len(b.Insts) {
			b.Insts = slices.Clone(r.Block.Insts)
		}
	}
	return nil
}

func newRewriter(f *amdgpu.Function) *rewriter {
	return &rewriter{Builder: &build.Builder{Function: f, Block: new(amdgpu.Block)}, f: f, t: f.Target}
}

func (r *rewriter) keep(in *amdgpu.Inst) { r.Block.Insts = append(r.Block.Insts, *in) }

// prepend puts what has been built at the start of the function, where it runs once.
func (r *rewriter) prepend() error {
	entry := r.f.Blocks[0]
	entry.Insts = slices.Concat(r.Block.Insts, entry.Insts)
	return r.Err()
}

func (r *rewriter) exec() amdgpu.Operand { return r.t.EXEC().Operand() }

func refuse(in *amdgpu.Inst, format string, args ...any) error {
	return &legalize.Error{Pos: in.Pos, Cause: fmt.Sprintf(format, args...)}
}

func imm(value int64) amdgpu.Operand { return amdgpu.Imm(value) }

// source returns an operand fit to be read elsewhere: without modifiers, and with no flag but Undef.
func source(o amdgpu.Operand) amdgpu.Operand { return o.Value().With(o.Flags & amdgpu.Undef) }

func dword(o amdgpu.Operand, i int) amdgpu.Operand { return o.Part(amdgpu.Dwords(i, 1)) }

func isVector(f *amdgpu.Function, o amdgpu.Operand) bool { return f.Banks(o)&amdgpu.VectorBanks != 0 }

func writes(t *amdgpu.Target, in *amdgpu.Inst, r amdgpu.Reg) bool {
	return slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Is(amdgpu.Def) && r.Overlaps(o.Reg()) }) ||
		slices.ContainsFunc(in.Desc().ImplicitDefs(t), r.Overlaps)
}

// firstOfLast returns where the run of instructions with some property at a block's end starts.
func firstOfLast(b *amdgpu.Block, has func(*amdgpu.Desc) bool) int {
	first := len(b.Insts)
	for first > 0 && has(b.Insts[first-1].Desc()) {
		first--
	}
	return first
}
