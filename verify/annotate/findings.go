package annotate

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/source"
)

// A findingIndex gives each finding to one row: that of its instruction, or else of its line.
type findingIndex struct {
	name          string // of the input
	all           []*check.Finding
	byInstruction map[*Instruction][]*check.Finding
	byLine        map[targetLine][]*check.Finding
	isPlaced      map[*check.Finding]bool
}

type targetLine struct {
	target string
	line   int
}

// An identity tells apart the instructions of a listing, but for equal repetitions.
type identity struct {
	target, function, file, text string
	line, column, macroLine      int
	address                      uint64
}

func (in *Instruction) identity(function, target string) identity {
	return identity{target, function, in.File, in.Text, in.Line, in.Column, lo.FromPtr(in.InMacro).Line, lo.FromPtr(in.Address)}
}

func newFindingIndex(l *Listing) *findingIndex {
	x := &findingIndex{
		name: l.Name, all: lo.ToSlicePtr(l.Report.Findings),
		byInstruction: map[*Instruction][]*check.Finding{}, isPlaced: map[*check.Finding]bool{},
	}
	waiting := lo.GroupBy(x.all, func(f *check.Finding) identity {
		in := instructionAt(*lo.CoalesceOrEmpty(f.At.InMacro, &f.At.Location))
		return in.identity(f.Function, f.Target)
	})
	for _, f := range l.Functions {
		for i := 0; i < len(f.Instructions) && len(waiting) > 0; i++ {
			in := &f.Instructions[i]
			id := in.identity(f.Name, f.Target)
			if found := waiting[id]; found != nil {
				x.byInstruction[in] = x.place(found)
				delete(waiting, id)
			}
		}
	}
	x.byLine = lo.GroupBy(x.rest(), func(f *check.Finding) targetLine { return targetLine{f.Target, source.Root(f.At.Location).Line} })
	return x
}

func (x *findingIndex) place(findings []*check.Finding) []*check.Finding {
	for _, f := range findings {
		x.isPlaced[f] = true
	}
	return findings
}

// takeLine returns the findings about a line of the input that are about no instruction, such as those of a descriptor.
func (x *findingIndex) takeLine(target string, line int) (findings []*check.Finding) {
	for _, key := range []targetLine{{target, line}, {"", line}} {
		findings = append(findings, x.place(x.byLine[key])...)
		delete(x.byLine, key)
	}
	return findings
}

func (x *findingIndex) rest() []*check.Finding {
	return lo.Reject(x.all, func(f *check.Finding, _ int) bool { return x.isPlaced[f] })
}

// findingLines returns what is wrong, and then its cause and its cure.
func findingLines(f *check.Finding) []string {
	lines := []string{fmt.Sprintf("%s: %s [%s]", f.Severity, f.Message, f.Rule.ID)}
	if cause := lo.FirstOrEmpty(f.Related); cause.Note != "" {
		lines = append(lines, "  "+nameOf(cause.Location, f.At.File)+": "+cause.Note)
	}
	if f.Cure != "" {
		lines = append(lines, "  fix: "+f.Cure)
	}
	return lines
}

func nameOf(l diag.Location, file string) string {
	p := placeOf(l)
	return lo.Ternary(p.inBinary(), "", "line ") + p.number() + lo.Ternary(p.File == file, "", " of "+p.File)
}
