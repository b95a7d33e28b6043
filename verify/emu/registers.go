package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/verify/internal/lanes"
)

// A cell is a 32-bit register. A true scalar has the same value in every lane.
type cell struct {
	lanes   [maxLanes]uint32
	perLane bool
}

func (c *cell) fill(value uint32) {
	for lane := 0; lane < maxLanes; lane += 4 {
		*(*[4]uint32)(c.lanes[lane:]) = [...]uint32{value, value, value, value}
	}
}

// A vector is a value of up to 64 bits for each lane.
type vector struct {
	lanes   [maxLanes]uint64
	perLane bool
}

func (v *vector) fill(value uint64) *vector {
	for lane := 0; lane < maxLanes; lane += 4 {
		*(*[4]uint64)(v.lanes[lane:]) = [...]uint64{value, value, value, value}
	}
	v.perLane = false
	return v
}

// mask reads the value as a lane mask: each lane gives its own bit.
func (v *vector) mask() uint64 {
	if !v.perLane {
		return v.lanes[0]
	}
	var mask uint64
	for lane, value := range &v.lanes {
		mask |= value & (1 << lane)
	}
	return mask
}

// agreed returns the value of the first of some lanes, and whether the others have it too.
func (v *vector) agreed(among uint64) (value uint64, ok bool) {
	value = v.lanes[lanes.First(among)]
	for lane := range lanes.Of(among) {
		if v.lanes[lane] != value {
			return value, false
		}
	}
	return value, true
}

// A place is some bits of a register. One of a single bit is a lane mask that awaits lowering (vreg_1).
type place struct {
	cells               []*cell
	offset, bits        int
	isVector, isVirtual bool
}

func (p place) dwords() int { return (p.bits + 31) / 32 }

// part returns some bits of the place, or as many of them as it has.
func (p place) part(offset, bits int) place {
	p.offset, p.bits = p.offset+offset, max(min(bits, p.bits-offset), 0)
	return p
}

func (p place) dword(i int) place { return p.part(32*i, 32) }

func (p place) load(v *vector) *vector {
	if p.bits == 0 {
		return v.fill(0)
	}
	low := p.cells[p.offset/32]
	v.perLane = low.perLane
	switch {
	case p.bits == 1:
		var mask uint64
		for lane, bit := range &low.lanes {
			mask |= uint64(bit&1) << lane
		}
		v.fill(mask)
	case p.bits <= 32:
		shift, mask := uint(p.offset)%32, ones(p.bits)
		for lane, value := range &low.lanes {
			v.lanes[lane] = uint64(value>>shift) & mask
		}
	default:
		high := p.cells[p.offset/32+1]
		for lane, value := range &low.lanes {
			v.lanes[lane] = uint64(value) | uint64(high.lanes[lane])<<32
		}
		v.perLane = v.perLane || high.perLane
	}
	return v
}

// store writes up to 64 bits in some lanes.
func (p place) store(v *vector, among uint64) {
	if p.bits == 1 {
		for lane := range lanes.Of(among) {
			p.cells[0].lanes[lane] = uint32(v.lanes[lane] >> lane & 1)
		}
		return
	}
	shift := uint(p.offset) % 32
	written := uint32(ones(min(p.bits, 32))) << shift
	for i := range min(p.dwords(), 2) {
		c, from := p.cells[p.offset/32+i], uint(32*i)%64
		if among == allLanes && p.bits >= 32 {
			for lane, value := range &v.lanes {
				c.lanes[lane] = uint32(value >> from)
			}
		} else {
			for lane := range lanes.Of(among) {
				c.lanes[lane] = c.lanes[lane]&^written | uint32(v.lanes[lane]>>from)<<shift&written
			}
		}
		c.perLane = p.isVector || v.perLane || c.perLane && (among != allLanes || p.bits < 32)
	}
}

func ones(count int) uint64 { return 1<<uint(count) - 1 }

