package lsp

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check"
)

// mostCures bounds the lines of a selection that get a quick fix of their own, since each may take a repair.
const mostCures = 8

func (a *analysis) actions(params *documentParams) []codeAction {
	isWanted := func(kind string) bool {
		return lo.SomeBy(params.Context.Only, func(only string) bool { return strings.HasPrefix(kind+".", only+".") })
	}
	o, isAny := a.outcome.Load(), len(params.Context.Only) == 0
	lineOf := func(s shown) int { return s.Range.Start.Line }
	curable := lo.PartitionBy(lo.Filter(o.shown, mayBeCured), lineOf)
	selected := lo.Filter(curable, func(line []shown, _ int) bool {
		return params.Range.Start.Line <= lineOf(line[0]) && lineOf(line[0]) <= params.Range.End.Line
	})
	actions := []codeAction{}
	if isAny || isWanted(quickFix) {
		for _, line := range lo.Slice(selected, 0, mostCures) {
			if action, isCured := a.cure(o, line); isCured {
				actions = append(actions, action)
			}
		}
	}
	if isAny && len(selected) > 0 && len(curable) > 1 || isWanted(fixAll) {
		if edits := a.repair(o, check.RepairOptions{Options: o.options}); len(edits) > 0 {
			actions = append(actions, codeAction{Title: "Insert all missing waits", Kind: fixAll, Edit: a.edit(edits)})
		}
	}
	return actions
}

func mayBeCured(s shown, _ int) bool {
	group, _, _ := strings.Cut(s.Code, "/")
	return s.isOwn && s.finding.Cure != "" && group != "verify" && group != "kernel"
}

// cure inserts the text that a finding offers. If that is not all it takes, as with branch offsets or several targets, it repairs the line.
func (a *analysis) cure(o *outcome, line []shown) (_ codeAction, isCured bool) {
	f := lo.MinBy(line, func(x, y shown) bool { return x.Severity < y.Severity }).finding
	var edits []textEdit
	hasRace := lo.SomeBy(line, func(s shown) bool { return strings.HasPrefix(s.Code, "race/") })
	if len(f.Insert) == 0 || len(line) > 1 || len(o.units) > 1 || hasRace {
		options := check.RepairOptions{Options: o.options, Line: f.At.Line}
		if f.Severity != diag.SeverityError {
			options.Profile = diag.Strict
		}
		if !hasRace {
			options.Disable = append([]string{"race"}, options.Disable...)
		}
		edits = a.repair(o, options)
	}
	if len(edits) == 0 && len(f.Insert) > 0 {
		edits = []textEdit{a.insertion(f)}
	}
	return codeAction{
		Title: strings.ToUpper(f.Cure[:1]) + f.Cure[1:], Kind: quickFix, IsPreferred: true, Edit: a.edit(edits),
		Diagnostics: lo.Map(line, func(s shown, _ int) diagnostic { return s.diagnostic }),
	}, len(edits) > 0
}

// repair returns no edits if it cannot be done, as in a half-written text or an included file.
func (a *analysis) repair(o *outcome, options check.RepairOptions) []textEdit {
	t := a.text
	if o.source != t.path || len(o.units) == 0 {
		return nil
	}
	repaired, err := check.Repair(a.ctx, a.nameOf(t.path), []byte(t.content), options)
	if err != nil || repaired.Declined != nil {
		return nil
	}
	return lo.Map(udiff.Lines(t.content, string(repaired.Data)), func(e udiff.Edit, _ int) textEdit {
		return textEdit{span{t.position(e.Start), t.position(e.End)}, e.New}
	})
}

// insertion puts a cure directly before its statement, and so after any label on that line.
func (a *analysis) insertion(f *check.Finding) textEdit {
	at := a.files.locate(f.At.Location, "").Range.Start
	indent := a.text.line(at.Line)[:a.text.column(at)]
	if strings.TrimSpace(indent) != "" {
		indent = "\t"
	}
	lineBreak := a.text.lineEnd() + indent
	return textEdit{span{at, at}, strings.Join(f.Insert, lineBreak) + lineBreak}
}

func (a *analysis) edit(edits []textEdit) workspaceEdit {
	return workspaceEdit{map[string][]textEdit{a.text.uri: edits}}
}
