package lower

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// PHIs takes a function out of SSA form. Each PHI gets a register that its predecessors write and its own block reads,
// which needs no edge to be split. The allocator removes most of these copies again.
//
// A lane must copy its own value while it is active: before the predecessor's terminators switch it off, and after the
// PHI's block has switched it on again.
func PHIs(f *amdgpu.Function) {
	undefined := map[amdgpu.Reg]bool{}
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			if in.Op == op.IMPLICIT_DEF {
				undefined[in.Args[0].Reg()] = f.IsSSA
			}
		}
	}
	outgoing := map[amdgpu.BlockID][]amdgpu.Inst{}
	for _, b := range f.Blocks {
		phis := b.Insts[:countPHIs(b)]
		for i, phi := range phis {
			merged := f.NewVirtual(f.Class(phi.Args[0].Reg())).Operand()
			for pair := range slices.Chunk(phi.Args[1:], 2) {
				in := f.NewInst(op.COPY, merged, source(pair[0]))
				if undefined[pair[0].Reg()] || pair[0].Is(amdgpu.Undef) {
					in = f.NewInst(op.IMPLICIT_DEF, merged)
				}
				outgoing[pair[1].Block()] = append(outgoing[pair[1].Block()], in)
			}
			phis[i] = f.NewInst(op.COPY, phi.Args[0].Value(), merged)
		}
		admitLanes(f, b, len(phis))
	}
	for _, b := range f.Blocks {
		scalar, vector := byBank(f, outgoing[b.ID])
		// A terminator that is no branch may compute a scalar input.
		b.Insts = slices.Insert(b.Insts, firstOfLast(b, (*amdgpu.Desc).IsTerminator), vector...)
		b.Insts = slices.Insert(b.Insts, firstOfLast(b, (*amdgpu.Desc).IsBranch), scalar...)
		for i := range b.Insts {
			if code, exists := b.Insts[i].Desc().Related(amdgpu.NonTerminatorForm); exists {
				b.Insts[i].Op = code
			}
		}
	}
	f.SetStage(amdgpu.StageVirtual)
}

func byBank(f *amdgpu.Function, copies []amdgpu.Inst) (scalar, vector []amdgpu.Inst) {
	for _, in := range copies {
		if isVector(f, in.Args[0]) {
			vector = append(vector, in)
		} else {
			scalar = append(scalar, in)
		}
	}
	return scalar, vector
}

// admitLanes puts the vector copies at a block's start after each write of EXEC that gives lanes back, and before the
// first vector code if that comes sooner.
func admitLanes(f *amdgpu.Function, b *amdgpu.Block, copies int) {
	insts, vector := byBank(f, b.Insts[:copies])
	if len(vector) == 0 {
		return
	}
	isDue, mayAdmit := true, true
	for _, in := range b.Insts[copies:] {
		changesEXEC := writes(f.Target, &in, amdgpu.EXEC)
		mayAdmit = mayAdmit && (!changesEXEC || widens(f.Target, &in))
		if isDue && (usesLanes(f, &in) || in.Desc().IsTerminator() || !mayAdmit) {
			insts, isDue = append(insts, lo.Map(vector, func(in amdgpu.Inst, _ int) amdgpu.Inst { return in.Clone() })...), false
		}
		insts, isDue = append(insts, in), isDue || changesEXEC && mayAdmit
	}
	b.Insts = insts
}

func usesLanes(f *amdgpu.Function, in *amdgpu.Inst) bool {
	return in.Desc().IsVALU() || slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return isVector(f, o) })
}

// widens reports whether an instruction is one of those that give lanes back.
func widens(t *amdgpu.Target, in *amdgpu.Inst) bool {
	return writes(t, in, amdgpu.EXEC) && slices.Contains([]op.Code{
		op.S_OR_B32, op.S_OR_B64, op.S_OR_SAVEEXEC_B32, op.S_OR_SAVEEXEC_B64, op.S_MOV_B32, op.S_MOV_B64, op.COPY,
	}, in.Op)
}
