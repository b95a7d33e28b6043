// Package pass says what all checks of a function have in common, so that one list can hold them.
//
// It is for those who write a check. To run the checks, use package verify/check.
package pass

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A Pass is a group of rules, with the means to check them. All but Rules and Check may be nil.
type Pass struct {
	Rules func() []*diag.Rule
	// RulesFor returns the rules in which an opcode takes part on a target.
	RulesFor func(*amdgpu.Target, op.Code) []*diag.Rule
	// Check returns the breaches of the rules, and what it could not check. It changes nothing.
	Check func(*flow.Prepared, Options) []Finding
	// Repair cures errors in place, and returns how many instructions it added or changed.
	Repair func(*flow.Prepared, Options) (edits int, err error)
	// Surplus notes what no rule needs, and returns a function in which the notes are followed. It changes nothing.
	Surplus func(*flow.Prepared, Options) (trimmed *amdgpu.Function, notes []Finding)
}

// Options steer every pass.
type Options struct {
	Profile diag.Profile
	// Skip, if set, says which findings are to be neither reported nor cured, by their rule and their instruction.
	// A later instruction that their cure would have served then gets a finding of its own.
	Skip func(*diag.Rule, *amdgpu.Inst) bool
	// SparesDisputed keeps Repair from curing what the profile only counts.
	SparesDisputed bool
	Launch         Launch
	// Counts, if set, is where Check adds up what it covered.
	Counts *Counts
	// LDSOverlaps, if set, is where the race check tells later passes of the LDS accesses that it could hold against the
	// wave's own transfers. For those with true, it has reported an overlap itself. An edit of the function voids it.
	LDSOverlaps map[*amdgpu.Inst]bool
	// Done, if set, is closed once nobody waits for the result. A slow pass may then return anything.
	Done <-chan struct{}
}

// A Launch is what the launch of a kernel sets and its file may not say.
type Launch struct {
	// Workgroup is the size of a workgroup in X, Y and Z: all at least 1, or all 0 if it is not known.
	Workgroup [3]int
	// LDS is how many bytes of LDS the launch adds to those of the descriptor. It counts only with HasLDS.
	LDS    int
	HasLDS bool
}

// Counts say how much of the code a pass could decide.
type Counts struct {
	LDSAccesses int // instructions that access LDS
	LDSDecided  int // those that the race check reached with known addresses
}

// IsCancelled reports whether nobody waits for the result any more.
func (o Options) IsCancelled() bool {
	select {
	case <-o.Done:
		return true
	default:
		return false
	}
}

// Skips reports whether a finding is to be neither reported nor cured.
func (o Options) Skips(rule *diag.Rule, in *amdgpu.Inst) bool {
	return o.Skip != nil && o.Skip(rule, in)
}

// A Finding is a [diag.Finding] that knows its instruction. Built code has no positions to know it by.
type Finding struct {
	diag.Finding
	Inst *amdgpu.Inst
	// Producer, if set, is the earlier instruction that Inst conflicts with.
	Producer *amdgpu.Inst
	// Path is the edges that lead from Producer to Inst, in the graph that was checked.
	Path []flow.Edge
	// Branches are the branches on Path, taken or passed.
	Branches []*amdgpu.Inst
	// Remedy, if set, builds the instructions that cure the finding when they stand directly before Inst.
	Remedy func(*amdgpu.Function) []amdgpu.Inst
}
