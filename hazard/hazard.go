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
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
	"github.com/siren/siren/hazard/internal/rdna"
	"github.com/siren/siren/hazard/internal/shift"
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
	// SparesDisputed keeps [Repair] from curing what the profile only counts.
	SparesDisputed bool
}

func (o Options) forPass() pass.Options {
	return pass.Options{Profile: o.Profile, Skip: engine.SkipByPos(o.Skip), SparesDisputed: o.SparesDisputed}
}

const numEngines = 4

// engines lists the kinds of hazard, in the order of their repair. Wait states come last, since every instruction that
// the others add is one.
func engines() [numEngines]pass.Pass {
	return [...]pass.Pass{shift.Pass(), waitcnt.Pass(), rdna.Pass(), waitstate.Pass()}
}

// Pass returns all of this package's rules as one pass. It leaves it to package verify to say what cannot be checked.
func Pass() pass.Pass {
	return pass.Pass{Rules: rules, RulesFor: RulesFor, Check: check, Repair: repair, Surplus: surplus}
}

// Rules returns every rule that [Check] applies, sorted by ID.
func Rules() []*diag.Rule { return sorted(append(rules(), engine.UncheckedRule)) }

func rules() (all []*diag.Rule) {
	for _, e := range engines() {
		all = append(all, e.Rules()...)
	}
	return all
}

// RulesFor returns the rules in which an opcode can be the producer or the consumer on a target, sorted by ID.
func RulesFor(t *amdgpu.Target, code op.Code) (all []*diag.Rule) {
	for _, e := range engines() {
		all = append(all, e.RulesFor(t, code)...)
	}
	return sorted(all)
}

func sorted(rules []*diag.Rule) []*diag.Rule {
	slices.SortFunc(rules, func(a, b *diag.Rule) int { return cmp.Compare(a.ID, b.ID) })
	return rules
}

// Check returns the function's hazards, each at its consumer, in the order of their positions.
// It does not change the function. What it cannot check, such as virtual registers or an unresolved jump, gets a
// finding of severity [diag.SeverityUnchecked]. What the profile only counts is a note with IsDisputed set.
func Check(f *amdgpu.Function, opts Options) []diag.Finding {
	p, options := flow.Prepare(f), opts.forPass()
	findings := append(check(p, options), engine.Unchecked(f, options)...)
	if opts.Surplus {
		_, notes := surplus(p, options)
		findings = append(findings, notes...)
	}
	return engine.Publish(findings)
}

func check(p *flow.Prepared, opts pass.Options) []pass.Finding {
	findings := checkMembers(p, opts)
	if len(findings) > 0 && engine.AnyInst(p.Function, dependsOnLayout) {
		for i := range findings {
			findings[i].Insert = nil
		}
	}
	return findings
}

// dependsOnLayout reports whether an instruction may hold a distance that an insertion would make wrong.
func dependsOnLayout(in *amdgpu.Inst) bool {
	return in.Is(amdgpu.NumericTarget|amdgpu.Unresolved) || in.Op == op.S_GETPC_B64
}

// checkPaths runs each engine over every path of a graph.
func checkPaths(p *flow.Prepared, opts pass.Options) []pass.Finding {
	var found [numEngines][]pass.Finding
	for i, e := range engines() {
		found[i] = e.Check(p, opts)
	}
	return slices.Concat(found[:]...)
}

// A Result is what [Repair] did, and what it had to leave.
type Result struct {
	// Edits is the number of instructions added or changed.
	Edits int
	// Remaining is what [Check] finds afterwards: warnings, errors that no wait cures, and what could not be checked.
	Remaining []diag.Finding
}

// ErrVirtualRegisters says that a function cannot be repaired yet.
var ErrVirtualRegisters = errors.New("hazards can be repaired only once every register is allocated")

// mostRounds bounds Repair. One cure can call for another, but real code settles in two or three rounds.
const mostRounds = 64

// Repair cures the function's errors in place with the least waiting that does it, and checks the result.
// In MIR it also moves the amount of a 64-bit shift that no wait would cure.
// It gives disputed rules the benefit of the doubt, leaves warnings alone,
// and changes nothing in a function that it has repaired before.
func Repair(f *amdgpu.Function, opts Options) (Result, error) {
	if err := f.Validate(); err != nil {
		return Result{}, err
	}
	edits, err := repair(flow.Prepare(f), opts.forPass())
	if err != nil {
		return Result{Edits: edits}, err
	}
	if !f.Target.IsKnown() {
		err = fmt.Errorf("function %s cannot be repaired: the hazards of %s are not known", f.Name, f.Target.Processor())
	}
	opts.Surplus = false
	return Result{edits, Check(f, opts)}, err
}

func repair(p *flow.Prepared, opts pass.Options) (edits int, err error) {
	f, own := p.Function, p.Function.Target
	if f.Stage() != amdgpu.StageAllocated {
		return 0, fmt.Errorf("function %s: %w", f.Name, ErrVirtualRegisters)
	}
	defer func() { f.Target = own }()
	for range mostRounds {
		before := edits
		for _, f.Target = range members(own, opts.Profile) {
			made, err := repairOnce(p, opts)
			if edits += made; err != nil {
				return edits, err
			}
			if made > 0 {
				p, opts.LDSOverlaps = flow.Prepare(f), nil
			}
		}
		if edits == before {
			return edits, nil
		}
	}
	return edits, fmt.Errorf("function %s still has hazards after %d rounds of repair", f.Name, mostRounds)
}
