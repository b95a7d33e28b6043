// Package arg names the operands of AMDGPU instructions.
package arg

import "strings"

// A Name identifies an operand within its instruction, whatever its position.
type Name uint8

// String returns the name as LLVM spells it.
func (n Name) String() string {
	if all := strings.Fields(spellings); int(n) < len(all) {
		return all[n]
	}
	return None.String()
}
