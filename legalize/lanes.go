package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A laneSet names one value of EXEC. Which lanes it holds is not known, only that its parent holds them all.
type laneSet int32

const (
	allLanes laneSet = iota
	entryLanes
	unreached laneSet = -1
)

// maxLaneDepth bounds the time to compare sets. A deeper set counts as a sibling of its parent, which is safe.
const maxLaneDepth = 32

// A laneTree says under which EXEC each instruction runs.
type laneTree struct {
	*dataflow
	// structured says whether SI_IF and its kin count. They only switch off lanes whose own path leads elsewhere,
	// which matters to a value of the whole wave, but not to a per-lane one.
	structured bool

	parent, depth []laneSet
	at            []laneSet              // by instruction
	exit          []laneSet              // by block
	saved         map[amdgpu.Reg]laneSet // what virtual registers hold
	trust         []loopTrust            // by block
}

// A loopTrust is what the head of a loop assumes of the EXEC that comes round again.
type loopTrust uint8

const (
	sameLanes loopTrust = iota
	fewerLanes
	anyLanes
)

func newLaneTree(d *dataflow, structured bool) *laneTree {
	const maxRounds = 4 // after which no loop is trusted
	blocks := len(d.f.Blocks)
	l := &laneTree{dataflow: d, structured: structured, at: make([]laneSet, len(d.insts)), trust: make([]loopTrust, blocks)}
	for round := 1; !l.walk(); round++ {
		if round == maxRounds {
			l.trust = slices.Repeat([]loopTrust{anyLanes}, blocks)
		}
	}
	return l
}

// walk visits each block once, and reports whether every loop's assumption held.
func (l *laneTree) walk() bool {
	l.parent, l.depth = []laneSet{allLanes, allLanes}, []laneSet{0, 1}
	l.exit, l.saved = slices.Repeat([]laneSet{unreached}, len(l.f.Blocks)), map[amdgpu.Reg]laneSet{}
	entering := slices.Clone(l.exit)
	held := true
	for _, block := range l.graph.Order {
		current := l.join(block)
		entering[block] = current
		if trust := l.trust[block]; trust == fewerLanes {
			current = l.subset(current)
		} else if trust == anyLanes {
			current = l.subset(allLanes)
		}
		for id := l.first[block]; id < l.first[block+1]; id++ {
			l.at[id], current = current, l.after(l.insts[id].Inst, current)
		}
		l.exit[block] = current
		for _, e := range l.graph.Succs[block] {
			head, trust := entering[e.To], l.trust[e.To]
			if head != unreached && (trust == sameLanes && current != head || trust == fewerLanes && !l.holds(head, current)) {
				l.trust[e.To]++
				held = false
			}
		}
	}
	return held
}

func (l *laneTree) join(block int) laneSet {
	joined, differ := unreached, false
	for _, e := range l.graph.Preds[block] {
		if from := l.exit[e.From]; joined == unreached {
			joined = from
		} else if from != unreached && from != joined {
			joined, differ = l.common(joined, from), true
		}
	}
	switch {
	case joined == unreached:
		return entryLanes
	case differ:
		return l.subset(joined)
	}
	return joined
}

func (l *laneTree) subset(of laneSet) laneSet {
	if l.depth[of] == maxLaneDepth {
		of = l.parent[of]
	}
	l.parent, l.depth = append(l.parent, of), append(l.depth, l.depth[of]+1)
	return laneSet(len(l.parent) - 1)
}

// common returns the smallest set that is known to hold two others.
func (l *laneTree) common(a, b laneSet) laneSet {
	for a != b {
		if l.depth[a] > l.depth[b] {
			a = l.parent[a]
		} else {
			b = l.parent[b]
		}
	}
	return a
}

func (l *laneTree) holds(outer, inner laneSet) bool { return l.common(outer, inner) == outer }

// after returns EXEC after an instruction, and notes a set that the instruction saves.
func (l *laneTree) after(in *amdgpu.Inst, current laneSet) laneSet {
	if len(in.Args) == 0 {
		return current
	}
	result := in.Args[0].Reg()
	save := func(set laneSet) {
		if l.writerOf(in.Args[0]) == in {
			l.saved[result] = set
		}
	}
	switch base := in.Desc().Base(); {
	case isStructured(base):
		return l.afterStructured(in, current, save)
	case !writes(l.f.Target, in, amdgpu.EXEC):
		if set, known := l.result(in, current); known {
			save(set)
		}
		return current
	case in.Desc().SavesEXEC():
		save(current)
		if base == op.S_AND_SAVEEXEC_B32 || base == op.S_AND_SAVEEXEC_B64 {
			return l.subset(current)
		}
	case in.Desc().IsCompare():
		return l.subset(current)
	case result == l.f.Target.EXEC():
		if set, known := l.result(in, current); known {
			return set
		}
	}
	return l.subset(allLanes)
}

