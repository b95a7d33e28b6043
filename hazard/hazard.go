// Package hazard finds and repairs what AMD GPUs leave to software: wait states between dependent instructions,
// waits for memory counters, and RDNA's dependency waits. A hazard counts if it exists on any path.
//
// It works on physical registers, so on assembly, on machine code, and on MIR after register allocation.
package hazard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/rdna"
	"github.com/siren/siren/hazard/internal/shift"
	"github.com/siren/siren/hazard/internal/trace"
	"github.com/siren/siren/hazard/internal/waitstate"
	"github.com/siren/siren/hazard/waitcnt"
)

// Options say what to look for.
type Options struct {
	Profile diag.Profile
	// Surplus asks for a note on each wait that is longer than any rule needs. Repair never shortens one.
	Surplus bool
	// Skip, if set, says which findings are to be neither reported nor cured, by their rule and their consumer.
	// A later consumer that their cure would have served then gets a finding of its own.
	Skip func(*diag.Rule, diag.Pos) bool
}

func (o Options) skips(rule *diag.Rule, pos diag.Pos) bool { return o.Skip != nil && o.Skip(rule, pos) }

func (o Options) forPass() waitcnt.Options { return waitcnt.Options{Profile: o.Profile, Skip: o.Skip} }

// Rules returns every rule that [Check] applies, sorted by ID.
func Rules() []*diag.Rule {
	return sorted(waitcnt.Rules(), rdna.Rules(), shift.Rules(), waitstate.Rules())
}

// RulesFor returns the rules in which an opcode can be the producer or the consumer on a target, sorted by ID.
func RulesFor(t *amdgpu.Target, code op.Code) []*diag.Rule {
	return sorted(waitcnt.RulesFor(t, code), rdna.RulesFor(t, code), shift.RulesFor(t, code), waitstate.RulesFor(t, code))
}

func sorted(lists ...[]*diag.Rule) []*diag.Rule {
	rules := slices.Concat(lists...)
	slices.SortFunc(rules, func(a, b *diag.Rule) int { return cmp.Compare(a.ID, b.ID) })
	return rules
}

// Check returns the function's hazards, each at its consumer, in the order of their positions.
// It does not change the function. Where virtual registers remain, it checks only the wait states between physical
// ones. It finds nothing on a target that package verify reports as unchecked.
func Check(f *amdgpu.Function, opts Options) []diag.Finding {
	findings := checkMembers(f, opts)
	if opts.Surplus {
		findings = append(findings, surplus(f, opts)...)
	}
	if len(findings) > 0 && trace.AnyInst(f, dependsOnLayout) {
		for i := range findings {
			findings[i].Insert = nil
		}
	}
	slices.SortStableFunc(findings, func(a, b diag.Finding) int { return cmp.Compare(a.At.Pos, b.At.Pos) })
	return findings
}

// dependsOnLayout reports whether an instruction may hold a distance that an insertion would make wrong.
func dependsOnLayout(in *amdgpu.Inst) bool {
	return in.Is(amdgpu.NumericTarget|amdgpu.Unresolved) || in.Op == op.S_GETPC_B64
}

func checkPaths(f *amdgpu.Function, opts Options) []diag.Finding {
	findings := slices.Concat(
		waitcnt.Check(f, opts.forPass()),
		rdna.Check(f, rdna.Options(opts.forPass())),
		shift.Check(f, opts.Profile),
		waitstate.Check(f, waitstate.Options(opts.forPass())),
	)
	return slices.DeleteFunc(findings, func(f diag.Finding) bool { return opts.skips(f.Rule, f.At.Pos) })
}

// A Result is what [Repair] did, and what it had to leave.
type Result struct {
	// Edits is the number of instructions added or changed.
	Edits int
	// Remaining is what [Check] finds afterwards: warnings, and errors that no wait cures.
	Remaining []diag.Finding
}

// ErrVirtualRegisters says that a function cannot be repaired yet.
var ErrVirtualRegisters = errors.New("hazards can be repaired only once every register is allocated")

// mostRounds bounds Repair. One cure can call for another, but real code settles in two or three rounds.
const mostRounds = 64

// Repair cures the function's errors in place with the least waiting that does it, and checks the result.
// In MIR it also moves the amount of a 64-bit shift that no wait would cure.
// It leaves warnings alone, and changes nothing in a function that it has repaired before.
func Repair(f *amdgpu.Function, opts Options) (Result, error) {
	if err := f.Validate(); err != nil {
		return Result{}, err
	}
	if trace.HasVirtuals(f) {
		return Result{}, fmt.Errorf("function %s: %w", f.Name, ErrVirtualRegisters)
	}
	var result Result
	own := f.Target
	opts.Surplus = false
	for range mostRounds {
		edits := 0
		for _, f.Target = range members(own, opts.Profile) {
			edits += repairOnce(f, opts)
		}
		f.Target = own
		if edits == 0 {
			result.Remaining = Check(f, opts)
			return result, nil
		}
		result.Edits += edits
	}
	return result, fmt.Errorf("function %s still has hazards after %d rounds of repair", f.Name, mostRounds)
}

func repairOnce(f *amdgpu.Function, opts Options) int {
	wanted := opts.sparingFalsePaths(f).forPass()
	// Wait states come last, since every instruction that the others add is one.
	edits := shift.Repair(f, wanted.Profile, wanted.Skip)
	edits += waitcnt.Repair(f, wanted)
	edits += rdna.Repair(f, rdna.Options(wanted))
	return edits + waitstate.Repair(f, waitstate.Options(wanted))
}
