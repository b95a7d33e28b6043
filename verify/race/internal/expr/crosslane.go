package expr

import "github.com/siren/siren/verify/internal/lanes"

// unsure is the source of a lane whose selector is unknown, or whose source only may be active.
const unsure = min(lanes.Keep, lanes.Zero) - 1

// sources returns from where each lane of a move gets its value.
func (e *Evaluator) sources(n *node, wave int) func(lane int) int {
	o, m := e.operandsOf(n), &e.moves[n.detail]
	first, second, exec := e.Quick.Lanes(o[1], wave), e.Quick.Lanes(o[2], wave), e.Mask(o[3], wave)
	return func(lane int) int {
		a, b := first.At(lane), second.At(lane)
		from := m.Source(lane, [2]uint32{a.Bits, b.Bits}, exec.Sure)
		if !a.IsKnown() || !b.IsKnown() || !exec.IsKnown() && from != m.Source(lane, [2]uint32{a.Bits, b.Bits}, exec.May) {
			return unsure
		}
		return from
	}
}

func (e *Evaluator) takingPart(n *node, wave int) (m Mask) {
	source := e.sources(n, wave)
	e.Work -= e.size
	for lane := range e.size {
		if from := source(lane); from == unsure {
			m.May |= 1 << lane
		} else if from != lanes.Keep {
			m.Sure |= 1 << lane
		}
	}
	return Mask{m.Sure, m.Sure | m.May}
}

func (e *Evaluator) move(n *node, wave int) result {
	data, source := e.Lanes(e.operands[n.first], wave), e.sources(n, wave)
	return e.each(n, func(lane int) Value {
		switch from := source(lane); {
		case from >= 0:
			return data.At(from)
		case from == unsure:
			return symbol(Mix(uint64(n.first), place(wave, lane)))
		}
		return Value{}
	})
}

// candidates returns the lanes from which a node that reads one lane may read.
func (e *Evaluator) candidates(n *node, wave int) uint64 {
	which := e.operandsOf(n)[1]
	if n.kind == laneOf {
		return e.Quick.evaluateMask(onlyLane, []Ref{which}, wave).May
	}
	exec := e.Mask(which, wave)
	return max(exec.May&(exec.Sure^(exec.Sure-1)), 1)
}

func (e *Evaluator) pickLane(n *node, wave int) result {
	data, among := e.Lanes(e.operands[n.first], wave), e.candidates(n, wave)
	picked := data.At(lanes.First(among))
	for lane := range lanes.Of(among) {
		if data.At(lane) != picked {
			picked = symbol(Mix(uint64(n.first), place(wave, 0)))
			break
		}
	}
	return e.each(n, func(int) Value { return picked })
}
