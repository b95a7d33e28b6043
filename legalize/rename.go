package legalize

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// renames collects changes to virtual registers, for one sweep over the function at the end.
type renames struct {
	f        *amdgpu.Function
	original int // how many virtual registers the input had
	by       []rename
}

type rename struct {
	to amdgpu.Operand // of KindNone if the register stays
	// isTouched says that the register has a new class or new readers, so that its kill flags may be wrong.
	isTouched bool
}

func newRenames(f *amdgpu.Function) renames { return renames{f: f, original: f.NumVirtuals()} }

func (r *renames) of(reg amdgpu.Reg) *rename {
	if missing := reg.Number() + 1 - len(r.by); missing > 0 {
		r.by = append(r.by, make([]rename, missing)...)
	}
	return &r.by[reg.Number()]
}

func (r *renames) touch(reg amdgpu.Reg) {
	if reg.IsVirtual() {
		r.of(reg).isTouched = true
	}
}

func (r *renames) isTouched(reg amdgpu.Reg) bool {
	return reg.IsVirtual() && reg.Number() < len(r.by) && r.by[reg.Number()].isTouched
}

// isFresh reports whether an operand is a whole temporary that still has its own name.
func (r *renames) isFresh(o amdgpu.Operand) bool {
	return o.Reg().IsVirtual() && o.Reg().Number() >= r.original && o.Sub == amdgpu.Whole && *r.of(o.Reg()) == rename{}
}

// replace has every mention of a register name another, or a part of one. It declines to close a cycle.
func (r *renames) replace(old amdgpu.Reg, with amdgpu.Operand) bool {
	with = r.resolve(with.Value())
	if with.Reg() == old {
		return false
	}
	r.touch(with.Reg())
	r.of(old).to = with
	return true
}

func (r *renames) resolve(o amdgpu.Operand) amdgpu.Operand {
	reg := o.Reg()
	if !reg.IsVirtual() || reg.Number() >= len(r.by) || !r.by[reg.Number()].to.IsReg() {
		return o
	}
	to := r.resolve(r.by[reg.Number()].to)
	r.by[reg.Number()].to = to
	to.Sub, to.Mods, to.Flags = to.Sub.Sub(o.Sub), o.Mods, o.Flags
	return to
}

// apply carries out the changes, and has each PHI name the last piece of a predecessor that was split.
func (r *renames) apply(lastPiece map[amdgpu.BlockID]amdgpu.BlockID) {
	for _, b := range r.f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			for place, o := range in.Args {
				if o.Kind == amdgpu.KindBlock && in.Op == op.PHI {
					if piece, isSplit := lastPiece[o.Block()]; isSplit {
						in.Args[place], in.Flags = piece.Operand(), in.Flags|amdgpu.Rewritten
					}
				} else if o = r.resolve(o); r.isTouched(o.Reg()) {
					o.Flags &^= amdgpu.Killed
					in.Args[place], in.Flags = o, in.Flags|amdgpu.Rewritten
				}
			}
		}
	}
}
