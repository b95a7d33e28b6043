package lsp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/cmd/siren/internal/explain"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/annotate"
	"github.com/siren/siren/verify/check"
)

// hover says what a wait waits for, what an instruction is, and why a rule is broken there or what a named one means.
func (a *analysis) hover(params *documentParams) *hover {
	at := params.Position
	parts, where := a.describeNamedRules(at)
	if len(parts) == 0 {
		var word string
		word, where = a.text.wordAt(at, isInName)
		parts = []string{a.describeWaits(at.Line), a.describeMnemonic(strings.ToLower(word))}
		for _, s := range a.outcome.Load().shown {
			if s.finding != nil && s.Range.Start.Line == at.Line && s.Range.Start.Character <= at.Character && at.Character < s.Range.End.Character {
				parts = append(parts, explain.Rule(s.finding.Rule))
			}
		}
	}
	if parts = lo.Uniq(lo.Compact(parts)); len(parts) == 0 {
		return nil
	}
	return &hover{markupContent{"markdown", strings.Join(parts, "\n---\n\n")}, where}
}

// describeNamedRules takes any pattern in an ignore or in siren.toml, and elsewhere only an ID.
func (a *analysis) describeNamedRules(at position) ([]string, span) {
	word, where := a.text.wordAt(at, func(r rune) bool { return r != '.' && isInName(r) || strings.ContainsRune("/-*", r) })
	word = strings.TrimLeft(word, "/*") // of a comment
	_, list, isIgnore := strings.Cut(a.text.line(at.Line)[:a.text.column(at)], "siren:ignore")
	if isList := isIgnore && !strings.Contains(list, " --") || filepath.Base(a.text.path) == "siren.toml"; !isList && !strings.Contains(word, "/") {
		return nil, where
	}
	rules, err := check.Rules(word)
	switch {
	case err != nil:
		return nil, where
	case len(rules) == 1:
		return []string{explain.Rule(rules[0])}, where
	}
	return []string{strings.Join(lo.Map(rules, func(r *diag.Rule, _ int) string { return fmt.Sprintf("- `%s`: %s\n", r.ID, r.Why) }), "")}, where
}

func (a *analysis) describeMnemonic(word string) string {
	if len(asm.Opcodes(nil, word)) == 0 {
		return ""
	}
	target, _ := lo.Find(a.outcome.Load().targets(), func(t *amdgpu.Target) bool { return len(asm.Opcodes(t, word)) > 0 })
	description, err := explain.Mnemonic(word, target)
	if err != nil {
		return ""
	}
	return codeBlock(description)
}

// describeWaits returns nothing unless a line has a wait for memory.
func (a *analysis) describeWaits(line int) string {
	const mostListed = 16
	var awaited []string
	var first string
	for f, in := range a.instructions(line, line) {
		if in.WaitsFor != nil {
			first = cmp.Or(first, fmt.Sprintf("In flight before this wait, on %s: %s.\n\n", f.Target, cmp.Or(inFlight(f, in), "nothing")))
			awaited = append(awaited, lo.Map(in.WaitsFor, func(r annotate.Ref, _ int) string { return a.quote(&f.Instructions[r.Index]) })...)
		}
	}
	switch awaited = lo.Uniq(awaited); {
	case first == "":
		return ""
	case len(awaited) == 0:
		return first + "It waits for no operation of this function.\n"
	case len(awaited) > mostListed:
		awaited = append(awaited[:mostListed], fmt.Sprintf("and %d more\n", len(awaited)-mostListed))
	}
	return first + "It waits for:\n\n" + codeBlock(strings.Join(awaited, ""))
}

func (a *analysis) quote(in *annotate.Instruction) string {
	if a.isHere(diag.Location{File: in.File, Line: in.Line}) {
		return fmt.Sprintf("line %d: %s\n", in.Line, in.Text)
	}
	return fmt.Sprintf("%s:%d: %s\n", filepath.Base(in.File), in.Line, in.Text)
}

// codeBlock has a fence that no run of backticks in the user's text can close.
func codeBlock(lines string) string {
	fence := "```" + strings.Repeat("`", strings.Count(lines, "`"))
	return fence + "text\n" + lines + fence + "\n"
}
