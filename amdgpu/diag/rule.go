package diag

import (
	"fmt"
	"slices"
	"strings"
)

// A Rule is something that correct code obeys. Rules are shared: do not modify them.
type Rule struct {
	ID      string // starts with its group, such as hazard/
	Why     string // one sentence
	Targets string // in words, such as "GFX8, GFX9"
	Source  string // where the rule is documented, or how it was established
	Example Example

	rows *[]Row // a pointer keeps rules comparable
}

// An Example is a few lines of code that break a rule, and the same lines mended.
type Example struct {
	Processor string
	Wave      int  // 0 for the processor's default
	IsMIR     bool // whether the lines are the body of a MIR function, not assembly
	Bad, Good string
}

// A Profile says whose word to take where the sources of rules disagree.
type Profile uint8

// The profiles.
const (
	Default Profile = iota // AMD's manuals and LLVM's deliberate rules are errors; the rest are warnings
	LLVM22                 // exactly what LLVM 22 guards against
	Strict                 // every known rule is an error
)

func profileNames() []string { return []string{"default", "llvm22", "strict"} }

// ParseProfile returns the profile with the given name.
func ParseProfile(name string) (Profile, error) {
	i := slices.Index(profileNames(), strings.ToLower(name))
	if i < 0 {
		return Default, fmt.Errorf("unknown profile %q: want %s", name, strings.Join(profileNames(), ", "))
	}
	return Profile(i), nil
}

func (p Profile) String() string { return profileNames()[min(p, Strict)] }
