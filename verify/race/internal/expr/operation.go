package expr

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/op"
)

// An Operation is an ALU instruction whose meaning is known.
type Operation struct {
	alu.Inst
	base   op.Code
	name   uint64
	number int32 // in Graph.operations, from 1
	// seesLane says that the lane's number is an operand, and selectsParts that SDWA picks from the others.
	seesLane, selectsParts bool
}

// Operands are an operation's three sources and the old content of its result, 64 bits each, and then its flag as a mask.
type Operands [9]Ref

// Positions in Operands.
const (
	addendHigh  = 5
	OldOperand  = 6
	FlagOperand = 8
)

// Decode overwrites the operation, and reports whether its meaning is known.
func (o *Operation) Decode(f *amdgpu.Function, in *amdgpu.Inst) bool {
	if !o.Inst.Decode(f, in) {
		return false
	}
	base := in.Desc().Base()
	o.name, o.number, o.seesLane = Name(in), 0, base == op.V_MBCNT_LO_U32_B32_e64 || base == op.V_MBCNT_HI_U32_B32_e64
	o.base, o.selectsParts = base, in.Desc().IsSDWA()
	return true
}

// Name is the same for instructions that compute the same from equal operands.
func Name(in *amdgpu.Inst) uint64 {
	d := in.Desc()
	name, specs := uint64(d.Base()), d.Operands()
	if a := d.Access(); a.Kind != amdgpu.NoAccess {
		name = Mix(name, uint64(a.Buffer)<<8|uint64(a.Bytes))
	}
	for i := range min(len(specs), len(in.Args)) {
		if o := in.Args[i]; specs[i].Role == amdgpu.RoleControl && (o.Imm() != 0 || d.IsSDWA()) {
			name = Mix(name, uint64(o.Imm())<<8|uint64(specs[i].Name))
		} else if o.Mods != 0 {
			name = Mix(name, uint64(o.Mods)<<8|uint64(specs[i].Name))
		}
	}
	return name
}

// Compute returns the low and the high 32 bits of an operation's result, and its flag as a mask.
func (g *Graph) Compute(o *Operation, operands *Operands) (result [2]Ref, flag Ref) {
	var nodes Ref
	for _, r := range operands {
		nodes |= r
	}
	if nodes.IsConst() && !o.seesLane {
		return fold(o, operands)
	}
	if flag, ok := g.compareSimply(o, operands); ok {
		return result, flag
	}
	if sum, ok := addConstant(o, operands); ok {
		if result[0] = sum; !o.FlagOut.IsReg() {
			return result, Empty
		}
		return result, g.computed(o, operands).Part(maskPart)
	}
	r := g.computed(o, operands)
	result = [2]Ref{r, r.Part(1)}
	if (o.base == op.V_MAD_U64_U32_e64 || o.base == op.V_MAD_I64_I32_e64) && !operands[addendHigh].IsConst() {
		// Compilers use these for 32 bits too, with rubbish in the upper half of the addend.
		narrow := *operands
		narrow[addendHigh] = 0
		low, _ := g.Compute(o, &narrow)
		result[0] = low[0]
	}
	return result, r.Part(maskPart)
}

func (g *Graph) computed(o *Operation, operands *Operands) Ref {
	r, key := g.find(computed, o.name, operands[:operands.count()])
	if r != 0 {
		return r
	}
	if o.number == 0 {
		g.operations = append(g.operations, o)
		o.number = int32(len(g.operations))
	}
	flag := g.of(operands[FlagOperand])
	r, n := g.add(key, node{kind: computed, spread: flag.spread, detail: o.number - 1, salt: o.name}, operands[:operands.count()])
	for _, source := range operands[:OldOperand] {
		n.isUnknown = n.isUnknown || g.of(source).isUnknown
	}
	if o.seesLane {
		n.spread |= ByLane
	}
	n.hasCondition = n.spread&ByLane == 0 && n.inputs != 0
	return r
}

// count leaves out the zeros at the end.
func (operands *Operands) count() int {
	count := len(operands)
	for count > 0 && operands[count-1] == 0 {
		count--
	}
	return count
}

