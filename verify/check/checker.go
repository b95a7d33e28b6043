package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/verify/check/internal/baseline"
	"github.com/siren/siren/verify/check/internal/ignore"
)

// A checker is one run.
type checker struct {
	Options
	ctx      context.Context
	passes   []pass.Pass
	choices  []amdgpu.TargetChoice // at least one
	disabled map[string]bool       // by ID
	ledger   *baseline.Ledger      // nil if there is no baseline
	decoders sync.Pool
	prepared sync.Pool
}

func newChecker(ctx context.Context, opts Options) (*checker, error) {
	c := &checker{Options: opts, ctx: ctx, passes: passes()}
	c.decoders.New = func() any {
		needsAllNames := c.Only != nil || c.ledger != nil && c.ledger.IsOfFirstRelease()
		return &codeobject.Decoder{KeepsMangled: !needsAllNames}
	}
	c.prepared.New = func() any { return new(flow.Prepared) }
	if err := errors.Join(c.chooseTargets(), checkLaunch(opts.Launch)); err != nil {
		return nil, err
	}
	if len(opts.Disable) > 0 {
		rules, err := Rules(opts.Disable...)
		if err != nil {
			return nil, err
		}
		c.disabled = lo.SliceToMap(rules, func(rule *diag.Rule) (string, bool) { return rule.ID, true })
		c.passes = lo.Reject(c.passes, c.isSpared)
	}
	if opts.RecordBaseline {
		c.ledger = baseline.Recorder()
	} else if opts.Baseline != nil {
		c.ledger = opts.Baseline.entries().Copy()
	}
	return c, nil
}

// chooseTargets refuses a wrong target once, before any file gets the blame.
func (c *checker) chooseTargets() error {
	if !slices.Contains([]int{0, 32, 64}, c.WaveSize) {
		return fmt.Errorf("the wave size is 32 or 64, not %d", c.WaveSize)
	}
	seen := map[string]bool{}
	for _, id := range lo.Compact(c.Targets) {
		choice := amdgpu.TargetChoice{ID: id, WaveSize: c.WaveSize}
		t, err := choice.Resolve(amdgpu.TargetChoice{})
		if err != nil {
			return err
		}
		if !seen[t.String()] {
			seen[t.String()], c.choices = true, append(c.choices, choice)
		}
	}
	if len(c.choices) == 0 {
		c.choices = []amdgpu.TargetChoice{{WaveSize: c.WaveSize}}
	}
	return nil
}

func checkLaunch(launch pass.Launch) error {
	const mostWorkItems, mostLDS = 1024, 1 << 20
	size := launch.Workgroup
	switch {
	case size != [3]int{} && (slices.Min(size[:]) < 1 || slices.Max(size[:]) > mostWorkItems || size[0]*size[1]*size[2] > mostWorkItems):
		return fmt.Errorf("a workgroup has 1 to %d work-items, not %d by %d by %d", mostWorkItems, size[0], size[1], size[2])
	case launch.LDS < 0 || launch.LDS > mostLDS:
		return fmt.Errorf("no launch can set %d bytes of LDS", launch.LDS)
	}
	return nil
}

func (c *checker) passOptions() pass.Options {
	return pass.Options{Profile: c.Profile, SparesDisputed: true, Launch: c.Launch, LDSOverlaps: map[*amdgpu.Inst]bool{}, Done: c.ctx.Done()}
}

// An outcome is what checking some code gave.
type outcome struct {
	Summary
	findings    []Finding
	unreadable  []error
	usedIgnores []ignore.Mention
}

// add may take over the other outcome's findings.
func (o *outcome) add(more *outcome) {
	o.Summary.add(more.Summary)
	o.findings = joined(o.findings, more.findings)
	o.unreadable = append(o.unreadable, more.unreadable...)
	o.usedIgnores = append(o.usedIgnores, more.usedIgnores...)
}

// joined spares the copy where the first list is empty. Findings are large, and one function may have a million.
func joined[T any](first, second []T) []T {
	if len(first) == 0 {
		return second
	}
	return append(first, second...)
}

func (o *outcome) report(f Finding) {
	o.findings = append(o.findings, f)
	o.count(f.Severity, 1)
}

// A subject is a function with what its reader knows of it.
type subject struct {
	*amdgpu.Function
	source  diag.Locator   // nil for code that was built
	isText  bool           // so that it may have comments
	noticed []diag.Finding // by the reader
	lineage *lineage       // nil unless the baseline needs it
}

func (c *checker) checkFunction(f subject) *outcome {
	o := &outcome{Summary: Summary{Functions: 1, Instructions: f.NumInsts()}}
	s := sieve{checker: c, subject: f}
	findings, dropped := s.sift(lo.Map(f.noticed, func(f diag.Finding, _ int) pass.Finding { return pass.Finding{Finding: f} }))
	prepared := c.prepared.Get().(*flow.Prepared)
	defer c.prepared.Put(prepared)
	prepared.Renew(f.Function)
	opts, counts := c.passOptions(), pass.Counts{}
	opts.Counts = &counts
	for _, p := range c.passes {
		found, suppressed := s.run(p, prepared, opts)
		findings, dropped = joined(findings, found), dropped+suppressed
	}
	o.Suppressed, o.LDSAccesses, o.LDSDecided, o.usedIgnores = dropped, counts.LDSAccesses, counts.LDSDecided, s.usedIgnores

	shown := slices.DeleteFunc(findings, func(f pass.Finding) bool { return f.IsDisputed })
	o.Disputed = len(findings) - len(shown)
	slices.SortStableFunc(shown, func(a, b pass.Finding) int { return cmp.Compare(a.At.Pos, b.At.Pos) })
	r := resolver{subject: f}
	o.findings = withoutRepeats(lo.Map(shown, func(_ pass.Finding, i int) Finding { return r.resolve(&shown[i]) }))
	for i := range o.findings {
		o.count(o.findings[i].Severity, 1)
	}
	return o
}