func isStructured(code op.Code) bool {
	switch code {
	case op.SI_IF, op.SI_ELSE, op.SI_LOOP, op.SI_END_CF, op.SI_KILL_I1_PSEUDO, op.SI_KILL_I1_TERMINATOR, op.SI_DEMOTE_I1:
		return true
	}
	narrowest, _ := amdgpu.Describe(code).Related(amdgpu.NarrowestForm)
	return narrowest == op.SI_INDIRECT_SRC_V1 || narrowest == op.SI_INDIRECT_DST_V1 // these restore EXEC themselves
}

func (l *laneTree) afterStructured(in *amdgpu.Inst, current laneSet, save func(laneSet)) laneSet {
	restored := func(place int) laneSet {
		if set, known := l.setIn(in.Args[place], current); known {
			return set
		}
		return l.subset(entryLanes)
	}
	switch {
	case !l.structured:
		return current
	case in.Op == op.SI_END_CF:
		return restored(0)
	case in.Op == op.SI_ELSE:
		current = restored(1)
	case in.Op != op.SI_IF:
		return l.subset(current)
	}
	save(current)
	return l.subset(current)
}

// result returns the set that an instruction computes, if it is a copy or a known combination of sets.
func (l *laneTree) result(in *amdgpu.Inst, current laneSet) (laneSet, bool) {
	if in.Desc().IsVALU() && in.Desc().IsCompare() {
		return l.subset(current), true
	}
	if len(in.Args) < 2 || l.f.Bits(in.Args[0]) != l.f.Target.WaveSize() {
		return unreached, false
	}
	a, knowsA := l.setIn(in.Args[1], current)
	b, knowsB := l.setIn(in.Arg(arg.Src1), current)
	switch in.Desc().Base() {
	case op.COPY, op.S_MOV_B32, op.S_MOV_B64:
		return a, knowsA
	case op.S_AND_B32, op.S_AND_B64:
		if knowsB && (!knowsA || l.holds(a, b)) {
			return l.subset(b), true
		}
		fallthrough
	case op.S_ANDN2_B32, op.S_ANDN2_B64:
		if knowsA {
			return l.subset(a), true
		}
	case op.S_OR_B32, op.S_OR_B64, op.S_XOR_B32, op.S_XOR_B64:
		if !knowsA || !knowsB {
			break
		}
		both := l.common(a, b)
		if isOr := in.Desc().Base() == op.S_OR_B32 || in.Desc().Base() == op.S_OR_B64; isOr && (both == a || both == b) {
			return both, true
		}
		return l.subset(both), true
	}
	return unreached, false
}

func (l *laneTree) setIn(o amdgpu.Operand, current laneSet) (laneSet, bool) {
	switch {
	case o.Reg() == l.f.Target.EXEC():
		return current, true
	case o.Value() == imm(-1):
		return allLanes, true
	}
	set, known := l.saved[o.Reg()]
	return set, known && o.Sub == amdgpu.Whole
}

// readIn returns the lanes in which a use reads its value. A PHI reads at the end of a predecessor.
func (l *laneTree) readIn(u use) laneSet {
	if in := l.insts[u.inst]; in.Op == op.PHI && u.place > 0 && u.place+1 < len(in.Args) {
		if from := l.graph.Position(in.Args[u.place+1].Block()); from >= 0 {
			return l.exit[from]
		}
	}
	return l.at[u.inst]
}

// widen returns the lanes that each instruction must compute if it leaves the scalar ALU, which ignores EXEC:
// its own, or the entry's or all if a reader has more. isAffected picks the values that then depend on EXEC.
func (l *laneTree) widen(isAffected func(value) bool) []laneSet {
	needed := slices.Clone(l.at)
	var demand func(v value, lanes laneSet)
	demand = func(v value, lanes laneSet) {
		for _, id := range l.facts[v].writers {
			if l.holds(needed[id], lanes) {
				continue
			}
			needed[id] = l.common(l.common(needed[id], lanes), entryLanes)
			for _, input := range l.inputs(id) {
				if isAffected(input) {
					demand(input, needed[id])
				}
			}
		}
	}
	for v := range value(len(l.facts)) {
		if isAffected(v) {
			for _, u := range l.facts[v].uses {
				demand(v, l.readIn(u))
			}
		}
	}
	return needed
}
