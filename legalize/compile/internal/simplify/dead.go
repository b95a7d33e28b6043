package simplify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// dropDeadCode keeps the instructions with an effect, and those that they depend on.
func dropDeadCode(f *amdgpu.Function, g *flow.Graph) {
	writers, isNeeded := make([][]*amdgpu.Inst, f.NumVirtuals()), map[*amdgpu.Inst]bool{}
	var pending []*amdgpu.Inst
	live := flow.NewLiveness(f, g)
	for block, b := range f.Blocks {
		for after, regs := range live.Backward(block) {
			if after == 0 {
				break
			}
			in := &b.Insts[after-1]
			for _, o := range in.Args {
				if o.Reg().IsVirtual() && o.Is(amdgpu.Def) {
					writers[o.Reg().Number()] = append(writers[o.Reg().Number()], in)
				}
			}
			if hasEffect(f, in, regs) {
				pending = append(pending, in)
			}
		}
	}
	for len(pending) > 0 {
		in := pending[len(pending)-1]
		pending, isNeeded[in] = pending[:len(pending)-1], true
		for _, o := range in.Args {
			if r := o.Reg(); r.IsVirtual() && !o.Is(amdgpu.Def|amdgpu.Undef) {
				pending, writers[r.Number()] = append(pending, writers[r.Number()]...), nil
			}
		}
	}
	for _, b := range f.Blocks {
		kept := make([]amdgpu.Inst, 0, len(b.Insts))
		for i := range b.Insts {
			if isNeeded[&b.Insts[i]] {
				kept = append(kept, b.Insts[i])
			}
		}
		b.Insts = kept
	}
}

// hasEffect reports whether an instruction does more than write virtual registers, or an SCC or VCC that nothing reads.
func hasEffect(f *amdgpu.Function, in *amdgpu.Inst, liveAfter *flow.RegSet) bool {
	d := in.Desc()
	results := in.AppendDefs(make([]amdgpu.Reg, 0, 4), f.Target)
	isObserved := func(r amdgpu.Reg) bool {
		return r.IsPhysical() && (r != amdgpu.SCC && !amdgpu.VCC.Contains(r) || liveAfter.Overlaps(r))
	}
	return d.HasSideEffects() || d.MayStore() || d.IsTerminator() || d.IsReturn() || len(results) == 0 || slices.ContainsFunc(results, isObserved) ||
		slices.ContainsFunc(in.Memory(), func(m amdgpu.MemOperand) bool { return m.IsOrdered() })
}
