package rewrite

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// Stats counts what [Compact] did.
type Stats struct {
	Folded  int // registers that an instruction now reads as a constant
	Removed int // moves of constants that nothing reads any more
	Shrunk  int
}

// Add adds the counts of another function.
func (s *Stats) Add(other Stats) {
	s.Folded += other.Folded
	s.Removed += other.Removed
	s.Shrunk += other.Shrunk
}

// Compact makes a function's code smaller without changing a value. In SSA form it folds constants into their users and
// removes the moves that this leaves unread. Then it shrinks every instruction that it can.
//
// Outside SSA form the number of instructions stays the same, and so do the wait states between them.
func Compact(f *amdgpu.Function) Stats {
	var stats Stats
	if f.IsSSA {
		stats = foldConstants(f)
	}
	// Near an s_getpc_b64, a scalar literal may be a distance that has to grow or shrink with the code.
	shrinksScalars := f.IsMIR || !readsPC(f)
	settings := selectedVGPRs(f)
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Desc().IsSALU() && !shrinksScalars {
				continue
			}
			long := *in
			if !Shrink(f, in) {
				continue
			}
			if setting, isSelected := settings[in]; isSelected && !reaches(in, setting) {
				*in = long
				continue
			}
			stats.Shrunk++
		}
	}
	return stats
}

// selectedVGPRs returns what s_set_vgpr_msb has set for each instruction that relies on it. It selects by the place of
// an operand, which shrinking may change.
func selectedVGPRs(f *amdgpu.Function) map[*amdgpu.Inst]amdgpu.VGPRMSBs {
	if !flow.ObeysVGPRMSBs(f) {
		return nil
	}
	p, settings := flow.Prepare(f), map[*amdgpu.Inst]amdgpu.VGPRMSBs{}
	for at, setting := range p.VGPRMSBs() {
		if int(at.Index) < len(f.Blocks[at.Block].Insts) && (reaches(p.Inst(at), setting) || p.Inst(at).Is(amdgpu.UnknownVGPRs)) {
			settings[p.Inst(at)] = setting
		}
	}
	return settings
}

func reaches(in *amdgpu.Inst, setting amdgpu.VGPRMSBs) bool {
	needed, isPossible := in.NeededVGPRMSBs()
	return isPossible && setting.Satisfies(needed)
}

func readsPC(f *amdgpu.Function) bool {
	return slices.ContainsFunc(f.Blocks, func(b *amdgpu.Block) bool {
		return slices.ContainsFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Op == op.S_GETPC_B64 })
	})
}

// A virtual is what folding knows of a virtual register.
type virtual struct {
	reads                int
	wasRead              bool // a move that nothing ever read is not folding's to remove
	value                int64
	isConstant, isInline bool
}

type folder struct {
	f        *amdgpu.Function
	virtuals []virtual
	stats    Stats
}

func foldConstants(f *amdgpu.Function) Stats {
	p := folder{f: f, virtuals: make([]virtual, f.NumVirtuals())}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			p.countReads(&b.Insts[i], 1)
		}
	}
	// A fold can leave a literal with one reader, or make room for another constant.
	order := flow.NewGraph(f).Order
	for before := -1; before != p.stats.Folded; {
		before = p.stats.Folded
		for _, block := range order {
			for i := range f.Blocks[block].Insts {
				if in := &f.Blocks[block].Insts[i]; !in.Is(amdgpu.Bundled) {
					p.foldInto(in)
					p.noteConstant(in)
				}
			}
		}
	}
	for _, b := range f.Blocks {
		count := len(b.Insts)
		b.Insts = slices.DeleteFunc(b.Insts, p.isSpent)
		p.stats.Removed += count - len(b.Insts)
	}
	return p.stats
}

// virtual returns the entry of a register operand, or nil if it is no virtual register.
func (p *folder) virtual(o amdgpu.Operand) *virtual {
	if r := o.Reg(); r.IsVirtual() && r.Number() < len(p.virtuals) {
		return &p.virtuals[r.Number()]
	}
	return nil
}

func (p *folder) countReads(in *amdgpu.Inst, change int) {
	for _, o := range in.Args {
		if v := p.virtual(o); v != nil && !o.Is(amdgpu.Def) {
			v.reads, v.wasRead = v.reads+change, true
		}
	}
}

func (p *folder) noteConstant(in *amdgpu.Inst) {
	source, ok := FoldableCopy(p.f, in)
	if !ok || !source.IsImm() || in.Args[0].Sub != amdgpu.Whole {
		return
	}
	t, typ := p.f.Target, amdgpu.Int32
	if p.f.Bits(in.Args[0]) == 64 {
		typ = amdgpu.Int64
	}
	if v := p.virtual(in.Args[0]); v != nil && (typ == amdgpu.Int32 || !t.Encodes(in.Op) || extendsAlike(t, source.Imm())) {
		v.value, v.isConstant = source.Imm(), true
		_, v.isInline = t.InlineCode(v.value, typ)
	}
}

// foldInto folds the constants that cost nothing: inline ones, and a literal whose move goes away or is repeated anyway.
func (p *folder) foldInto(in *amdgpu.Inst) {
	for _, o := range in.Args {
		v := p.virtual(o)
		if v == nil || !v.isConstant || o.Is(amdgpu.Def) || !v.isInline && v.reads > 1 && in.Op != op.COPY {
			continue
		}
		old := *in
		if FoldImmediate(p.f, in, o.Reg(), v.value) {
			p.countReads(&old, -1)
			p.countReads(in, 1)
			p.stats.Folded++
		}
	}
}

func (p *folder) isSpent(in amdgpu.Inst) bool {
	if len(in.Args) == 0 || !in.Args[0].Is(amdgpu.Def) || in.Op == op.BUNDLE {
		return false
	}
	v := p.virtual(in.Args[0])
	return v != nil && v.isConstant && v.wasRead && v.reads == 0
}
