package run

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/verify/race/internal/expr"
)

// place appends what says where an instruction goes in memory, and what it takes there.
func (g *group) place(s *step, address, data []expr.Ref) (_, _ []expr.Ref) {
	specs := s.Desc().Operands()
	for i := range specs {
		switch specs[i].Role {
		case amdgpu.RoleBase, amdgpu.RoleOffset, amdgpu.RoleDescriptor, amdgpu.RoleSampler:
			address = g.appendAll(address, s.Args[i], (*group).read)
		case amdgpu.RoleData:
			data = g.appendAll(data, s.Args[i], (*group).read)
		}
	}
	return address, data
}

// loaded returns what a load gives. Each visit gets new values, or a loop that polls would never end.
func (g *group) loaded(s *step, address []expr.Ref, spread expr.Spread) expr.Ref {
	name := expr.Mix(s.name, uint64(g.visits[s.counted]))
	if spread != 0 {
		name = expr.Mix(name, uint64(s.counted))
	}
	return g.Unknown(expr.Unknown{Name: name, Inputs: FromData, Spread: spread, MixesLanes: s.Desc().Access().Is(amdgpu.TransposedAccess)}, address...)
}

func (g *group) accessMemory(s *step) {
	var addressBuffer, dataBuffer [20]expr.Ref
	d := s.Desc()
	a := d.Access()
	if a.Kind == amdgpu.LoadAccess && g.loadProvided(s) {
		return
	}
	g.visit(s)
	address, data := g.place(s, addressBuffer[:0], dataBuffer[:0])
	isScratch := d.IsScratch() || d.IsSpill() || d.IsMUBUF() && g.Inputs(g.whole(s.Arg(arg.SRsrc), 0))&fromScratch != 0
	if !isScratch {
		g.noteGlobal(a.Kind != amdgpu.LoadAccess, address)
	}
	if a.Kind != amdgpu.LoadAccess {
		mask := g.exec
		if d.IsScalarUnit() {
			mask = expr.Full
		}
		g.use(mask, address...)
		g.use(mask, data...)
	}
	if isScratch && g.accessScratch(s, data) || !counter.ReturnsData(s.Inst) {
		return
	}
	var spread expr.Spread
	if isScratch || a.Kind != amdgpu.LoadAccess {
		spread = expr.ByWave | expr.ByLane
	}
	g.writeLoaded(s, g.loaded(s, address, spread))
}

func (g *group) writeLoaded(s *step, value expr.Ref) {
	r := s.Args[0].Reg()
	if half := s.Desc().Access().Half; half != amdgpu.Whole && r.Bits() == 32 {
		r = r.Sub(half)
	}
	g.writeParts(r, value, 0)
}

func (g *group) noteGlobal(isStore bool, address []expr.Ref) {
	a := GlobalAccess{Lo: g.waits, Hi: int32(len(g.Signals)), IsStore: isStore}
	for _, r := range address {
		a.Pointers |= g.Inputs(r) & g.pointers
	}
	if a.Pointers == 0 {
		a.Pointers = ^a.Pointers
	}
	if noted := g.trace.Global; len(noted) == 0 || noted[len(noted)-1] != a {
		g.trace.Global = append(g.trace.Global, a)
	}
}

// loadProvided runs a load of arguments, or from the dispatch packet, and reports whether it is one.
func (g *group) loadProvided(s *step) bool {
	d := s.Desc()
	base, offset, fixed := s.Arg(arg.SBase), s.Arg(arg.SOffset), s.Arg(arg.Offset).Imm()
	switch {
	case d.IsFLAT():
		if base, offset = s.Arg(arg.SAddr), s.Arg(arg.VAddr); !base.IsReg() || base.Reg().IsNull() {
			base, offset = offset, amdgpu.Operand{}
		}
	case !d.IsSMEM() || d.IsScalarBuffer():
		return false
	case g.target.Generation() <= 7:
		fixed *= dwordBytes
	}
	low, high, added := g.read(base, 0), g.read(base, 1), g.read(offset, 0)
	if high != kernargSegment && high != dispatchSegment || !(low | added).IsConst() {
		return false
	}
	var buffer [16]expr.Ref
	a, address := d.Access(), uint64(high<<32|low)+uint64(added)+uint64(fixed)
	values := buffer[:min(s.Args[0].Reg().Dwords(), len(buffer))]
	for i := range values {
		value, ok := g.provided(address&^(dwordBytes-1) + uint64(dwordBytes*i))
		if !ok || a.Half != amdgpu.Whole {
			return false
		}
		if values[i] = value; a.Bytes < dwordBytes || address%dwordBytes != 0 {
			values[i] = g.narrow(value, int(address%dwordBytes), a)
		}
	}
	g.write(s.Args[0].Reg(), g.exec, values...)
	return true
}

func (g *group) narrow(dword expr.Ref, skew int, a *amdgpu.Access) expr.Ref {
	spare := 32 - 8*int(a.Bytes)
	switch {
	case !dword.IsConst() || skew+int(a.Bytes) > dwordBytes:
		return g.Unknown(expr.Unknown{Name: uint64(skew<<16 | int(a.Bytes)<<8 | int(a.Number))}, dword)
	case a.Number == amdgpu.SignedNumber:
		return expr.Const(uint32(int32(dword.Offset()>>(8*skew)) << spare >> spare))
	}
	return expr.Const(dword.Offset() >> (8 * skew) << spare >> spare)
}

// accessScratch follows values through the fixed places to which registers are spilled, and reports whether it could.
func (g *group) accessScratch(s *step, data []expr.Ref) bool {
	d := s.Desc()
	a, place := d.Access(), expr.Const(uint32(s.Arg(arg.Offset).Imm()))
	isFixed := a.Bytes >= dwordBytes && a.Kind != amdgpu.AtomicAccess && a.Flags == 0
	if d.IsSpill() {
		place = g.whole(s.Args[1], 0).Plus(place.Offset())
	} else if isFixed = isFixed && !s.Arg(arg.VAddr).IsReg(); d.IsScratch() {
		place = g.whole(s.Arg(arg.SAddr), 0).Plus(place.Offset())
		isFixed = isFixed && place.IsConst()
	} else {
		isFixed = isFixed && g.whole(s.Arg(arg.SOffset), 0) == 0
	}
	switch isFixed = isFixed && place.Offset()%dwordBytes == 0; {
	case a.Kind == amdgpu.LoadAccess:
		return isFixed && g.reload(s.Args[0].Reg(), place)
	case !isFixed:
		clear(g.scratch)
		return false
	case g.scratch == nil:
		g.scratch = map[expr.Ref]expr.Ref{}
	}
	if d.IsSpill() {
		data = g.appendAll(nil, s.Args[0], (*group).read)
	}
	for i, value := range data {
		at := place.Plus(uint32(dwordBytes * i))
		old, isSet := g.scratch[at]
		if !isSet {
			old = g.rubbish
		}
		if g.scratch[at] = value; !d.IsSGPRSpill() {
			g.scratch[at] = g.Choose(g.exec, value, old)
		}
	}
	return true
}

func (g *group) reload(r amdgpu.Reg, place expr.Ref) bool {
	var buffer [32]expr.Ref
	values := buffer[:r.Dwords()]
	for i := range values {
		value, isSet := g.scratch[place.Plus(uint32(dwordBytes*i))]
		if !isSet {
			return false
		}
		values[i] = g.Within(g.exec, value)
	}
	g.write(r, g.exec, values...)
	return true
}
