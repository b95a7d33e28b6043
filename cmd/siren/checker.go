package main

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/cmd/siren/internal/report"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/verify"
)

// ruleFlags say which rules apply.
type ruleFlags struct {
	profile  choice
	disabled []string
}

func (r *ruleFlags) register(command *cobra.Command) {
	r.profile.register(command, "profile", "whose word to take where the sources of rules disagree", "default", "llvm22", "strict")
	command.Flags().StringSliceVar(&r.disabled, "disable", nil, "turn off `RULES`: IDs, groups such as waitcnt, or patterns with *")
	complete(command, "disable", ruleIDs)
}

// A checker runs every check on a module.
type checker struct {
	hazards  hazard.Options
	disabled []rulePattern
	baseline *report.Baseline // nil if there is none
	decoders sync.Pool
}

func (r *ruleFlags) checker() (*checker, error) {
	profile, profileErr := diag.ParseProfile(r.profile.value)
	disabled, err := parseRulePatterns(r.disabled)
	c := &checker{hazards: hazard.Options{Profile: profile}, disabled: disabled}
	c.decoders.New = func() any { return new(codeobject.Decoder) }
	return c, errors.Join(profileErr, err)
}

// An outcome is what checking some code gave.
type outcome struct {
	findings                            []report.Finding
	unreadable                          []error
	files, functions, insts, suppressed int
}

func (o *outcome) add(more outcome) {
	o.findings = append(o.findings, more.findings...)
	o.unreadable = append(o.unreadable, more.unreadable...)
	o.functions += more.functions
	o.insts += more.insts
	o.suppressed += more.suppressed
}

func (o *outcome) addTo(r *report.Report) {
	r.Unreadable = append(r.Unreadable, o.unreadable...)
	r.Files += o.files
	r.Functions += o.functions
	r.Insts += o.insts
	r.Suppressed += o.suppressed
	for i := range o.findings {
		r.Add(&o.findings[i])
	}
}

// checkUnit emits the outcome of one batch of functions after another, so that findings do not pile up.
func (c *checker) checkUnit(unit *encoding.Unit, emit func(outcome)) {
	const batchSize = 512
	for first := 0; first < unit.NumFunctions(); first += batchSize {
		var batch outcome
		for _, o := range inParallel(min(batchSize, unit.NumFunctions()-first), func(i int) outcome { return c.checkFunction(unit, first+i) }) {
			batch.add(o)
		}
		emit(batch)
	}
}

func (c *checker) checkWhole(unit *encoding.Unit) (whole outcome) {
	c.checkUnit(unit, whole.add)
	return whole
}

func (c *checker) checkFunction(unit *encoding.Unit, index int) outcome {
	decoder := c.decoders.Get().(*codeobject.Decoder)
	defer c.decoders.Put(decoder)
	f, err := unit.Function(index, decoder)
	if err != nil {
		return outcome{unreadable: []error{err}}
	}
	s := c.newSieve(f, unit.Locator)
	illegal, illegalDropped := s.sift(slices.Concat(unit.Findings(index), verify.Check(f)))
	hazards, hazardsDropped := s.sift(hazard.Check(f, c.hazards))
	if hazardsDropped > 0 {
		// A finding stands for all that its cure would mend, and these will not be cured.
		options := c.hazards
		options.Skip = s.drops
		hazards, _ = s.sift(hazard.Check(f, options))
	}
	findings := slices.Concat(illegal, hazards)
	slices.SortStableFunc(findings, func(a, b diag.Finding) int { return cmp.Compare(a.At.Pos, b.At.Pos) })
	o := outcome{functions: 1, insts: f.NumInsts(), suppressed: illegalDropped + hazardsDropped, findings: make([]report.Finding, len(findings))}
	for i, finding := range findings {
		o.findings[i] = report.Resolve(finding, unit.Locator)
		o.findings[i].Function, o.findings[i].Target = f.Name, f.Target.String()
	}
	return o
}
