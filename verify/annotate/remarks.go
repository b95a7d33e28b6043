package annotate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// A remark is a sentence about the code, in pieces that may each point to an instruction.
type remark struct {
	Kind   string // which decides its colour
	Pieces []piece
}

type piece struct {
	Text string
	To   *Ref // or nil
}

func (r *remark) say(format string, args ...any) {
	r.Pieces = append(r.Pieces, piece{Text: fmt.Sprintf(format, args...)})
}

func (r remark) String() string {
	return strings.Join(lo.Map(r.Pieces, func(p piece, _ int) string { return p.Text }), "")
}

func plain(kind, text string) remark { return remark{kind, []piece{{Text: text}}} }

// Remarks returns what the listing says beside an instruction: what a wait waits for, where it could move, and bank conflicts.
func (f *Function) Remarks(index int) []string {
	return lo.Map(f.remarks(index), func(r remark, _ int) string { return r.String() })
}

func (f *Function) remarks(index int) (remarks []remark) {
	in := &f.Instructions[index]
	if in.WaitsFor != nil {
		remarks = append(remarks, f.waitRemark(in))
	}
	if len(in.CouldBecome) > 0 {
		remarks = append(remarks, f.ladderRemark(in))
	}
	for _, l := range in.landings {
		r := plain("advice", quoted(l.wait)+" could go before this, from ")
		f.point(&r, in, []Ref{l.from})
		remarks = append(remarks, r)
	}
	if in.Banks != nil {
		remarks = append(remarks, in.Banks.remark())
	}
	return remarks
}

func (f *Function) waitRemark(in *Instruction) remark {
	switch {
	case len(in.WaitsFor) > 0:
		r := plain("wait", "waits for ")
		f.point(&r, in, in.WaitsFor)
		return r
	case in.isIdle:
		return plain("quiet", lo.Ternary(f.isKernel, "waits for nothing", "waits for nothing that this function issued"))
	}
	return plain("quiet", "waits, but is not the first to ensure any one operation")
}

// ladderRemark gives only the places. Each rung is spelt out at its own, which in a macro has no line to itself.
func (f *Function) ladderRemark(in *Instruction) remark {
	r := plain("advice", "could move down to ")
	if len(in.CouldBecome) > 1 {
		r = plain("advice", fmt.Sprintf("could become a ladder of %d waits, before ", len(in.CouldBecome)))
	}
	f.point(&r, in, lo.Map(in.CouldBecome, func(rung Rung, _ int) Ref { return rung.Before }))
	return r
}

func quoted(assembly string) string { return "`" + strings.ReplaceAll(assembly, "\n", "` and `") + "`" }

// fateRemark says what becomes of an operation.
func (f *Function) fateRemark(in *Instruction) remark {
	r := plain("quiet", "awaited at ")
	if f.point(&r, in, in.Waits); len(in.Uses) > 0 {
		r.say("; used at ")
		f.point(&r, in, in.Uses)
	}
	return r
}

// point adds the places of some instructions to a remark about one. Neighbours make a range, and a long list is cut short.
func (f *Function) point(r *remark, from *Instruction, refs []Ref) {
	const mostRuns = 8
	var runs [][2]*Ref
	for i := range refs {
		if last := len(runs) - 1; last >= 0 && f.continues(runs[last][1], &refs[i]) {
			runs[last][1] = &refs[i]
		} else {
			runs = append(runs, [2]*Ref{&refs[i], &refs[i]})
		}
	}
	if !from.inBinary() {
		r.say("line%s ", lo.Ternary(len(runs) == 1 && runs[0][0].Line == runs[0][1].Line, "", "s"))
	}
	for i, run := range runs[:min(len(runs), mostRuns)] {
		first, last := &f.Instructions[run[0].Index], &f.Instructions[run[1].Index]
		text := first.number()
		if last.number() != text {
			text += "-" + last.number()
		}
		if first.File != from.File {
			text += " of " + nearby(first.File, from.File)
		}
		if i > 0 {
			r.say(", ")
		}
		r.Pieces = append(r.Pieces, piece{text, run[0]})
	}
	if len(runs) > mostRuns {
		r.say(" and more, %d in all", len(refs))
	}
}

// continues reports whether a range of places that ends with one instruction can end with another instead.
func (f *Function) continues(last, next *Ref) bool {
	a, b := &f.Instructions[last.Index], &f.Instructions[next.Index]
	return a.File == b.File && (next.Index == last.Index+1 && b.Line >= a.Line || !a.inBinary() && a.Line == b.Line)
}

// number returns the line, or in a binary the address.
func (p *Place) number() string {
	if p.inBinary() {
		return "0x" + strconv.FormatUint(*p.Address, 16)
	}
	return strconv.Itoa(p.Line)
}

func (c *Conflicts) remark() remark {
	r := plain("quiet", "no bank conflict")
	switch {
	case c.Unknown != "":
		return plain("unknown", "bank conflicts unknown: "+c.Unknown)
	case c.Ways > 1:
		r = plain("conflict", fmt.Sprintf("%d-way bank conflict: %d cycles, not %d; lanes %d and %d share a bank",
			c.Ways, c.Cycles, c.IdealCycles, c.Lanes[0], c.Lanes[1]))
	}
	if c.Assumes != "" {
		r.say(" (assumes %s)", c.Assumes)
	}
	return r
}

func (f *Function) loopRemark(l *Loop) remark {
	first, last := &f.Instructions[l.First.Index], &f.Instructions[l.Last.Index]
	r := plain("loop", lo.Ternary(first.inBinary(), "loop at ", "loop at lines "))
	r.Pieces = append(r.Pieces, piece{first.number() + "-" + last.number(), &l.First})
	r.say(": %s, %s, of them %s and %d matrix passes",
		diag.Counted(l.Instructions, "instruction"), diag.Counted(l.IssueSlots, "issue slot"), diag.Counted(l.Nops, "nop"), l.MatrixPasses)
	if l.MatrixInstructions > 0 && l.MatrixPasses == 0 {
		r.say("; the passes of %s are not known", diag.Counted(l.MatrixInstructions, "WMMA"))
	}
	r.say(" (%s)", l.Basis)
	return r
}
