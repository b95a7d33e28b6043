package flow

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// inputs is what an ALU instruction reads: the dwords of its sources, then the old result, and its flag.
type inputs struct {
	values [4][2]Value
	flag   Value
}

const oldInput = 3

// outputs is what it computes.
type outputs struct {
	result [2]Value
	flag   Value
}

// compute evaluates the decoded ALU instruction.
func (m *machine) compute(in *amdgpu.Inst) {
	x := &m.inst
	if !x.IsScalar && (x.FlagIn.Kind != amdgpu.KindNone || in.Desc().IsDPP() || in.Desc().Has(arg.DPPControl)) {
		return
	}
	read := m.readInputs()
	out, isExact := m.enumerate(&read)
	m.reason(&read, &out, isExact)
	if x.Kind != alu.Copy && x.Kind != alu.Select {
		out.result[0].born, out.result[1].born = m.rank, m.rank
	}
	if x.IsScalar {
		m.nameOutputs(in, &read, &out)
	} else if x.Kind != alu.Copy {
		m.computeFirst(&read, &out)
	}
	for dword := range out.result {
		if x.IsScalar {
			m.assign(x.Exec.Operand(), dword, out.result[dword])
		}
		if x.SavesExec {
			out.result[dword] = read.values[1][dword]
		}
		m.assign(x.Result, dword, out.result[dword])
	}
	if x.FlagOut.Reg() == amdgpu.SCC {
		m.assignCell(m.cellAt(amdgpu.SCC), out.flag)
	}
}

func (m *machine) readInputs() inputs {
	x, zero := &m.inst, constant(0)
	read := inputs{values: [4][2]Value{{zero, zero}, {zero, zero}, {zero, zero}, {zero, zero}}, flag: zero}
	for i, o := range x.Sources {
		if o.Kind == amdgpu.KindNone {
			continue
		}
		if cell := m.cellAt(o.Reg()); cell >= 0 && x.Kind == alu.Comparison {
			m.name(cell) // so that a branch can narrow it
		}
		// How a literal is extended to 64 bits depends on the processor.
		isDoubtful := o.IsImm() && o.Imm() >= 1<<31 && o.Imm() < 1<<32 || o.IsImm() && o.Imm() < -16 && o.Imm() >= -1<<31
		if read.values[i][0] = m.read(o, 0); x.Bits(i) > 32 && isDoubtful {
			read.values[i][1] = Value{}
		} else if x.Bits(i) > 32 {
			read.values[i][1] = m.read(o, 1)
		}
	}
	for dword := 0; x.ReadsOld && dword < min(x.Old.Reg().Dwords(), 2); dword++ {
		read.values[oldInput][dword] = m.read(x.Old, dword)
	}
	if x.FlagIn.Kind != amdgpu.KindNone {
		read.flag = Value{}
		if x.FlagIn.Reg() == amdgpu.SCC {
			read.flag = m.valueOf(m.cellAt(amdgpu.SCC))
		}
		read.flag.words = asFlag(read.flag)
	}
	return read
}

func asFlag(v Value) words {
	if v.words.count() == 1 {
		return v.words
	}
	return upTo(1)
}

// enumerate computes each combination of the inputs, if they are few. It leaves a result unknown that depends on the
// lane, and a flag that the manuals leave open.
func (m *machine) enumerate(read *inputs) (out outputs, isExact bool) {
	out.flag.words = upTo(1)
	combinations := read.flag.words.count()
	for i := range read.values {
		for _, v := range &read.values[i] {
			if combinations *= min(v.numbers().count(), maxComputed+1); combinations > maxComputed {
				return out, false
			}
		}
	}
	var buffers [3][2]uint32 // enough for constants
	lows, highs, flags := buffers[0][:0], buffers[1][:0], buffers[2][:0]
	for n := range combinations {
		pick := func(s words) uint64 {
			w := s.at(n % s.count())
			n /= s.count()
			return uint64(w)
		}
		pair := func(i int) uint64 { return pick(read.values[i][0].words) | pick(read.values[i][1].words)<<32 }
		lane := alu.Inputs{Sources: [3]uint64{pair(0), pair(1), pair(2)}, Old: pair(oldInput), Flag: pick(read.flag.words) != 0}
		result, flag := m.inst.Compute(&lane)
		lane.Lane, lane.Undefined = maxLanes-1, true
		inLastLane, otherFlag := m.inst.Compute(&lane)
		if result != inLastLane {
			return out, false
		}
		lows, highs = append(lows, uint32(result)), append(highs, uint32(result>>32))
		flags = append(flags, bit(flag), bit(otherFlag))
	}
	out.result[0].words, out.result[1].words, out.flag.words = listed(lows), listed(highs), listed(flags)
	return out, true
}