func fold(o *Operation, c *Operands) (result [2]Ref, flag Ref) {
	wide := func(i int) uint64 { return uint64(c[i] | c[i+1]<<32) }
	value, isSet := o.Compute(&alu.Inputs{Sources: [3]uint64{wide(0), wide(2), wide(4)}, Old: wide(OldOperand), Flag: c[FlagOperand] != Empty})
	if isSet {
		flag = Full
	}
	return [2]Ref{Const(uint32(value)), Const(uint32(value >> 32))}, flag
}

func (o *Operation) isPlainSum() bool {
	return (o.Kind == alu.Sum || o.Kind == alu.Difference) && o.Bits(0) == 32 && o.FlagIn.Kind == amdgpu.KindNone
}

func addConstant(o *Operation, operands *Operands) (Ref, bool) {
	switch a, b := operands[0], operands[2]; {
	case !o.isPlainSum():
	case o.Kind == alu.Difference:
		return a.Plus(-b.Offset()), b.IsConst()
	case a.IsConst() || b.IsConst():
		return (a.Base() | b.Base()).Plus(a.Offset() + b.Offset()), true
	}
	return 0, false
}

// compareSimply gives back the condition that a compiler has turned into a number in order to test it later.
func (g *Graph) compareSimply(o *Operation, operands *Operands) (Ref, bool) {
	if o.Kind != alu.Comparison {
		return 0, false
	}
	either := func(at int, condition, then, otherwise Ref) Ref {
		sides, flags := *operands, [2]Ref{}
		for i, value := range [...]Ref{then, otherwise} {
			if sides[at] = value; o.Bits(0) > 32 {
				sides[at+1] = value
			}
			_, flags[i] = fold(o, &sides)
		}
		return g.If(condition, flags[0], flags[1])
	}
	for _, at := range [...]int{0, 2} {
		r, other := operands[at], operands[2-at]|operands[3-at]
		switch n := g.of(r); {
		case !other.IsConst():
		case n.kind == choice && o.Bits(0) == 32:
			if c := g.operandsOf(n); c[1].IsConst() && c[2].IsConst() {
				return either(at, c[0], c[1].Plus(r.Offset()), c[2].Plus(r.Offset())), true
			}
		case r.IsMask() && other == 0 && !o.IsSigned() && o.Bits(0) == g.size && g.AsMask(r, operands[at+1]) == r:
			return either(at, g.Any(r), Full, Empty), true
		}
	}
	return 0, false
}

// A Condition is an atom of a mask that is one for the wave, as a wave sees it.
type Condition struct {
	// Some, if it is not Empty, says that the condition is whether this mask has some lane. The rest then says nothing.
	Some Ref
	// The condition holds if Left compares with Right in one of these ways. One that is no comparison of 32-bit
	// integers is given as a comparison of symbols.
	Left, Right Value
	Outcomes    alu.Outcomes
	// Subject is the side that is no constant, in a comparison of 32-bit integers with one.
	Subject  Ref
	IsSigned bool
}

// Condition describes an atom for which [Graph.Settle] asks.
func (g *Graph) Condition(atom Ref, wave int) Condition {
	n := g.of(atom)
	if n.kind == anyOf {
		return Condition{Some: g.operands[n.first]}
	}
	var values [len(Operands{})]Value
	for i, r := range g.operandsOf(n) {
		values[i] = g.Exact.Lanes(r, wave).At(0)
	}
	o := g.operations[n.detail]
	switch {
	case o.Kind != alu.Comparison:
		return Condition{Left: symbol(hashOf(n.salt, values[:])), Outcomes: alu.Equal}
	case o.Bits(0) > 32:
		return Condition{Left: symbol(hashOf(0, values[:2])), Right: symbol(hashOf(0, values[2:4])), Outcomes: o.Outcomes(), IsSigned: o.IsSigned()}
	}
	c := Condition{Left: values[0].whole(), Right: values[2].whole(), Outcomes: o.Outcomes(), IsSigned: o.IsSigned()}
	var operands Operands
	if copy(operands[:], g.operandsOf(n)); operands[0].IsConst() || operands[2].IsConst() {
		c.Subject = max(operands[0], operands[2])
	}
	return c
}
