package kernel

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A note tells a tracer what an instruction does that its operands do not show.
type note struct {
	at     flow.Site
	kind   noteKind
	reg    amdgpu.Reg
	spill  span
	cause  cause // of the garbage that it spoils reg with, or that it restores from a place where nothing was saved
	cleans span
}

type noteKind uint8

const (
	onlyCleans noteKind = iota
	saves               // reg to spill
	restores            // reg from spill
	spoils              // reg
)

// spills has the places of a kernel beyond its registers, and the notes that any trace of it needs.
type spills struct {
	notes []note
	end   place
}

// maxSpills bounds the size of a state. A reload from further places counts as sound.
const maxSpills = 2048

func (c *checker) findSpills(scratch []scratchAccess) spills {
	s := spills{end: firstSpill}
	c.noteLanes(&s)
	slots := c.noteScratch(&s, scratch)
	scalars, vectors := span{0, placeOf(amdgpu.AGPR(0, 1))}, span{placeOf(amdgpu.AGPR(0, 1)), s.end}
	for _, at := range c.sites[opaque] {
		banks := hiddenBanks(c.Inst(at))
		if banks&amdgpu.ScalarBank != 0 {
			s.notes = append(s.notes, note{at: at, cleans: scalars})
		}
		if banks&amdgpu.VectorBanks != 0 {
			s.notes = append(s.notes, note{at: at, cleans: vectors})
		}
	}
	if slots.end > slots.first {
		for _, at := range c.sites[flatStores] {
			s.notes = append(s.notes, note{at: at, cleans: slots})
		}
	}
	return s
}

// laneOf returns the lane that an instruction reads or writes, if that is a constant.
func (c *checker) laneOf(in *amdgpu.Inst) (place, bool) {
	const laneOperand = 2
	if len(in.Args) <= laneOperand || !in.Args[laneOperand].IsImm() {
		return 0, false
	}
	return place(in.Args[laneOperand].Imm() & int64(c.t.WaveSize()-1)), true
}

// noteLanes gives a place to each lane of the VGPRs into which scalars are spilled.
func (c *checker) noteLanes(s *spills) {
	if len(c.sites[laneWrites]) == 0 || len(c.sites[laneReads]) == 0 {
		return
	}
	lanesOf, size := map[amdgpu.Reg]span{}, place(c.t.WaveSize())
	var carriers flow.RegSet
	for _, at := range c.sites[laneWrites] {
		in := c.Inst(at)
		lane, isConstant := c.laneOf(in)
		carrier := resultOf(in)
		if _, isKnown := lanesOf[carrier]; isConstant && !isKnown && s.end+size <= firstSpill+maxSpills/2 {
			lanesOf[carrier], s.end = span{s.end, s.end + size}, s.end+size
			carriers.Add(carrier)
		}
		if lanes, isKnown := lanesOf[carrier]; isKnown && isConstant {
			one := span{lanes.first + lane, lanes.first + lane + 1}
			s.notes = append(s.notes, saveNote(at, in.Args[1], one))
		}
	}
	for _, at := range c.sites[laneReads] {
		in := c.Inst(at)
		if lane, isConstant := c.laneOf(in); isConstant && carriers.Overlaps(in.Args[1].Reg()) {
			first := lanesOf[in.Args[1].Reg().Resize(1)].first + lane
			s.notes = append(s.notes, note{at: at, kind: restores, reg: resultOf(in), spill: span{first, first + 1}, cause: unsavedLane})
		}
	}
	c.noteOtherWrites(s, &carriers, lanesOf)
}

func saveNote(at flow.Site, value amdgpu.Operand, to span) note {
	if !value.IsReg() || value.Is(amdgpu.Undef) || value.Reg().Bits() != 32*int(to.end-to.first) {
		return note{at: at, cleans: to}
	}
	return note{at: at, kind: saves, reg: value.Reg(), spill: to, cleans: to}
}

// noteOtherWrites lets any other write of such a VGPR set all its lanes. A compiler's IMPLICIT_DEF writes nothing.
func (c *checker) noteOtherWrites(s *spills, carriers *flow.RegSet, lanesOf map[amdgpu.Reg]span) {
	for block, b := range c.Function.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			for j := range min(len(in.Args), max(in.Desc().NumResults(), 1)) {
				written := in.Args[j].Reg()
				if !in.Args[j].Is(amdgpu.Def) || !carriers.Overlaps(written) || in.Desc().IsMeta() || c.savesLane(in) {
					continue
				}
				for dword := range written.Dwords() {
					s.notes = append(s.notes, note{at: flow.Site{Block: int32(block), Index: int32(i)}, cleans: lanesOf[dwordOf(written, dword)]})
				}
			}
		}
	}
}

func (c *checker) savesLane(in *amdgpu.Inst) bool {
	_, isConstant := c.laneOf(in)
	return isConstant && (in.Op == op.V_WRITELANE_B32 || in.Op == op.SI_SPILL_S32_TO_VGPR)
}

// noteScratch gives a place to each dword of scratch memory, and returns them all.
func (c *checker) noteScratch(s *spills, accesses []scratchAccess) span {
	slots := span{s.end, s.end}
	within := func(a scratchAccess) span {
		return span{slots.first + place(a.offset/dwordSize), slots.first + place((a.offset+a.size+dwordSize-1)/dwordSize)}
	}
	isFollowed := func(a scratchAccess) bool {
		return a.isKnown && a.offset >= 0 && a.offset+a.size <= dwordSize*maxSpills/2
	}
	for _, a := range accesses {
		if isFollowed(a) {
			slots.end = max(slots.end, within(a).end)
		}
	}
	for _, a := range accesses {
		in := c.Inst(a.at)
		switch isLoad := !in.Desc().MayStore(); {
		case !isFollowed(a) && !isLoad:
			s.notes = append(s.notes, note{at: a.at, cleans: slots})
		case !isFollowed(a):
		case !isLoad:
			s.notes = append(s.notes, saveNote(a.at, in.Arg(arg.VData), within(a)))
		case a.offset%dwordSize == 0 && int64(resultOf(in).Bits()) == 8*a.size:
			s.notes = append(s.notes, note{at: a.at, kind: restores, reg: resultOf(in), spill: within(a), cause: unstoredScratch})
		}
	}
	s.end = slots.end
	return slots
}
