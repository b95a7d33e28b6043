package run

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race/internal/expr"
)

func (m *Machine) newAccess(a *Access) *Access {
	const accessWork = 60
	kept := m.accesses.New()
	*kept, m.trace.Accesses = *a, append(m.trace.Accesses, kept)
	m.Work -= accessWork
	return kept
}

// record issues an access.
func (g *group) record(s *step, given *Access) {
	a := g.newAccess(given)
	a.Inst, a.Site, a.Queue, a.Ordinal, a.Before = s.Inst, s.site, s.queues[0], g.issued[s.queues[0]]+1, g.issued
	a.Lo, a.Sent, a.Issue, a.Visit = g.waits, int32(len(g.Signals)), g.time, g.visits[s.counted]-1
	if spots := a.Footprint.Spots; len(spots) > 0 {
		a.First, a.End = a.Start(&spots[0]), a.Start(&spots[len(spots)-1])+int64(a.Bytes)
	}
	g.pending = append(g.pending, a)
	if isFirst := len(g.pending) < 2 || g.pending[len(g.pending)-2].Issue != a.Issue; isFirst && a.Visit < usualTrips &&
		len(a.Footprint.Spots) > 0 && g.loops.innermost[s.site.Block] >= 0 && g.steering.goal.VariesTrips {
		g.steering.noteAddress(s, a)
	}
}

func kindOf(a *amdgpu.Access) Kind {
	switch a.Kind {
	case amdgpu.LoadAccess, amdgpu.StoreFromLDS:
		return Read
	case amdgpu.StoreAccess, amdgpu.LoadToLDS:
		return Write
	}
	return Atomic
}

func (g *group) accessLDS(s *step) {
	g.steering.reach(s.site)
	g.completeOverflow()
	g.visit(s)
	facts := s.Desc().Access()
	if facts.Is(amdgpu.TensorAccess) {
		g.copyTensor(s)
		return
	}
	layout := s.layout
	a := Access{Kind: kindOf(facts), Waves: g.waves, Bytes: int32(layout.Bytes), IsWhole: facts.Is(amdgpu.TransposedAccess)}
	at := addressing{base: g.read(layout.Address, 0), exec: g.exec, mask: math.MaxUint32, stride: uint32(layout.LaneStride), waves: g.waves}
	if !s.hasLayout {
		at.base, layout.Elements = g.rubbish, 1
	} else if layout.M0Mask != 0 {
		if at.base, at.mask = g.whole(amdgpu.M0.Operand(), 0), layout.M0Mask; at.base.IsConst() {
			at.base &= expr.Const(at.mask)
		}
	}
	address := at.base
	if at.base = address.Base(); at.base == 0 {
		at.mask = math.MaxUint32
	}
	a.Footprint = g.footprint(at)
	var moved expr.Ref
	if !s.isUnneeded {
		moved = g.moved(s, address, layout)
	}
	for element := range layout.Elements {
		a.Element, a.Offset = uint8(element), int32(address.Offset())+int32(layout.Offsets[element])
		for i := 0; dwordBytes*i < layout.Bytes && i < len(a.Data) && g.sketch == nil; i++ {
			if a.Data[i] = moved.Part(element*layout.Bytes/dwordBytes + i); facts.Kind == amdgpu.StoreAccess {
				a.Data[i] = g.stored(s, element, i)
			}
		}
		if a.Kind != Read || facts.Kind == amdgpu.StoreFromLDS {
			g.use(g.exec, address)
			g.use(g.exec, a.Data[:]...)
		}
		g.record(s, &a)
	}
	if s.isUnneeded {
		g.skip(s)
	} else if s.Desc().NumResults() > 0 {
		g.writeLoaded(s, moved)
	}
}

func (g *group) stored(s *step, element, dword int) expr.Ref {
	value := g.read(s.Arg([...]arg.Name{arg.Data0, arg.Data1}[element]), dword)
	if s.Desc().Access().Half == amdgpu.HighHalf {
		return g.HighHalf(value)
	}
	return value
}

// moved returns the data that an access brings from memory or from LDS.
func (g *group) moved(s *step, address expr.Ref, layout *lds.Layout) expr.Ref {
	var addressBuffer, dataBuffer [12]expr.Ref
	switch facts := s.Desc().Access(); facts.Kind {
	case amdgpu.StoreAccess:
		return 0
	case amdgpu.LoadToLDS, amdgpu.StoreFromLDS:
		source, _ := g.place(s, addressBuffer[:0], dataBuffer[:0])
		g.noteGlobal(facts.Kind == amdgpu.StoreFromLDS, source)
		if s.Desc().IsScratch() || facts.Kind == amdgpu.StoreFromLDS {
			return g.loaded(s, source, expr.ByWave|expr.ByLane)
		}
		return g.loaded(s, source, 0)
	case amdgpu.LoadAccess:
		visits := g.visits[s.counted] - 1
		u := expr.Unknown{
			Name:   expr.Mix(expr.Mix(s.name, uint64(visits)<<32|uint64(g.waits)), uint64(layout.Offsets[1]-layout.Offsets[0])),
			Inputs: FromData | fromPolling*expr.Inputs(min(visits, 1)), Tag: uint64(s.counted), MixesLanes: facts.Is(amdgpu.TransposedAccess),
		}
		if layout.LaneStride != 0 {
			u.Spread = expr.ByWave | expr.ByLane
		}
		return g.Unknown(u, address.Plus(uint32(layout.Offsets[0])))
	}
	_, data := g.place(s, addressBuffer[:0], dataBuffer[:0])
	g.use(g.exec, data...)
	name := expr.Mix(uint64(s.counted), uint64(g.visits[s.counted]))
	return g.Unknown(expr.Unknown{Name: name, Inputs: FromData | fromPolling, Spread: expr.ByWave | expr.ByLane})
}

// complete ends the accesses in flight that have at least so many operations behind them in their queues.
func (g *group) complete(behind *Issued) {
	left := 0
	for i, a := range g.pending {
		if g.issued[a.Queue]-a.Ordinal >= behind[a.Queue] {
			a.Hi, a.Done = int32(len(g.Signals)), g.time
			continue
		}
		if left < i {
			g.pending[left] = a
		}
		left++
	}
	g.pending = g.pending[:left]
	g.Work -= left / 4
}

func (g *group) completeAll() { g.complete(&Issued{}) }

func (g *group) wait(s *step) {
	if len(g.pending) == 0 {
		return
	}
	var allowed Issued
	for q, c := range g.counters {
		allowed[q] = int32(s.wait.Get(c))
	}
	g.complete(&allowed)
}

// completeOverflow ends what has as many operations behind it as its counter holds, since a full counter stalls its wave.
func (g *group) completeOverflow() {
	g.complete(&g.capacities)
}
