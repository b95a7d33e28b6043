package kernel

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// A sighting is an instruction that does something with garbage, on every path.
type sighting struct {
	taint
	use   use
	in    *amdgpu.Inst
	from  amdgpu.Reg // the one register that holds the garbage
	dword int        // the position of that register in its operand
	// isFirstTrip says that a loop sets the register, but only after this.
	isFirstTrip bool
}

// A tracer follows garbage through copies, spills and arithmetic.
type tracer struct {
	*checker
	start state
	notes []note // in the order of the code
	// These put the units of the AGPRs behind the VGPRs where the two share a file.
	firstAGPR, agprShift int
	agprUnits            uint
	// These are the words of a state with the vector registers that the code names, and how to get their bits as AGPRs.
	firstNamedWord, endNamedWord, agprRotation int

	now       state
	rank      []int        // set while back edges are left out: the position of each block in the graph's order
	stop      *amdgpu.Inst // if set, no path goes on after it
	isLooking bool
	sightings []sighting
	written   []heldTaint
}

// newTracer returns one for which no place holds garbage at the start.
func (c *checker) newTracer(spills spills, notes []note) *tracer {
	t := &tracer{checker: c, notes: slices.Concat(spills.notes, notes)}
	slices.SortStableFunc(t.notes, func(a, b note) int { return compareSites(a.at, b.at) })
	t.start = state{isReached: true, garbage: make([]uint64, spills.end/64+2)}
	if d := c.Function.Descriptor; d != nil && d.AccumOffset > 0 {
		t.firstAGPR, _ = amdgpu.AGPR(0, 1).Units()
		firstVGPR, _ := amdgpu.VGPR(0, 1).Units()
		t.agprUnits, t.agprShift = uint(firstVGPR-t.firstAGPR), firstVGPR+2*min(d.AccumOffset, 256)-t.firstAGPR
	}
	named := t.namedVGPRs()
	if agprs := t.namedAGPRs(); agprs.first < agprs.end {
		named, t.agprRotation = span{min(named.first, agprs.first), max(named.end, agprs.end)}, -t.agprShift/2
	}
	t.firstNamedWord, t.endNamedWord = int(named.first/64), int(named.end+63)/64
	return t
}

func (t *tracer) namedVGPRs() span { return t.spanFrom(amdgpu.VGPR(0, 1), t.Census().VGPRs) }
func (t *tracer) namedAGPRs() span { return t.spanFrom(amdgpu.AGPR(0, 1), t.Census().AGPRs) }

func (t *tracer) spanFrom(first amdgpu.Reg, count int) span {
	start := t.spanOf(first).first
	return span{start, min(start+place(count), firstSpill)}
}

func compareSites(a, b flow.Site) int {
	return cmp.Or(cmp.Compare(a.Block, b.Block), cmp.Compare(a.Index, b.Index))
}

func placeOf(r amdgpu.Reg) place {
	first, _ := r.Units()
	return place(first / 2)
}

func (t *tracer) spanOf(r amdgpu.Reg) span {
	first, end := r.Units()
	if uint(first-t.firstAGPR) < t.agprUnits {
		first, end = first+t.agprShift, end+t.agprShift
	}
	return span{place(first >> 1), place((end + 1) >> 1)}
}

// maxRetraces bounds how many sightings in loops are confirmed one by one.
const maxRetraces = 4

// trace returns the sightings that matter and that hold whenever their instruction runs for the first time.
//
// One sweep that leaves out the back edges finds all that may hold, and in sound code that is none.
func (t *tracer) trace(matters func(sighting) bool) (confirmed []sighting) {
	suspects := slices.DeleteFunc(t.sweep(), func(s sighting) bool { return !matters(s) })
	if len(suspects) == 0 {
		return nil
	}
	type key struct {
		in   *amdgpu.Inst
		from amdgpu.Reg
	}
	solve := func(stop *amdgpu.Inst) map[key]sighting {
		return lo.KeyBy(t.solve(stop), func(s sighting) key { return key{s.in, s.from} })
	}
	always, atFirst := solve(nil), map[*amdgpu.Inst]map[key]sighting{}
	for _, s := range suspects {
		_, holds := always[key{s.in, s.from}]
		// A pipelined loop computes with garbage on its first trip, and stores it, on purpose.
		if !holds && s.use.isFatal() {
			if atFirst[s.in] == nil && len(atFirst) < maxRetraces {
				atFirst[s.in] = solve(s.in)
			}
			_, holds = atFirst[s.in][key{s.in, s.from}]
			s.isFirstTrip = true
		}
		if holds {
			confirmed = append(confirmed, s)
		}
	}
	return confirmed
}

