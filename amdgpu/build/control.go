package build

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// If runs what then builds in the lanes that are set in a mask, and what otherwise builds in the rest. Either may be nil.
// It keeps EXEC in a virtual register, and loses SCC. [flow.MaskIf] does the same for blocks that exist already.
func (b *Builder) If(cond amdgpu.Operand, then, otherwise func()) {
	if otherwise != nil {
		opposite := b.NewMask()
		b.Emit(b.target().ForWave(op.S_NOT_B32, op.S_NOT_B64), opposite, cond)
		defer b.If(opposite, otherwise, nil)
	}
	head := b.Block
	b.NewBlock()
	if then != nil {
		then()
	}
	if join := b.NewBlock(); b.err == nil {
		b.check(flow.MaskIf(b.Function, head, join, cond, b.NewMask()))
	}
}

// Loop runs what body builds once, and again in each lane for as long as that lane is set in the mask that body returns.
// It keeps EXEC in a virtual register, and loses SCC.
func (b *Builder) Loop(body func() (again amdgpu.Operand)) {
	preheader := b.Block
	b.NewBlock()
	again := body()
	latch := b.Block
	if b.NewBlock(); b.err == nil {
		b.check(flow.MaskLoop(b.Function, preheader, latch, again, b.NewMask()))
	}
}

func (b *Builder) check(err error) {
	if err != nil {
		b.illegal("%v", err)
	}
}
