package lower

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// Booleans gives a class to the registers of one bit for each lane (vreg_1). One that a single run of one instruction
// sets in all its lanes is a lane mask. One whose lanes are set at different times, by a PHI or in a loop that they leave
// one by one, is a VGPR that holds 0 or 1.
func Booleans(f *amdgpu.Function) error {
	inVGPR, exist := findMergedBooleans(f)
	if !exist {
		return nil
	}
	isBoolean := make([]bool, f.NumVirtuals())
	for number := range isBoolean {
		r, class := amdgpu.Virtual(number), f.Target.LaneMaskClass()
		if inVGPR[r] {
			class = f.Target.ClassFor(amdgpu.VGPRBank, dwordBits)
		}
		if isBoolean[number] = f.Class(r).Bits() == 1; isBoolean[number] {
			f.SetClass(r, class)
		}
	}
	b := booleans{f: f, isBoolean: isBoolean, constants: findConstants(f), incoming: map[amdgpu.BlockID][][2]amdgpu.Operand{}}
	b.convertPHIInputs()
	return rewriteEach(f, b.replace)
}

func findMergedBooleans(f *amdgpu.Function) (merged map[amdgpu.Reg]bool, exist bool) {
	merged = map[amdgpu.Reg]bool{}
	homes := map[amdgpu.Reg]int{}
	for block, b := range f.Blocks {
		for _, in := range b.Insts {
			if len(in.Args) > 0 && in.Args[0].Is(amdgpu.Def) && f.Bits(in.Args[0]) == 1 {
				_, isWrittenAgain := homes[in.Args[0].Reg()]
				merged[in.Args[0].Reg()], homes[in.Args[0].Reg()] = isWrittenAgain || in.Op == op.PHI, block
			}
		}
	}
	g := flow.NewGraph(f)
	nest := g.Loops()
	for block, b := range f.Blocks {
		for _, in := range b.Insts {
			for i, o := range in.Args {
				reader := block
				if in.Op == op.PHI && i%2 == 1 {
					reader = g.Position(in.Args[i+1].Block())
				}
				if home, isBoolean := homes[o.Reg()]; isBoolean && nest.Leaves(home, reader) {
					merged[o.Reg()] = true
				}
			}
		}
	}
	return merged, len(homes) > 0
}

// findConstants returns the registers that are set once to all lanes or none, directly or through copies.
func findConstants(f *amdgpu.Function) map[amdgpu.Operand]int64 {
	constants := map[amdgpu.Operand]int64{}
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			if !f.IsSSA || in.Op != op.COPY && in.Op != op.S_MOV_B32 && in.Op != op.S_MOV_B64 || !in.Args[0].Reg().IsVirtual() {
				continue
			}
			if value, isKnown := constants[in.Args[1].Value()]; isKnown {
				constants[in.Args[0].Value()] = value
			} else if in.Args[1].Value() == imm(0) || in.Args[1].Value() == imm(-1) {
				constants[in.Args[0].Value()] = -in.Args[1].Imm()
			}
		}
	}
	return constants
}

type booleans struct {
	f         *amdgpu.Function
	isBoolean []bool
	constants map[amdgpu.Operand]int64
	incoming  map[amdgpu.BlockID][][2]amdgpu.Operand // the conversions that each block has yet to make for PHIs
}

func (b *booleans) is(o amdgpu.Operand) bool {
	return o.Reg().IsVirtual() && o.Reg().Number() < len(b.isBoolean) && b.isBoolean[o.Reg().Number()]
}

func (b *booleans) convertPHIInputs() {
	for _, block := range b.f.Blocks {
		for _, phi := range block.Insts {
			for i := 1; phi.Op == op.PHI && i < len(phi.Args); i += 2 {
				if to, from := phi.Args[0], phi.Args[i]; (b.is(to) || b.is(from)) && isVector(b.f, to) != isVector(b.f, from) {
					pred := phi.Args[i+1].Block()
					phi.Args[i] = b.f.NewVirtual(b.f.Class(to.Reg())).Operand()
					b.incoming[pred] = append(b.incoming[pred], [2]amdgpu.Operand{phi.Args[i], source(from)})
				}
			}
		}
	}
}

func (b *booleans) replace(r *rewriter, in *amdgpu.Inst) bool {
	if id := b.f.Blocks[r.block].ID; in.Desc().IsTerminator() {
		for _, pair := range b.incoming[id] {
			b.convert(r, pair[0], pair[1])
		}
		delete(b.incoming, id)
	}
	if in.Op == op.COPY && (b.is(in.Args[0]) || b.is(in.Args[1])) {
		b.convert(r, in.Args[0].Value(), source(in.Args[1]))
		return true
	}
	for i, o := range in.Args {
		if in.Op != op.PHI && b.is(o) && isVector(b.f, o) && !o.Is(amdgpu.Def) {
			in.Args[i].Set(r.NewMask())
			b.convert(r, in.Args[i].Value(), source(o))
		}
	}
	return false
}

func (b *booleans) convert(r *rewriter, to, from amdgpu.Operand) {
	value, isConstant := b.constants[from.Value()]
	switch {
	case isVector(b.f, to) && isConstant:
		r.Constant(to, value)
	case isVector(b.f, to) && !isVector(b.f, from):
		r.Emit(op.V_CNDMASK_B32_e64, to, imm(0), imm(1), from)
	case !isVector(b.f, to) && isVector(b.f, from):
		r.Emit(op.V_CMP_NE_U32_e64, to, imm(0), from)
	default:
		r.Emit(op.COPY, to, from)
	}
}