// place returns where a register operand lies. Any other operand, and null, lie nowhere.
func (w *Wave) place(o amdgpu.Operand) place {
	r := o.Reg()
	if r.IsVirtual() {
		return w.virtualPlace(o, w.virtual)
	}
	if r == amdgpu.NoReg || r.IsNull() {
		return place{}
	}
	first, _ := r.Units()
	file, index := &w.scalars, first/2
	if firstVGPR, _ := amdgpu.VGPR(0, 1).Units(); first >= firstVGPR {
		file, index = &w.vectors, (first-firstVGPR)/2
	}
	*file = append(*file, make([]*cell, max(index+r.Dwords()-len(*file), 0))...)
	cells := (*file)[index:][:r.Dwords()]
	for i := range cells {
		if cells[i] == nil {
			dword := r.Resize(len(cells)).Slice(i, 1)
			cells[i], w.touched = w.newCells(1)[0], append(w.touched, dword)
			w.initialize(cells[i], dword)
		}
	}
	return place{cells: cells, offset: 16 * (first % 2), bits: r.Bits(), isVector: r.Bank() != amdgpu.ScalarBank}
}

func (w *Wave) virtualPlace(o amdgpu.Operand, file [][]*cell) place {
	class := w.f.Class(o.Reg())
	if class == amdgpu.NoClass {
		w.fail(ErrMalformed)
		return place{}
	}
	p := place{cells: file[o.Reg().Number()], bits: class.Bits(), isVector: class.Banks()&amdgpu.ScalarBank == 0, isVirtual: true}
	if p.cells == nil {
		p.cells = w.newCells(p.dwords())
		for _, c := range p.cells {
			c.fill(w.undefined)
			c.perLane = p.isVector
		}
		file[o.Reg().Number()] = p.cells
	}
	if o.Sub != amdgpu.Whole {
		return p.part(o.Sub.BitOffset(), o.Sub.Bits())
	}
	return p
}

// newCells returns cells that may hold anything.
func (s *storage) newCells(count int) []*cell {
	const batch = 32
	for s.used += count; len(s.cells) < s.used; {
		fresh := make([]cell, batch)
		for i := range fresh {
			s.cells = append(s.cells, &fresh[i])
		}
	}
	return s.cells[s.used-count : s.used]
}

// read puts up to 64 bits of an operand into v, without its modifiers.
func (w *Wave) read(o amdgpu.Operand, v *vector) *vector {
	switch o.Reg() {
	case amdgpu.SrcSCC:
		o = amdgpu.SCC.Operand()
	case amdgpu.SrcVCCZ:
		return v.fill(uint64(bit(w.readMask(w.f.Target.VCC().Operand()) == 0)))
	case amdgpu.SrcEXECZ:
		return v.fill(uint64(bit(w.exec == 0)))
	case amdgpu.LDSDirect:
		w.fail(ErrUnsupported)
	}
	if !o.IsReg() {
		return v.fill(w.constant(o))
	}
	return w.place(o).load(v)
}

func (w *Wave) readMask(o amdgpu.Operand) uint64 { return w.read(o, &w.flags).mask() & w.laneMask }

// write stores a result as the hardware would: in the active lanes of a vector register, and whatever EXEC is in a
// scalar one. Per-lane scalars do not change in lanes whose own path leads elsewhere.
func (w *Wave) write(p place, v *vector) {
	switch {
	case p.isVector:
		p.store(v, w.exec)
	case p.isVirtual && p.bits > 0 && (v.perLane || p.cells[p.offset/32].perLane):
		p.store(v, ^w.parked)
	default:
		p.store(v, allLanes)
	}
}

func (w *Wave) writeValue(o amdgpu.Operand, value uint64) { w.write(w.place(o), w.flags.fill(value)) }

// clobber leaves a register with a value that the code may not rely on.
func (w *Wave) clobber(o amdgpu.Operand) {
	p, value := w.place(o), uint64(w.undefined)
	if o.Reg() == amdgpu.SCC {
		value &= 1
	}
	for i := range p.dwords() {
		w.write(p.dword(i), w.flags.fill(value))
	}
}

func (w *Wave) setExec(among uint64) {
	w.writeValue(w.f.Target.EXEC().Operand(), among)
	w.noteExec()
}

// noteExec brings exec up to date with the register, which any instruction may have written.
func (w *Wave) noteExec() {
	if low, high := w.execPlace.cells[0], w.execPlace.cells[1]; low.perLane || high.perLane {
		w.exec = w.execPlace.load(&w.flags).mask() & w.laneMask
	} else {
		w.exec = (uint64(low.lanes[0]) | uint64(high.lanes[0])<<32) & w.laneMask
	}
	w.parked &^= w.exec
}

func bit(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

const none = -1

func choose(condition bool, a, b int64) int64 {
	if condition {
		return a
	}
	return b
}
