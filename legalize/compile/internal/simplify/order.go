package simplify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Reorder relieves the blocks of a function in SSA form that keep many vector values alive. It puts each plain
// computation just before the first instruction that needs it, which finishes one element of a vector before it starts
// the next. A block keeps its order unless that clearly needs fewer registers.
func Reorder(f *amdgpu.Function) {
	const fewVGPRs, fewSGPRs, leastGain = 24, 48, 4 // so few neither limit the occupancy nor spill
	if !f.IsSSA {
		return
	}
	r := &reorderer{simplifier: newSimplifier(f), escapes: make([]bool, f.NumVirtuals()), waiting: map[amdgpu.Reg]int{}}
	r.lastRead = make([]int32, f.NumVirtuals())
	for block, b := range f.Blocks {
		for _, in := range b.Insts {
			for _, o := range in.Args {
				if o.Reg().IsVirtual() && !o.Is(amdgpu.Def) && (in.Op == op.PHI || int(r.definitionOf(o).block) != block) {
					r.escapes[o.Reg().Number()] = true
				}
			}
		}
	}
	for _, b := range f.Blocks {
		vgprs := r.peak(b.Insts, false)
		if vgprs <= fewVGPRs {
			continue
		}
		reordered := r.onDemand(b.Insts)
		if r.peak(reordered, false) <= vgprs-leastGain && r.peak(reordered, true) <= max(r.peak(b.Insts, true), fewSGPRs) {
			b.Insts = reordered
		}
	}
}

type reorderer struct {
	*simplifier
	escapes  []bool  // by virtual register: whether it is read outside its block
	lastRead []int32 // by virtual register; see peak

	insts, out []amdgpu.Inst
	isPlaced   []bool
	needsSCC   bool               // whether the block writes an SCC that is not marked dead, or reads one
	waiting    map[amdgpu.Reg]int // the instruction that writes a register, while it is put off
}

// peak returns the most 32-bit scalar, or vector, values that the block's own results keep alive at once.
func (r *reorderer) peak(insts []amdgpu.Inst, isScalar bool) (peak int) {
	for i := range insts {
		for _, o := range insts[i].Args {
			if o.Reg().IsVirtual() {
				r.lastRead[o.Reg().Number()] = int32(i)
			}
		}
	}
	alive, ending := 0, make([]int, len(insts))
	for i := range insts {
		for _, o := range insts[i].Args {
			if reg := o.Reg(); reg.IsVirtual() && o.Is(amdgpu.Def) && r.isScalar(o) == isScalar {
				dwords := max(r.f.Bits(o)/dwordBits, 1)
				if alive += dwords; !r.escapes[reg.Number()] {
					ending[r.lastRead[reg.Number()]] += dwords
				}
			}
		}
		alive -= ending[i]
		peak = max(peak, alive)
	}
	return peak
}

func (r *reorderer) onDemand(insts []amdgpu.Inst) []amdgpu.Inst {
	r.insts, r.out, r.isPlaced = insts, make([]amdgpu.Inst, 0, len(insts)), make([]bool, len(insts))
	r.needsSCC = slices.ContainsFunc(insts, func(in amdgpu.Inst) bool {
		return slices.Contains(in.AppendUses(nil, r.f.Target), amdgpu.SCC) ||
			slices.Contains(in.AppendDefs(nil, r.f.Target), amdgpu.SCC) && !slices.ContainsFunc(in.Args, isDeadSCC)
	})
	settled := 0
	for i := range insts {
		in := &insts[i]
		if r.isMovable(in) {
			for _, o := range in.Args[:in.Desc().NumResults()] {
				r.waiting[o.Reg()] = i
			}
			continue
		}
		if in.Desc().IsTerminator() || slices.ContainsFunc(in.AppendDefs(nil, r.f.Target), isContext) {
			r.placeAll(settled, i)
			settled = i
		}
		r.place(i)
	}
	r.placeAll(settled, len(insts))
	return r.out
}

// placeAll starts with what only other blocks read, so that the rest follows it depth first.
func (r *reorderer) placeAll(first, end int) {
	for i := first; i < end; i++ {
		if !r.isPlaced[i] && r.escapes[r.insts[i].Args[0].Reg().Number()] {
			r.place(i)
		}
	}
	for i := first; i < end; i++ {
		r.place(i)
	}
}

func (r *reorderer) place(i int) {
	if r.isPlaced[i] {
		return
	}
	r.isPlaced[i] = true
	var sources []int
	for _, o := range r.insts[i].Args {
		if writer, isWaiting := r.waiting[o.Reg()]; isWaiting && o.Is(amdgpu.Def) {
			delete(r.waiting, o.Reg())
		} else if isWaiting {
			sources = append(sources, writer)
		}
	}
	// The latest source tends to be the costliest, and does best with the fewest other values waiting.
	slices.Sort(sources)
	for _, source := range slices.Backward(sources) {
		r.place(source)
	}
	r.out = append(r.out, r.insts[i])
}

// isMovable reports whether an instruction depends only on its virtual registers, and on EXEC and the mode.
func (r *reorderer) isMovable(in *amdgpu.Inst) bool {
	d := in.Desc()
	isFixed := func(reg amdgpu.Reg) bool { return reg.IsPhysical() && !isContext(reg) }
	isObserved := func(reg amdgpu.Reg) bool { return reg.IsPhysical() && (reg != amdgpu.SCC || r.needsSCC) }
	return (d.IsVALU() || d.IsSALU() || in.Op == op.COPY || in.Op == op.REG_SEQUENCE || in.Op == op.IMPLICIT_DEF) &&
		d.NumResults() > 0 && !d.HasSideEffects() && !d.MayLoad() && !d.MayStore() && !d.IsTerminator() &&
		!slices.ContainsFunc(in.AppendDefs(nil, r.f.Target), isObserved) && in.Args[0].Reg().IsVirtual() &&
		!slices.ContainsFunc(in.AppendUses(nil, r.f.Target), isFixed)
}
