package waitcnt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
)

// linkBudget bounds the instructions searched for one operation's waits or uses, so that the work stays linear.
const linkBudget = 1 << 13

// mostLinks bounds one operation's waits, and its uses. Where branches skip them, each later one can be the first.
const mostLinks = 16

// A linker follows one operation at a time to its waits and its uses. A check lets the youngest of like operations
// stand for all, and so cannot name each.
type linker struct {
	*tracer
	touches [][][]touch // by block and index

	seen  []uint64 // by block, the bits that the current search has brought there
	queue []arrival
}

// A touch is an instruction's access to some register units.
type touch struct {
	span    span
	isWrite bool
}

// An arrival is some bits that a search has yet to carry on from a site.
type arrival struct {
	at   site
	bits uint64
}

func (t *tracer) linkAll() {
	l := linker{tracer: t, touches: t.listTouches(), seen: make([]uint64, len(t.steps))}
	for block, effects := range t.effects {
		for i, e := range effects {
			at := site{Block: int32(block), Index: int32(i)}
			for _, event := range e.events {
				if event != counter.NoEvent && t.awaited.Has(t.Counter(event)) {
					l.linkWaits(at, event)
				}
			}
			if in := t.Inst(at); e.events[0] != counter.NoEvent && counter.ReturnsData(in) && len(in.Args) > 0 {
				l.linkUses(at, halfLoaded(in.Desc(), in.Args[0].Reg()))
			}
		}
	}
}

// listTouches returns what each instruction reads, and then what it writes.
func (t *tracer) listTouches() [][][]touch {
	lists, all := perInst[[]touch](t.Function, 0), make([]touch, 0, 4*t.Function.NumInsts())
	var regs []amdgpu.Reg
	for block, b := range t.Function.Blocks {
		for i := range b.Insts {
			in, first := &b.Insts[i], len(all)
			regs = in.AppendUses(regs[:0], t.target)
			uses := len(regs)
			regs = in.AppendDefs(regs, t.target)
			for j, r := range regs {
				switch {
				case j >= uses:
					all = append(all, touch{halfLoaded(in.Desc(), r), true})
				case !in.Desc().IgnoresTiedSource() || !slices.Contains(regs[uses:], r):
					all = append(all, touch{spanOf(r), false})
				}
			}
			lists[block][i] = all[first:]
		}
	}
	return lists
}

// linkWaits searches with a bit for each age that the event can have.
func (l *linker) linkWaits(origin site, event counter.Event) {
	c, order := l.Counter(event), l.Model.Order(event)
	oldest := uint64(1) << l.Max(c)
	l.search(origin, &l.steps[origin.Block][origin.Index].Waits, 1, func(at site, ages uint64) uint64 {
		e := &l.effects[at.Block][at.Index]
		if !e.matters {
			return ages
		}
		if covered := ages >> e.wait.Get(c) << e.wait.Get(c); covered != 0 {
			ages &^= covered
			l.noteWait(origin, at)
		}
		if order != counter.NoEvent && slices.ContainsFunc(e.events[:], func(e counter.Event) bool { return l.Model.Order(e) == order }) {
			ages = ages&^oldest<<1 | ages&oldest
		}
		return lo.Ternary(e.drains.Has(c), 0, ages)
	})
}

func (l *linker) noteWait(origin, at site) {
	operation, wait := &l.steps[origin.Block][origin.Index], &l.steps[at.Block][at.Index]
	if lo.LastOrEmpty(wait.WaitsFor) != l.Inst(origin) {
		operation.Waits, wait.WaitsFor = append(operation.Waits, l.Inst(at)), append(wait.WaitsFor, l.Inst(origin))
	}
}

// linkUses searches with a bit for each unit that still holds the result.
func (l *linker) linkUses(origin site, result span) {
	load := &l.steps[origin.Block][origin.Index]
	l.search(origin, &load.Uses, result.within(result), func(at site, held uint64) uint64 {
		for _, t := range l.touches[at.Block][at.Index] {
			switch {
			case !t.span.overlaps(result):
			case t.isWrite:
				held &^= t.span.within(result)
			case held&t.span.within(result) != 0:
				if !slices.Contains(load.Uses, l.Inst(at)) {
					load.Uses = append(load.Uses, l.Inst(at))
				}
				return 0
			}
		}
		return held
	})
}

// search carries some bits from an instruction along every path, the nearest blocks first, until none is left
// or the steps have found enough.
func (l *linker) search(origin site, found *[]*amdgpu.Inst, bits uint64, step func(at site, bits uint64) uint64) {
	budget := linkBudget
	goesOn := func() bool { return budget > 0 && len(*found) < mostLinks }
	transfer := func(at site, end int) {
		for ; int(at.Index) < end && bits != 0 && goesOn(); at.Index++ {
			bits = step(at, bits)
			budget--
		}
	}
	leave := func(e flow.Edge) {
		if news := bits &^ l.seen[e.To]; news != 0 && goesOn() {
			l.seen[e.To], l.queue = l.seen[e.To]|news, append(l.queue, arrival{site{Block: int32(e.To)}, news})
			budget--
		}
	}
	l.queue = append(l.queue[:0], arrival{site{Block: origin.Block, Index: origin.Index + 1}, bits})
	for i := 0; i < len(l.queue); i++ {
		bits = l.queue[i].bits
		l.Walk(l.queue[i].at, transfer, leave)
	}
	for _, a := range l.queue {
		l.seen[a.at.Block] = 0
	}
}
