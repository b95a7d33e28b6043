package tighten

import (
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/rewrite"
)

// reach is how many instructions ahead a partner may stand.
const reach = 8

// duals lists the pairs of all targets by their halves.
type duals struct {
	byHalves map[[2]op.Code][]op.Code
	isHalf   map[op.Code]bool
}

// allDuals is made on first use, and constant from then on.
var allDuals = sync.OnceValue(func() duals {
	all := duals{map[[2]op.Code][]op.Code{}, map[op.Code]bool{}}
	for code := range op.All() {
		if d := amdgpu.Describe(code); d.IsVOPD() && !d.IsVOPD3() {
			x, _ := d.Related(amdgpu.DualX)
			y, _ := d.Related(amdgpu.DualY)
			all.byHalves[[2]op.Code{x, y}], all.isHalf[x], all.isHalf[y] = append(all.byHalves[[2]op.Code{x, y}], code), true, true
		}
	}
	return all
})

type pairer struct {
	f *amdgpu.Function
	duals
}

// Pairs issues two independent vector operations as one, where the processor can and their registers allow it.
// Where s_set_vgpr_msb selects the registers of both halves at once, it leaves them apart.
func Pairs(f *amdgpu.Function) {
	if t := f.Target; t.WaveSize() != 32 || !t.Has(feature.VOPD) || t.Has(feature.With1024AddressableVGPRs) {
		return
	}
	p := pairer{f, allDuals()}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			p.findPartner(b.Insts[i:min(i+1+reach, len(b.Insts))])
		}
		b.Insts = slices.DeleteFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Op == op.KILL })
	}
}

// findPartner joins one of the later instructions to the first, and leaves a KILL in its place.
func (p *pairer) findPartner(insts []amdgpu.Inst) {
	first := &insts[0]
	for i := 1; i < len(insts) && p.isPlain(first) && p.isHalf[first.Op]; i++ {
		second := &insts[i]
		if second.Op != op.KILL && !p.isPlain(second) {
			return
		}
		if !p.isHalf[second.Op] || slices.ContainsFunc(insts[:i], func(earlier amdgpu.Inst) bool { return p.depend(&earlier, second) }) {
			continue
		}
		if dual, isLegal := p.join(first, second); isLegal {
			*first, *second = dual, amdgpu.Inst{Op: op.KILL}
		}
	}
}

// isPlain reports whether an instruction is a vector operation that touches only the registers that it names, and VCC.
func (p *pairer) isPlain(in *amdgpu.Inst) bool {
	d := in.Desc()
	isOwn := func(o amdgpu.Operand) bool { return !o.Reg().IsSpecial() }
	return d.IsVALU() && !d.HasSideEffects() && !d.MayLoad() && !d.MayStore() && !slices.ContainsFunc(in.Args[len(d.Operands()):], isOwn)
}

func (p *pairer) depend(a, b *amdgpu.Inst) bool {
	disturbs := func(writer, other *amdgpu.Inst) bool {
		t := p.f.Target
		touched := other.AppendUses(other.AppendDefs(make([]amdgpu.Reg, 0, 8), t), t)
		return slices.ContainsFunc(writer.AppendDefs(make([]amdgpu.Reg, 0, 4), t), func(r amdgpu.Reg) bool { return slices.ContainsFunc(touched, r.Overlaps) })
	}
	return disturbs(a, b) || disturbs(b, a)
}

// join tries both orders of the halves and of their sources, since each source must come from a bank of its own.
func (p *pairer) join(first, second *amdgpu.Inst) (amdgpu.Inst, bool) {
	if first.Args[0].Reg().Number()%2 == second.Args[0].Reg().Number()%2 {
		return amdgpu.Inst{}, false
	}
	for _, x := range p.forms(first) {
		for _, y := range p.forms(second) {
			for _, halves := range [...][2]amdgpu.Inst{{x, y}, {y, x}} {
				if dual, isLegal := p.dual(&halves[0], &halves[1]); isLegal {
					return dual, true
				}
			}
		}
	}
	return amdgpu.Inst{}, false
}

func (p *pairer) forms(in *amdgpu.Inst) []amdgpu.Inst {
	if commuted := *in; rewrite.Commute(p.f, &commuted) {
		return []amdgpu.Inst{*in, commuted}
	}
	return []amdgpu.Inst{*in}
}

func (p *pairer) dual(x, y *amdgpu.Inst) (amdgpu.Inst, bool) {
	code, _, exists := lo.FindLastIndexOf(p.byHalves[[2]op.Code{x.Op, y.Op}], p.f.Target.Encodes)
	args := slices.Concat(x.Args[:1], y.Args[:1], x.Args[1:len(x.Desc().Operands())], y.Args[1:len(y.Desc().Operands())])
	dual := amdgpu.Inst{Op: code, Pos: x.Pos, Args: args}
	if !exists || len(args) != len(dual.Desc().Operands()) {
		return dual, false
	}
	for i, o := range args {
		if p.f.OperandFault(&dual, i, o) != amdgpu.Legal {
			return dual, false
		}
	}
	_, hasConflict := p.f.Target.DualConflict(&dual)
	return dual, !hasConflict
}
