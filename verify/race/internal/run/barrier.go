package run

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// The barriers, by their numbers in instructions. Named ones count from 1.
const (
	WorkgroupBarrier = -1
	ClusterBarrier   = -3
	lastNamed        = 16
)

// A NamedEvent is a signal of a named barrier, or a wait for it.
type NamedEvent struct {
	Barrier int
	IsWait  bool
	Members int // how many signals complete a phase, where the instruction says; else 0
	IsInit  bool
	Time    int32
	Signal
}

// A PhaseFault is a second signal of a split barrier with no wait since the first.
type PhaseFault struct {
	Barrier, Wave int
	First, Second flow.Site
	Guesses       []Guess // between the two
}

type barrierState struct {
	joined int
	open   [2]struct { // the signals of the workgroup and the cluster that await their wait
		site flow.Site
		time int32
	}
}

func (g *group) barrier(s *step) {
	const barrierWork = 60
	g.Work -= barrierWork
	g.steering.reach(s.site)
	base := s.Desc().Base()
	id, members, isKnown := g.barrierOf(s)
	if !isKnown {
		g.giveUp(s)
		return
	}
	if base == op.S_BARRIER_SIGNAL_ISFIRST_M0 {
		g.unknown(s)
	}
	isWait := base == op.S_BARRIER_WAIT
	switch {
	case base == op.S_BARRIER_JOIN_M0:
		g.barriers.joined = id
	case id >= 0 && isWait: // whichever it names
		id = g.barriers.joined
		fallthrough
	case id >= 0:
		if g.completeOverflow(); id >= 1 && id <= lastNamed {
			g.Named = append(g.Named, NamedEvent{
				Barrier: id, IsWait: isWait, Members: members, IsInit: base == op.S_BARRIER_INIT_M0,
				Time: g.time, Signal: Signal{Site: s.site, Issued: g.issued},
			})
		}
	case base == op.S_BARRIER_INIT_M0:
	case id == WorkgroupBarrier, id == ClusterBarrier:
		if !isWait {
			g.signal(s, id)
		}
		if isWait || base == op.S_BARRIER {
			if g.barriers.open[-id/2].time = 0; id == WorkgroupBarrier {
				g.waits = min(g.waits+1, int32(len(g.Signals)))
			}
		}
	}
}

// barrierOf returns the barrier that an instruction names, and the count of members that it gives.
func (g *group) barrierOf(s *step) (id, members int, isKnown bool) {
	const idBits, membersShift, membersMask = 5, 16, 0x7f
	if s.Op == op.S_BARRIER {
		return WorkgroupBarrier, 0, true
	}
	isInCode, m0 := len(s.Desc().Operands()) > 0, uint32(0)
	if isKnown = true; !isInCode || s.Op == op.S_BARRIER_INIT_IMM {
		m0, isKnown = g.number(g.whole(amdgpu.M0.Operand(), 0))
	}
	if id = int(m0 & (1<<idBits - 1)); isInCode {
		id = int(int16(s.Args[0].Imm()))
	} else if id > lastNamed {
		id -= 1 << idBits
	}
	return id, int(m0 >> membersShift & membersMask), isKnown
}

func (g *group) signal(s *step, id int) {
	open := &g.barriers.open[-id/2]
	if open.time != 0 {
		g.Work -= len(g.Guesses)
		g.trace.Faults = append(g.trace.Faults, PhaseFault{
			Barrier: id, Wave: g.firstWave(), First: open.site, Second: s.site,
			Guesses: lo.Filter(g.Guesses, func(guess Guess, _ int) bool { return guess.Time > open.time }),
		})
	}
	if open.site, open.time = s.site, g.time; id == WorkgroupBarrier {
		g.completeOverflow()
		g.Signals = append(g.Signals, Signal{Site: s.site, Issued: g.issued})
	}
}
