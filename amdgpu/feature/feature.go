// Package feature lists what AMDGPU processors may have or lack: instructions, abilities and bugs.
package feature

import "strings"

// A Feature is a property of a processor that LLVM 22 has a name for. The list is closed, since its type is nearly full.
type Feature uint8

// An Extra is any other property of a processor: one that LLVM decides by generation, or that a later LLVM added.
type Extra uint16

// String returns the feature's name as LLVM spells it.
func (f Feature) String() string {
	if all := strings.Fields(spellings); int(f) < len(all) {
		return all[f]
	}
	return "unknown"
}
