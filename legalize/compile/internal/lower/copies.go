package lower

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/compile/internal/simplify"
	"github.com/siren/siren/legalize/rewrite"
)

// Untie gives an instruction whose result is tied to a source its untied form, where the tie would cost a copy.
// A multiply-add always takes it, since shrinking gives the tied form back.
func Untie(f *amdgpu.Function) {
	reads := make([]int, f.NumVirtuals())
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			for _, o := range in.Args {
				if o.Reg().IsVirtual() && !o.Is(amdgpu.Def) {
					reads[o.Reg().Number()]++
				}
			}
		}
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			for _, tie := range tiesOf(in) {
				if simplify.LendsHighHalf(in, in.Args[tie.Use].Reg()) {
					break
				}
				if r := in.Args[tie.Use].Reg(); in.Desc().Matrix().Rows == 0 || !r.IsVirtual() || reads[r.Number()] > 1 {
					rewrite.ToThreeAddress(f, in)
					break
				}
			}
		}
	}
}

func tiesOf(in *amdgpu.Inst) (ties []amdgpu.Tie) {
	for i, spec := range in.Desc().Operands() {
		if spec.TiedTo() >= 0 && in.Args[i].IsReg() {
			ties = append(ties, amdgpu.Tie{Def: spec.TiedTo(), Use: i})
		}
	}
	if in.Extra != nil {
		ties = append(ties, in.Extra.Ties...)
	}
	return ties
}

// Copies turns REG_SEQUENCE, INSERT_SUBREG and ties into copies, and gives each register of 16 bits a whole one, of
// which it is the low half. The function is out of SSA form.
func Copies(f *amdgpu.Function) error {
	widenHalves(f)
	return rewriteEach(f, func(r *rewriter, in *amdgpu.Inst) bool {
		switch in.Op {
		case op.COPY:
			r.copyPart(in.Args[0], in.Args[1])
		case op.REG_SEQUENCE:
			r.intoFresh(in, func(result amdgpu.Operand) { r.assemble(result, in.Args[1:]) })
		case op.INSERT_SUBREG:
			r.intoFresh(in, func(result amdgpu.Operand) {
				r.copyPart(result, in.Args[1])
				r.copyPart(result.Part(in.Args[3].Sub), in.Args[2])
			})
		default:
			return r.tie(in)
		}
		return true
	})
}

// widenHalves marks the write of a register that was 16 bits wide as Undef, since the other half holds nothing.
func widenHalves(f *amdgpu.Function) {
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			for i, o := range in.Args {
				if f.Class(o.Reg()).Bits() != halfBits {
					continue
				}
				if in.Args[i].Sub = amdgpu.LowHalf; o.Is(amdgpu.Def) {
					in.Args[i].Flags |= amdgpu.Undef
				}
			}
		}
	}
	for number := range f.NumVirtuals() {
		if r := amdgpu.Virtual(number); f.Class(r).Bits() == halfBits {
			f.SetClass(r, f.Target.ClassFor(f.Class(r).Banks(), dwordBits))
		}
	}
}

// intoFresh builds a result in steps. If the steps also read its register, they write a new one first.
func (r *rewriter) intoFresh(in *amdgpu.Inst, fill func(result amdgpu.Operand)) {
	result := in.Args[0].Value()
	if !slices.ContainsFunc(in.Args[1:], func(o amdgpu.Operand) bool { return !o.Is(amdgpu.Def) && o.Reg().Overlaps(result.Reg()) }) {
		fill(result)
		return
	}
	class := r.f.Class(result.Reg())
	if class.Bits() != r.f.Bits(result) {
		class = r.t.ClassFor(r.f.Banks(result), max(r.f.Bits(result), dwordBits))
	}
	fresh := r.f.NewVirtual(class).Operand()
	if r.f.Bits(result) == halfBits {
		fresh = fresh.Part(amdgpu.LowHalf)
	}
	fill(fresh)
	r.copyPart(in.Args[0], fresh)
}

