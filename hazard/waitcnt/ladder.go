package waitcnt

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/engine"
)

// A Rung is a wait to put directly before an instruction.
type Rung struct {
	Wait   counter.Wait
	Before *amdgpu.Inst
}

// leastGain is how many instructions must get ahead of a wait for a ladder to be worth telling.
const leastGain = 2

// Ladders returns, for each wait that holds up instructions which need less, later waits that together do its work.
// They lie in its block, and rely on no other wait, so any of the ladders may be taken.
// A wait can also end hazards that are not this package's: package hazard takes those into account.
func Ladders(p *flow.Prepared) map[*amdgpu.Inst][]Rung {
	ladders := map[*amdgpu.Inst][]Rung{}
	if !engine.Covers(p.Function) {
		return ladders
	}
	r := judgeWaits(p)
	r.each(func(at site) {
		if rungs := r.ladder(at); rungs != nil {
			ladders[p.Inst(at)] = rungs
		}
	})
	return ladders
}

// A descent takes a wait down its block. Each counter goes on until an instruction needs all that it waited for, or may
// rely on that. None passes another wait for itself, so the work is linear.
type descent struct {
	*walker // follows the claims that the wait has yet to end
	// owed is the part of the wait that is still on its way, as it would be written at the current instruction.
	owed counter.Wait
	// loads has, by counter, the one kind of plain load that is in flight on it, and else NoEvent.
	loads [counter.Count]counter.Event
	rungs []Rung
}

// ladder returns the rungs for the wait at the walker's site, or nil if they would gain too little.
func (r *relaxer) ladder(at site) []Rung {
	insts, written := r.Function.Blocks[at.Block].Insts, *r.planAt(at)
	if insts[at.Index].Is(amdgpu.Bundled) || edit.SplitsAddress(r.Function, insts, int(at.Index)) || r.awaitsMoreThanMemory(&written) {
		return nil
	}
	d, staying := descent{walker: &r.scout}, written
	for c, value := range written.All() {
		if r.mayMove(c, &written) {
			d.owed, d.loads[c], staying = d.owed.With(c, value), r.plainLoadsOn(c), staying.With(c, counter.None)
		}
	}
	r.putOnTrial(&written, &staying)
	d.Enter(int(at.Block), &r.spared)
	gain := 0
	for d.site = at; !d.owed.IsEmpty() && int(d.site.Index)+1 < len(insts); staying = (counter.Wait{}) {
		d.site.Index++
		if d.pass(insts, staying); !d.owed.IsEmpty() && !isFiller(d.inst) {
			gain++
		}
	}
	if gain < leastGain {
		return nil
	}
	return d.rungs
}

// awaitsMoreThanMemory reports whether a wait may be for the caller, a message, a clock or a cache.
func (w *walker) awaitsMoreThanMemory(wait *counter.Wait) bool {
	return slices.ContainsFunc(w.pending, func(p pending) bool {
		return wait.Has(w.Counter(p.event)) && (p.origin == caller || isFence(w.Inst(p.origin)) && !w.Inst(p.origin).Desc().IsAtomic())
	})
}

// mayMove reports whether a counter is one that results come on, and its part of a wait has some work to do.
func (w *walker) mayMove(c counter.Counter, wait *counter.Wait) bool {
	return slices.Contains([]counter.Counter{counter.Load, counter.Sample, counter.BVH, counter.DS, counter.Scalar}, c) &&
		slices.ContainsFunc(w.pending, func(p pending) bool { return w.Counter(p.event) == c && (p.claim == synchronize || w.ends(wait, &p)) })
}

func (w *walker) plainLoadsOn(c counter.Counter) (kind counter.Event) {
	for i := range w.pending {
		if p := &w.pending[i]; w.Counter(p.event) == c {
			if p.claim == synchronize || kind != counter.NoEvent && kind != p.event {
				return counter.NoEvent
			}
			kind = p.event
		}
	}
	return kind
}

// pass takes the wait past the instruction at the walker's site, and leaves before it what that needs, with some more.
func (d *descent) pass(insts []amdgpu.Inst, rung counter.Wait) {
	index := int(d.site.Index)
	d.arrive(&insts[index])
	for c, value := range d.owed.All() {
		if index == len(insts)-1 || !d.mayPass(c) { // after the last instruction, other paths join
			rung = rung.And(counter.For(c, value))
		}
	}
	for i := range d.conflicts {
		if p := &d.conflicts[i].pending; !d.ends(&rung, p) {
			c := d.Counter(p.event)
			if d.owed.Get(c) > int(p.age) { // a claim on sources, which ends with its operation
				c = d.Counter(p.completion)
			}
			rung = rung.And(counter.For(c, d.valueEnding(p, c)))
		}
	}
	if !rung.IsEmpty() {
		d.leave(insts, rung)
	}
	if c := d.Counter(d.operation.Main); d.operation.Main != counter.NoEvent && d.owed.Has(c) {
		d.owed = d.owed.With(c, d.owed.Get(c)+1)
	}
	d.conflicts = d.conflicts[:0]
	d.issue()
}

// leave puts a rung before the current instruction, and before a hint that announces it.
func (d *descent) leave(insts []amdgpu.Inst, rung counter.Wait) {
	before := &insts[d.site.Index]
	if hint := &insts[d.site.Index-1]; hint.Op == op.S_DELAY_ALU {
		before = hint
	}
	if last := len(d.rungs) - 1; last >= 0 && d.rungs[last].Before == before {
		d.rungs[last].Wait = d.rungs[last].Wait.And(rung)
	} else {
		d.rungs = append(d.rungs, Rung{rung, before})
	}
	for c, value := range rung.All() {
		if value <= d.owed.Get(c) {
			d.owed = d.owed.With(c, counter.None)
		}
	}
	d.wait(rung)
}

// mayPass reports whether nothing but its registers can make the current instruction rely on a counter.
func (d *descent) mayPass(c counter.Counter) bool {
	in, desc, own := d.inst, d.desc, d.operation.Main
	switch {
	case in.Is(amdgpu.Unresolved), mayFollowInOrder(in),
		slices.Contains([]op.Code{op.BUNDLE, op.S_SETVSKIP, op.S_GETPC_B64, op.S_GETPC_B64_pseudo}, in.Op):
		return false
	case d.operation == operation{}:
		return !d.WaitOf(in).Has(c) && (desc.OnlyComputes() || computesWithConstant(desc) || isFiller(in))
	case !counter.ReturnsData(in), in.Arg(arg.CachePolicy).Imm() != 0, d.operation.Second != counter.NoEvent:
		return false
	case d.Counter(own) == c: // a count can tell the two apart only if they keep their order
		return own == d.loads[c] && d.Model.Order(own) != counter.NoEvent && d.owed.Get(c)+1 < int(d.Max(c))
	}
	// Any other load may have read a flag that guards this one's data.
	return d.loads[c] == counter.ScalarMemory
}

func computesWithConstant(d *amdgpu.Desc) bool {
	return d.IsSOPK() && !d.HasSideEffects() && !d.IsCall() && !d.IsBranch()
}

// isFiller reports whether an instruction only steers the issue of others.
func isFiller(in *amdgpu.Inst) bool {
	return counter.IsWait(in) || in.Desc().IsMeta() || slices.Contains([]op.Code{op.S_NOP, op.S_DELAY_ALU, op.S_SETPRIO, op.S_SET_VGPR_MSB}, in.Op)
}
