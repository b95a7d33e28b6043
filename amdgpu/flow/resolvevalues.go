package flow

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A content is what a 32-bit scalar register may hold: its origin, then the word if that is known.
// An address goes by its low word alone, which is enough to find an instruction and needs no carries.
type content uint64

const (
	unknown      content = iota << 32
	lostAddress          // computed from an address in this function, in a way that could not be followed
	argument             // what some register held on entry
	otherAddress         // computed from a symbol, or loaded from a table of them
	constant
	address
)

func (v content) origin() content { return v >> 32 << 32 }
func (v content) word() uint32    { return uint32(v) }

// A set of contents is sorted, and never changed once made.
type contents []content

// These bound the sets that arithmetic works on, and the constants in a set, so that loops soon come to an end.
const maxComputed, maxConstants = 64, 8

// without returns the values that other lacks.
func (s contents) without(other contents) contents {
	switch {
	case len(other) == 0:
		return s
	case len(s) == len(other) && &s[0] == &other[0]:
		return nil
	}
	var rest contents
	for _, v := range s {
		for len(other) > 0 && other[0] < v {
			other = other[1:]
		}
		if len(other) == 0 || other[0] != v {
			rest = append(rest, v)
		}
	}
	return rest
}

func (s contents) union(other contents) contents {
	added := other.without(s)
	switch {
	case len(added) == 0:
		return s
	case len(s)+len(added) == len(other):
		return other
	}
	return sorted(slices.Concat(s, added))
}

func (v content) isConstant() bool { return v.origin() == constant }

// isData reports whether an unknown word could just as well be this.
func (v content) isData() bool { return v == unknown || v == argument || v.isConstant() }

// covers reports whether the set allows for all that other has.
func (s contents) covers(other contents) bool {
	if len(s) == 0 || s[0] != unknown {
		return len(other.without(s)) == 0
	}
	return !slices.ContainsFunc(other, func(c content) bool {
		if c.isData() {
			return false
		}
		_, found := slices.BinarySearch(s, c)
		return !found
	})
}

// widened drops what an unknown word stands for, and puts one in the place of too many constants.
func (s contents) widened() contents {
	if s[0] != unknown && lo.CountBy(s, content.isConstant) <= maxConstants {
		return s
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(s), content.isData), 0, unknown)
}

func sorted(values []content) contents {
	slices.Sort(values)
	return slices.Compact(values)
}

// isLocal reports whether the value comes from an address in this function.
func (v content) isLocal() bool { return v.origin() == address || v == lostAddress }

// An operation computes a word from two.
type operation struct {
	compute func(a, b uint32) uint32
	isSum   bool // whether an address plus or minus a constant is still an address
}

// operationOf returns what an opcode computes from its first two sources, or the low words of them.
func operationOf(code op.Code) (operation, bool) {
	var o operation
	switch code {
	case op.S_ADD_U32, op.S_ADD_I32, op.S_ADD_U64, op.S_ADDK_I32, op.S_ADD_PC_I64:
		o = operation{func(a, b uint32) uint32 { return a + b }, true}
	case op.S_SUB_U32, op.S_SUB_I32, op.S_SUB_U64:
		o = operation{func(a, b uint32) uint32 { return a - b }, true}
	case op.S_MUL_I32, op.S_MULK_I32:
		o.compute = func(a, b uint32) uint32 { return a * b }
	case op.S_LSHL_B32:
		o.compute = func(a, b uint32) uint32 { return a << (b & 31) }
	case op.S_ABS_I32:
		o.compute = func(a, _ uint32) uint32 { return uint32(max(int32(a), -int32(a))) }
	}
	return o, o.compute != nil
}

// comparisonOf returns what a compare sets SCC to. These are the ones with which long branches test a distance's sign.
func comparisonOf(code op.Code) (operation, bool) {
	compare := func(holds func(a, b int32) bool) (operation, bool) {
		return operation{compute: func(a, b uint32) uint32 {
			if holds(int32(a), int32(b)) {
				return 1
			}
			return 0
		}}, true
	}
	switch code {
	case op.S_CMP_GE_I32:
		return compare(func(a, b int32) bool { return a >= b })
	case op.S_CMP_GT_I32:
		return compare(func(a, b int32) bool { return a > b })
	case op.S_CMP_LE_I32:
		return compare(func(a, b int32) bool { return a <= b })
	case op.S_CMP_LT_I32:
		return compare(func(a, b int32) bool { return a < b })
	}
	return operation{}, false
}

func (o operation) applyToSets(as, bs contents) contents {
	if len(as)*len(bs) > maxComputed {
		return blurred(as, bs)
	}
	results := make([]content, 0, len(as)*len(bs))
	for _, a := range as {
		for _, b := range bs {
			results = append(results, o.apply(a, b))
		}
	}
	return sorted(results)
}

func (o operation) apply(a, b content) content {
	result := content(o.compute(a.word(), b.word()))
	switch from := [2]content{a.origin(), b.origin()}; {
	case from == [2]content{constant, constant}:
		return constant | result
	case o.isSum && (from == [2]content{address, constant} || from == [2]content{constant, address}):
		return address | result
	case a == otherAddress || b == otherAddress:
		return otherAddress
	}
	return blurred(contents{a}, contents{b})[0]
}

// blurred stands for whatever may be computed from the sets.
func blurred(as, bs contents) contents {
	if slices.ContainsFunc(as, content.isLocal) || slices.ContainsFunc(bs, content.isLocal) {
		return contents{lostAddress}
	}
	return contents{unknown}
}

// isCopy reports whether an opcode's result is one of its sources.
func isCopy(code op.Code) bool {
	switch code {
	case op.S_MOV_B32, op.S_MOV_B64, op.S_MOVK_I32, op.S_CSELECT_B32, op.S_CSELECT_B64:
		return true
	}
	return false
}

// isIndirect reports whether an instruction jumps to, or calls, an address that its last operand gives.
func isIndirect(in *amdgpu.Inst) bool {
	return (in.Op == op.S_SETPC_B64 || in.Op == op.S_SWAPPC_B64 || in.Op == op.S_ADD_PC_I64) &&
		len(in.Args) >= len(in.Desc().Operands())
}