func bit(condition bool) uint32 {
	if condition {
		return 1
	}
	return 0
}

// computeFirst finds a vector result in the first work-item.
func (m *machine) computeFirst(read *inputs, out *outputs) {
	var pairs [4]uint64
	for i := range read.values {
		for dword, v := range &read.values[i] {
			w, isKnown := v.InFirstWorkItem()
			if pairs[i] |= uint64(w) << (32 * dword); !isKnown {
				return
			}
		}
	}
	if result, _ := m.inst.Compute(&alu.Inputs{Sources: [3]uint64(pairs[:3]), Old: pairs[oldInput]}); out.result[0].words.count() > 1 {
		out.result[0].first, out.result[0].knowsFirst = uint32(result), true
	}
}

// reason adds what follows from the kind of the operation.
func (m *machine) reason(read *inputs, out *outputs, isExact bool) {
	x, a, b := &m.inst, &read.values[0], &read.values[1]
	for dword := range out.result {
		v := &out.result[dword]
		switch flag, isDecided := read.flag.words.single(); {
		case x.Kind == alu.Copy, x.Kind == alu.Select && isDecided && flag == 1:
			*v = a[dword]
		case x.Kind == alu.Select && isDecided:
			*v = b[dword]
		case x.Kind == alu.Select:
			*v = a[dword].or(b[dword])
		case isExact:
		case x.Kind == alu.And, x.Kind == alu.AndNot, x.Kind == alu.Or:
			*v = combineBits(x.Kind, a[dword], b[dword])
		case dword > 0:
		case x.Kind == alu.Sum, x.Kind == alu.Difference:
			*v = m.sum(a[0], b[0], read.flag.words, out)
		case x.Bits(0) == 32:
			v.words = m.bound(a[0].numbers(), b[0].numbers())
		}
	}
	if v := &out.result[0]; x.Kind != alu.Copy && x.Kind != alu.Select && v.origin == data {
		switch origin := max(a[0].origin, b[0].origin, read.values[oldInput][0].origin); origin {
		case data, elsewhere:
			v.origin = origin
		default:
			*v = Value{origin: lostCode}
		}
	}
}

func combineBits(kind alu.Kind, a, b Value) Value {
	if w, ok := b.Constant(); ok && kind == alu.AndNot {
		kind, b = alu.And, constant(^w)
	}
	neutral := math.MaxUint32 * bit(kind == alu.And)
	limit := uint32(a.numbers().limits(false).high)
	switch {
	case kind == alu.AndNot:
		return Value{words: withinBits(a.numbers().possibleBits(), limit)}
	case a.numbers().is(neutral), b.numbers().is(^neutral):
		return b
	case b.numbers().is(neutral), a.numbers().is(^neutral):
		return a
	case kind == alu.Or:
		return Value{words: withinBits(a.numbers().possibleBits()|b.numbers().possibleBits(), math.MaxUint32)}
	}
	limit = min(limit, uint32(b.numbers().limits(false).high))
	return Value{words: withinBits(a.numbers().possibleBits()&b.numbers().possibleBits(), limit)}
}

// sum returns the low word of a sum or a difference, and notes its carry where that is sure.
func (m *machine) sum(a, b Value, carry words, out *outputs) Value {
	x := &m.inst
	if x.Kind == alu.Sum && x.Bits(0) == 32 && !x.IsSigned() &&
		a.numbers().limits(false).high+b.numbers().limits(false).high+carry.limits(false).high <= math.MaxUint32 {
		out.flag.words = word(0)
	}
	if _, isConstant := a.Constant(); x.Kind == alu.Sum && (isConstant || b.origin > a.origin) && b.origin >= a.origin {
		a, b = b, a
	}
	switch {
	case a.origin == elsewhere:
		return Value{origin: elsewhere, name: a.name}
	case b.origin == elsewhere:
		return Value{origin: elsewhere, name: b.name}
	case b.origin != data:
		return Value{origin: lostCode}
	}
	added := b.words.plus(carry)
	if x.Kind == alu.Difference {
		added = added.negated()
	}
	sum := Value{words: a.words.plus(added), origin: a.origin, link: a.link, hasServed: a.hasServed}
	if offset, ok := added.single(); ok && a.symbol != noSymbol {
		sum.term, sum.entry = term{a.symbol, a.offset + offset}, a.entry
	} else if a.origin != data {
		sum.words = eachSum(a.words, b.words, carry, x.Kind)
	}
	if a.origin != data && m.layout != nil && sum.words.count() > maxTargets {
		return Value{origin: lostCode}
	}
	return sum
}

