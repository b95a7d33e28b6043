package waitcnt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// A reporter turns conflicts into findings.
type reporter struct {
	walker
	faults []fault
	// followers holds, by the number of a fault's site, the later instructions that a wait there would serve too.
	followers map[int32]followers
	// said lists the rules that are reported only once in a function, and have been.
	said []*diag.Rule
}

// A fault is an instruction that lacks a wait.
type fault struct {
	conflict // the one that needs the wait to be as strict as it is
	at       site
	inst     *amdgpu.Inst
	needs    counter.Wait
	has      counter.Wait // what the claims have met, in vain
}

type followers struct {
	count int
	needs counter.Wait // at the fault
}

// findFaults lists the faults of a solved function, and notes the detail that their findings lack.
func (r *reporter) findFaults() {
	r.faults, r.said, r.followers = r.faults[:0], r.said[:0], map[int32]followers{}
	for block, conflicted := range r.conflicted {
		if conflicted {
			r.walkBlock(block, visitor{conflict: r.note})
		}
	}
	for i := range r.faults {
		switch f := &r.faults[i]; {
		case f.isPool():
			r.keepApart(f.pooledSpan())
		case f.trail == untracked:
			r.keepsTrails, r.lacksDetail = true, true
		}
	}
}

// note records the current instruction's fault, unless an earlier one stands for it.
func (r *reporter) note() {
	r.noteFollower()
	all, own := r.conflicts, lo.Filter(r.conflicts, func(c conflict, _ int) bool { return c.fault == 0 })
	if len(own) == 0 {
		return
	}
	r.conflicts = own
	defer func() { r.conflicts = all }()
	severity := slices.MaxFunc(own, func(a, b conflict) int { return cmp.Compare(a.severity, b.severity) }).severity
	f := fault{at: r.site, inst: r.inst, needs: r.demand(severity)}
	for _, c := range own {
		if needed, value := r.need(&c.pending); c.severity == severity && f.needs.Get(needed) == value {
			// If possible, one with a producer in the function, and a read.
			if f.rule == nil || f.origin == caller || f.isPool() && !c.isPool() && f.access == c.access || f.isWrite && !c.isWrite && c.origin != caller {
				f.conflict = c
			}
			f.has = f.has.And(counter.For(needed, int(c.lastWait)))
		}
	}
	if f.isSaidOnce() {
		if slices.Contains(r.said, f.rule) {
			return
		}
		r.said = append(r.said, f.rule)
	}
	r.faults = append(r.faults, f)
}

func (c *conflict) isSaidOnce() bool {
	return c.rule == &entryRule || c.severity == diag.SeverityWarning || c.rule == &flatRule
}

func (r *reporter) noteFollower() {
	counted := int32(0)
	for _, c := range r.conflicts {
		if c.fault == 0 || c.severity != diag.SeverityError {
			continue
		}
		c.age = c.ageAtFault
		known := r.followers[c.fault]
		if known.needs = known.needs.And(counter.For(r.need(&c.pending))); counted != c.fault {
			known.count++
		}
		r.followers[c.fault], counted = known, c.fault
	}
}

func (r *reporter) finding(f *fault) pass.Finding {
	finding := engine.Breach(f.rule, f.severity, f.inst, f.reg, f.verb()+" here")
	if f.rule == &entryRule {
		finding.Message = "the caller may have left operations in flight, and the function does not wait for them"
		finding.Cure = fmt.Sprintf("start the function with %s", r.drain().Quote(r.target))
		return finding
	}
	finding.Message = fmt.Sprintf("%s: needs %s, has %s (%s)", r.cause(f), r.spell(f.needs), cmp.Or(r.spell(f.has), "no such wait"), r.extent(f))
	producer, does := r.Inst(f.origin), "issued here"
	if f.age > 0 {
		does = fmt.Sprintf("issued here, with %d more behind it in order", f.age)
	}
	engine.Relate(&finding, r.Prepared, producer, engine.OperandWith(producer, f.reg), does, r.trails.Path(f.trail))
	if barrier, wait, found := r.barrierBefore(f.at, &f.pending); found {
		finding.Related = append(finding.Related, r.Inst(barrier).Label(amdgpu.NoReg, "still in flight at this barrier"))
		finding.Cure = fmt.Sprintf("insert %s before the barrier, so that the other waves can count on it too", wait.Quote(r.target))
		return finding
	}
	later := r.followers[r.faultNumbers[f.at]]
	cure := f.needs.And(later.needs)
	finding.Insert, finding.Remedy, finding.Cure = cure.Assembly(r.target), cure.Insts, r.spellCure(f.at, cure)
	if later.count > 0 {
		finding.Cure += ", which also serves " + diag.Counted(later.count, "later instruction")
	}
	return finding
}

