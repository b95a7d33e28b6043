package check

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/verify/check/internal/ignore"
	"github.com/siren/siren/verify/internal/source"
)

// A sieve decides which findings of one function the user has turned off.
type sieve struct {
	*checker
	subject
	accepted    map[breach]bool // what the baseline has answered, since asking uses an entry up
	usedIgnores []ignore.Mention
	formerNames []string // nil until a baseline of the first release needs them
}

// A breach goes by its position, which copies of the function share, or by its instruction where it has none.
type breach struct {
	rule *diag.Rule
	pos  diag.Pos
	in   *amdgpu.Inst
}

func newBreach(rule *diag.Rule, pos diag.Pos, in *amdgpu.Inst) breach {
	if pos != 0 {
		in = nil
	}
	return breach{rule, pos, in}
}

// run returns the findings of a pass that remain, and how many are turned off.
func (s *sieve) run(p pass.Pass, f *flow.Prepared, opts pass.Options) (kept []pass.Finding, dropped int) {
	kept, dropped = s.sift(p.Check(f, opts))
	opts.Counts = nil
	if dropped > 0 && p.Repair != nil {
		// A finding stands for all that its cure would mend, and these will not be cured.
		opts.Skip = s.skips
		kept, _ = s.sift(p.Check(f, opts))
	}
	if !s.Surplus || p.Surplus == nil {
		return kept, dropped
	}
	_, notes := p.Surplus(f, opts)
	notes, droppedNotes := s.sift(notes)
	if droppedNotes > 0 {
		// A note counts on the others being followed.
		opts.Skip = s.skips
		_, notes = p.Surplus(f, opts)
		notes, _ = s.sift(notes)
	}
	return append(kept, notes...), dropped + droppedNotes
}

// sift returns the findings that remain, and how many it dropped.
func (s *sieve) sift(findings []pass.Finding) (kept []pass.Finding, dropped int) {
	isShown := func(f pass.Finding) bool { return !f.IsDisputed }
	if _, isDecoded := s.source.(*codeobject.Object); isDecoded && slices.ContainsFunc(findings, isShown) {
		codeobject.Demangle(s.Function) // only those findings need a name
	}
	if s.ledger != nil {
		s.consultBaseline(findings)
	}
	kept = slices.DeleteFunc(findings, func(f pass.Finding) bool { return s.drops(newBreach(f.Rule, f.At.Pos, f.Inst)) })
	return kept, len(findings) - len(kept)
}

// consultBaseline keeps disputed findings out of the baseline: they fail no run, and must not use up an error's entry.
func (s *sieve) consultBaseline(findings []pass.Finding) {
	for _, f := range findings {
		if !f.IsDisputed {
			s.drops(newBreach(f.Rule, f.At.Pos, f.Inst))
		}
	}
	for _, f := range findings {
		if b := newBreach(f.Rule, f.At.Pos, f.Inst); f.IsDisputed && !s.accepted[b] {
			s.remember(b, false)
		}
	}
}

func (s *sieve) skips(rule *diag.Rule, in *amdgpu.Inst) bool {
	return s.drops(newBreach(rule, in.Pos, in))
}

func (s *sieve) drops(b breach) bool {
	if s.curedLine != nil {
		if call, _ := source.Call(s.locate(b.pos, b.in)); call.Line != s.curedLine.Line || call.File != s.curedLine.File {
			return true
		}
	}
	if s.isText {
		if mentions := ignore.Covering(b.rule, s.locate(b.pos, b.in)); len(mentions) > 0 {
			s.usedIgnores = append(s.usedIgnores, mentions...)
			return true
		}
	}
	if s.disabled[b.rule.ID] || s.ledger == nil {
		return s.disabled[b.rule.ID]
	}
	if _, isKnown := s.accepted[b]; !isKnown {
		s.remember(b, s.isKnown(b.rule, s.locate(b.pos, b.in)))
	}
	return s.accepted[b]
}

func (s *sieve) remember(b breach, isAccepted bool) {
	if s.accepted == nil {
		s.accepted = map[breach]bool{}
	}
	s.accepted[b] = isAccepted
}

// reportAt adds a finding about an input as a whole to an outcome, unless it is turned off.
func (c *checker) reportAt(o *outcome, f Finding) {
	if c.disabled[f.Rule.ID] || c.ledger != nil && c.ledger.Accepts(f.Rule.ID, f.Function, "", f.At.Location) {
		o.Suppressed++
	} else {
		o.report(f)
	}
}