// assemble first defines the whole, so that the parts that are left out have no life before this.
func (r *rewriter) assemble(result amdgpu.Operand, parts []amdgpu.Operand) {
	defined := 0
	for pair := range slices.Chunk(parts, 2) {
		defined += pair[1].Sub.Bits()
	}
	if defined < r.f.Bits(result) {
		r.Emit(op.IMPLICIT_DEF, result)
	}
	written := map[int]bool{}
	for pair := range slices.Chunk(parts, 2) {
		part, number := result.Part(pair[1].Sub), pair[1].Sub.BitOffset()/dwordBits
		if pair[1].Sub.Bits() == halfBits && !written[number] {
			part = part.With(amdgpu.Undef)
		}
		written[number] = true
		r.copyPart(part, pair[0])
	}
}

// copyPart emits a copy. Where the other half of its result holds nothing, it copies whole registers, which can be
// coalesced. Instruction selection also copies between a whole register and a half, meaning the low one.
func (r *rewriter) copyPart(to, from amdgpu.Operand) {
	toBits, fromBits := r.f.Bits(to), r.f.Bits(from)
	ownsDword := toBits > halfBits || to.Is(amdgpu.Undef) && to.Reg().IsVirtual()
	if toBits > halfBits {
		to = to.Value()
	}
	switch {
	case from.Is(amdgpu.Undef) && ownsDword:
		r.Emit(op.IMPLICIT_DEF, r.wholeDwords(to))
	case from.Is(amdgpu.Undef):
	case !from.IsReg():
		r.Copy(to, from)
	case min(toBits, fromBits) > halfBits, ownsDword && !isHighHalf(to) && !isHighHalf(from):
		r.Emit(op.COPY, r.wholeDwords(to), r.wholeDwords(from))
	case toBits > halfBits:
		r.Emit(op.COPY, to.Part(amdgpu.LowHalf).With(amdgpu.Undef), from.Value())
	case fromBits > halfBits:
		r.Emit(op.COPY, to, from.Value().Part(amdgpu.LowHalf))
	default:
		r.Emit(op.COPY, to, from.Value())
	}
}

func isHighHalf(o amdgpu.Operand) bool {
	return o.Reg().IsHighHalf() || o.Sub.BitOffset()%dwordBits != 0
}

func (r *rewriter) wholeDwords(o amdgpu.Operand) amdgpu.Operand {
	switch reg := o.Reg(); {
	case r.f.Bits(o) != halfBits:
		return o.Value()
	case reg.IsPhysical():
		return reg.Resize(1).Operand()
	case r.f.Class(reg).Bits() == dwordBits:
		return reg.Operand()
	default:
		return dword(reg.Operand(), o.Sub.BitOffset()/dwordBits)
	}
}

// tie copies each tied source to its result first. It also parts a result that is written early from its sources.
func (r *rewriter) tie(in *amdgpu.Inst) bool {
	r.tieConditionalMove(in)
	ties := slices.DeleteFunc(tiesOf(in), func(t amdgpu.Tie) bool { return in.Args[t.Def].Value() == in.Args[t.Use].Value() })
	specs := in.Desc().Operands()
	isEarly := in.Desc().NumResults() > 0 && (specs[0].EarlyClobber || in.Args[0].Is(amdgpu.EarlyClobber)) && len(tiesOf(in)) == 0
	if len(ties) == 0 && !isEarly {
		return false
	}
	r.intoFresh(in, func(first amdgpu.Operand) {
		tied := in.Clone()
		tied.Args[0].Set(first.With(in.Args[0].Flags))
		for _, t := range ties {
			r.copyPart(tied.Args[t.Def].Value().With(tied.Args[t.Def].Flags&amdgpu.Undef), tied.Args[t.Use])
			tied.Args[t.Use].Set(tied.Args[t.Def].Value())
		}
		r.keep(&tied)
	})
	return true
}

// tieConditionalMove spells out that s_cmov may keep its result's old value, which in SSA form an implicit operand names.
func (r *rewriter) tieConditionalMove(in *amdgpu.Inst) {
	if in.Op != op.S_CMOV_B32 && in.Op != op.S_CMOV_B64 && in.Op != op.S_CMOVK_I32 || len(tiesOf(in)) > 0 {
		return
	}
	*in = in.Clone()
	old := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool { return o.Is(amdgpu.Implicit) && o.Reg().IsVirtual() })
	if old < 0 {
		old, in.Args = len(in.Args), append(in.Args, in.Args[0].Value().With(amdgpu.Implicit))
	}
	in.Extra = &amdgpu.Extra{Ties: []amdgpu.Tie{{Def: 0, Use: old}}}
}
