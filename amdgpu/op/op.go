// Package op lists the AMDGPU opcodes, under the names that LLVM's MIR gives them.
//
// An opcode is one encoding of an operation, whatever the target: V_ADD_F32_e32 is v_add_f32_e32 everywhere.
// The names are stable, and new opcodes get new numbers.
package op

import (
	"iter"
	"sort"
	"strings"
)

// A Code is an opcode. Invalid stands for a word that could not be decoded.
type Code uint16

// Count is one more than the highest of LLVM 22's opcodes.
//
// Deprecated: the opcodes of newer processors follow. Use [All] to list opcodes, and [Limit] to size a table.
const Count = 29969

// Limit is above every Code, in this release and in later ones.
const Limit = 48 << 10

// All yields every opcode but Invalid.
func All() iter.Seq[Code] {
	return func(yield func(Code) bool) {
		for code := Invalid + 1; code < count && yield(code); {
			code++
		}
	}
}

// String returns the opcode's name.
func (c Code) String() string {
	if c >= count {
		c = Invalid
	}
	return names[nameStarts[c] : nameStarts[c+1]-1]
}

// Lookup returns the opcode with the given name.
func Lookup(name string) (Code, bool) {
	if code, found := find(name, Invalid+1, firstLate); found {
		return code, true
	}
	return find(name, firstLate, count)
}

func find(name string, first, end Code) (Code, bool) {
	i, found := sort.Find(int(end-first), func(i int) int { return strings.Compare(name, (first + Code(i)).String()) })
	if !found {
		return Invalid, false
	}
	return first + Code(i), true
}
