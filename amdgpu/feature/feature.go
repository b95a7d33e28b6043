// Package feature lists what AMDGPU processors may have or lack: instructions, abilities and bugs.
package feature

import "strings"

// A Feature is a property of a processor.
type Feature uint8

// String returns the feature's name as LLVM spells it.
func (f Feature) String() string {
	if all := strings.Fields(spellings); int(f) < len(all) {
		return all[f]
	}
	return "unknown"
}