func (t *tracer) sweep() []sighting {
	t.rank = make([]int, len(t.Order))
	for rank, block := range t.Order {
		t.rank[block] = rank
	}
	t.isLooking, t.sightings = true, nil
	flow.Forward(t.Prepared, t.newEntries(), t)
	t.rank, t.spare, t.now = nil, append(t.spare, t.now), state{}
	return t.sightings
}

func (t *tracer) solve(stop *amdgpu.Inst) []sighting {
	entries := t.newEntries()
	t.stop, t.isLooking = stop, false
	flow.Forward(t.Prepared, entries, t)
	t.isLooking, t.sightings = true, nil
	for _, block := range t.Order {
		t.Enter(block, &entries[block])
		t.Walk(flow.Site{Block: int32(block)}, t.Transfer, nil)
	}
	return t.sightings
}

// newEntries returns states that last until it is called again.
func (t *tracer) newEntries() []state {
	t.states = slices.Grow(t.states[:0], len(t.Succs))[:len(t.Succs)]
	clear(t.states)
	for _, block := range t.entries {
		t.fill(&t.states[block], &t.start)
	}
	return t.states
}

// fill copies a state into one that is not in use yet.
func (t *tracer) fill(entry, from *state) {
	if last := len(t.spare) - 1; last >= 0 {
		*entry, t.spare = t.spare[last], t.spare[:last]
	}
	entry.copy(from)
}

// Enter is part of [flow.Analysis].
func (t *tracer) Enter(_ int, entry *state) {
	if t.rank == nil || !entry.isReached {
		t.now.copy(entry)
		return
	}
	// A sweep comes here only once, so it needs no more states than there are paths side by side.
	if cap(t.now.garbage) > 0 {
		t.spare = append(t.spare, t.now)
	}
	t.now = *entry
}

// Join is part of [flow.Analysis].
func (t *tracer) Join(entry *state, e flow.Edge) bool {
	switch {
	case !t.now.isReached, t.rank != nil && t.rank[e.To] <= t.rank[e.From]:
		return false
	case !entry.isReached:
		t.fill(entry, &t.now)
		return true
	}
	return entry.join(&t.now)
}

// Transfer is part of [flow.Analysis].
func (t *tracer) Transfer(at flow.Site, end int) {
	if int(at.Index) >= end || !t.now.isReached {
		return
	}
	insts, footprints := t.Function.Blocks[at.Block].Insts[:end], t.Footprints(int(at.Block))
	notes, stop := t.notesFrom(at), t.stopIn(insts)
	for i := int(at.Index); i < end && t.now.isReached; i++ {
		noted, count := end, 0
		if len(notes) > 0 && notes[0].at.Block == at.Block {
			noted = min(int(notes[0].at.Index), end)
		}
		if i <= stop {
			noted = min(noted, stop)
		}
		// Nearly all instructions neither read nor overwrite garbage.
		garbage := t.garbageMask()
		if i = nextTouching(footprints[:noted], i, &garbage); i == end {
			return
		}
		for count < len(notes) && notes[count].at == (flow.Site{Block: at.Block, Index: int32(i)}) {
			count++
		}
		t.step(&insts[i], notes[:count])
		notes, t.now.isReached = notes[count:], i != stop
	}
}

// stopIn returns the position of the instruction after which no path goes on, or -1.
func (t *tracer) stopIn(insts []amdgpu.Inst) int {
	for i := 0; t.stop != nil && i < len(insts); i++ {
		if &insts[i] == t.stop {
			return i
		}
	}
	return -1
}

func (t *tracer) notesFrom(at flow.Site) []note {
	first, _ := slices.BinarySearchFunc(t.notes, at, func(n note, at flow.Site) int { return compareSites(n.at, at) })
	return t.notes[first:]
}

// garbageMask returns the registers that may hold garbage now.
func (t *tracer) garbageMask() (mask flow.RegMask) {
	const scalars, specials, vectors = 0, 2, 3 // their first words
	words := t.now.garbage
	var folded uint64
	for _, places := range words[t.firstNamedWord:t.endNamedWord] {
		folded |= places
	}
	mask.AddDwords(64*scalars, words[scalars]|words[scalars+1])
	mask.AddDwords(64*specials, words[specials])
	mask.AddDwords(64*vectors, folded|bits.RotateLeft64(folded, t.agprRotation))
	return mask
}

