package expr

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lanes"
)

// laneValues are one lane of Operands. The flag is a number or a symbol.
type laneValues [len(Operands{})]Value

func (e *Evaluator) compute(n *node, wave int) (r result) {
	var operands [FlagOperand]Lanes
	var values laneValues
	var flagNames Lanes
	o, refs, flags := e.operations[n.detail], e.operandsOf(n), Mask{}
	if len(refs) > FlagOperand {
		if flags = e.Mask(refs[FlagOperand], wave); !flags.IsKnown() && e.isExact {
			flagNames = e.conditions(refs[FlagOperand], wave)
		}
		refs = refs[:FlagOperand]
	}
	varying, fixedSymbols := make([]int, 0, FlagOperand), uint32(0)
	for i, ref := range refs {
		if operands[i] = e.Lanes(ref, wave); len(operands[i].values) > 1 {
			varying = append(varying, i)
		} else {
			values[i] = operands[i].At(0)
			fixedSymbols |= values[i].Symbol
		}
	}
	width := e.width(n)
	var lows, highs []Value
	if lows, r.parts[0] = e.room(width); o.Result.Reg().Bits() > 32 || o.Exec.Bits() > 32 {
		highs, r.parts[1] = e.room(width)
	}
	for lane := range width {
		symbols := fixedSymbols
		for _, i := range varying {
			values[i] = operands[i].At(lane)
			symbols |= values[i].Symbol
		}
		if values[FlagOperand] = (Value{Bits: uint32(flags.Sure >> lane & 1)}); lanes.Has(flags.May^flags.Sure, lane) {
			values[FlagOperand] = symbol(Mix(flagNames.At(lane).hash(), 0))
			symbols = bothUnknown
		}
		var low, high Value
		var flag Mask
		if symbols == 0 {
			number, isSet := values.run(o, lane, 0)
			low.Bits, high.Bits, flag = uint32(number), uint32(number>>32), Mask{isSet, isSet}
			if !o.Result.IsReg() && !o.IsScalar {
				low.Bits = uint32(isSet) // which names the flag
			}
		} else {
			low, high, flag = values.runUnknown(o, lane)
		}
		if lows[lane] = low; highs != nil {
			highs[lane] = high
		}
		r.mask.Sure, r.mask.May = r.mask.Sure|flag.Sure<<lane, r.mask.May|flag.May<<lane
	}
	if width == 1 {
		r.mask = e.uniform(r.mask.Sure != 0, r.mask.May != 0)
	}
	return r
}

// run computes with a filler in place of the bits that are unknown.
func (v *laneValues) run(o *Operation, lane int, filler uint32) (number, flag uint64) {
	if filler != 0 {
		filled := *v
		for i, value := range v {
			filled[i].Bits = value.Bits&^unknownBits(value.Symbol) | filler&unknownBits(value.Symbol)
			filler = filler<<1 | filler>>31
		}
		v = &filled
	}
	wide := func(i int) uint64 { return uint64(v[i].Bits) | uint64(v[i+1].Bits)<<32 }
	number, isSet := o.Compute(&alu.Inputs{Sources: [3]uint64{wide(0), wide(2), wide(4)}, Old: wide(OldOperand), Flag: v[FlagOperand].Bits != 0, Lane: lane})
	if isSet {
		flag = 1
	}
	return number, flag
}

// runUnknown computes a lane of which some operand is not known.
func (v *laneValues) runUnknown(o *Operation, lane int) (low, high Value, flag Mask) {
	hash := hashOf(o.name, v[:])
	if o.seesLane {
		hash = Mix(hash, uint64(lane))
	}
	low, high, flag = symbol(hash), symbol(Mix(hash, 1)), Mask{May: 1}
	switch a, b := v[0], v[2]; {
	case o.isPlainSum() && o.Kind == alu.Sum && a.IsKnown():
		return b.plus(a.Bits), high, flag
	case o.isPlainSum() && o.Kind == alu.Sum && b.IsKnown():
		return a.plus(b.Bits), high, flag
	case !v.mayHaveKnownHalf(o):
		return low, high, flag
	}
	// Operations on 16 bits leave rubbish in the other half of their registers. A half of the result that comes out the
	// same with all zeros, all ones and a mixture in the unknown bits does not depend on them.
	var cleared laneValues
	for i, value := range v {
		cleared[i].Bits = value.Bits &^ unknownBits(value.Symbol)
	}
	number, isSet := cleared.run(o, lane, 0)
	var varies, flagVaries uint64
	for _, filler := range [...]uint32{1<<32 - 1, 0x35a9_6c53, 0x4a56_13ac} {
		other, otherIsSet := v.run(o, lane, filler)
		varies, flagVaries = varies|other^number, flagVaries|otherIsSet^isSet
	}
	if flagVaries == 0 && o.Bits(0) <= halfBits && v[0].Knows(lowBits) && v[2].Knows(lowBits) && v[0].Knows(o.highBits(0)) && v[2].Knows(o.highBits(1)) {
		flag = Mask{isSet, isSet}
	}
	if o.Result.IsReg() {
		low = partly(hash, uint32(number), min(uint32(varies)&lowBits, lowUnknown)|min(uint32(varies)>>halfBits, 1)*highUnknown)
	}
	return low, high, flag
}

// highBits returns the upper half if a modifier may make a source read it.
func (o *Operation) highBits(source int) uint32 {
	if o.Sources[source].Mods&amdgpu.SelectHigh != 0 || o.selectsParts {
		return lowBits << halfBits
	}
	return 0
}

// mayHaveKnownHalf reports whether trying values for the unknown bits can tell something. With a source that is wholly
// unknown it can only where the operation moves and combines single bits.
func (v *laneValues) mayHaveKnownHalf(o *Operation) bool {
	if steering, movesBits := steeringSource(o.base); movesBits {
		return steering < 0 || v[2*steering].IsKnown()
	}
	return v[FlagOperand].IsKnown() && !slices.ContainsFunc(v[:OldOperand], func(source Value) bool { return source.Symbol&bothUnknown == bothUnknown })
}

// steeringSource returns, for the operations that pack fields, which source says where the bits go, or -1.
func steeringSource(base op.Code) (source int, movesBits bool) {
	switch base {
	case op.S_AND_B32, op.S_ANDN2_B32, op.S_OR_B32, op.V_AND_B32_e64, op.V_OR_B32_e64, op.V_AND_OR_B32_e64, op.V_OR3_B32_e64,
		op.V_BFI_B32_e64, op.V_BITOP3_B32_e64, op.S_PACK_LL_B32_B16, op.S_PACK_LH_B32_B16, op.S_PACK_HL_B32_B16, op.S_PACK_HH_B32_B16:
		return -1, true
	case op.V_LSHLREV_B32_e64, op.V_LSHRREV_B32_e64, op.S_BITSET0_B32, op.S_BITSET1_B32:
		return 0, true
	case op.S_LSHL_B32, op.S_LSHR_B32, op.V_LSHL_OR_B32_e64:
		return 1, true
	case op.V_ALIGNBIT_B32_e64, op.V_PERM_B32_e64:
		return 2, true
	}
	return 0, false
}
