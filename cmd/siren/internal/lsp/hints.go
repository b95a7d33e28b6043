package lsp

import (
	"fmt"
	"iter"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/annotate"
)

// instructions yields those that the document has on some lines, counting from 0, for its first target.
func (a *analysis) instructions(first, last int) iter.Seq2[*annotate.Function, *annotate.Instruction] {
	a.annotating.Do(a.annotate)
	return func(yield func(*annotate.Function, *annotate.Instruction) bool) {
		for _, f := range a.annotated {
			for i := range f.Instructions {
				in := &f.Instructions[i]
				if first < in.Line && in.Line-1 <= last && a.isHere(diag.Location{File: in.File, Line: in.Line}) && !yield(f, in) {
					return
				}
			}
		}
	}
}

func (a *analysis) annotate() {
	o := a.outcome.Load()
	for _, unit := range lo.Slice(o.units, 0, 1) {
		for index := 0; index < unit.NumFunctions() && a.ctx.Err() == nil; index++ {
			f, err := unit.Function(index, nil)
			if err != nil {
				continue
			}
			if annotated, err := annotate.Analyze(a.ctx, f, unit.Locator, annotate.Options{Options: o.options, SkipBanks: true}); err == nil {
				a.annotated = append(a.annotated, annotated)
			}
		}
	}
}

// hints shows at the end of each line what is in flight before it.
func (a *analysis) hints(params *documentParams) []inlayHint {
	hints, isDone := []inlayHint{}, map[int]bool{}
	for f, in := range a.instructions(params.Range.Start.Line, params.Range.End.Line) {
		line := in.Line - 1
		if counts := inFlight(f, in); !isDone[line] && counts != "" {
			hints = append(hints, inlayHint{
				Position: position{line, width(a.text.line(line))}, Label: counts, PaddingLeft: true,
				Tooltip: "operations in flight before this line, on " + f.Target,
			})
		}
		isDone[line] = true
	}
	return hints
}

func inFlight(f *annotate.Function, in *annotate.Instruction) string {
	return strings.Join(lo.FilterMap(f.Counters, func(counter string, _ int) (string, bool) {
		return fmt.Sprint(counter, " ", in.InFlight[counter]), in.InFlight[counter] > 0
	}), ", ")
}
