// Package simplify removes work from a function with virtual registers: it reads values where they come from instead of
// through copies, folds constants, shares what is computed twice, drops what nothing needs, and
// orders the rest so that it needs few registers.
//
// Outside SSA form it only folds constants and drops dead code.
package simplify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

const dwordBits, qwordBits = 32, 64

// A definition is the one instruction that writes a virtual register. Inst is nil if there are several.
type definition struct {
	*amdgpu.Inst
	constant              int64
	block                 int32
	isConstant, isWritten bool
}

type simplifier struct {
	f           *amdgpu.Function
	g           *flow.Graph
	nest        *flow.LoopNest
	definitions []definition
	block       int

	none    definition               // of what is no virtual register
	origins [farthest]amdgpu.Operand // see originsOf
}

// Function simplifies a function in which each block stands after those that dominate it.
// It makes no operand illegal.
func Function(f *amdgpu.Function) {
	s := newSimplifier(f)
	shared := newSharer(s)
	for block, b := range f.Blocks {
		s.block = block
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Op != op.PHI {
				s.forward(in)
			}
			s.foldConstants(in)
			s.dropIdentity(in)
			shared.share(in)
			s.noteConstant(in)
		}
	}
	for _, b := range f.Blocks {
		for i := 0; i < len(b.Insts) && b.Insts[i].Op == op.PHI; i++ {
			s.forward(&b.Insts[i])
		}
	}
	dropDeadCode(f)
}

func newSimplifier(f *amdgpu.Function) *simplifier {
	g := flow.NewGraph(f)
	s := &simplifier{f: f, g: g, nest: g.Loops(), definitions: make([]definition, f.NumVirtuals())}
	for block, b := range f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				if !o.Reg().IsVirtual() || !o.Is(amdgpu.Def) {
					continue
				}
				d := &s.definitions[o.Reg().Number()]
				if d.Inst = &b.Insts[i]; d.isWritten || o.Sub != amdgpu.Whole {
					d.Inst = nil
				}
				d.block, d.isWritten = int32(block), true
			}
		}
	}
	return s
}

// definitionOf returns a zero definition for what is no virtual register.
func (s *simplifier) definitionOf(o amdgpu.Operand) *definition {
	if !o.Reg().IsVirtual() {
		return &s.none
	}
	return &s.definitions[o.Reg().Number()]
}

func (s *simplifier) isScalar(o amdgpu.Operand) bool { return s.f.Banks(o) == amdgpu.ScalarBank }

func isGeneric(code op.Code) bool {
	return code == op.COPY || code == op.PHI || code == op.REG_SEQUENCE || code == op.INSERT_SUBREG
}

// namesMoreRegisters reports whether an instruction has implicit virtual operands, which tie its others to them.
func namesMoreRegisters(in *amdgpu.Inst) bool {
	return slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Is(amdgpu.Implicit) && o.Reg().IsVirtual() })
}

func (s *simplifier) becomeCopy(in *amdgpu.Inst, of amdgpu.Operand) {
	in.Op, in.Args, in.Extra = op.COPY, s.f.NewInst(op.COPY, in.Args[0].Value(), of.Value()).Args, nil
}