func (t *tracer) step(in *amdgpu.Inst, notes []note) {
	d := in.Desc()
	t.written = t.written[:0]
	for i := range min(len(in.Args), len(d.Operands())) {
		if o := &in.Args[i]; o.Kind == amdgpu.KindReg && !o.Is(amdgpu.Def|amdgpu.Undef) {
			t.read(in, i, o.Reg())
		}
	}
	for _, r := range d.ImplicitUses(t.t) {
		if r != amdgpu.Mode { // which nearly all read, and which is always set
			t.read(in, implicit, r)
		}
	}
	for i := range notes {
		t.readFor(in, &notes[i])
	}
	if !isBundle(in) {
		for i := range in.Args {
			if o := &in.Args[i]; o.Is(amdgpu.Def) {
				t.now.clean(t.spanOf(o.Reg()))
			}
		}
	}
	for _, r := range d.ImplicitDefs(t.t) {
		t.now.clean(t.spanOf(r))
	}
	for i := range notes {
		t.now.clean(notes[i].cleans)
	}
	for _, w := range t.written {
		t.now.put(w)
	}
}

// history returns the taint of a register that holds garbage, as an instruction reads it.
func (t *tracer) history(in *amdgpu.Inst, r amdgpu.Reg) taint {
	if found, ok := t.now.taintAt(t.spanOf(r).first); ok {
		return found
	}
	return taint{cause: unsetRegister, source: in, reg: r}
}

func (t *tracer) read(in *amdgpu.Inst, operand int, r amdgpu.Reg) {
	for dword, garbage := 0, t.now.bits(t.spanOf(r)); garbage != 0; dword, garbage = dword+1, garbage>>1 {
		if garbage&1 == 0 {
			continue
		}
		from := dwordOf(r, dword)
		history := t.history(in, from)
		use, result := t.useOf(in, operand, r, dword)
		if use > picked && history.user == nil {
			history.user, history.userReg = in, from
		}
		if use == computed {
			use = t.taintFlags(in, history)
		}
		if result.Overlaps(amdgpu.EXEC) {
			use, result = masking, amdgpu.NoReg
			history.user, history.userReg = cmp.Or(history.user, in), cmp.Or(history.userReg, from)
		}
		t.taint(result, history)
		if use > moved && t.isLooking {
			t.sightings = append(t.sightings, sighting{taint: history, use: use, in: in, from: from, dword: dword})
		}
	}
}

// dwordOf returns one 32-bit register of a tuple, or the one that a half lies in.
func dwordOf(r amdgpu.Reg, dword int) amdgpu.Reg { return r.Resize(dword+1).Slice(dword, 1) }

// taintFlags spoils the carry or the outcome that an instruction makes from garbage, and says what that amounts to.
func (t *tracer) taintFlags(in *amdgpu.Inst, history taint) use {
	if in.Desc().IsVOPD() {
		return computed
	}
	if t.writes(in, amdgpu.EXEC) {
		return masking
	}
	if flag := t.flagOf(in); flag == amdgpu.SCC || in.Desc().IsVALU() {
		t.taint(flag, history)
	}
	return computed
}

func (t *tracer) taint(r amdgpu.Reg, history taint) {
	if r.IsNull() {
		return
	}
	for s := t.spanOf(r); s.first < s.end && len(t.written) < maxTaints; s.first++ {
		t.written = append(t.written, heldTaint{history, s.first})
	}
}

// readFor does the part of a note that looks at the state before its instruction.
func (t *tracer) readFor(in *amdgpu.Inst, n *note) {
	for i := range n.spill.end - n.spill.first {
		r, spill := dwordOf(n.reg, int(i)), n.spill.first+i
		switch {
		case n.kind == saves && t.now.has(t.spanOf(r).first):
			t.written = append(t.written, heldTaint{t.history(in, r), spill})
		case n.kind == restores && t.now.has(spill):
			history, ok := t.now.taintAt(spill)
			if !ok {
				history = taint{cause: n.cause, source: in, reg: r}
			}
			t.taint(r, history)
		}
	}
	if n.kind == spoils {
		t.taint(n.reg, taint{cause: n.cause, source: in, reg: n.reg})
	}
}
