package check

import (
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/check/internal/ignore"
)

const ownSource = "siren's own conventions"

var unknownIgnoreRule = diag.Rule{
	ID:      "verify/unknown-ignore",
	Why:     "A comment that is meant to turn a rule off, but is misspelt or names none, turns nothing off.",
	Targets: "all", Source: ownSource,
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "v_add_f32 v0, s0, s1 ; siren:ignore constant-buss",
		Good:      "v_add_f32 v0, s0, s1 ; siren:ignore constant-bus -- the reason",
	},
}

var unusedIgnoreRule = diag.Rule{
	ID: "verify/unused-ignore",
	Why: "A comment that turns off no finding is in the wrong place or out of date, and would hide a later fault; " +
		"one that is for another target or profile can name this rule too.",
	Targets: "all", Source: ownSource,
	Example: diag.Example{Processor: "gfx900", Bad: "v_add_f32 v0, s0, v1 ; siren:ignore constant-bus", Good: "v_add_f32 v0, s0, v1"},
}

// checkIgnores warns of the comments in a text that turned nothing off.
// An included file serves other sources too, so there only a misspelling is sure to be a fault.
func (c *checker) checkIgnores(name string, unit *encoding.Unit, o *outcome) {
	rules, used := sync.OnceValue(allRules), lo.Keyify(o.usedIgnores)
	warn := func(file, text string, isShared bool) {
		for at, marker := range ignore.Comments(file, text) {
			if f, isFaulty := judgeIgnore(at, marker, rules(), used); isFaulty && (!isShared || f.Rule == &unknownIgnoreRule) {
				f.Severity, f.At = diag.SeverityWarning, Label{Location: at}
				c.reportAt(o, f)
			}
		}
	}
	warn(name, unit.Text(), false)
	if assembly, ok := unit.Locator.(*asm.File); ok {
		for file, text := range assembly.Included() {
			warn(file, text, true)
		}
	}
	o.usedIgnores = nil
}

func judgeIgnore(at diag.Location, marker string, rules []*diag.Rule, used map[ignore.Mention]struct{}) (_ Finding, isFaulty bool) {
	const form = "write `" + ignore.Marker + " RULE, RULE -- the reason`"
	patterns := ignore.Patterns(at.Text)
	switch {
	case marker != ignore.Marker:
		return Finding{Rule: &unknownIgnoreRule, Message: fmt.Sprintf("%q means nothing to siren", marker), Cure: form}, true
	case len(patterns) == 0:
		return Finding{Rule: &unknownIgnoreRule, Message: "this ignore names no rule", Cure: form}, true
	}
	for _, pattern := range patterns {
		if err := checkPattern(pattern, rules); err != nil {
			return Finding{Rule: &unknownIgnoreRule, Message: "this ignore names an " + err.Error(), Cure: form}, true
		}
	}
	unused, isFaulty := lo.Find(patterns, func(p ignore.Pattern) bool {
		return !lo.HasKey(used, ignore.Mention{File: at.File, Line: at.Line, Pattern: p})
	})
	isExcused := slices.Contains(patterns, "unused-ignore") || slices.Contains(patterns, ignore.Pattern(unusedIgnoreRule.ID))
	return Finding{
		Rule: &unusedIgnoreRule, Message: fmt.Sprintf("this ignore of %q turns off no finding", unused),
		Cure: "remove it, or put it on the line of the finding; if it is for another target or profile, add `unused-ignore` to its rules",
	}, isFaulty && !isExcused
}
