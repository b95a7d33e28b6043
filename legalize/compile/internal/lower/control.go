package lower

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// HoistJoins moves each SI_END_CF to the start of its block. Instruction selection may put before it what all the lanes need.
func HoistJoins(f *amdgpu.Function) {
	for _, b := range f.Blocks {
		first := countPHIs(b)
		for i := first; f.IsSSA && i < len(b.Insts); i++ {
			in := b.Insts[i]
			d := in.Desc()
			if in.Op != op.SI_END_CF {
				if d.MayStore() || d.HasSideEffects() || writes(f.Target, &in, amdgpu.EXEC) {
					break
				}
				continue
			}
			// Its mask can only be a copy, or a copy of a copy, of what came into the block.
			moved, rest := []amdgpu.Inst{in}, []amdgpu.Inst(nil)
			for _, earlier := range slices.Backward(b.Insts[first:i]) {
				if mask := moved[len(moved)-1]; earlier.Op == op.COPY && earlier.Args[0].Reg() == mask.Args[min(len(moved)-1, 1)].Reg() {
					moved = append(moved, earlier)
				} else {
					rest = append(rest, earlier)
				}
			}
			mask := moved[len(moved)-1].Args[min(len(moved)-1, 1)].Reg()
			if slices.ContainsFunc(rest, func(earlier amdgpu.Inst) bool { return writes(f.Target, &earlier, mask) }) {
				break
			}
			reordered := slices.Concat(rest, moved)
			slices.Reverse(reordered)
			first += len(moved)
			copy(b.Insts[first-len(moved):], reordered)
		}
	}
}

func countPHIs(b *amdgpu.Block) int {
	count := 0
	for count < len(b.Insts) && b.Insts[count].Op == op.PHI {
		count++
	}
	return count
}

// Control turns SI_IF and its kin into operations on EXEC. Those that end a block stay terminators, so that the vector
// copies for PHIs go before them.
func Control(f *amdgpu.Function) error {
	c := control{onlyRestores: map[amdgpu.Reg]bool{}, writers: map[amdgpu.Reg]writer{}}
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			for _, o := range in.Args {
				if only, isSeen := c.onlyRestores[o.Reg()]; o.IsReg() && !o.Is(amdgpu.Def) && f.Banks(o) == amdgpu.ScalarBank {
					c.onlyRestores[o.Reg()] = in.Op == op.SI_END_CF && (only || !isSeen)
				}
			}
		}
	}
	return rewriteEach(f, c.replace)
}

type control struct {
	onlyRestores map[amdgpu.Reg]bool   // the masks that only SI_END_CF reads, which may thus hold more lanes than it lacks
	writers      map[amdgpu.Reg]writer // of the results of compares
	now          writer
}

// A writer is a stretch of a block in which EXEC does not change.
type writer struct{ block, changes int }

func (c *control) replace(r *rewriter, in *amdgpu.Inst) bool {
	t, exec := r.t, r.exec()
	if c.now.block = r.block; writes(t, in, amdgpu.EXEC) {
		c.now.changes++
	} else if d := in.Desc(); d.IsVALU() && d.IsCompare() && d.NumResults() == 1 && r.f.IsSSA && in.Args[0].Reg().IsVirtual() {
		c.writers[in.Args[0].Reg()] = c.now
	}
	or, xor := t.ForWave(op.S_OR_B32, op.S_OR_B64), t.ForWave(op.S_XOR_B32_term, op.S_XOR_B64_term)
	switch in.Op {
	case op.SI_IF:
		saved := in.Args[0].Value()
		if !c.onlyRestores[saved.Reg()] {
			saved = r.NewMask()
		}
		r.Emit(t.ForWave(op.S_AND_SAVEEXEC_B32_term, op.S_AND_SAVEEXEC_B64_term), saved, source(in.Args[1]))
		if saved != in.Args[0].Value() {
			r.Emit(xor, in.Args[0], exec, saved)
		}
		r.Emit(op.S_CBRANCH_EXECZ, in.Args[2])
	case op.SI_ELSE:
		r.otherwise(in)
	case op.SI_IF_BREAK:
		leaving := source(in.Args[1])
		if at, isCompare := c.writers[leaving.Reg()]; !isCompare || at != c.now { // a compare is 0 in inactive lanes
			leaving = r.NewMask()
			r.Emit(t.ForWave(op.S_AND_B32, op.S_AND_B64), leaving, exec, source(in.Args[1]))
		}
		r.Emit(or, in.Args[0], leaving, source(in.Args[2]))
	case op.SI_LOOP:
		r.Emit(t.ForWave(op.S_ANDN2_B32_term, op.S_ANDN2_B64_term), exec, exec, source(in.Args[0]))
		r.Emit(op.S_CBRANCH_EXECNZ, in.Args[1])
	case op.SI_WATERFALL_LOOP:
		r.Emit(op.S_CBRANCH_EXECNZ, in.Args[0])
	case op.SI_END_CF:
		r.Emit(or, exec, exec, source(in.Args[0]))
	default:
		return false
	}
	return true
}

// otherwise runs the block of an SI_ELSE in the lanes of both arms, and leaves it with those of the second.
func (r *rewriter) otherwise(in *amdgpu.Inst) {
	t, first, body := r.t, r.NewMask(), r.Block
	phis := countPHIs(body)
	isChanged := slices.ContainsFunc(body.Insts, func(in amdgpu.Inst) bool { return writes(t, &in, amdgpu.EXEC) })
	for i := phis; i < len(body.Insts); i++ {
		if writes(t, &body.Insts[i], in.Args[1].Reg()) {
			phis = i + 1
		}
	}
	if !isChanged {
		first = in.Args[0].Value()
	}
	body.Insts = slices.Insert(body.Insts, phis, r.f.Build(t.ForWave(op.S_OR_SAVEEXEC_B32, op.S_OR_SAVEEXEC_B64), first, source(in.Args[1])))
	if isChanged {
		r.Emit(t.ForWave(op.S_AND_B32, op.S_AND_B64), in.Args[0], r.exec(), first)
	}
	r.Emit(t.ForWave(op.S_XOR_B32_term, op.S_XOR_B64_term), r.exec(), r.exec(), in.Args[0].Value())
	r.Emit(op.S_CBRANCH_EXECZ, in.Args[2])
}