// eachSum is exact, as the targets of a jump must be, or else gives every number.
func eachSum(addresses, distances, carry words, kind alu.Kind) words {
	if min(addresses.count(), maxTargets+1)*min(distances.count(), maxTargets+1) > maxTargets || !carry.is(0) {
		return words{}
	}
	var sums []uint32
	for _, distance := range distances.appendTo(nil) {
		if kind == alu.Difference {
			distance = -distance
		}
		sums = addresses.plus(word(distance)).appendTo(sums)
	}
	return listed(sums)
}

// bound returns the numbers that an operation on 32 bits may give.
func (m *machine) bound(a, b words) words {
	const shiftMask, widthShift, widthMask = 31, 16, 0x7f
	x := &m.inst
	if _, isConstant := a.single(); x.Kind == alu.ShiftLeftReversed || x.Kind == alu.ShiftRightReversed || x.Kind == alu.Product && isConstant {
		a, b = b, a
	}
	by, isConstant := b.single()
	isPlain := !x.IsSigned() || a.limits(true).low >= 0
	switch {
	case x.Kind == alu.Minimum:
		la, lb := a.limits(x.IsSigned()), b.limits(x.IsSigned())
		return run(uint32(min(la.low, lb.low)), uint64(min(la.high, lb.high)-min(la.low, lb.low)), 1)
	case !isConstant:
	case x.Kind == alu.Product:
		return a.times(by)
	case x.Kind == alu.ShiftLeft, x.Kind == alu.ShiftLeftReversed:
		return a.times(1 << (by & shiftMask))
	case isPlain && (x.Kind == alu.ShiftRight || x.Kind == alu.ShiftRightReversed):
		return a.shiftedRight(by & shiftMask)
	case !x.IsSigned() && x.Kind == alu.BitField:
		return upTo(min(uint32(a.shiftedRight(by&shiftMask).limits(false).high), 1<<(by>>widthShift&widthMask)-1))
	}
	return words{}
}

// nameOutputs gives a scalar instruction's outputs symbols that are the same wherever it is repeated on the same inputs.
func (m *machine) nameOutputs(in *amdgpu.Inst, read *inputs, out *outputs) {
	x := &m.inst
	r, isNamed := m.recipeOf(in, read)
	isNamed = isNamed && m.namesResults
	for dword := range out.result {
		if _, ok := out.result[dword].identity(); !ok && isNamed && dword < x.Result.Reg().Dwords() {
			r.part = int32(dword)
			out.result[dword].term = term{symbol: m.derived(r)}
		}
	}
	switch {
	case x.FlagOut.Reg() != amdgpu.SCC || out.flag.words.count() == 1:
	case x.Kind == alu.Comparison && x.Bits(0) == 32:
		out.flag = m.flagFor(read.values[0][0], read.values[1][0], x.IsSigned(), x.Outcomes())
	case x.Kind >= alu.And && x.Kind <= alu.BitField: // these say whether the result is not 0
		out.flag = m.flagFor(m.anyBit(out.result[:max(x.Bits(0)/32, 1)]), constant(0), false, alu.Less|alu.Greater)
	case isNamed:
		r.part = flagPart
		out.flag.term = term{symbol: m.derived(r)}
	}
}

// recipeOf fails if the inputs do not all have an identity, or if something else may change the result.
func (m *machine) recipeOf(in *amdgpu.Inst, read *inputs) (r recipe, ok bool) {
	x := &m.inst
	r.code = in.Op
	for i, v := range [...]Value{read.values[0][0], read.values[0][1], read.values[1][0], read.values[1][1]} {
		if r.inputs[i], ok = v.identity(); !ok {
			return r, false
		}
	}
	return r, !x.ReadsOld && x.FlagIn.Kind == amdgpu.KindNone && x.Sources[2].Kind == amdgpu.KindNone && in.Desc().IsSALU() && !hasFloatSource(in.Desc())
}

// anyBit returns a value that is 0 exactly when one or two dwords are.
func (m *machine) anyBit(dwords []Value) Value {
	if len(dwords) == 1 {
		return dwords[0]
	}
	low, hasLow := dwords[0].identity()
	high, hasHigh := dwords[1].identity()
	either := combineBits(alu.Or, dwords[0], dwords[1])
	if _, isNamed := either.identity(); !isNamed {
		either.words = words{}
		if dwords[0].numbers().limits(false).low+dwords[1].numbers().limits(false).low > 0 {
			either.words = run(1, math.MaxUint32-1, 1)
		}
		if hasLow && hasHigh {
			either.symbol = m.derived(recipe{code: op.S_OR_B32, inputs: [4]term{low, {}, high}})
		}
	}
	return either
}