func (r *reporter) spellCure(at site, cure counter.Wait) string {
	if at.Index > 0 {
		previous := r.Inst(site{Block: at.Block, Index: at.Index - 1}).Clone()
		if counter.IsWait(&previous) && counter.Tighten(&amdgpu.Function{Target: r.target}, &previous, cure).IsEmpty() {
			return "tighten the wait before this instruction to " + counter.Of(r.target, &previous).Quote(r.target)
		}
	}
	return fmt.Sprintf("insert %s before this instruction", cure.Quote(r.target))
}

// extent says how far the consumer is from the producer, and how often it meets the fault.
func (r *reporter) extent(f *fault) string {
	distance := diag.Counted(r.trails.Distance(f.origin, f.trail, f.at), "instruction") + " later"
	switch {
	case f.isSaidOnce():
		return distance + "; said once for each function"
	case f.certainty == onSomePaths || f.trail != 0 && !r.tellsCertainty:
		return distance + ", on some paths"
	}
	return distance + ", on every path"
}

func (c *conflict) verb() string {
	switch {
	case c.rule == &ldsLoadRule:
		return "accessed"
	case c.rule == &gdsOrderRule, c.rule == &atomicReplayRule:
		return "issued"
	case c.rule == &callRule:
		return "calls"
	case c.reg == amdgpu.NoReg:
		return "returns"
	case c.isWrite:
		return "overwritten"
	}
	return "read"
}

// cause says in words what goes wrong.
func (r *reporter) cause(f *fault) string {
	var text string
	switch {
	case f.claim == readsLDS:
		return "LDS is written while a copy from LDS is in flight" + lo.Ternary(f.basis == diag.Established, "", ", perhaps of the same bytes")
	case f.rule == &ldsLoadRule && f.basis == diag.Established:
		return "LDS is accessed where a load into LDS may not have arrived"
	case f.rule == &ldsLoadRule:
		return "LDS is accessed while a load into LDS is in flight, and the code does not show that they are apart"
	case f.rule == &atomicReplayRule:
		return "an atomic may be replayed along with an earlier memory operation"
	case f.rule == &gdsOrderRule:
		return "an operation that synchronizes through GDS may overtake an earlier GDS operation"
	case f.reg == amdgpu.NoReg:
		text = fmt.Sprintf("the function %s while its %s may be in flight", f.verb(), f.event)
	case f.claim == reads:
		text = fmt.Sprintf("%s is overwritten while an earlier %s may still read it", f.reg, f.event)
	default:
		text = fmt.Sprintf("%s is %s while an earlier %s may still write it", f.reg, f.verb(), f.event)
	}
	switch {
	case f.basis == diag.Disputed:
		text += ", though in other lanes"
	case f.rule == &flatRule:
		text += ", if its address is in LDS"
	case f.rule == &fullCounterRule:
		text += ", unless a full counter stalls the wave"
	case f.rule == &replayRule:
		text += ", when it is replayed"
	case f.rule == &pointSampleRule:
		text += ", if only one of the two takes a single texel"
	case f.rule == &expertModeRule:
		text += ", which expert scheduling mode leaves to the program"
	case r.Model.Order(f.event) == counter.NoEvent && f.lastWait != counter.None:
		text += ", and such operations finish in any order"
	}
	return text
}

func (r *reporter) spell(wait counter.Wait) string {
	var parts []string
	for c, value := range wait.All() {
		parts = append(parts, c.Spell(r.target, value))
	}
	return strings.Join(parts, " ")
}
